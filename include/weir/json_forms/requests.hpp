#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <weir/core/limits.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// The longest text that `parse_json_request` takes: twice a batch, which leaves room for its fields and escapes.
constexpr std::size_t json_request_bytes_max(const Limits& limits = {}) {
    constexpr std::size_t unbounded = std::string::npos / 4;
    return (2 * std::min(limits.batch_bytes, unbounded)) + (std::size_t{1} << 20U);
}

/// Parses a request's text within the limits. Throws `invalid_argument`, which never quotes the text.
/// A whole number in an integer field becomes an integer, however it is spelled.
Json parse_json_request(std::string_view text, const Limits& limits = {});

}  // namespace weir
