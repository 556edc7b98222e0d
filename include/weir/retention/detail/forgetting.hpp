#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weir/retention/detail/round.hpp>
#include <weir/storage/stored_state.hpp>

// A head that is forgotten leaves its loss with a stand-in for its prefix. The stand-in keeps one row of the feed for
// each writing site, the newest, which every reader that missed any of those heads has yet to pass.

namespace weir::detail {

/// A stand-in's state: for each writing site, the version of the row that it keeps.
using KeptRows = std::map<std::string, std::int64_t>;

inline constexpr auto kept_rows_layout = retention_layout(stored::to_end(stored::plain));

inline KeptRows kept_rows(const Head& stand_in) {
    return stand_in.state.empty() ? KeptRows{} : kept_rows_layout.unpack<KeptRows>(stand_in.state);
}

inline std::string pack(const KeptRows& rows) { return kept_rows_layout.pack(rows); }

inline bool is_newest_run(const FeedRun& run) { return run.range.last == run.head.seq; }

/// Removes the heads of `runs`, each the newest of its head, unless they were written to since. Returns how many.
inline std::int64_t stage_forgetting(Draft& draft, const std::vector<AgedRun>& runs, StepRoom room,
                                     RewriteFeed& rewrite) {
    const Address& stand_in = rewrite.forgotten;
    KeptRows kept = kept_rows(draft.at(stand_in).head);
    std::map<std::string, RewriteFeed::Edit> newest;
    std::int64_t forgotten = 0;
    for (const AgedRun& run : runs) {
        const Slot& slot = draft.at(run.address);
        if (room.spent() || !slot.exists || slot.head.id != run.head.id || slot.head.seq != run.head.seq) continue;
        const std::int64_t entries = entries_kept(slot.head);
        if (const std::int64_t count = room.take(slot.head, entries); count < entries) {
            draft.trim(run.address, slot.head.floor + count);
            continue;
        }
        // An empty head's loss is as old as its last trim, so a reader that started since is not stopped by it.
        if (entries > 0) draft.announce(stand_in);
        draft.edit(stand_in).trim = std::max(draft.at(stand_in).head.trim, slot.head.trim);
        draft.remove(run.address);
        ++forgotten;
        if (run.version < kept[run.origin.site]) continue;
        kept[run.origin.site] = run.version;
        // The version's last row, which a reader that stopped inside the version has yet to pass.
        RewriteFeed::Edit& edit = newest[run.origin.site];
        if (run.version > edit.version || run.run > edit.run)
            edit = {run.version, run.run, RewriteFeed::Action::forget};
    }
    if (forgotten > 0) draft.set_state(stand_in, pack(kept));
    rewrite.edits.clear();
    for (const auto& [site, edit] : newest) rewrite.edits.push_back(edit);
    return forgotten;
}

/// Forgets heads and hands their loss to the stand-in, in one transaction.
template <class Backend>
void forget_heads(MaintenanceRound<Backend>& round, const std::vector<AgedRun>& runs, const Address& stand_in,
                  const std::vector<Address>& snapshots = {}) {
    std::int64_t forgotten = 0;
    RewriteFeed rewrite{.ns = round.port.ns, .forgotten = stand_in, .lock_wait = round.call.remaining()};
    Plan plan{.name = "forget", .locks = {{trims_address()}, {stand_in}}, .solo = true};
    for (const AgedRun& run : runs) plan.locks.push_back({run.address});
    for (const Address& snapshot : snapshots) plan.locks.push_back({snapshot});
    plan.decide = [&](Draft& draft) {
        forgotten = stage_forgetting(draft, runs, {.rows = round.step_rows()}, rewrite);
        for (const Address& snapshot : snapshots) {
            if (!draft.at(stream_address(snapshot.kind)).exists) draft.remove(snapshot);
        }
    };
    round.port.transact([&](const Port<Backend>& inner) {
        commit_or_yield(inner, plan, inner.call());
        inner.perform(rewrite);
    });
    round.report.names_forgotten += forgotten;
    round.progress.sweep.removed += forgotten;
    round.rows_left -= static_cast<std::int64_t>(runs.size());
}

/// Forgets the keys of one space that were deleted or erased long enough ago.
template <class Backend>
bool forget_markers(MaintenanceRound<Backend>& round, Space space, Duration age) {
    const Address stand_in = forgotten_address(space, "");
    const auto is_marker = [&](const AgedRun& run) {
        return run.address.space == space && is_newest_run(run) && run.last_state != EntryState::live;
    };
    const RipeRuns ripe = round.ripe_runs({.wanted = is_marker, .min_age = age, .stand_in = stand_in});
    if (!ripe.runs.empty()) {
        forget_heads(round, ripe.runs, stand_in);
        return false;
    }
    if (!round.advance(ripe)) return false;
    // An erasure makes markers of rows that the frontier has passed.
    if (space != Space::document || round.frontier().mark == round.settings.erasures_done) return true;
    round.frontier() = {.mark = round.settings.erasures_done};
    return false;
}

/// Whether a policy's empty streams up to the frontier's mark have been idle for long enough. Their entries' times are
/// gone, so that is proved by the mark: the version that the frontier `emptier` had passed at a known time.
template <class Backend>
bool is_time_to_forget(const MaintenanceRound<Backend>& round, const RetentionPolicy& policy, Frontier& frontier,
                       const Frontier& emptier) {
    if (frontier.version > frontier.mark) {
        const std::int64_t emptied = emptier.version - 1;
        if (emptied < frontier.version) return false;
        frontier.mark = emptied;
        frontier.marked_at = round.now;
    }
    return round.now - frontier.marked_at >= policy.forget_after;
}

template <class Backend>
std::vector<Address> snapshots_of(const MaintenanceRound<Backend>& round, const std::vector<AgedRun>& streams) {
    std::vector<Address> snapshots;
    ListHeads list{.space = Space::snapshot, .page = step_page(round.port, 1)};
    if (round.port.list(list, round.call).heads.empty()) return snapshots;
    for (const AgedRun& stream : streams) {
        list = {.space = Space::snapshot, .kind = stream.address.name, .page = step_page(round.port, step_rows_max)};
        for (bool more = true; more;) {
            const ListHeads::Result page = round.port.list(list, round.call);
            for (const ListedHead& snapshot : page.heads) list.after = snapshots.emplace_back(snapshot.address);
            more = page.more;
        }
    }
    return snapshots;
}

/// Forgets the empty streams of those rows, and says whether that has to wait.
template <class Backend>
bool forget_streams(MaintenanceRound<Backend>& round, std::vector<AgedRun> runs, const Address& stand_in) {
    // An annotation that outlived the name would attach itself to the next stream of that name. The sweep removes it.
    const auto has_annotations = [&](std::optional<std::string> stream) {
        const ListHeads list{.ns = round.port.ns,
                             .space = Space::annotation,
                             .kind = std::move(stream),
                             .page = step_page(round.port, 1)};
        return !round.port.perform(list, round.call).heads.empty();
    };
    if (has_annotations(std::nullopt)) {
        std::erase_if(runs, [&](const AgedRun& run) { return has_annotations(run.address.name); });
    }
    if (runs.empty()) {
        ++round.progress.sweep.removed;
        return true;
    }
    forget_heads(round, runs, stand_in, snapshots_of(round, runs));
    return false;
}

}  // namespace weir::detail
