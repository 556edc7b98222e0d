#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <weir/erasure/detail/steps.hpp>
#include <weir/retention/detail/expiry.hpp>
#include <weir/retention/detail/leases.hpp>
#include <weir/retention/detail/notices.hpp>
#include <weir/retention/detail/sweep.hpp>
#include <weir/retention/detail/trimming.hpp>

namespace weir::detail {

/// Takes one bounded step, and says whether it is done for now.
using Chore = std::function<bool()>;

template <class Backend>
void add_policy_chores(std::vector<Chore>& chores, MaintenanceRound<Backend>& round, const RetentionPolicy& policy) {
    std::size_t emptier = chores.size();
    if (policy.max_age) chores.emplace_back([&] { return trim_by_age(round, policy); });
    if (policy.max_entries == 0) emptier = chores.size();
    if (policy.max_entries || policy.max_bytes) chores.emplace_back([&] { return trim_by_size(round, policy); });
    if (policy.forget_after) chores.emplace_back([&, emptier] { return forget_streams(round, policy, emptier); });
}

/// One cycle of housekeeping. The list depends on the settings alone, as frontiers are stored by their place in it.
template <class Backend>
std::vector<Chore> list_chores(MaintenanceRound<Backend>& round) {
    const RetentionSettings& settings = round.settings;
    std::vector<Chore> chores;
    chores.emplace_back([&] { return remove_expired(round); });
    chores.emplace_back([&] { return remove_idle_leases(round); });
    for (const RetentionPolicy& policy : settings.policies) add_policy_chores(chores, round, policy);
    if (const auto age = settings.history.superseded) {
        chores.emplace_back([&, age] { return compact_revisions(round, *age); });
        chores.emplace_back([&, age] { return purge_tables(round, *age); });
    }
    if (const auto age = settings.history.delete_markers) {
        chores.emplace_back([&, age] { return forget_markers(round, Space::document, *age); });
        chores.emplace_back([&, age] { return forget_markers(round, Space::item, *age); });
    }
    chores.emplace_back([&] { return expire_change_records(round); });
    // After the others, so that it drops only what they could not make room for.
    if (const auto bytes = settings.cap.drop_oldest_above) {
        chores.emplace_back([&, bytes] { return trim_to_cap(round, *bytes); });
    }
    const std::optional<Duration> notice_age = age_of_notices(settings.history);
    if (notice_age) chores.emplace_back([&, notice_age] { return trim_erasure_notices(round, *notice_age); });
    chores.emplace_back([&] { return sweep_feed(round); });
    // After the sweep, which takes the last rows of a stream's earlier writer.
    if (notice_age) chores.emplace_back([&, notice_age] { return trim_handover_notices(round, *notice_age); });
    if (const auto age = settings.history.cursors) chores.emplace_back([&, age] { return lapse_stamps(round, *age); });
    chores.emplace_back([&] { return reclaim_space(round); });
    return chores;
}

/// Numbering and erasures come first in every call. False when the budget ended before they did.
template <class Backend>
bool do_urgent_work(MaintenanceRound<Backend>& round, const std::function<bool()>& has_budget) {
    const Port<Backend>& port = round.port;
    while (!(round.feed = number_some(port, port.call())).drained) {
        round.rows_left -= static_cast<std::int64_t>(numbering_pass);
        if (!has_budget()) return false;
    }
    while (round.settings.erasure_pending && erasure_step(port, round.step_rows(), port.call())) {
        ++round.report.erasure_steps;
        round.rows_left -= round.step_rows();
        if (!has_budget()) return false;
    }
    return true;
}

/// Goes on with the cycle where the last call left it. False when the budget ended first.
template <class Backend>
bool do_chores(MaintenanceRound<Backend>& round, const std::function<bool()>& has_budget) {
    MaintenanceProgress& progress = round.progress;
    const std::vector<Chore> chores = list_chores(round);
    if (progress.generation != round.settings.generation || progress.frontiers.size() != chores.size()) {
        recount_quota(round.port, round.call);
        progress = {.generation = round.settings.generation, .sweep = progress.sweep};
        progress.frontiers.resize(chores.size());
    }
    do {
        round.call = round.port.call();
        --round.rows_left;
        try {
            if (progress.chore < chores.size() && !chores[progress.chore]()) continue;
        } catch (const Error& error) {
            // What an open transaction has locked waits for the next cycle, and the other chores go on.
            if (!is_lock_conflict(error.code()) || round.call.over()) throw;
        }
        progress.resume.reset();
        progress.chore = (progress.chore + 1) % chores.size();
        if (progress.chore == 0) return true;
    } while (has_budget());
    return false;
}

template <class Backend>
Maintenance maintain(const Port<Backend>& port, const Budget& budget) {
    port.require_writable();
    require(!port.lent, "maintain commits by itself, so it takes no lent transaction");
    require(budget.rows >= 1 && budget.time > Duration{0}, "a budget's rows and time must be positive");
    const auto deadline = deadline_after(budget.time);
    const RetentionSettings settings = read_settings(port, port.call());
    MaintenanceProgress progress = MaintenanceProgress::unpack(settings.progress);
    Maintenance report{.more = true};
    MaintenanceRound<Backend> round{port, settings, progress, report, budget.rows};
    const std::function<bool()> has_budget = [&] { return round.rows_left > 0 && SteadyClock::now() < deadline; };
    if (!do_urgent_work(round, has_budget)) return report;

    round.call = port.call();
    round.claims = read_claims(port, round.call);
    round.now = port.now(round.call);
    report.more = !do_chores(round, has_budget);
    // A namespace that holds nothing must not come into being by being maintained.
    const bool is_unused = !report.more && settings.progress.empty() && round.feed.version == 0;
    if (const std::string state = progress.pack(); state != settings.progress && !is_unused) {
        store_setting(port, progress_address(), state);
    }
    return report;
}

}  // namespace weir::detail
