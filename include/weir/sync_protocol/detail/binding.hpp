#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weir/feed/detail/holds.hpp>
#include <weir/feed/detail/position.hpp>
#include <weir/replication/detail/apply.hpp>
#include <weir/sync_protocol/detail/token_binding.hpp>

// Ties each token to one site, so that none can pose as another's.

namespace weir::detail {

/// Whether the site is this one, or is named by a grant, or has had a token, data or a hold in this namespace.
template <class Backend>
bool is_known_site(const Port<Backend>& port, std::span<const SyncGrant> grants, const Uuid& site, const Call& call) {
    const auto names_it = [&](const SyncGrant& grant) { return grant.ns == port.ns && grant.site == site; };
    if (std::any_of(grants.begin(), grants.end(), names_it) || site == site_of(numbered_so_far(port, call)))
        return true;
    const std::string id = to_string(site);
    for (const Address& at : {TokenBinding::claim_address(site), SourceCheckpoint::address(id), OriginMark::address(id),
                              hold_address(Holder::replica, id + "/" + port.ns)}) {
        if (port.head(at, call)) return true;
    }
    return false;
}

inline Error wrong_site(const Uuid& site, std::string_view reason) {
    return Error{Errc::permission_denied,
                 fmt::format("{}. To allow this, the operator adds \"site\": \"{}\" to the token's line", reason,
                             to_string(site)),
                 {{"refused", "site"}, {"site", to_string(site)}}};
}

/// Throws `permission_denied` unless the token is the site's, or can become so now. It costs one read once it is.
template <class Backend>
void bind_token(const Port<Backend>& port, std::span<const SyncGrant> grants, const SyncGrant& grant,
                const Uuid& site) {
    constexpr std::string_view taken_token = "the token belongs to another site";
    constexpr std::string_view taken_site = "the server knows this site already, and not by this token";
    if (grant.site && *grant.site != site) throw wrong_site(site, taken_token);
    const Call call = port.call();
    const Address binding = TokenBinding::address(grant);
    const Address claim = TokenBinding::claim_address(site);
    const std::string state = TokenBinding::pack(site);
    // In this order, so that a binding which a repeat of this request makes in between does not look like another's.
    std::optional<Head> stored = port.head(binding, call);
    const bool is_taken = !stored && !grant.site && is_known_site(port, grants, site, call);
    if (is_taken) stored = port.head(binding, call);
    if (stored && stored->state == state) return;
    require_other_site(site, site_of(numbered_so_far(port, call)));
    if (is_taken && !stored) throw wrong_site(site, taken_site);
    if (grant.site && port.core->traits.read_only) return;
    Plan plan{.name = "bind_token", .locks = {{binding}, {claim}}};
    plan.decide = [&](Draft& draft) {
        if (draft.at(binding).head.state == state) return;
        if (!grant.site && draft.at(binding).exists) throw wrong_site(site, taken_token);
        if (!grant.site && draft.at(claim).exists) throw wrong_site(site, taken_site);
        draft.set_state(binding, state);
        draft.set_state(claim, state);
    };
    port.commit(plan, call);
}

}  // namespace weir::detail
