#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include <weir/core/detail/call_user.hpp>
#include <weir/storage/draft.hpp>
#include <weir/storage/plan.hpp>
#include <weir/storage/tag_writes.hpp>

namespace weir::detail {

/// Lets one plan decide. Returns the locks that it needs before it can; unless it is accepted, it leaves no trace.
inline std::vector<Lock> decide_plan(const Plan& plan, Workspace& workspace, Draft draft,
                                     std::optional<Error>& refusal) {
    try {
        TagWriter tags{workspace};
        plan.decide(draft);
        tags.write(draft);
        draft.settle();
    } catch (LocksNeeded& needed) {
        draft.undo();
        return std::move(needed.locks);
    } catch (const Error& error) {
        draft.undo();
        refusal = error;
    } catch (const std::bad_alloc&) {
        draft.undo();
        refusal = out_of_memory();
    } catch (const std::exception&) {
        draft.undo();
        refusal = Error{Errc::storage, "the write failed while it was decided"};
    }
    return {};
}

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
        if (!plan->tagged.empty()) workspace.want(plan->ns, {tag_index_address(), LockMode::steady});
        if (plan->likely_lock && commit.plans.size() == 1) workspace.want(plan->ns, *plan->likely_lock);
    }
    take(workspace);

    std::vector<std::vector<Lock>> later(commit.plans.size());
    for (std::size_t i = 0; i < commit.plans.size(); ++i) {
        try {
            if (commit.plans[i]->later_locks) commit.plans[i]->later_locks(draft_of(*commit.plans[i]), later[i]);
            add_tag_locks(*commit.plans[i], draft_of(*commit.plans[i]), later[i]);
        } catch (const Error& refusal) {
            refusals[i] = refusal;
        }
    }
    for (std::size_t i = 0; i < commit.plans.size(); ++i) {
        for (const Lock& lock : later[i]) workspace.want(commit.plans[i]->ns, lock);
    }
    if (!workspace.wanted().empty()) take(workspace);
    workspace.database_now = workspace.now;
    if (commit.clock != nullptr && *commit.clock) workspace.now = call_user("the clock", *commit.clock);

    for (std::size_t i = 0; i < commit.plans.size(); ++i) {
        for (const std::size_t earlier : commit.plans[i]->behind) {
            if (refusals[earlier]) refusals[i] = earlier_call_failed();
        }
        const Plan& plan = *commit.plans[i];
        while (!refusals[i]) {
            const std::vector<Lock> needed = decide_plan(plan, workspace, draft_of(plan), refusals[i]);
            if (needed.empty()) break;
            for (const Lock& lock : needed) workspace.want(plan.ns, lock);
            const Timestamp now = workspace.now;
            take(workspace);
            workspace.now = now;
        }
    }
    return refusals;
}

}  // namespace weir::detail
