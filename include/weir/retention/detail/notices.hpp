#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include <weir/replication/detail/handover.hpp>
#include <weir/retention/detail/round.hpp>

// Notices are trimmed like a stream's entries: holds keep them, and a reader that wanted one is told of the loss.

namespace weir::detail {

/// A reader that is in time for every delete marker is in time for every notice.
inline std::optional<Duration> age_of_notices(const HistoryPolicy& history) {
    if (!history.notices || !history.delete_markers) return std::nullopt;
    return std::max(*history.notices, *history.delete_markers);
}

template <class Backend>
bool trim_erasure_notices(MaintenanceRound<Backend>& round, Duration age) {
    const auto is_kept = [](const AgedRun& run) {
        return is_erasure_notice(run.address) && run.range.last >= run.head.floor;
    };
    const RipeRuns ripe = round.ripe_runs({is_kept, age});
    // A notice commits with its job, so if no job is left after the read, each of these erasures is finished.
    if (!ripe.runs.empty() && entries_kept(round.port.head(erasure_queue_address(), round.call).value_or(Head{})) > 0) {
        return true;
    }
    Cuts cuts;
    for (const AgedRun& run : ripe.runs) cuts.add(run, run.range.last + 1);
    return round.cut_or_advance(cuts, ripe);
}

/// Whether a new replica needs the notice to learn who writes its target: it does while the feed has anything of that
/// target from before the handover.
template <class Backend>
bool explains_writer(MaintenanceRound<Backend>& round, const StoredEntry& entry) {
    if (entry.header.state != EntryState::live) return false;
    const HandoverNotice notice = HandoverNotice::parse(entry.content.payload);
    const ReadEntries read{.ns = round.port.ns, .address = handover_target(notice), .page = step_page(round.port, 1)};
    const ReadEntries::Result oldest = round.port.perform(read, round.call);
    --round.rows_left;
    if (!oldest.head) return false;
    if (read.address.space == Space::stream) {
        const bool is_swept = oldest.head->trim > 0 && oldest.head->trim <= round.progress.sweep.trims;
        return !is_swept || oldest.head->floor - 1 <= notice.last;
    }
    // A key's versions start again when it is created anew, so the time must agree.
    return oldest.entries.empty() || oldest.entries.front().header.version <= notice.last ||
           oldest.entries.front().header.created_at <= entry.header.created_at;
}

/// The number of the first notice that must stay in the run's head, or the one after the run.
template <class Backend>
std::int64_t first_needed_handover(MaintenanceRound<Backend>& round, const AgedRun& run) {
    const std::int64_t count = std::min(run.range.last - run.head.floor + 1, round.step_rows());
    const ReadEntries read{.ns = round.port.ns, .address = run.address, .page = step_page(round.port, count)};
    std::int64_t floor = run.head.floor;
    for (const StoredEntry& entry : round.port.perform(read, round.call).entries) {
        floor = entry.header.seq;
        if (floor > run.range.last || explains_writer(round, entry)) break;
        ++floor;
    }
    return std::min(floor, run.range.last + 1);
}

/// The frontier passes the notices that must stay, and its mark goes back to them after each sweep: only a removal
/// can make one needless.
template <class Backend>
bool trim_handover_notices(MaintenanceRound<Backend>& round, Duration age) {
    const SweepProgress& sweep = round.progress.sweep;
    if (sweep.version != 0) return true;
    Frontier& frontier = round.frontier();
    if (frontier.mark != 0 && frontier.marked_at != sweep.began_at) frontier = {.version = frontier.mark};
    const auto is_kept = [](const AgedRun& run) {
        return is_handover_notice(run.address) && run.range.last >= run.head.floor;
    };
    const RipeRuns ripe = round.ripe_runs({is_kept, age});
    std::map<std::int64_t, const AgedRun*> newest;
    for (const AgedRun& run : ripe.runs) newest[run.head.id] = &run;
    Cuts cuts;
    for (const auto& [head_id, run] : newest) cuts.add(*run, first_needed_handover(round, *run));
    if (cuts.all().empty() && !ripe.runs.empty() && frontier.mark == 0) {
        frontier.mark = ripe.runs.front().version;
        frontier.marked_at = sweep.began_at;
    }
    return round.cut_or_advance(cuts, ripe);
}

}  // namespace weir::detail
