#pragma once

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/transform.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <weir/ledger/detail/leases.hpp>
#include <weir/retention/detail/round.hpp>

namespace weir::detail {

/// How long a lease that ran out keeps its row, so that a late holder is told `expired` and clocks may differ.
inline constexpr std::chrono::hours abandoned_lease_grace{1};

inline bool is_idle(const Lease& lease, Timestamp now) {
    return lease.holder.empty() || lease.expires_at <= now - abandoned_lease_grace;
}

/// Removes those of the leases that are still idle, and leaves their highest token behind. Returns how many.
inline std::int64_t retire_leases(Draft& draft, const std::vector<Address>& leases) {
    std::int64_t token = stored_lease(draft, retired_leases_address()).token;
    std::int64_t removed = 0;
    for (const Address& address : leases) {
        const Lease lease = stored_lease(draft, address);
        if (!draft.at(address).exists || !is_idle(lease, draft.now())) continue;
        token = std::max(token, lease.token);
        draft.remove(address);
        ++removed;
    }
    if (removed > 0) store_lease(draft, retired_leases_address(), {.token = token});
    return removed;
}

/// Lists the leases, since they have no `expires_at`: whoever removes expired heads would not keep their tokens.
template <class Backend>
bool remove_idle_leases(MaintenanceRound<Backend>& round) {
    constexpr std::int64_t leases_max = 100;  // each takes one of PostgreSQL's advisory locks
    const ListHeads list{.ns = round.port.ns,
                         .space = Space::lease,
                         .after = round.frontier().resume,
                         .page = step_page(round.port, std::min(leases_max, round.step_rows()))};
    const ListHeads::Result page = round.port.perform(list, round.call);
    const auto has_idled = [&](const ListedHead& listed) {
        return is_idle(unpack_lease(listed.address.name, listed.head.state), round.now);
    };
    const std::vector<Address> idle = page.heads | ranges::views::filter(has_idled) |
                                      ranges::views::transform(&ListedHead::address) | ranges::to_vector;
    if (!idle.empty()) {
        std::int64_t removed = 0;
        Plan plan{.name = "retire_leases", .locks = {{retired_leases_address()}}, .solo = true};
        for (const Address& address : idle) plan.locks.push_back({address});
        plan.decide = [&](Draft& draft) { removed = retire_leases(draft, idle); };
        commit_or_yield(round.port, plan, round.call);
        round.report.expired += removed;
    }
    round.rows_left -= std::ssize(page.heads);
    if (page.more) round.frontier().resume = page.heads.back().address;
    return !page.more;
}

}  // namespace weir::detail
