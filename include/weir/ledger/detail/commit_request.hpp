#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include <weir/ledger/detail/request_plan.hpp>

namespace weir::detail {

/// The write stands whatever happens here.
template <class Backend>
void start_effects(const Port<Backend>& port, const Request& request) {
    try {
        std::vector<Effect> notices;
        std::vector<Effect> hooks;
        for (const auto& member : request.members) member->add_effects(port.options(), notices, hooks);
        std::move(hooks.begin(), hooks.end(), std::back_inserter(notices));
        port.after_commit(std::move(notices));
    } catch (const std::bad_alloc&) {
        tell(port.options().on_effect_error, out_of_memory());
    }
}

/// Commits a prepared request as one plan, then runs its effects.
template <class Backend>
BatchReceipt commit_prepared(const Port<Backend>& port, const Request& request, EarlyRefusals refusals,
                             std::optional<ReceiptKeeper> keeper, const Call& call) {
    RequestPlan planned{request, std::move(refusals), std::move(keeper), port.options()};
    port.commit(planned.plan(), call);
    BatchReceipt receipt = planned.take_receipt();
    if (!receipt.replayed) start_effects(port, request);
    return receipt;
}

/// The first outcome of a request, without writing anything.
template <class Backend>
std::optional<std::vector<MemberReceipt>> recall_receipts(const Port<Backend>& port, const ReceiptKeeper& keeper,
                                                          const Call& call) {
    std::optional<std::vector<MemberReceipt>> first;
    Plan plan{
        .name = "recall", .locks = {{keeper.address}}, .decide = [&](Draft& draft) { first = keeper.recall(draft); }};
    port.commit(plan, call);
    return first;
}

/// All of the request, or none.
template <class Backend>
BatchReceipt commit_atomic(const Port<Backend>& port, const Request& request) {
    const Call call = port.call();
    std::optional<ReceiptKeeper> keeper = check_atomic(port, request);
    EarlyRefusals refusals;
    try {
        refusals = prepare_members(port, request, call);
    } catch (const Error&) {
        // A repeat gets its first receipt even when a hook or an embedder fails this time.
        auto first = keeper ? recall_receipts(port, *keeper, call) : std::nullopt;
        if (!first) throw;
        return {std::move(*first), true};
    }
    return commit_prepared(port, request, std::move(refusals), std::move(keeper), call);
}

/// Each member in a transaction of its own. After a failure that is no refusal, the rest are not run.
template <class Backend>
std::vector<Outcome<MemberReceipt>> commit_each(const Port<Backend>& port, const Request& request) {
    port.require_writable();
    const Call call = port.call();
    require(request.guards.empty() && request.observed.list.empty() && !request.idempotency_key,
            "a whole-batch fence, lease, observation or idempotency key needs an atomic batch");
    request.validate(port.options());
    const EarlyRefusals refusals = prepare_members(port, request, call);
    std::vector<Outcome<MemberReceipt>> outcomes;
    outcomes.reserve(request.members.size());
    const Error not_run{Errc::cancelled, "not run, because an earlier member failed"};
    bool stopped = false;
    for (std::size_t i = 0; i < request.members.size(); ++i) {
        if (stopped) {
            outcomes.emplace_back(not_run);
            continue;
        }
        try {
            const Request one{.members = {request.members[i]}, .is_batch = false};
            outcomes.emplace_back(commit_prepared(port, one, {refusals[i]}, std::nullopt, call).members.front());
        } catch (const Error& error) {
            outcomes.emplace_back(error);
            stopped = !is_refusal(error.code());
        } catch (const std::bad_alloc&) {
            outcomes.emplace_back(out_of_memory());
            stopped = true;
        }
    }
    return outcomes;
}

}  // namespace weir::detail
