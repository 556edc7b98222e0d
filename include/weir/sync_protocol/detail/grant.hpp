#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/policies/detail/json_codec.hpp>
#include <weir/sync_protocol/detail/token.hpp>
#include <weir/sync_protocol/grant.hpp>

namespace weir {
namespace detail {

inline void validate_grant(const SyncGrant& grant) {
    validate_token(grant.token);
    validate_namespace(grant.ns);
    validate_name(grant.prefix, "prefix");
    require(grant.site != Uuid{}, "\"site\" must be a site id, as `weirctl site` prints it");
}

/// A misspelt or repeated "prefix" would open more than was meant. The message does not quote it, as it may be a token.
inline Json parse_grant_members(std::string_view line) {
    static constexpr auto known =
        std::to_array<std::string_view>({"token", "namespace", "prefix", "push", "pull", "site"});
    require(line.find('\0') == std::string_view::npos, "malformed JSON: it holds a NUL byte");
    require(json_text_depth(line) <= 1, "a token is one JSON object, with no array or object inside");
    require(parse_json(line, Errc::invalid_argument).is_object(), "a token is one JSON object");
    std::set<std::string> seen;
    const auto check = [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
        if (event != Json::parse_event_t::key) return true;
        const auto& name = parsed.get_ref<const std::string&>();
        require(std::find(known.begin(), known.end(), name) != known.end(),
                fmt::format("member {} is none of token, namespace, prefix, push, pull and site", seen.size() + 1));
        require(seen.insert(name).second, fmt::format("\"{}\" is given twice", name));
        return true;
    };
    return Json::parse(line.data(), line.data() + line.size(), check);
}

}  // namespace detail

WEIR_INLINE SyncGrant SyncGrant::parse(std::string_view line) {
    const Json json = detail::parse_grant_members(line);
    const auto member = [&](const char* name, Json::value_t type, const char* sort) -> const Json& {
        detail::require(json.contains(name), fmt::format("\"{}\" is missing", name));
        detail::require(json.at(name).type() == type, fmt::format("\"{}\" must be {}", name, sort));
        return json.at(name);
    };
    const auto text = [&](const char* name) {
        return member(name, Json::value_t::string, "a string").get<std::string>();
    };
    const auto flag = [&](const char* name) {
        return member(name, Json::value_t::boolean, "true or false").get<bool>();
    };
    const auto has = [&](const char* name) { return json.contains(name) && !json.at(name).is_null(); };
    SyncGrant grant{text("token"), text("namespace"), has("prefix") ? text("prefix") : "", flag("push"), flag("pull")};
    if (has("site")) grant.site = parse_uuid(text("site")).value_or(Uuid{});
    detail::validate_grant(grant);
    return grant;
}

}  // namespace weir
