#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weir/core/detail/rising_micros.hpp>
#include <weir/storage/draft.hpp>
#include <weir/storage/feed_reads.hpp>
#include <weir/storage/tag_index.hpp>

// Keeps the tag index in every commit, whichever use wrote the entries.

namespace weir::detail {

inline void add_tag_locks(const Plan& plan, const Draft& draft, std::vector<Lock>& locks) {
    if (plan.tagged.empty()) return;
    const auto index = IndexedPrefixes::unpack(draft.at(tag_index_address()).head.state);
    if (index.prefixes.empty()) return;
    for (const std::string_view attributes : plan.tagged) {
        for (Address& tag : index.heads_for(attributes)) locks.push_back({std::move(tag)});
    }
}

/// Adds the pointers to what one plan has staged, and a mark at the start of each version that got any.
class TagWriter {
public:
    /// Made before the plan decides.
    explicit TagWriter(Workspace& workspace)
        : workspace_{workspace}, next_entry_{workspace.entries.size()}, first_version_{workspace.versions.size()} {}

    void write(Draft& draft) {
        entries_end_ = workspace_.entries.size();
        for (std::size_t at = first_version_; at < workspace_.versions.size(); ++at) {
            std::vector<StagedRun>& runs = workspace_.versions[at].runs;
            mark_ = 0;
            for (std::size_t run = 0; run < runs.size(); ++run) index_run(draft, runs[run], run + 1);
            if (mark_ == 0) continue;
            static const Address no_address{Space::tag};
            static const HeldLock no_head{.address = &no_address, .slot = {.head = {.id = mark_head_id}}};
            runs.insert(runs.begin(), {&no_head, index_->generation, mark_ - index_->generation + 1});
        }
    }

private:
    /// Published entries were staged in the order of their runs.
    void index_run(Draft& draft, const StagedRun& run, std::size_t after_mark) {
        for (; next_entry_ < entries_end_; ++next_entry_) {
            const StagedEntry entry = workspace_.entries[next_entry_];
            if (!is_published(entry.lock->address->space)) continue;
            if (entry.lock != run.lock || entry.header.seq - run.first_seq >= run.count) return;
            if (entry.lock->address->space != Space::stream || !has_tags(entry.content->attributes)) continue;
            // This throws for a plan that did not declare its tags.
            if (!index_) index_ = IndexedPrefixes::unpack(draft.at(tag_index_address()).head.state);
            for (const Address& tag : index_->heads_for(entry.content->attributes)) {
                if (mark_ == 0) mark_ = lowest_mark | (random_int64() & (lowest_mark - 1));
                static RisingMicros turns;
                const TagPointer pointer{.seq = entry.header.seq,
                                         .created_at = entry.header.created_at,
                                         .mark = mark_,
                                         .run = static_cast<std::int64_t>(after_mark),
                                         .turn = turns.next(workspace_.database_now)};
                draft.append(tag, {}, draft.keep({.payload = pointer.pack()}));
                workspace_.entries.back().points_at = entry.lock;
            }
        }
    }

    Workspace& workspace_;
    std::size_t next_entry_;
    std::size_t entries_end_ = 0;
    std::size_t first_version_;
    std::optional<IndexedPrefixes> index_;
    std::int64_t mark_ = 0;
};

}  // namespace weir::detail
