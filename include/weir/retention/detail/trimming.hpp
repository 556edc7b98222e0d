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

template <class Backend>
RunChoice entries_under(const MaintenanceRound<Backend>& round, const RetentionPolicy& policy) {
    return {[&](const AgedRun& run) {
        return has_stream_entries(run) && round.settings.policy_for(run.address.name) == &policy;
    }};
}

template <class Backend>
bool trim_by_age(MaintenanceRound<Backend>& round, const RetentionPolicy& policy) {
    RunChoice choice = entries_under(round, policy);
    choice.min_age = policy.max_age;
    const RipeRuns ripe = round.ripe_runs(choice);
    Cuts cuts;
    // A row without a time is a replica's hole, which must not take the younger entries before it along.
    for (const AgedRun& run : ripe.runs) cuts.add(run, run.written_at ? run.range.last + 1 : 0);
    return round.cut_or_advance(cuts, ripe);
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

template <class Backend>
bool trim_by_size(MaintenanceRound<Backend>& round, const RetentionPolicy& policy) {
    const std::int64_t entries_max = policy.max_entries.value_or(seq_max);
    const std::int64_t bytes_max = policy.max_bytes.value_or(seq_max);
    RipeRuns ripe = round.ripe_runs(entries_under(round, policy));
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
    const auto sizes = ranges.empty() ? ReadSizes::Result{} : round.port.perform(ReadSizes{ranges}, round.call);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        const AgedRun& run = *too_large[ranges[i].head_id];
        // Sizes that start higher were read after someone else's trim, which the excess does not reflect.
        if (!sizes[i].empty() && sizes[i].front().seq != ranges[i].range.first) {
            if (round.port.head(run.address, round.call).value_or(Head{}).floor != run.head.floor) return false;
            throw missing_entry(run.address.name, ranges[i].range.first);
        }
        std::int64_t excess = run.head.bytes - bytes_max;
        for (auto entry = sizes[i].begin(); entry != sizes[i].end() && excess > 0; excess -= entry++->bytes) {
            cuts.add(run, entry->seq + 1);
        }
    }
    return round.cut_or_advance(cuts, ripe);
}

/// Removes the oldest entries of all streams, in commit order, while the namespace is over its cap.
template <class Backend>
bool trim_to_cap(MaintenanceRound<Backend>& round, std::int64_t bytes_max) {
    const auto read_excess = [&] {
        return round.port.head(quota_address(), round.call).value_or(Head{}).bytes - bytes_max;
    };
    if (read_excess() <= 0) return true;
    const RipeRuns ripe = round.ripe_runs({has_stream_entries});
    std::vector<EntryRange> ranges;
    std::int64_t rows = round.step_rows();
    for (auto run = ripe.runs.begin(); run != ripe.runs.end() && rows > 0; ++run) {
        ranges.push_back(oldest_of(*run, run->range.first, rows));
    }
    const auto sizes = round.port.perform(ReadSizes{ranges}, round.call);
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
    for (const AgedRun& run : ripe.runs) cuts.add(run, run.written_at ? run.range.last : 0);
    return round.cut_or_advance(cuts, ripe);
}

}  // namespace weir::detail
