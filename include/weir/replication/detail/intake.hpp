#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weir/feed/detail/erasure_notice.hpp>
#include <weir/replication/detail/checkpoint.hpp>
#include <weir/replication/detail/chunk_reader.hpp>
#include <weir/replication/detail/prefixes.hpp>

// Lays a chunk against what a replica already has of its source. No I/O.

namespace weir::detail {

using RowSpan = std::span<const ChunkRow>;

/// What one transaction does with a chunk.
struct Intake {
    SourceCheckpoint before{};
    SourceCheckpoint after{};
    RowSpan repeated{};           ///< Of versions that the checkpoint covers.
    bool lands_staged = false;    ///< The staged rows come before `landing`.
    RowSpan landing{};            ///< Of versions that are now complete.
    std::optional<Spot> open{};   ///< Set when the chunk brings more of a version that it does not complete,
    RowSpan staging{};            ///< with the rows that are new.
    bool extends_staged = false;  ///< They follow the staged ones, instead of replacing them.
    bool stops_early = false;     ///< An erasure must be carried out before the rest of the chunk.
};

/// Cuts off and returns the rows that end at or before `spot`.
inline RowSpan take_through(RowSpan& rows, const Spot& spot) {
    const auto within = [&](const ChunkRow& row) { return row.end().order() <= spot.order(); };
    const auto count = static_cast<std::size_t>(std::partition_point(rows.begin(), rows.end(), within) - rows.begin());
    const RowSpan taken = rows.first(count);
    rows = rows.subspan(count);
    return taken;
}

inline Error other_history(std::int64_t version) {
    return Error{Errc::history_changed,
                 fmt::format("the source's version {} is not the one that this replica has: the source was restored "
                             "from a backup, or is a copy with the same site id",
                             version),
                 {{"version", std::to_string(version)}}};
}

/// Wherever the chunk names the version of `known`, it must give the same stamp.
inline void require_same_history(const ParsedChunk& chunk, const Spot& known) {
    const auto check = [&](const Spot& spot) {
        const bool comparable = spot.version == known.version && spot.stamp != 0 && known.stamp != 0;
        if (comparable && spot.stamp != known.stamp) throw other_history(known.version);
    };
    check(chunk.window().from);
    check(chunk.window().to);
    RowSpan rows = chunk.rows();
    const RowSpan earlier = take_through(rows, known.end_of_version());
    if (!earlier.empty()) check(earlier.back().end());
}

/// The stored checkpoint, once the chunk is known to be of the same feed, or one at the start of the chunk's feed.
inline SourceCheckpoint checkpoint_for(const WindowSection& window, const std::optional<Head>& stored,
                                       const Uuid& this_site) {
    // A replica drops its own versions anyway.
    const SiteFilter sites = window.sites == SiteFilter::all_but(this_site) ? SiteFilter{} : window.sites;
    if (!stored)
        return {{.site = window.site, .bootstrap = window.bootstrap, .prefix = window.prefix}, window.ns, sites};
    SourceCheckpoint checkpoint = SourceCheckpoint::unpack(stored->state);
    if (checkpoint.ns != window.ns) {
        require(false, fmt::format("the chunk is of the source's namespace '{}', and this replica follows '{}'",
                                   window.ns, checkpoint.ns));
    }
    require(checkpoint.sites == sites,
            "the chunk has another site filter than the ones that this replica has applied: to change it, start over "
            "(weirctl sync --start-over)");
    require_no_wider(window.prefix, checkpoint.mark.prefix);
    return checkpoint;
}

/// The end of the last version that the chunk completes, or its start.
inline Spot last_complete(const ParsedChunk& chunk) {
    const WindowSection& window = chunk.window();
    if (window.to.complete) return window.to;
    RowSpan rows = chunk.rows();
    const RowSpan earlier = take_through(rows, {window.to.version - 1});
    if (!earlier.empty()) return earlier.back().end().end_of_version();
    return window.from.version < window.to.version ? window.from.end_of_version() : Spot{};
}

/// Throws `gap` or `history_changed` for a chunk that does not fit. `staged` is where the staged rows end.
inline Intake plan_intake(const ParsedChunk& chunk, const SourceCheckpoint& checkpoint, std::optional<Spot> staged) {
    const WindowSection& window = chunk.window();
    const Spot known = checkpoint.mark.spot();
    require_same_history(chunk, known);
    Intake intake{checkpoint, checkpoint};
    RowSpan rows = chunk.rows();
    intake.repeated = take_through(rows, known);

    const bool needs_staged = window.from.order() > known.order();
    if (needs_staged) {
        if (!staged || staged->version != window.from.version || window.from.order() > staged->order()) {
            throw Error{
                Errc::gap,
                fmt::format("the chunk starts {} version {}, and this replica has applied version {}",
                            window.from.complete ? "after" : "inside", window.from.version, known.version),
                {{"checkpoint", std::to_string(known.version)}, {"version", std::to_string(window.from.version)}}};
        }
        require_same_history(chunk, *staged);
        take_through(rows, *staged);
    }

    Spot through = last_complete(chunk);
    const auto erases = [](const ChunkRow& row) { return is_erasure_notice(row.run->address); };
    if (const auto notice = std::find_if(rows.begin(), rows.end(), erases); notice != rows.end()) {
        intake.stops_early = notice->run->version <= through.version;
        if (intake.stops_early) through = notice->end().end_of_version();
    }
    // The staged rows may hold a notice too.
    intake.lands_staged = needs_staged && through.version >= staged->version;
    if (intake.lands_staged) {
        through = staged->end_of_version();
        intake.stops_early = true;
    }
    if (through.version > known.version) {
        Mark& mark = intake.after.mark;
        mark.version = through.version;
        mark.stamp = through.stamp;
        intake.landing = take_through(rows, through);
    }
    if (window.to.order() > known.order()) {
        intake.after.mark.prefix = window.prefix;
        Bootstrap& bootstrap = intake.after.mark.bootstrap;
        bootstrap.consistent_at = std::max(bootstrap.consistent_at, window.bootstrap.consistent_at);
        bootstrap.trims_seen = std::max(bootstrap.trims_seen, window.bootstrap.trims_seen);
    }
    if (intake.stops_early || window.to.complete || window.to.version <= known.version) return intake;

    intake.extends_staged = staged && staged->end_of_version() == window.to.end_of_version();
    if (intake.extends_staged) take_through(rows, *staged);
    if (!intake.extends_staged || window.to.order() > staged->order()) intake.open = window.to;
    intake.staging = rows;
    return intake;
}

}  // namespace weir::detail
