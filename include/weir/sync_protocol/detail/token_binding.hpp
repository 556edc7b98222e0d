#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include <weir/core/detail/digest.hpp>
#include <weir/core/detail/stored_format.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/stored_state.hpp>
#include <weir/sync_protocol/grant.hpp>

namespace weir::detail {

/// The state of two heads, which both hold the site: one named by a digest of the token, and one that claims the site.
struct TokenBinding {
    static Address address(const SyncGrant& grant) {
        return {Space::source, to_hex(digest(fmt::format("weir sync token {} {}", grant.ns, grant.token))), "token"};
    }
    static Address claim_address(const Uuid& site) { return {Space::source, to_string(site), "claim"}; }
    static bool is_at(const Address& at) { return at.name == "token" || at.name == "claim"; }

    static constexpr auto layout = stored::layout(replica_format, "a token's site", stored::plain);

    static std::string pack(const Uuid& site) { return layout.pack(site); }
    static Uuid unpack(std::string_view state) { return layout.unpack<Uuid>(state); }
};

}  // namespace weir::detail
