#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include <weir/backends/mongodb/feed_reads.hpp>
#include <weir/backends/mongodb/numbering.hpp>
#include <weir/backends/mongodb/reads.hpp>
#include <weir/storage/audit_reads.hpp>

namespace weir::detail::mongodb {

inline AuditHeads::Result execute(Link& link, const AuditHeads& list) {
    const std::string start = list.after ? head_key(list.ns, *list.after) : key_of(Sort::head, list.ns);
    PageGauge page = list.page;
    AuditHeads::Result heads;
    link.find({list.ns, keys_before(start, end_of(Sort::head, list.ns), true), "_id_", by_key(), page.limit.entries},
              [&](View head) {
                  if (!page.take(head["state"].text().size())) return false;
                  heads.push_back(listed_head_in(head));
                  return true;
              });
    return heads;
}

inline LocateHead::Result execute(Link& link, const LocateHead& locate) {
    const auto heads = heads_with(link, locate.ns, {locate.head_id});
    return heads.empty() ? std::nullopt : std::optional{heads.begin()->second};
}

inline TallyEntries::Result execute(Link& link, const TallyEntries& tally) {
    take_snapshot(link, tally.ns);
    const LocateHead::Result found = execute(link, LocateHead{tally.ns, tally.head_id});
    if (!found) return {};
    const auto [count, bytes] =
        count_and_sum(link, tally.ns, keys_of_entries(tally.ns, tally.head_id, {lowest, highest}), "$size");
    return {found->head, count, bytes};
}

inline TallyQuota::Result execute(Link& link, const TallyQuota& tally) {
    take_snapshot(link, tally.ns);
    const std::optional<Head> quota = find_head(link, tally.ns, quota_address());
    if (!quota && tally.needs_cap) return {};
    const auto held = [&](Space first, Space last) {
        return count_and_sum(link, tally.ns, keys_before(head_key(tally.ns, {first}), end_of_space(tally.ns, last)),
                             "$bytes")
            .second;
    };
    return {quota.value_or(Head{}).bytes, held(Space::table, Space::annotation) + held(Space::shard, Space::shard)};
}

/// A head is only ever looked for in its row's namespace, so no row is foreign.
inline AuditRuns::Result execute(Link& link, const AuditRuns& read) {
    take_snapshot(link, read.ns);
    Bson keys = keys_before(key_of(Sort::feed, read.ns, read.version, read.run),
                            key_of(Sort::feed, read.ns, read.until, highest), true);
    AuditRuns::Result rows;
    for (const FeedRun& run : find_runs(link, read.ns, std::move(keys), read.limit)) {
        rows.push_back({run.version, run.run, run.stamp, run.head.id, run.range, run.has_head, false, run.address.space,
                        run.head.seq, run.head.floor});
    }
    return rows;
}

/// Rows above the feed's end belong to a commit that is partly numbered, and still wait.
inline ListUnnumbered::Result execute(Link& link, const ListUnnumbered& list) {
    take_snapshot(link, list.ns);
    std::map<std::int64_t, std::int64_t> first_seqs;
    const auto note = [&](std::int64_t head_id, std::int64_t seq) {
        if (head_id <= list.after_head_id) return;
        std::int64_t& first = first_seqs.try_emplace(head_id, seq).first->second;
        first = std::min(first, seq);
        if (first_seqs.size() > list.limit) first_seqs.erase(std::prev(first_seqs.end()));
    };
    link.find({list.ns, keys_before(key_of(Sort::pending, list.ns), end_of(Sort::pending, list.ns))}, [&](View piece) {
        for (const PendingRow& row : rows_in(piece)) note(row.head_id, row.range.first);
        return true;
    });
    const std::int64_t end = look_at_feed(link, list.ns, trims_ticket).version;
    link.find({list.ns, keys_before(key_of(Sort::feed, list.ns, end, highest), end_of(Sort::feed, list.ns))},
              [&](View row) {
                  note(row["head"].integer(), row["first"].integer());
                  return true;
              });
    ListUnnumbered::Result waiting;
    for (const auto& [head_id, seq] : first_seqs) waiting.push_back({head_id, seq});
    return waiting;
}

/// Hops from head to head, so the cost does not grow with the entries.
inline ListOwners::Result execute(Link& link, const ListOwners& list) {
    ListOwners::Result owners;
    for (ListOwners::Owner last{list.after_head_id, true, list.after_ns}; owners.size() < list.limit;
         owners.push_back(last)) {
        const std::string after = key_of(Sort::entry, last.ns, last.head_id, highest);
        const std::optional<std::string> key = first_key(link, "", keys_before(after, end_of(Sort::entry, "~"), true));
        if (!key) break;
        last = {number_in(*key, 0), false, namespace_in(*key)};
        // The head may have been removed since, together with its entries.
        last.exists = !heads_with(link, last.ns, {last.head_id}).empty() || !first_key(link, last.ns, key_is(*key));
    }
    return owners;
}

}  // namespace weir::detail::mongodb
