#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <weir/erasure/detail/steps.hpp>
#include <weir/retention/detail/chores.hpp>
#include <weir/schedule/detail/landing.hpp>

namespace weir::detail {

/// Numbering, erasures and entries that are due come first in every call, but get half of its budget at most. False if
/// they are not done.
template <class Backend>
bool do_urgent_work(MaintenanceRound<Backend>& round, const Budget& budget) {
    const Port<Backend>& port = round.port;
    const auto until = deadline_after(budget.time / 2);
    const std::int64_t reserved = budget.rows / 2;
    const auto has_budget = [&] { return round.rows_left > reserved && SteadyClock::now() < until; };
    while (!(round.feed = number_some(port, port.call())).drained) {
        round.rows_left -= static_cast<std::int64_t>(numbering_pass);
        if (!has_budget()) break;
    }
    round.progress.numbering = round.progress.numbering.then(round.feed.drained ? 0 : round.feed.backlog);
    while (round.is_erasing) {
        round.is_erasing = erasure_step(port, round.step_rows(), port.call());
        if (!round.is_erasing) break;
        ++round.report.erasure_steps;
        round.rows_left -= round.step_rows();
        if (!has_budget()) break;
    }
    bool is_landing = round.settings.has_schedule && !round.is_erasing;
    while (is_landing) {
        const Landed landed = land_due(port, port.call());
        round.report.landed += landed.count;
        round.rows_left -= landed.count;
        is_landing = landed.more;
        if (!has_budget()) break;
    }
    round.rows_left = std::max(round.rows_left, reserved);
    return round.feed.drained && !round.is_erasing && !is_landing;
}

/// Gives a chore a few steps, and says whether it is done for now.
template <class Backend>
bool take_turn(MaintenanceRound<Backend>& round, const Chore& chore, const std::function<bool()>& has_budget) {
    constexpr int steps_max = 8;
    round.current = chore.frontier;
    round.lag = 0;
    for (round.steps = 0; round.steps < steps_max && (round.steps == 0 || has_budget()); ++round.steps) {
        round.call = round.port.call();
        --round.rows_left;
        try {
            if (!chore.step()) continue;
        } catch (const Error& error) {
            // What an open transaction has locked waits for the next cycle, and the other chores go on.
            if (!is_lock_conflict(error.code()) || round.call.over()) throw;
        }
        chore.frontier->resume.reset();
        return true;
    }
    return false;
}

/// Goes on with the chores in turn. True once all of them were done in one cycle, false when the budget ends first.
template <class Backend>
bool do_chores(MaintenanceRound<Backend>& round, const std::function<bool()>& has_budget) {
    MaintenanceProgress& progress = round.progress;
    const Chores chores{round};
    if (progress.generation != round.settings.generation || progress.chore >= chores.all().size()) {
        recount_quota(round.port, round.call);
        progress.generation = round.settings.generation;
        progress.chore = 0;
        progress.unfinished = false;
    }
    // The feed's end stands still during a call, so a chore's lag is compared with that of the call before.
    std::vector<Lag> lags;
    for (const Chore& chore : chores.all()) lags.push_back(chore.frontier->lag);
    for (bool is_first = true; is_first || has_budget(); is_first = false) {
        const Chore& chore = chores.all()[progress.chore];
        const std::int64_t rows_before = round.rows_left;
        const bool done = take_turn(round, chore, has_budget);
        // One that got only the budget's last crumbs starts the next call.
        if (!done && !is_first && !has_budget() && rows_before < step_rows_max) return false;
        chore.frontier->lag = lags[progress.chore].then(done ? 0 : round.lag);
        progress.unfinished = progress.unfinished || !done;
        progress.chore = (progress.chore + 1) % chores.all().size();
        if (progress.chore == 0 && !std::exchange(progress.unfinished, false)) return true;
    }
    return false;
}

inline bool is_falling_behind(const MaintenanceProgress& progress) {
    const auto grows = [](const auto& chore) { return chore.second.lag.grows; };
    return progress.numbering.grows || std::any_of(progress.frontiers.begin(), progress.frontiers.end(), grows);
}

template <class Backend>
Maintenance maintain(const Port<Backend>& port, const Budget& budget) {
    port.require_writable();
    require(!port.lent, "maintain commits by itself, so it takes no lent transaction");
    require(budget.rows >= 1 && budget.time > Duration{0}, "a budget's rows and time must be positive");
    const auto deadline = deadline_after(budget.time);
    const RetentionSettings settings = read_settings(port, port.call());
    MaintenanceProgress progress = MaintenanceProgress::unpack(settings.progress);
    // The chores start again after format 1, and so does a sweep for what it had removed.
    if (settings.has_old_progress) ++progress.sweep.removed;
    Maintenance report;
    MaintenanceRound<Backend> round{port, settings, progress, report, budget.rows};
    const bool urgent_done = do_urgent_work(round, budget);

    round.call = port.call();
    round.claims = read_claims(port, round.call);
    round.now = port.now(round.call);
    const bool chores_done = do_chores(round, [&] { return round.rows_left > 0 && SteadyClock::now() < deadline; });
    report.more = !urgent_done || !chores_done;
    report.falling_behind = is_falling_behind(progress);
    // A namespace that holds nothing must not come into being by being maintained.
    const bool is_unused = !report.more && settings.progress.empty() && round.feed.version == 0;
    if (const std::string state = progress.pack(); state != settings.progress && !is_unused) {
        store_setting(port, progress_address(), state);
    }
    if (!is_unused && LastTime::is_stale(settings.maintained, round.now))
        store_setting(port, maintained_address(), LastTime::layout.pack(round.now));
    if (settings.has_old_progress) store_setting(port, old_progress_address(), std::nullopt);
    return report;
}

}  // namespace weir::detail
