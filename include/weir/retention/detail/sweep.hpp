#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weir/retention/detail/forgetting.hpp>
#include <weir/retention/detail/stamps.hpp>

// Removing entries leaves their rows in the feed, where they tell readers of the loss. One row for each head is enough
// for that: its newest dead one, widened to stand for the others. Going backwards meets that row first.

namespace weir::detail {

/// A pass costs the whole feed, so a large one waits until an eighth as much was removed, or for a day.
inline bool sweep_is_due(const SweepProgress& sweep, std::int64_t trims, Timestamp now) {
    constexpr std::int64_t small_feed_rows = 2'000;
    const std::int64_t removed = sweep.removed + (trims - sweep.trims);
    return removed > 0 &&
           (sweep.kept <= small_feed_rows || removed >= sweep.kept / 8 || now - sweep.began_at >= std::chrono::days{1});
}

/// What becomes of each row of one page, which is in falling order.
inline std::vector<RewriteFeed::Edit> sweep_edits(const std::vector<AgedRun>& runs, std::int64_t trims_at_start) {
    std::vector<RewriteFeed::Edit> edits;
    std::set<std::int64_t> widened;
    // The page's first version may have rows in the page before.
    std::int64_t with_entries = runs.empty() ? 0 : runs.front().version;
    for (const AgedRun& run : runs) {
        if (run.has_head && run.address.space == Space::stream && run.range.last >= run.head.floor)
            with_entries = run.version;
        // A mark of the tag index stands before the entries that it places.
        bool needless = !run.has_head && !(run.is_mark() && run.version == with_entries);
        if (run.has_head && run.address.space == Space::forgotten) {
            needless = run.version < kept_rows(run.head)[run.origin.site];
        } else if (run.has_head && run.range.first < run.head.floor) {
            // A head that was trimmed during the pass may have a newer dead row that the pass went by unwidened.
            needless = widened.contains(run.head.id) ||
                       (run.head.trim <= trims_at_start && run.range.last < run.head.floor - 1);
            if (!needless) widened.insert(run.head.id);
            if (!needless && run.range.first > 1) edits.push_back({run.version, run.run, RewriteFeed::Action::widen});
        }
        if (needless) edits.push_back({run.version, run.run, RewriteFeed::Action::remove});
    }
    return edits;
}

/// The stamps of the versions that lose a row.
inline std::map<std::int64_t, std::int64_t> stamps_at_risk(const std::vector<AgedRun>& runs,
                                                           const std::vector<RewriteFeed::Edit>& edits) {
    std::map<std::int64_t, std::int64_t> stamps;
    for (const RewriteFeed::Edit& edit : edits) {
        if (edit.action == RewriteFeed::Action::remove) stamps[edit.version] = 0;
    }
    for (const AgedRun& run : runs) {
        if (const auto found = stamps.find(run.version); found != stamps.end()) found->second = run.stamp;
    }
    return stamps;
}

/// The annotations whose entries were removed, and which no reader waits for.
template <class Backend>
std::vector<AgedRun> orphaned_annotations(MaintenanceRound<Backend>& round, const std::vector<AgedRun>& runs,
                                          const Address& stand_in) {
    std::vector<AgedRun> orphans;
    std::map<std::string, std::int64_t> floors;
    for (const AgedRun& run : runs) {
        if (!run.has_head || run.address.space != Space::annotation || !is_newest_run(run)) continue;
        const auto [floor, is_new] = floors.try_emplace(run.address.kind);
        if (is_new) {
            floor->second = round.port.head(stream_address(run.address.kind), round.call).value_or(Head{}).floor;
        }
        if (annotated_seq(run.address) >= floor->second) continue;
        if (round.holder_of(run, stand_in) == nullptr) {
            orphans.push_back(run);
        } else {
            ++round.progress.sweep.removed;  // so that another pass comes for it
        }
    }
    return orphans;
}

template <class Backend>
bool sweep_feed(MaintenanceRound<Backend>& round) {
    const Port<Backend>& port = round.port;
    SweepProgress& sweep = round.progress.sweep;
    if (sweep.version == 0) {
        const std::int64_t trims = number_some(port, round.call).trims;
        if (!sweep_is_due(sweep, trims, round.now)) return true;
        // Numbered after the count was read, so that every row which those removals killed is in the feed.
        const FeedState state = number_some(port, round.call);
        if (!state.drained) return false;
        if (state.version == 0) return true;
        sweep = {.version = state.version, .run = seq_max, .trims = trims, .began_at = round.now};
        round.feed.version = std::max(round.feed.version, state.version);
    }
    const auto limit = static_cast<std::size_t>(round.step_rows());
    const auto runs = port.perform(ReadAgedRuns{port.ns, sweep.version, sweep.run, 0, limit, true}, round.call);
    const Address stand_in = forgotten_address(Space::annotation, "");
    if (const auto orphans = orphaned_annotations(round, runs, stand_in); !orphans.empty()) {
        forget_heads(round, orphans, stand_in);
        return false;
    }
    RewriteFeed rewrite{.ns = port.ns, .edits = sweep_edits(runs, sweep.trims), .lock_wait = round.call.remaining()};
    const auto is_removal = [](const RewriteFeed::Edit& edit) { return edit.action == RewriteFeed::Action::remove; };
    // The newest version's rows are what keeps its number from being used again.
    std::erase_if(rewrite.edits,
                  [&](const auto& edit) { return is_removal(edit) && edit.version >= round.feed.version; });
    keep_stamps(round, stamps_at_risk(runs, rewrite.edits));
    if (!rewrite.edits.empty()) port.perform(rewrite, round.call);

    const std::int64_t removed = std::count_if(rewrite.edits.begin(), rewrite.edits.end(), is_removal);
    round.report.feed_rows_removed += removed;
    round.rows_left -= static_cast<std::int64_t>(runs.size());
    sweep.kept += static_cast<std::int64_t>(runs.size()) - removed;
    const bool ended = runs.size() < limit;
    sweep.version = ended ? 0 : runs.back().version;
    sweep.run = ended ? 0 : runs.back().run - 1;
    return ended;
}

}  // namespace weir::detail
