#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/feed/detail/position.hpp>
#include <weir/ledger/detail/stream_reads.hpp>

namespace weir::detail {

struct ScanOptions {
    PageGauge page{};
    std::size_t runs_max = 10'000;  ///< Bounds the rows that a filtered page scans.
    std::int64_t until = seq_max;   ///< The last version to read.
    /// Says which runs to fetch; all, when empty. It also sees runs of `Space::forgotten`, which stand for a prefix.
    std::function<bool(const FeedRun&)> wants{};
    std::span<const std::string> kinds{};  ///< If given, a stream's entries of other kinds come without their bytes.
    bool with_vectors = false;
    bool briefly = false;  ///< As in NumberFeed.
};

/// What a loss calls the head that it hit. A head of notices is named by its site, which alone would say little.
inline std::string loss_name(const Address& at) {
    return at.space == Space::notice ? at.kind + " notices of " + at.name : at.name;
}

/// An entry of the feed, or a stretch of a run whose entries are gone.
struct ScanItem {
    const FeedRun* run = nullptr;
    std::optional<StoredEntry> entry{};
    SeqRange gone{};         ///< When there is no entry.
    bool announced = false;  ///< The gap is a loss for this reader: neither compaction nor older than its horizon.
    Position after{};        ///< Where to go on once this item is dealt with.

    /// The gap, widened to the stream's floor when it lies below it.
    [[nodiscard]] Loss loss() const {
        if (run->address.space == Space::forgotten) return {.stream = run->address.name, .forgotten = true};
        return {loss_name(run->address), gone.first, std::max(gone.last, run->head.floor - 1)};
    }
};

/// One page of the feed. It can be moved but not copied, because its items point at its runs.
struct Scan {
    std::vector<std::unique_ptr<FeedRun>> runs{};
    std::vector<ScanItem> items{};
    Position start{};  ///< The position that was given, bound to this history.
    Position end{};    ///< After the items and whatever was filtered out behind them.
    FeedState state{};
    bool caught_up = false;  ///< Nothing up to `until` that was committed before the call is left.
};

/// Cuts the feed's rows into stretches to fetch, to report as gone, or to pass over.
class ScanPlanner {
public:
    enum class Fate : std::uint8_t { fetch, gone, pass };

    struct Stretch {
        const FeedRun* run = nullptr;
        SeqRange range{};
        Fate fate = Fate::pass;
        bool ends_version = false;
    };

    ScanPlanner(Scan& scan, const ScanOptions& options)
        : scan_{scan}, options_{options}, runs_max_{std::max<std::size_t>(options.runs_max, 2)} {}

    [[nodiscard]] bool full() const {
        return entries_ >= options_.page.limit.entries || scan_.runs.size() >= runs_max_;
    }
    [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }

    /// How many more rows will probably fill the page, going by those so far.
    [[nodiscard]] std::size_t runs_wanted() const {
        constexpr std::size_t first_guess = 16;
        const std::size_t seen = scan_.runs.size();
        const std::size_t missing = options_.page.limit.entries - entries_;
        const std::size_t guess =
            seen == 0 ? std::min(first_guess, missing) : (missing * seen / std::max<std::size_t>(entries_, 1));
        return std::clamp<std::size_t>(guess, 1, runs_max_ - seen);
    }

    void add(FeedRun row, bool ends_version) {
        const FeedRun& run = *scan_.runs.emplace_back(std::make_unique<FeedRun>(std::move(row)));
        const Position& start = scan_.start;
        const bool resumed = !start.complete && run.version == start.version && run.run == start.run;
        const std::int64_t done = resumed ? std::max(start.seq, run.range.first - 1) : run.range.first - 1;
        if (done >= run.range.last || !run.has_head || (options_.wants && !options_.wants(run))) {
            stretches_.push_back({&run, run.range, Fate::pass, ends_version});
        } else if (run.address.space == Space::forgotten) {
            stretches_.push_back({&run, run.range, Fate::gone, ends_version});
        } else {
            split(run, done, ends_version);
        }
    }

private:
    void split(const FeedRun& run, std::int64_t done, bool ends_version) {
        const std::vector<SeqRange> holes = holes_of(run.address.space, run.head);
        while (done < run.range.last && entries_ < options_.page.limit.entries) {
            const std::int64_t first = done + 1;
            const std::int64_t kept = first_kept(run.head, holes, first);
            if (kept > first) {
                done = std::min(kept - 1, run.range.last);
            } else {
                done +=
                    std::min(run.range.last - done, static_cast<std::int64_t>(options_.page.limit.entries - entries_));
                for (const SeqRange& hole : holes) done = hole.first > first ? std::min(done, hole.first - 1) : done;
                entries_ += static_cast<std::size_t>(done - first + 1);
            }
            stretches_.push_back(
                {&run, {first, done}, kept > first ? Fate::gone : Fate::fetch, ends_version && done == run.range.last});
        }
    }

