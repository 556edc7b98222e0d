#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <weir/core/call.hpp>
#include <weir/storage/draft.hpp>

namespace weir::detail {

/// An append with no precondition but `expected_seq`. A backend may store it without running its plan, and then
/// fills in the last two members.
struct PlainAppend {
    std::string_view stream{};
    std::optional<std::int64_t> expected_seq{};
    std::span<const Content> contents{};
    std::span<const Uuid> ids{};
    std::int64_t first_seq = 0;
    Timestamp created_at{};
};

/// One atomic write, prepared and ready to commit. Every use of the library writes through a Plan.
struct Plan {
    std::string_view name = "write";  ///< For the observer.
    std::string_view ns{};            ///< Set by whoever commits it.
    std::vector<Lock> locks{};

    /// Optional. Names the locks that depend on what the first ones showed, such as the shard of a captured write.
    /// It sees the state before the transaction, so whatever changes that choice must be `solo`.
    std::function<void(const Draft&, std::vector<Lock>&)> later_locks{};

    /// Checks the preconditions and stages the writes, or throws an Error to refuse. It runs no code of the user's,
    /// may run on another thread, and runs again if its transaction was rolled back: it resets its results first.
    std::function<void(Draft&)> decide{};

    std::size_t bytes = 0;  ///< About what it writes, to bound a group.
    bool solo = false;      ///< Never shares a transaction with another plan.
    PlainAppend* plain = nullptr;
};

/// Reads a client's clock. Empty when the database's clock is in use.
using ClockReader = std::function<Timestamp()>;

/// Commits plans in one transaction, or stages them in the lent one. Each sees the writes of those before it.
/// The result holds each plan's refusal, if any. A failure of the whole is thrown, and its disposition must be
/// `unknown` unless the backend has proof.
struct Commit {
    using Result = std::vector<std::optional<Error>>;
    static constexpr std::string_view name = "commit";

    std::span<Plan* const> plans{};
    const ClockReader* clock = nullptr;
    Allocate allocate = &DenseAllocator::allocate;
    std::size_t version_bytes_max = 0;
    Duration lock_wait{};      ///< A lock that takes longer fails the whole with `busy`.
    bool allow_plain = false;  ///< Store every plan as its PlainAppend, or give it `needs_plan()`.

    /// The result for a plain append that the backend left alone: commit it again without `allow_plain`.
    static Error needs_plan() { return Error{Errc::conflict, "the append needs its full plan"}; }
};

/// Runs `body` inside a transaction on one of the backend's own connections, and commits unless it throws.
struct Transact {
    struct Result {};
    static constexpr std::string_view name = "transact";

    std::function<void(Loan&)> body{};
    Duration idle_timeout{};    ///< Where the server can, it ends the transaction after so long a silence. 0 is never.
    Duration commit_timeout{};  ///< For the commit, counted from the end of `body`.
};

/// Commits the lent transaction, with proof that it did.
struct CommitLoan {
    struct Result {};
    static constexpr std::string_view name = "commit_lent";

    soci::transaction* transaction = nullptr;
    std::string_view ns{};  ///< Whose followers to wake.
};

/// The backend-neutral middle of a commit: locks through `take`, then lets each plan decide.
/// `take(workspace)` takes the wanted locks and sets the workspace's clock to the database's.
template <class TakeLocks>
Commit::Result decide_plans(const Commit& commit, Workspace& workspace, TakeLocks&& take) {
    const auto draft_of = [&](const Plan& plan) {
        return Draft{workspace, plan.ns, commit.allocate, commit.version_bytes_max};
    };
    Commit::Result refusals(commit.plans.size());
    for (const Plan* plan : commit.plans) {
        workspace.want(plan->ns, {quota_address(), LockMode::if_present});
        for (const Lock& lock : plan->locks) workspace.want(plan->ns, lock);
    }
    take(workspace);

    std::vector<std::vector<Lock>> later(commit.plans.size());
    for (std::size_t i = 0; i < commit.plans.size(); ++i) {
        try {
            if (commit.plans[i]->later_locks) commit.plans[i]->later_locks(draft_of(*commit.plans[i]), later[i]);
        } catch (const Error& refusal) {
            refusals[i] = refusal;
        }
    }
    for (std::size_t i = 0; i < commit.plans.size(); ++i) {
        for (const Lock& lock : later[i]) workspace.want(commit.plans[i]->ns, lock);
    }
    if (!workspace.wanted().empty()) take(workspace);
    if (commit.clock != nullptr && *commit.clock) workspace.now = call_user("the clock", *commit.clock);

    for (std::size_t i = 0; i < commit.plans.size(); ++i) {
        if (refusals[i]) continue;
        Draft draft = draft_of(*commit.plans[i]);
        try {
            commit.plans[i]->decide(draft);
            draft.settle();
        } catch (const Error& refusal) {
            draft.undo();
            refusals[i] = refusal;
        } catch (const std::exception&) {
            draft.undo();
            refusals[i] = Error{Errc::storage, "the write failed while it was decided, perhaps for lack of memory"};
        }
    }
    return refusals;
}

}  // namespace weir::detail
