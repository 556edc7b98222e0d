#pragma once

#include <string>
#include <string_view>

#include <weir/core/detail/stored_format.hpp>
#include <weir/ledger/detail/port_calls.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

inline Address lease_address(std::string_view name) {
    validate_name(name, "lease name");
    return {Space::lease, {}, std::string{name}};
}

/// Stands for the leases whose rows were removed, as a released one whose token is at least as high as any of theirs.
/// It is never removed, and is locked after them. In their space its lock would queue even while it is absent.
inline Address retired_leases_address() { return {Space::policy, "leases", ""}; }

inline constexpr auto lease_layout =
    stored::layout(lease_format, "a stored lease", &Lease::holder, &Lease::token, &Lease::expires_at);

inline Lease unpack_lease(const std::string& name, std::string_view state) {
    return lease_layout.unpack(state, Lease{name});
}

/// The lease as stored. A released one has no holder, and one without a row has the token 0.
inline Lease stored_lease(const Draft& draft, const Address& address) {
    const std::string& state = draft.at(address).head.state;
    return state.empty() ? Lease{.name = address.name} : unpack_lease(address.name, state);
}

inline void store_lease(Draft& draft, const Address& address, const Lease& lease) {
    draft.set_state(address, lease_layout.pack(lease));
}

/// The holder counts too: an acquisition that was rolled back leaves its token to the next one.
inline bool is_same_tenure(const Lease& current, const Lease& claim) {
    return !current.holder.empty() && current.token == claim.token &&
           (claim.holder.empty() || claim.holder == current.holder);
}

/// The token and the stored expiry decide, so a renewal never outdates a copy of the lease.
inline Lease require_live_lease(const Draft& draft, const Lease& claim) {
    Lease current = stored_lease(draft, lease_address(claim.name));
    Details details{{"lease", claim.name}, {"token", std::to_string(claim.token)}};
    if (!is_same_tenure(current, claim)) {
        details["current_token"] = std::to_string(current.token);
        throw Error{Errc::lease_lost, "the lease was released or taken over", details};
    }
    if (current.expires_at <= draft.now()) {
        details.insert({{"expires_at", format_time(current.expires_at)}, {"now", format_time(draft.now())}});
        throw Error{Errc::expired, "the lease has run out", details};
    }
    return current;
}

inline void validate_lease_term(Duration term) {
    require(term > Duration{0} && term <= std::chrono::years{100},
            "a lease's term must be positive, and at most 100 years");
}

/// To hold an absence keeps out all others who hold it. Our own transactions need not: once they have the name's
/// lock, they see what its remover committed. A lent one may have an older snapshot, which only that hold finds out.
template <class Backend>
LockMode retired_leases_mode(const Port<Backend>& port, const Call& call) {
    if (port.core->traits.single_writer || port.head(retired_leases_address(), call)) return LockMode::shared;
    return port.lent ? LockMode::exclusive : LockMode::if_present;
}

template <class Backend>
Lease acquire_lease(const Port<Backend>& port, std::string_view name, std::string_view holder, Duration term) {
    const Address address = lease_address(name);
    require(!holder.empty(), "the lease's holder is empty");
    validate_name(holder, "lease holder");
    validate_lease_term(term);
    port.require_writable();
    const Call call = port.call();
    const Lock retired{retired_leases_address(), retired_leases_mode(port, call)};
    Lease lease;
    Plan plan{.name = "acquire_lease", .locks = {{address}, retired}};
    plan.decide = [&](Draft& draft) {
        const Lease current = stored_lease(draft, address);
        if (!current.holder.empty() && current.expires_at > draft.now()) {
            throw Error{
                Errc::lease_held,
                "the lease has a holder",
                {{"lease", address.name}, {"holder", current.holder}, {"expires_at", format_time(current.expires_at)}}};
        }
        const std::int64_t last_token = current.token > 0 ? current.token : stored_lease(draft, retired.address).token;
        lease = {address.name, std::string{holder}, last_token + 1, draft.now() + term};
        store_lease(draft, address, lease);
        // Once it exists, lent transactions share it.
        if (retired.mode == LockMode::exclusive && !draft.at(retired.address).exists)
            store_lease(draft, retired.address, {});
    };
    port.commit(plan, call);
    return lease;
}

template <class Backend>
Lease renew_lease(const Port<Backend>& port, const Lease& held, Duration term) {
    const Address address = lease_address(held.name);
    validate_lease_term(term);
    Lease lease;
    Plan plan{.name = "renew_lease", .locks = {{address}}};
    plan.decide = [&](Draft& draft) {
        lease = require_live_lease(draft, held);
        lease.expires_at = draft.now() + term;
        store_lease(draft, address, lease);
    };
    port.commit(plan);
    return lease;
}

template <class Backend>
bool release_lease(const Port<Backend>& port, const Lease& held) {
    const Address address = lease_address(held.name);
    bool released = false;
    Plan plan{.name = "release_lease", .locks = {{address}}};
    plan.decide = [&](Draft& draft) {
        const Lease current = stored_lease(draft, address);
        released = is_same_tenure(current, held);
        if (released) store_lease(draft, address, {.token = current.token});
    };
    port.commit(plan);
    return released;
}

}  // namespace weir::detail
