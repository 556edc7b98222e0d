#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include <weir/consumers/detail/lifecycle.hpp>
#include <weir/consumers/detail/rebalance.hpp>

namespace weir::detail {

/// Has the members of a group finish what they have in hand and give up their partitions, for as long as it lives.
/// It is stored as a member, so it runs out by itself after a crash.
class Pause {
public:
    explicit Pause(const AnyPort& port) : port_{port} {}
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() {
        try {
            lift();
        } catch (...) {
            return;
        }
    }

    /// Begins or prolongs it. True if no living member holds a partition in `view`.
    bool brings_to_rest(const GroupView& view) {
        constexpr std::chrono::seconds term{15};
        const Call call = port_.call();
        const Address address = view.group.member(id_);
        const Timestamp now = port_.now(call);
        if (address_ != address) lift();
        if (!address_ || now >= renew_at_) {
            address_ = address;
            Plan plan{.name = "pause_group", .locks = {{address}}};
            plan.decide = [&](Draft& draft) {
                draft.set_state(address, StoredMember{"take_over", draft.now() + term}.encode());
            };
            port_.commit(plan, call);
            renew_at_ = now + (term / 3);
        }
        const auto members = load_members(port_, view.group, call);
        return std::none_of(view.partitions.begin(), view.partitions.end(), [&](const StoredPartition& stored) {
            const auto owner = members.find(stored.owner);
            return owner != members.end() && owner->second.expires_at > now;
        });
    }

    void lift() {
        if (!address_) return;
        Plan plan{.name = "resume_group", .locks = {{*address_}}};
        plan.decide = [&](Draft& draft) { draft.remove(plan.locks.front().address); };
        // Also for a caller who was stopped.
        port_.commit(plan, {deadline_after(port_.timeout)});
        address_.reset();
        renew_at_ = {};
    }

private:
    const AnyPort& port_;
    std::string id_ = pause_mark + new_generation();
    std::optional<Address> address_;
    Timestamp renew_at_{};
};

}  // namespace weir::detail
