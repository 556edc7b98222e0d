#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include <weir/changes/detail/housekeeping.hpp>
#include <weir/changes/detail/tending.hpp>
#include <weir/retention/detail/round.hpp>

// The chores for what is not in the feed: receipts, staged chunks, change records and free pages.

namespace weir::detail {

template <class Backend>
bool remove_expired(MaintenanceRound<Backend>& round) {
    const auto limit = static_cast<std::size_t>(round.step_rows());
    const std::vector<ListedHead> due = round.port.perform(ListExpired{round.port.ns, round.now, limit}, round.call);
    if (due.empty()) return true;
    round.lag = (round.now - due.front().head.expires_at.value_or(round.now)).count() + 1;
    std::int64_t removed = 0;
    Plan plan{.name = "expire", .solo = true};
    StepRoom room{.rows = round.step_rows()};
    for (auto listed = due.begin(); listed != due.end() && !room.spent(); ++listed) {
        // Half a staged version would look whole to its source, so a head goes at once or not at all.
        room.rows -= std::max<std::int64_t>(entries_kept(listed->head), 1);
        room.bytes -= listed->head.bytes;
        plan.locks.push_back({listed->address});
    }
    plan.decide = [&](Draft& draft) {
        removed = 0;
        for (const Lock& lock : plan.locks) {
            const std::optional<Timestamp> expires_at = draft.at(lock.address).head.expires_at;
            if (!expires_at || *expires_at > round.now) continue;
            draft.remove(lock.address);
            if (lock.address != unlinked_receipts_address()) ++removed;
        }
    };
    commit_or_yield(round.port, plan, round.call);
    round.report.expired += removed;
    round.rows_left -= removed;
    return false;
}

/// The first record of a shard that some group still needs, within its time limit.
template <class Backend>
std::optional<std::int64_t> first_held_record(MaintenanceRound<Backend>& round, const StreamDescription& stream,
                                              const ShardInfo& shard) {
    std::optional<std::int64_t> first;
    for (const Claim& claim : round.claims) {
        std::optional<std::int64_t> needed =
            claim.group ? claim.group->first_needed(stream.id, shard.id) : std::nullopt;
        if (!needed) continue;
        const Head head = round.port.head(shard_address(shard.id), round.call).value_or(Head{});
        const auto first_younger = [&](Duration age) {
            const Timestamp since = round.now - std::min<Duration>(age, std::chrono::years{1'000});
            return first_seq_since(round.port, shard_address(shard.id), {head.floor, head.seq}, since, round.call);
        };
        if (claim.hold.time_limit) needed = std::max(*needed, first_younger(*claim.hold.time_limit));
        if (first_younger(stream.retention) > std::max(*needed, head.floor)) round.report.held_by.insert(claim.label());
        first = std::min(*needed, first.value_or(seq_max));
    }
    return first;
}

template <class Backend>
bool note_round(MaintenanceRound<Backend>& round, const ChangesRound& done) {
    round.note_removed(done.removed);
    round.frontier().resume = done.resume;
    return !done.more;
}

template <class Backend>
bool expire_change_records(MaintenanceRound<Backend>& round) {
    const auto first_needed = [&](const StreamDescription& stream, const ShardInfo& shard) {
        return first_held_record(round, stream, shard);
    };
    return note_round(round, expire_shards(round.port.erased(),
                                           {round.frontier().resume, round.step_rows(), first_needed}, round.call));
}

/// The time up to which a reader of items has read, going by the rows that it has not. One far behind holds all.
template <class Backend>
Timestamp items_read_through(const MaintenanceRound<Backend>& round, const Claim& claim) {
    const bool wants_items = claim.reads_feed() && (!claim.group || claim.group->takes_items());
    if (!wants_items || claim.hold.version >= round.feed.version) return Timestamp::max();
    constexpr std::size_t rows = 500;
    const ReadAgedRuns unread{round.port.ns, claim.hold.version + 1, 0, round.feed.version, rows};
    const Timestamp lapsed = claim.hold.time_limit ? round.now - *claim.hold.time_limit : Timestamp::min();
    const auto runs = round.port.perform(unread, round.call);
    if (runs.size() == rows) return lapsed;
    // Replicated rows keep their source's times, so a later row may be the older one.
    Timestamp through = Timestamp::max();
    for (const AgedRun& run : runs) {
        if (run.written_at) through = std::min(through, *run.written_at - Duration{1});
    }
    return std::max(lapsed, through);
}

template <class Backend>
bool purge_tables(MaintenanceRound<Backend>& round, Duration age) {
    Timestamp deleted_by = round.now - age;
    for (const Claim& claim : round.claims) deleted_by = std::min(deleted_by, items_read_through(round, claim));
    return note_round(
        round, purge_deleted_tables(round.port.erased(), {round.frontier().resume, round.step_rows(), deleted_by},
                                    round.call));
}

template <class Backend>
bool tend_live_tables(MaintenanceRound<Backend>& round) {
    Frontier& frontier = round.frontier();
    TendingPlace place{frontier.resume, frontier.mark != 0};
    TableMaintenance report;
    const bool done = tend_tables(round.port.erased(), place, round.step_rows(), report);
    frontier.resume = place.after;
    frontier.mark = place.goes_round ? 1 : 0;
    round.report.expired += report.expired;
    round.rows_left -= report.expired + report.visited;
    return done;
}

template <class Backend>
bool reclaim_space(MaintenanceRound<Backend>& round) {
    const std::int64_t pages = round.step_rows();
    const bool more = round.port.perform(ReclaimSpace{static_cast<std::size_t>(pages)}, round.call);
    if (more) round.rows_left -= pages;
    return !more;
}

}  // namespace weir::detail
