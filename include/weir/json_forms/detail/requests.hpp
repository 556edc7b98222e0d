#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/json_forms/detail/parsers.hpp>
#include <weir/json_forms/requests.hpp>

namespace weir {

WEIR_INLINE Json parse_json_request(std::string_view text, const Limits& limits) {
    constexpr std::size_t levels_above_a_record = 3;  // the request, its list and a member
    detail::require_within(text.size(), json_request_bytes_max(limits), "bytes in the request");
    const std::size_t depth = detail::json_text_depth(text);
    detail::require_within(depth - std::min(depth, levels_above_a_record), limits.json_depth,
                           "levels of nesting in the JSON value");
    detail::require(text.find('\0') == std::string_view::npos, "malformed JSON: it holds a NUL byte");
    static constexpr std::array<std::string_view, 5> integers{"expected_seq", "expected_version", "version", "after",
                                                              "limit"};
    static constexpr std::array<std::string_view, 2> opaque{"record", "doc"};
    Json request = detail::parse_json(text, Errc::invalid_argument);
    detail::settle_integers(request, text, {integers, opaque});
    return request;
}

}  // namespace weir
