#pragma once

#include <optional>
#include <string>

#include <weir/feed/detail/cursor.hpp>
#include <weir/feed/detail/swept_stamps.hpp>
#include <weir/ledger/detail/port_calls.hpp>

namespace weir::detail {

/// About so many rows of the feed are written by one pass of numbering.
inline constexpr std::size_t numbering_pass = 2'000;

/// Where the feed ends, whatever waits for its version.
template <class Backend>
FeedState numbered_so_far(const Port<Backend>& port, const Call& call) {
    return port.perform(NumberFeed{port.ns, 0}, call);
}

/// Where the feed ends, after one bounded pass of numbering.
template <class Backend>
FeedState number_some(const Port<Backend>& port, const Call& call, bool briefly = false) {
    return port.perform(NumberFeed{port.ns, numbering_pass, briefly}, call);
}

/// Where the feed ends, once all that was pending at the call has its version, or version `enough` exists.
template <class Backend>
FeedState number_all(const Port<Backend>& port, const Call& call, std::int64_t enough = seq_max) {
    for (;;) {
        FeedState state = number_some(port, call);
        if (state.drained || state.version >= enough) return state;
        if (call.over()) throw call.gave_up(Errc::timeout, "the feed to be numbered");
    }
}

inline Uuid site_of(const FeedState& state) {
    const std::optional<Uuid> site = parse_uuid(state.site);
    if (!site) throw Error{Errc::corrupt, "the database's site id is malformed"};
    return *site;
}

/// Before everything that is kept. Earlier removals never stop its reader.
inline Position oldest_position(const FeedState& state) { return {.site = site_of(state), .horizon = state.trims}; }

/// After everything that is numbered.
inline Position newest_position(const FeedState& state) {
    return {.site = site_of(state), .version = state.version, .stamp = state.stamp, .horizon = state.trims};
}

/// A version's stamp, unless housekeeping has removed all of its rows.
template <class Backend>
std::optional<std::int64_t> listed_stamp(const Port<Backend>& port, const FeedState& state, std::int64_t version,
                                         const Call& call) {
    if (version == state.version) return state.stamp;
    if (version == 0) return 0;
    const auto runs = port.perform(ReadRuns{.ns = port.ns, .version = version, .until = version, .limit = 1}, call);
    if (runs.empty()) return std::nullopt;
    return runs.front().stamp;
}

/// What housekeeping kept of a version that it swept. Ask only after `listed_stamp`, or a sweep could slip between.
template <class Backend>
std::optional<std::int64_t> swept_stamp(const Port<Backend>& port, std::int64_t version, const Call& call) {
    const std::optional<Head> block = port.head(StampBlock::address(version), call);
    return block ? StampBlock::unpack(block->state).find(version) : std::nullopt;
}

/// A version's stamp, or 0 if it is no longer known.
template <class Backend>
std::int64_t stamp_of(const Port<Backend>& port, const FeedState& state, std::int64_t version, const Call& call) {
    if (const auto listed = listed_stamp(port, state, version, call)) return *listed;
    return swept_stamp(port, version, call).value_or(0);
}

/// After `version`, which must exist. Its reader is told of every loss above it.
template <class Backend>
Position position_after(const Port<Backend>& port, const FeedState& state, std::int64_t version, const Call& call) {
    require(version >= 0, "a version must not be negative");
    if (version > state.version) {
        throw Error{Errc::invalid_argument,
                    fmt::format("version {} is beyond the newest, {}", version, state.version),
                    {{"version", std::to_string(version)}, {"newest_version", std::to_string(state.version)}}};
    }
    return {.site = site_of(state), .version = version, .stamp = stamp_of(port, state, version, call)};
}

/// Binds a default position, and proves that any other belongs to this history.
template <class Backend>
Position checked_position(const Port<Backend>& port, const FeedState& state, const Position& position,
                          const Call& call) {
    if (position == Position{}) return oldest_position(state);
    const auto changed = [&](const char* reason) {
        return Error{
            Errc::history_changed,
            reason,
            {{"version", std::to_string(position.version)}, {"newest_version", std::to_string(state.version)}}};
    };
    if (position.site != site_of(state)) throw changed("the cursor comes from another database");
    if (position.version > state.version || position.horizon > state.trims) {
        const FeedState proved = port.perform(NumberFeed{.ns = port.ns, .proved = true}, call);
        if (position.version <= proved.version && position.horizon <= proved.trims)
            throw Error{Errc::unavailable, "the server had not caught up with the cursor yet: read again"};
        throw changed(
            "the cursor is ahead of this database: it was restored from an older backup, or is a standby that lags");
    }
    std::optional<std::int64_t> stamp = listed_stamp(port, state, position.version, call);
    // A position without a stamp was made from a bare version, and claims no history.
    if (!stamp && position.stamp == 0) return position;
    if (!stamp) stamp = swept_stamp(port, position.version, call);
    if (stamp.value_or(position.stamp) != position.stamp) {
        throw changed("the cursor's version is not the one stored here: another namespace, or a restored backup");
    }
    // Above the bound, only a program of format 1 sweeps without keeping the stamp, and its readers must go on.
    if (!stamp &&
        position.version <= stamps_lapsed_through(port.head(lapsed_stamps_address(), call).value_or(Head{}))) {
        throw changed(
            "the cursor is too old to be proved to belong to this history. If the database was not restored "
            "since, go on from Feed::after(version) or, for a replica, call forget_checkpoint")
            .with("proof", "lapsed");
    }
    return position;
}

}  // namespace weir::detail
