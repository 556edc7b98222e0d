#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/feed/handover_notice.hpp>
#include <weir/policies/detail/json_codec.hpp>
#include <weir/storage/head.hpp>

namespace weir {
namespace detail {

inline constexpr std::string_view handover_kind = "handover";

inline bool is_handover_notice(const Address& address) {
    return address.space == Space::notice && address.kind == handover_kind;
}

}  // namespace detail

WEIR_INLINE std::string HandoverNotice::to_string() const {
    Json json;
    json["format"] = format;
    json["kind"] = kind;
    json["name"] = name;
    json["from"] = weir::to_string(from);
    json["to"] = weir::to_string(to);
    json["last"] = last;
    return json.dump();
}

WEIR_INLINE HandoverNotice HandoverNotice::parse(std::string_view bytes) {
    constexpr std::string_view malformed = "the handover notice is malformed";
    detail::require(bytes.size() <= 16'384 && detail::json_text_depth(bytes) <= 4, malformed);
    const Json json = detail::parse_json(bytes, Errc::invalid_argument);
    HandoverNotice notice;
    try {
        if (json.at("format") != format) {
            throw Error{Errc::unsupported_format, "the handover notice comes from a later release"};
        }
        notice = {json.at("kind").get<std::string>(), json.at("name").get<std::string>(),
                  parse_uuid(json.at("from").get<std::string>()).value_or(Uuid{}),
                  parse_uuid(json.at("to").get<std::string>()).value_or(Uuid{}), json.at("last").get<std::int64_t>()};
    } catch (const Json::exception&) {
        detail::require(false, malformed);
    }
    detail::validate_name(notice.kind, "kind in the handover notice", detail::kind_bytes_max);
    detail::validate_name(notice.name, "name in the handover notice");
    detail::require(notice.from != Uuid{} && notice.to != Uuid{} && notice.last >= 0, malformed);
    return notice;
}

}  // namespace weir
