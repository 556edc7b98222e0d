#pragma once

#include <algorithm>
#include <cstdint>

#include <weir/feed/detail/position.hpp>
#include <weir/storage/housekeeping.hpp>

namespace weir::detail {

/// The last version before the first that wrote anything at `time` or later, by a binary search. A transaction that
/// stayed open has old times at a late version, so each probe also looks at the rows before it.
template <class Backend>
std::int64_t version_before(const Port<Backend>& port, const FeedState& state, Timestamp time, const Call& call) {
    constexpr std::size_t probe_rows = 256;
    // A stream's old entries are gone before its new ones, so look on until a row still has its entry.
    const auto is_reached = [&](std::int64_t version, std::int64_t known_before) {
        for (ReadAgedRuns read{port.ns, version, seq_max, 0, probe_rows, true};;) {
            const std::vector<AgedRun> runs = port.perform(read, call);
            std::optional<Timestamp> newest;
            for (const AgedRun& run : runs) newest = std::max(newest, run.written_at);
            if (newest || runs.size() < probe_rows || runs.back().version <= known_before) return newest >= time;
            read.version = runs.back().version;
            read.run = runs.back().run - 1;
        }
    };
    std::int64_t before = 0;
    for (std::int64_t last = state.version; before < last;) {
        const std::int64_t probe = before + ((last - before + 1) / 2);
        if (is_reached(probe, before)) {
            last = probe - 1;
        } else {
            before = probe;
        }
    }
    return before;
}

}  // namespace weir::detail
