#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/feed/detail/position.hpp>
#include <weir/verify/detail/entries.hpp>

namespace weir::detail {

/// A published head, and how far the feed has been seen to list it.
struct Coverage {
    std::int64_t head_id = 0;
    std::int64_t due = 0;  ///< The feed must list what is kept up to here.
    std::int64_t listed = 0;
};

/// Checks the feed against some of the namespace's heads: each kept entry once, and in order.
template <class Backend>
class FeedAudit {
public:
    FeedAudit(const Port<Backend>& port, const Findings& findings, std::vector<Coverage>& heads, bool first_pass)
        : port_{port}, findings_{findings}, heads_{heads}, first_pass_{first_pass} {
        std::sort(heads_.begin(), heads_.end(), [](const auto& a, const auto& b) { return a.head_id < b.head_id; });
    }

    void run() {
        number_all(port_, port_.call());
        excuse_unnumbered();
        // Asked again, because what had ceased to wait by then must be within the scan.
        AuditRuns read{.ns = port_.ns,
                       .version = std::numeric_limits<std::int64_t>::min(),
                       .until = number_some(port_, port_.call()).version,
                       .limit = audit_rows};
        for (bool more = true; more;) {
            const std::vector<AuditedRun> rows = port_.perform(read);
            for (const AuditedRun& row : rows) take(row);
            more = rows.size() == read.limit;
            if (more) std::tie(read.version, read.run) = std::tie(rows.back().version, rows.back().run);
            findings_.show_progress();
        }
        for (const Coverage& head : heads_) expect_none_up_to(head, head.due);
    }

private:
    [[nodiscard]] Coverage* find(std::int64_t head_id) const {
        const auto at = std::partition_point(heads_.begin(), heads_.end(),
                                             [&](const Coverage& head) { return head.head_id < head_id; });
        return at != heads_.end() && at->head_id == head_id ? &*at : nullptr;
    }

    /// A session that cannot write, as on a standby, leaves commits without a version.
    void excuse_unnumbered() {
        if (port_.core->traits.single_writer) return;
        for (ListUnnumbered list{.ns = port_.ns, .limit = audit_rows};;) {
            const ListUnnumbered::Result page = port_.perform(list);
            for (const auto& [head_id, first_seq] : page) {
                if (Coverage* head = find(head_id)) head->due = std::min(head->due, first_seq - 1);
            }
            if (page.size() < list.limit) return;
            list.after_head_id = page.back().head_id;
        }
    }

    void take(const AuditedRun& row) {
        const std::string fault = fault_of(row);
        before_ = row;
        if (first_pass_) ++findings_.report.feed_rows;
        if (first_pass_ && !fault.empty()) {
            findings_.add({Damage::bad_feed_row, findings_.ns, "feed", "", "", row.version, fault});
        }
        Coverage* head = find(row.head_id);
        if (head == nullptr || !row.has_head || row.range.first < 1 || row.range.last < row.range.first) return;
        // Housekeeping merges the rows of removed entries, and those may overlap for a while.
        if (row.range.last < row.head_floor) return;
        if (std::max(row.range.first, row.head_floor) <= head->listed) {
            report_disorder(*head, row);
        } else if (row.range.first > row.head_floor) {
            expect_none_up_to(*head, row.range.first - 1);
        }
        head->listed = std::max(head->listed, row.range.last);
    }

    [[nodiscard]] std::string fault_of(const AuditedRun& row) const {
        if (row.version < 1 || row.run < 0) return "its version or its place in the version is out of range";
        if (before_ && before_->version == row.version && before_->stamp != row.stamp) return "it has two stamps";
        if (row.range.first < 1 || row.range.last < row.range.first) return "it lists an empty range of numbers";
        if (!row.has_head) return {};  // the feed keeps the rows of what was removed until housekeeping comes
        if (row.foreign) return "it lists entries of another namespace";
        if (row.space == Space::forgotten) return {};
        if (!is_published(row.space)) return "it lists entries that are never published";
        if (row.range.last <= row.head_seq) return {};
        return fmt::format("it lists entry {}, and the head is {}", row.range.last, row.head_seq);
    }

    void report_disorder(const Coverage& head, const AuditedRun& row) const {
        const std::optional<ListedHead> now = port_.perform(LocateHead{port_.ns, head.head_id});
        if (!now) return;
        findings_.add(Damage::feed_order, now->address, row.range.first,
                      fmt::format("version {} lists entry {} after {}", row.version, row.range.first, head.listed));
    }

    /// Housekeeping may have removed the entries and their rows since, so the head as it is now decides.
    void expect_none_up_to(const Coverage& head, std::int64_t last) const {
        if (head.listed >= last) return;
        const std::optional<ListedHead> now = port_.perform(LocateHead{port_.ns, head.head_id});
        if (!now) return;
        const std::int64_t first = first_kept(now->head, holes_of(now->address.space, now->head), head.listed + 1);
        if (first > last) return;
        findings_.add(Damage::unpublished_entry, now->address, first,
                      fmt::format("the feed does not list {} to {} in their place", first, last));
    }

    const Port<Backend>& port_;
    const Findings& findings_;
    std::vector<Coverage>& heads_;
    bool first_pass_;
    std::optional<AuditedRun> before_;
};

}  // namespace weir::detail
