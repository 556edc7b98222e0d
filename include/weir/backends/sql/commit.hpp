#pragma once

#include <soci/error.h>

#include <algorithm>
#include <list>
#include <span>
#include <vector>

#include <weir/backends/sql/rows.hpp>

namespace weir::detail::sql {

/// Deletes and blanks entries, gives their bytes back, and deletes the heads that had entries and are gone.
template <Connection C>
void apply_removals(C& connection, const Workspace& workspace) {
    static constexpr Statement refund{
        "UPDATE @heads SET bytes = bytes - (SELECT CAST(coalesce(sum(length(e.attributes) + length(e.payload) + "
        "length(e.vectors)), 0) "
        "AS bigint) FROM @entries e WHERE e.head = $1 AND e.seq BETWEEN $2 AND $3) WHERE id IN ($1, $4)"};
    static constexpr Statement drop{"DELETE FROM @entries WHERE head = $1 AND seq BETWEEN $2 AND $3"};
    static constexpr Statement blank{
        "UPDATE @entries SET state = @#erased, kind = '', encoding = '', attributes = $4, payload = $4, vectors = $4 "
        "WHERE head = $1 AND seq BETWEEN $2 AND $3"};
    static constexpr Statement drop_head{"DELETE FROM @heads WHERE id = $1"};
    std::vector<typename C::Step> steps;
    for (const auto& [lock, quota, range, keep_place] : workspace.removals) {
        const std::int64_t id = lock->slot.head.id;
        steps.push_back({&refund, {id, range.first, range.last, quota == nullptr ? id : quota->slot.head.id}});
        steps.push_back({keep_place ? &blank : &drop, {id, range.first, range.last}});
        if (keep_place) steps.back().params.emplace_back(Bytes{});
    }
    for (const auto& [key, lock] : workspace.locks) {
        if (!lock.slot.exists && lock.slot.changed) steps.push_back({&drop_head, {lock.slot.head.id}});
    }
    if (steps.empty()) return;
    connection.admit(Pass::remove);
    connection.run_all(steps);
}

/// Inside a transaction: decides the plans, adds their refusals and writes the rest. False if all were refused.
template <Connection C>
bool stage_plans(C& connection, const Commit& commit, Workspace& workspace, Commit::Result& refusals) {
    workspace.lock_singly = commit.blocker != nullptr;
    const Commit::Result decided = decide_plans(commit, workspace, [&](Workspace& wanted) {
        try {
            connection.lock(wanted);
        } catch (const Error& error) {
            const std::vector<HeldLock*> left = wanted.wanted();
            if (error.code() == Errc::busy && wanted.lock_singly && !left.empty()) *commit.blocker = *left[0]->address;
            throw;
        }
    });
    refusals.insert(refusals.end(), decided.begin(), decided.end());
    // A plan that was accepted commits even if it wrote nothing. What it found, such as a first receipt, may not be
    // durable yet; and in a lent transaction, what it checked must stay locked.
    if (std::all_of(decided.begin(), decided.end(), [](const auto& refusal) { return refusal.has_value(); }))
        return false;
    connection.write(workspace);
    apply_removals(connection, workspace);
    return true;
}

template <Connection C>
Commit::Result execute(C& connection, const Commit& commit) {
    if constexpr (requires { connection.append_plain(commit); }) {
        if (commit.allow_plain) return connection.append_plain(commit);
    }
    if (commit.allow_plain) return {commit.plans.size(), Commit::needs_plan()};
    Commit::Result refusals;
    // Statements that are queued point into their workspace until the commit.
    std::list<Workspace> workspaces;
    in_transaction(connection, commit.lock_wait, [&] {
        bool accepted = false;
        for (Commit part = commit; !part.plans.empty();) {
            accepted = stage_plans(connection, part, workspaces.emplace_back(), refusals) || accepted;
            part.plans = commit.latecomers ? commit.latecomers(refusals.size()) : std::span<Plan* const>{};
        }
        return accepted;
    });
    return refusals;
}

inline Error ended_by_body() {
    return Error{Errc::no_transaction,
                 "the transaction was ended by the function that it was lent to",
                 {},
                 Disposition::unknown};
}

/// A body that fails outside the transaction may have committed it first, so no rollback is proved.
template <Connection C>
void run_lent(C& connection, const Transact& operation, Loan& loan) {
    try {
        if (operation.time_limit == Duration{0}) return operation.body(loan);
        connection.bound_loan(operation.time_limit, [&] { operation.body(loan); });
    } catch (const Error& error) {
        if (connection.reusable()) throw error.with(Disposition::unknown);
        throw;
    } catch (const soci::soci_error&) {
        if constexpr (requires { connection.translate_conflict(); }) {
            if (connection.reusable()) throw ended_by_body();
        }
        throw;
    }
}

template <Connection C>
Transact::Result execute(C& connection, const Transact& operation) {
    const auto restart_deadline = [&] { connection.serve({.deadline = deadline_after(operation.commit_timeout)}); };
    try {
        Loan loan = connection.begin_loan(operation.idle_timeout);
        run_lent(connection, operation, loan);
        restart_deadline();
        if (connection.reusable()) throw ended_by_body();
        connection.commit();
    } catch (...) {
        restart_deadline();
        connection.rollback();
        if constexpr (requires { connection.translate_conflict(); }) connection.translate_conflict();
        throw;
    }
    return {};
}

template <Connection C>
CommitLoan::Result execute(C& connection, const CommitLoan& operation) {
    connection.commit_loan(operation);
    return {};
}

}  // namespace weir::detail::sql
