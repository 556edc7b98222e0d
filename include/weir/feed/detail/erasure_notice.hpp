#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/feed/detail/prefix_marks.hpp>
#include <weir/feed/erasure_notice.hpp>
#include <weir/policies/detail/json_codec.hpp>
#include <weir/storage/head.hpp>

namespace weir {
namespace detail {

inline constexpr std::string_view erasure_kind = "erasure";

/// The head that holds the notices written by one site.
inline Address erasure_notices_address(std::string_view site) {
    return {Space::notice, std::string{erasure_kind}, std::string{site}};
}

inline bool is_erasure_notice(const Address& address) {
    return address.space == Space::notice && address.kind == erasure_kind;
}

constexpr Space erased_space(ErasureTarget target) {
    if (target == ErasureTarget::document) return Space::document;
    return target == ErasureTarget::item ? Space::item : Space::stream;
}

}  // namespace detail

WEIR_INLINE bool ErasureNotice::is_about(std::string_view candidate) const {
    if (target == ErasureTarget::everything) return true;
    return name_digest.empty() ? candidate == name : detail::is_digest_of(name_digest, candidate);
}

WEIR_INLINE std::string ErasureNotice::to_string() const {
    Json json;
    json["format"] = name_digest.find(':') == std::string::npos ? format : format_under_prefix;
    json["target"] = std::string{targets.at(static_cast<std::size_t>(target))};
    json["kind"] = kind;
    json["name"] = name;
    json["name_digest"] = name_digest;
    json["seq"] = seq;
    json["through_micros"] = detail::to_micros(through);
    json["forget_names"] = forget_names;
    json["sites"] = sites;
    json["table"] = table;
    if (!within.empty()) json["within"] = within;
    if (!prefix_marks.empty()) json["prefix_marks"] = prefix_marks;
    return json.dump();
}

WEIR_INLINE ErasureNotice ErasureNotice::parse(std::string_view bytes) {
    constexpr std::string_view malformed = "the erasure notice is malformed";
    detail::require(detail::json_text_depth(bytes) <= 4, malformed);
    const Json json = detail::parse_json(bytes, Errc::invalid_argument);
    ErasureNotice notice;
    try {
        const bool is_under_prefix = json.value("name_digest", "").find(':') != std::string::npos;
        if (json.at("format") != (is_under_prefix ? format_under_prefix : format)) {
            throw Error{Errc::unsupported_format, "the erasure notice comes from a later release"};
        }
        const auto target = std::find(targets.begin(), targets.end(), json.at("target").get<std::string>());
        detail::require(target != targets.end(), malformed);
        notice = {static_cast<ErasureTarget>(target - targets.begin()),
                  json.at("kind").get<std::string>(),
                  json.at("name").get<std::string>(),
                  json.at("name_digest").get<std::string>(),
                  json.at("seq").get<std::int64_t>(),
                  detail::from_micros(json.at("through_micros").get<std::int64_t>()),
                  json.at("forget_names").get<bool>(),
                  json.at("sites").get<std::map<std::string, std::int64_t>>(),
                  json.at("table").get<std::string>(),
                  json.value("within", ""),
                  json.value("prefix_marks", "")};
    } catch (const Json::exception&) {
        detail::require(false, malformed);
    }
    detail::validate_name(notice.kind + notice.name, "name in the erasure notice", detail::address_bytes_max);
    detail::validate_name(notice.within, "prefix in the erasure notice");
    const bool is_entry = notice.target == ErasureTarget::entry;
    detail::require(notice.seq >= (is_entry ? 1 : 0) && !(is_entry && notice.forget_names), malformed);
    return notice;
}

}  // namespace weir
