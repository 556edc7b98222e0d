#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <weir/core/detail/checks.hpp>

namespace weir::detail {

inline constexpr std::size_t token_bytes_max = 512;

/// A token must pass through an HTTP header unchanged.
inline void validate_token(std::string_view token) {
    require(!token.empty(), "the token is empty");
    require_within(token.size(), token_bytes_max, "bytes in the token");
    require(std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c <= '~'; }),
            "the token holds a space, or a character that is not printable ASCII");
}

/// Takes a time that depends on the length of `shown` alone. `known` is not empty.
inline bool is_same_token(std::string_view shown, std::string_view known) {
    // Volatile, or the compiler may stop at the first difference.
    volatile std::size_t difference = shown.size() ^ known.size();
    for (std::size_t at = 0; at < shown.size(); ++at)
        difference = difference | static_cast<unsigned char>(shown[at] ^ known[at % known.size()]);
    return difference == 0;
}

}  // namespace weir::detail
