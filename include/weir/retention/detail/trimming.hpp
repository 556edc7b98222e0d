#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include <weir/retention/detail/round.hpp>

// The chores that raise floors. Each follows the feed, because holds are versions and only the feed says which
// entries a version wrote.

namespace weir::detail {

inline bool has_stream_entries(const FeedRun& run) {
    return run.address.space == Space::stream && run.range.last >= run.head.floor;
}

inline Cuts cuts_by_age(const RipeRuns& ripe) {
    Cuts cuts;
    // A row without a time is a replica's hole, which must not take the younger entries before it along.
    for (const AgedRun& run : ripe.runs) cuts.add(run, run.written_at ? run.range.last + 1 : 0);
    return cuts;
}

/// The lowest floor that leaves a stream at most `entries`.
inline std::int64_t floor_for_count(const Head& head, std::int64_t entries) {
    std::int64_t floor = head.seq - std::min(entries, head.seq) + 1;
    const std::vector<SeqRange> holes = holes_of(Space::stream, head);
    for (auto hole = holes.rbegin(); hole != holes.rend(); ++hole) {
        if (hole->last >= floor) floor -= hole->last - hole->first + 1;
    }
    return floor;
}

/// The first entries that a run still has from `first` on, as many as `rows` allows, which is counted down.
inline EntryRange oldest_of(const FeedRun& run, std::int64_t first, std::int64_t& rows) {
    first = first_kept(run.head, holes_of(Space::stream, run.head), first);
    const std::int64_t count = std::clamp<std::int64_t>(run.range.last - first + 1, 0, rows);
    rows -= count;
    return {run.head.id, {first, first + count - 1}};
}

/// None if somebody else has trimmed meanwhile, and the rows must be read again.
template <class Backend>
std::optional<Cuts> cuts_by_size(MaintenanceRound<Backend>& round, const RetentionPolicy& policy, RipeRuns& ripe) {
    const std::int64_t entries_max = policy.max_entries.value_or(seq_max);
    const std::int64_t bytes_max = policy.max_bytes.value_or(seq_max);
    if (ripe.held_run) {
        const Head& head = ripe.held_run->head;
        if (head.bytes <= bytes_max && floor_for_count(head, entries_max) <= head.floor) ripe.holder = nullptr;
    }
    Cuts cuts;
    std::map<std::int64_t, const AgedRun*> too_large;
    for (const AgedRun& run : ripe.runs) {
        cuts.add(run, std::min(floor_for_count(run.head, entries_max), run.range.last + 1));
        if (run.head.bytes > bytes_max) too_large[run.head.id] = &run;
    }
    std::vector<EntryRange> ranges;
    std::int64_t rows = round.step_rows();
    for (auto stream = too_large.begin(); stream != too_large.end() && rows > 0; ++stream) {
        ranges.push_back(oldest_of(*stream->second, stream->second->head.floor, rows));
    }
    const auto sizes =
        ranges.empty() ? ReadSizes::Result{} : round.port.perform(ReadSizes{round.port.ns, ranges}, round.call);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        const AgedRun& run = *too_large[ranges[i].head_id];
        // Sizes that start higher were read after someone else's trim, which the excess does not reflect.
        if (!sizes[i].empty() && sizes[i].front().seq != ranges[i].range.first) {
            if (round.port.head(run.address, round.call).value_or(Head{}).floor != run.head.floor) return std::nullopt;
            throw missing_entry(run.address.name, ranges[i].range.first);
        }
        std::int64_t excess = run.head.bytes - bytes_max;
        for (auto entry = sizes[i].begin(); entry != sizes[i].end() && excess > 0; excess -= entry++->bytes) {
            cuts.add(run, entry->seq + 1);
        }
    }
    return cuts;
}

/// Removes the oldest entries of all streams, in commit order, while the namespace is over its cap.
template <class Backend>
bool trim_to_cap(MaintenanceRound<Backend>& round, std::int64_t bytes_max) {
    const auto read_excess = [&] {
        return round.port.head(quota_address(), round.call).value_or(Head{}).bytes - bytes_max;
    };
    if (round.is_erasing) return true;
    // While the chores before it have work left, it steps in only if the namespace has grown since its last step.
    const std::int64_t found = read_excess();
    const std::int64_t before = std::exchange(round.frontier().mark, std::max<std::int64_t>(found, 0));
    if (found <= 0) return true;
    if (round.steps == 0 && round.progress.unfinished && (before == 0 || found <= before)) return true;
    const RipeRuns ripe = round.ripe_runs({has_stream_entries});
    std::vector<EntryRange> ranges;
    std::int64_t rows = round.step_rows();
    for (auto run = ripe.runs.begin(); run != ripe.runs.end() && rows > 0; ++run) {
        ranges.push_back(oldest_of(*run, run->range.first, rows));
    }
    const auto sizes = round.port.perform(ReadSizes{round.port.ns, ranges}, round.call);
    // Read after the sizes, so that two who trim at once choose the same entries and do not both make the room.
    std::int64_t excess = read_excess();
    if (excess <= 0) return true;
    Cuts cuts;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        for (auto entry = sizes[i].begin(); entry != sizes[i].end() && excess > 0; excess -= entry++->bytes) {
            cuts.add(ripe.runs[i], entry->seq + 1);
        }
    }
    return round.cut_or_advance(cuts, ripe);
}

constexpr bool has_revisions(Space space) {
    return space == Space::document || space == Space::item || space == Space::annotation;
}

/// Removes the revisions whose successors are old enough.
template <class Backend>
bool compact_revisions(MaintenanceRound<Backend>& round, Duration age) {
    const auto supersedes = [](const AgedRun& run) {
        return has_revisions(run.address.space) && run.range.last > run.head.floor;
    };
    const RipeRuns ripe = round.ripe_runs({supersedes, age});
    Cuts cuts;
    std::vector<EntryRange> going;
    std::int64_t rows = round.step_rows();
    std::map<std::int64_t, std::int64_t> floors;
    for (const AgedRun& run : ripe.runs) {
        std::int64_t& floor = floors.try_emplace(run.head.id, run.head.floor).first->second;
        const std::int64_t count = run.written_at ? std::min(run.range.last - floor, rows) : 0;
        if (count <= 0) continue;
        going.push_back({run.head.id, {floor, floor + count - 1}});
        rows -= count;
        cuts.add(run, floor += count);
    }
    if (going.empty()) return round.advance(ripe);
    std::optional<Timestamp> unlinked_until;
    for (const ReadReceipts::Found& found : round.port.perform(ReadReceipts{round.port.ns, going}, round.call))
        unlinked_until = std::max(unlinked_until, found.receipt.head.expires_at);
    round.cut(cuts, {}, unlinked_until);
    return false;
}

}  // namespace weir::detail