    Scan& scan_;
    const ScanOptions& options_;
    std::size_t runs_max_;  // at least two, because the row that a cursor resumes in may have nothing left
    std::vector<Stretch> stretches_;
    std::size_t entries_ = 0;
};

/// Reads the feed's rows until the planner is full. One row of look-ahead shows where a version ends.
template <class Backend>
void plan_scan(const Port<Backend>& port, const Scan& scan, ScanPlanner& planner, std::int64_t until,
               const Call& call) {
    const Position& start = scan.start;
    if (start.version > until || (start.complete && start.version == until)) return;
    ReadRuns read{.ns = port.ns,
                  .version = start.version + (start.complete ? 1 : 0),
                  .run = start.complete ? 0 : start.run,
                  .until = until};
    while (!planner.full()) {
        read.limit = planner.runs_wanted() + 1;
        std::vector<FeedRun> rows = port.perform(read, call);
        const bool at_end = rows.size() < read.limit;
        if (!at_end) std::tie(read.version, read.run) = std::tie(rows.back().version, rows.back().run);
        for (std::size_t i = 0; i + (at_end ? 0 : 1) < rows.size() && !planner.full(); ++i) {
            const bool ends_version = i + 1 == rows.size() || rows[i + 1].version != rows[i].version;
            planner.add(std::move(rows[i]), ends_version);
        }
        if (at_end) return;
    }
}

template <class Backend>
ReadRanges::Result fetch_stretches(const Port<Backend>& port, const std::vector<ScanPlanner::Stretch>& stretches,
                                   const ScanOptions& options, const Call& call) {
    std::vector<EntryRange> ranges;
    std::size_t bytes = 0;
    for (const auto& [run, range, fate, ends_version] : stretches) {
        if (fate != ScanPlanner::Fate::fetch) continue;
        ranges.push_back({run->head.id, range, !options.kinds.empty() && run->address.space == Space::stream});
        bytes += static_cast<std::size_t>(range.last - range.first + 1) * static_cast<std::size_t>(run->head.largest);
    }
    if (ranges.empty()) return {};
    return port.perform(ReadRanges{port.ns, ranges, options.page, options.with_vectors, bytes, options.kinds}, call);
}

inline Position position_at(const Position& start, const ScanPlanner::Stretch& stretch, std::int64_t seq) {
    const bool complete = stretch.ends_version && seq == stretch.range.last;
    return {start.site,         stretch.run->version, stretch.run->stamp, complete, complete ? 0 : stretch.run->run,
            complete ? 0 : seq, start.horizon};
}

/// Lays the fetched entries along the stretches. Returns the first entry that should have been there and was not.
inline std::optional<Error> assemble_scan(Scan& scan, const std::vector<ScanPlanner::Stretch>& stretches,
                                          ReadRanges::Result fetched) {
    auto found = fetched.entries.begin();
    std::size_t range = 0;
    scan.items.reserve(fetched.entries.size());
    for (const ScanPlanner::Stretch& stretch : stretches) {
        if (stretch.fate != ScanPlanner::Fate::fetch) {
            scan.end = position_at(scan.start, stretch, stretch.range.last);
            if (stretch.fate == ScanPlanner::Fate::pass) continue;
            scan.items.push_back(
                {stretch.run, {}, stretch.range, stretch.run->head.trim > scan.start.horizon, scan.end});
            continue;
        }
        for (std::int64_t done = stretch.range.first - 1; done < stretch.range.last; ++done, ++found) {
            if (found == fetched.entries.end() && fetched.full) return std::nullopt;
            if (found == fetched.entries.end() || found->range != range || found->entry.header.seq != done + 1) {
                return missing_entry(stretch.run->address.name, done + 1);
            }
            scan.end = position_at(scan.start, stretch, done + 1);
            scan.items.push_back({.run = stretch.run, .entry = std::move(found->entry), .after = scan.end});
        }
        ++range;
    }
    return std::nullopt;
}

/// One page of the feed after `from`. Every reader of the feed is built on this. No snapshot is needed, because
/// entries never change; one that is removed between the two reads is seen as a gap by the next attempt.
template <class Backend>
Scan scan_feed(const Port<Backend>& port, const Position& from, const ScanOptions& options, const Call& call) {
    for (std::optional<Error> missed;;) {
        Scan scan{.state = number_some(port, call, options.briefly)};
        scan.start = scan.end = checked_position(port, scan.state, from, call);
        const std::int64_t until = std::min(options.until, scan.state.version);
        ScanPlanner planner{scan, options};
        plan_scan(port, scan, planner, until, call);

        auto fetched = fetch_stretches(port, planner.stretches(), options, call);
        const bool ran_out = !planner.full() && !fetched.full;
        const std::optional<Error> missing = assemble_scan(scan, planner.stretches(), std::move(fetched));
        if (missing && scan.end == scan.start) {
            if (missed && missed->details() == missing->details()) throw Error{*missing};
            missed = missing;
            continue;
        }
        // Housekeeping may have removed the last rows that the reader had yet to pass.
        if (!missing && ran_out && (scan.end.version < until || (scan.end.version == until && !scan.end.complete))) {
            const std::int64_t stamp = stamp_of(port, scan.state, until, call);
            scan.end = {.site = scan.start.site, .version = until, .stamp = stamp, .horizon = scan.start.horizon};
        }
        scan.caught_up =
            scan.end.complete && scan.end.version >= until && (scan.state.drained || until == options.until);
        return scan;
    }
}

}  // namespace weir::detail
