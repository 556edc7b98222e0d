#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/stored_format.hpp>
#include <weir/feed/detail/last_times.hpp>
#include <weir/feed/holder.hpp>
#include <weir/ledger/detail/port_calls.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

/// A hold as it is stored. A group's place comes from its checkpoints, so its head keeps only the time limit.
struct StoredHold {
    std::int64_t version = 0;  ///< The replica has everything up to and including this version.
    Timestamp acknowledged_at{};
    std::optional<Duration> time_limit{};  ///< What is older than this is not held.

    static constexpr auto layout =
        stored::layout(hold_format, "a stored hold", &StoredHold::version, &StoredHold::acknowledged_at,
                       stored::member(&StoredHold::time_limit, stored::or_minus_one));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static StoredHold unpack(std::string_view state) { return layout.unpack<StoredHold>(state); }
};

constexpr std::string_view hold_kind(Holder holder) { return holder == Holder::replica ? "replica" : "group"; }

inline Address hold_address(Holder holder, std::string_view name) {
    require(!name.empty(), "the name of the hold is empty");
    validate_name(name, "name of the hold");
    return {Space::hold, std::string{hold_kind(holder)}, std::string{name}};
}

/// When a replica last acknowledged, whether or not it had moved on.
inline Address replica_contact_address(std::string_view name) { return {Space::hold, "contact", std::string{name}}; }

inline void validate_age(std::optional<Duration> age, std::string_view subject) {
    require(!age || (*age >= Duration{0} && *age <= std::chrono::years{100}),
            std::string{subject} + " must lie between 0 and 100 years");
}

/// Makes retention keep all that `replica` has not acknowledged: at first, everything. Registering again keeps the
/// acknowledged version, and keeps the time limit unless one is given.
template <class Backend>
void register_replica(const Port<Backend>& port, std::string_view replica, std::optional<Duration> time_limit,
                      const Call& call) {
    const Address address = hold_address(Holder::replica, replica);
    validate_age(time_limit, "a hold's time limit");
    Plan plan{.name = "register_replica", .locks = {{address}}};
    plan.decide = [&](Draft& draft) {
        const Slot& slot = draft.at(address);
        if (slot.exists && !time_limit) return;
        StoredHold hold =
            slot.exists ? StoredHold::unpack(slot.head.state) : StoredHold{.acknowledged_at = draft.now()};
        hold.time_limit = time_limit;
        draft.set_state(address, hold.pack());
    };
    port.commit(plan, call);
}

/// Notes that `replica` has durably stored everything up to `version`. The version may go back, as it does when the
/// replica was restored from a backup. False, with nothing written, when the replica is not registered.
template <class Backend>
bool acknowledge_replica(const Port<Backend>& port, std::string_view replica, std::int64_t version, const Call& call) {
    const Address address = hold_address(Holder::replica, replica);
    require(version >= 0, "a version must not be negative");
    bool registered = false;
    Plan plan{.name = "acknowledge", .locks = {{replica_contact_address(replica)}, {address}}};
    plan.decide = [&](Draft& draft) {
        registered = draft.at(address).exists;
        if (!registered) return;
        LastTime::note(draft, replica_contact_address(replica));
        StoredHold hold = StoredHold::unpack(draft.at(address).head.state);
        if (hold.version == version) return;
        draft.set_state(address, StoredHold{version, draft.now(), hold.time_limit}.pack());
    };
    port.commit(plan, call);
    return registered;
}

}  // namespace weir::detail
