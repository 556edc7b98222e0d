#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weir/ledger/detail/request.hpp>

namespace weir::detail {

/// A prepared request as one plan. The request must outlive it.
class RequestPlan {
public:
    RequestPlan(const Request& request, EarlyRefusals refusals, std::optional<ReceiptKeeper> keeper,
                const EngineOptions& options)
        : request_{request},
          refusals_{std::move(refusals)},
          keeper_{std::move(keeper)},
          lifetime_{options.receipt_lifetime},
          plan_{.name = request.name, .bytes = request.bytes()} {
        add_locks();
        plan_.later_locks = [this](const Draft& draft, std::vector<Lock>& locks) { add_later_locks(draft, locks); };
        plan_.decide = [this](Draft& draft) { decide(draft); };
        if (plan_.bytes <= options.limits.version_bytes) plain_ = as_plain();
        if (!plain_) return;
        plan_.plain = &*plain_;
        receipt_.members.reserve(plain_->ids.size());
    }

    /// For a request with an idempotency key that could not be prepared: a repeat still gets its first receipt.
    RequestPlan(const Request& request, ReceiptKeeper keeper, const Error& failure)
        : request_{request}, keeper_{std::move(keeper)}, plan_{.name = "recall", .locks = {{keeper_->address}}} {
        plan_.decide = [this, failure](Draft& draft) {
            if (!recall(draft)) throw Error{failure};
        };
    }

    RequestPlan(const RequestPlan&) = delete;
    RequestPlan& operator=(const RequestPlan&) = delete;

    [[nodiscard]] Plan& plan() { return plan_; }

    /// Call it once, after the commit. It takes no memory.
    [[nodiscard]] BatchReceipt take_receipt() {
        if (plain_ && plain_->first_seq != 0) {
            receipt_.members.clear();
            std::int64_t seq = plain_->first_seq - 1;
            for (const Uuid& id : plain_->ids) receipt_.members.push_back({++seq, id, 0, plain_->created_at});
        }
        return std::move(receipt_);
    }

private:
    void add_locks() {
        request_.guards.add_locks(plan_.locks);
        request_.observed.add_locks(plan_.locks);
        for (std::size_t i = 0; i < request_.members.size(); ++i) {
            request_.members[i]->guards.add_locks(plan_.locks);
            if (refusals_[i]) continue;
            request_.members[i]->add_locks(plan_.locks);
            request_.members[i]->add_tagged(plan_.tagged);
        }
        for (const auto& rider : request_.riders) {
            rider->add_locks(plan_.locks);
            rider->add_tagged(plan_.tagged);
        }
        if (request_.members.size() == 1) plan_.likely_lock = request_.members[0]->likely_lock();
        if (keeper_) plan_.locks.push_back({keeper_->address});
    }

    void add_later_locks(const Draft& draft, std::vector<Lock>& locks) const {
        for (std::size_t i = 0; i < request_.members.size(); ++i) {
            if (!refusals_[i]) request_.members[i]->add_later_locks(draft, locks);
        }
        for (const auto& rider : request_.riders) rider->add_later_locks(draft, locks);
    }

    [[nodiscard]] std::optional<PlainAppend> as_plain() const {
        if (request_.members.size() != 1 || refusals_[0] || keeper_ || !request_.riders.empty()) return std::nullopt;
        if (!request_.guards.empty() || !request_.observed.list.empty() || !request_.members[0]->guards.empty())
            return std::nullopt;
        return request_.members[0]->as_plain();
    }

    bool recall(const Draft& draft) {
        auto first = keeper_ ? keeper_->recall(draft) : std::nullopt;
        if (first) receipt_ = {std::move(*first), true};
        return first.has_value();
    }

    /// Every precondition against the state before the request, then the members in order.
    void decide(Draft& draft) {
        receipt_.members.clear();
        receipt_.replayed = false;
        if (plain_) plain_->first_seq = 0;  // from an attempt that was rolled back
        if (recall(draft)) return;
        request_.guards.check(draft);
        request_.observed.check(draft);
        for (const auto& rider : request_.riders) rider->apply(draft, receipt_.members);
        std::size_t at = 0;
        try {
            for (at = 0; at < request_.members.size(); ++at) request_.members[at]->guards.check(draft);
            for (at = 0; at < request_.members.size(); ++at) {
                if (const auto& refusal = refusals_[at]) throw Error{*refusal};
                request_.members[at]->apply(draft, receipt_.members);
            }
        } catch (const Error& error) {
            throw request_.blame(error, at);
        }
        if (keeper_) keeper_->remember(draft, receipt_.members, lifetime_);
    }

    const Request& request_;
    EarlyRefusals refusals_;
    std::optional<ReceiptKeeper> keeper_;
    Duration lifetime_{};
    Plan plan_;
    std::optional<PlainAppend> plain_;
    BatchReceipt receipt_;
};

}  // namespace weir::detail
