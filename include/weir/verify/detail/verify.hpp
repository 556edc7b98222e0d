#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/verify/detail/captures.hpp>
#include <weir/verify/detail/derived.hpp>
#include <weir/verify/detail/feed.hpp>
#include <weir/verify/detail/indexes.hpp>
#include <weir/verify/verify.hpp>

namespace weir::detail {

/// Checks a change stream's shards against its description, unless that has changed since it was listed.
template <class Backend>
void check_shards(const Port<Backend>& port, const Findings& findings, const ListedHead& catalog) {
    for (const ShardInfo& shard : decode_stream(catalog.head.state).shards) {
        const std::optional<Head> head = port.head(shard_address(shard.id), port.call());
        // Housekeeping removes a closed shard once it is empty.
        if (shard.last_seq ? !head || head->seq == *shard.last_seq : head.has_value()) continue;
        if (port.head(catalog.address, port.call()).value_or(Head{}).state != catalog.head.state) return;
        findings.add(Damage::broken_shard, shard_address(shard.id), 0,
                     head ? fmt::format("it was closed at {}, and its head is {}", *shard.last_seq, head->seq)
                          : "it is open, and does not exist");
    }
}

/// Checks one page of heads with their entries, and notes those that the feed must list.
template <class Backend>
void check_heads(const Port<Backend>& port, const Findings& findings, const std::vector<ListedHead>& page,
                 std::vector<Coverage>& published) {
    // Read after the page, so that it counts every removal that the page shows.
    const std::int64_t trims = port.head(trims_address(), port.call()).value_or(Head{}).trim;
    for (const ListedHead& listed : page) {
        const auto& [address, head, last] = listed;
        ++findings.report.heads;
        if (!check_head(findings, address, head)) continue;
        if (head.trim > trims) findings.add(Damage::bad_head, address, 0, "it names a removal that never happened");
        check_entries(port, findings, listed);
        if (address.space == Space::catalog) check_shards(port, findings, listed);
        if (address.space == Space::scheduled || address.space == Space::due) check_scheduled(port, findings, listed);
        if (address.space == Space::snapshot) check_snapshot(port, findings, listed);
        if (address == tag_index_address()) check_tag_index(port, findings);
        if (is_published(address.space)) published.push_back({head.id, head.seq});
    }
}

template <class Backend>
void check_namespace(const Port<Backend>& port, const VerifyOptions& options, VerifyReport& report) {
    require(options.heads_per_pass >= 1, "heads_per_pass must be at least 1");
    require(!port.lent, "verify takes no lent transaction");
    const Findings findings{report, options, port.ns};
    ++report.namespaces;
    AuditHeads list{.ns = port.ns, .page = audit_page(port)};
    list.page.limit.entries = std::min(list.page.limit.entries, options.heads_per_pass);
    std::vector<Coverage> published;
    IndexAudit<Backend> indexes{port, findings};
    for (bool more = true, first_pass = true; more;) {
        const std::vector<ListedHead> page = port.perform(list);
        more = !page.empty();
        if (more) {
            check_heads(port, findings, page, published);
            for (const ListedHead& listed : page) indexes.check(listed);
            list.after = page.back().address;
        }
        if (more ? published.size() < options.heads_per_pass : published.empty() && !first_pass) continue;
        FeedAudit<Backend>{port, findings, published, std::exchange(first_pass, false)}.run();
        published.clear();
    }
    if (const auto quota = port.perform(TallyQuota{port.ns}); quota.counted != quota.held) {
        findings.add(Damage::wrong_quota, quota_address(), 0,
                     fmt::format("the cap counts {} bytes, and the namespace holds {}", quota.counted, quota.held));
    }
    if constexpr (PerformsOne<Backend, UseTables>)
        port.perform(UseTables{[&](const user::Tables& tables) { check_captures(tables, port.ns, findings); }});
}

template <class Backend>
void check_owners(const Port<Backend>& port, const Findings& findings) {
    for (ListOwners list{std::numeric_limits<std::int64_t>::min(), audit_rows};;) {
        const ListOwners::Result page = port.perform(list);
        for (const auto& [head_id, exists, ns] : page) {
            if (exists) continue;
            findings.add({.damage = Damage::orphan_entries,
                          .type = "entries",
                          .message = fmt::format("entries refer to the head {}, which does not exist", head_id)});
        }
        if (page.size() < list.limit) return;
        list.after_head_id = page.back().head_id;
        list.after_ns = page.back().ns;
    }
}

template <class Backend>
VerifyReport verify_namespace(const Port<Backend>& port, const VerifyOptions& options) {
    VerifyReport report;
    check_namespace(port, options, report);
    return report;
}

template <class Backend>
VerifyReport verify_all(Port<Backend> port, const PagedView<std::string>& namespaces, const VerifyOptions& options) {
    VerifyReport report;
    for (const std::string& name : namespaces) {
        port.ns = name;
        check_namespace(port, options, report);
    }
    check_owners(port, {report, options});
    return report;
}

}  // namespace weir::detail
