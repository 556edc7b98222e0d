#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weir/core/detail/names.hpp>

namespace weir::detail {

/// Cuts at a character's edge.
constexpr std::string_view cut_text(std::string_view text, std::size_t bytes_max) {
    if (text.size() <= bytes_max) return text;
    while (bytes_max > 0 && (static_cast<unsigned char>(text[bytes_max]) & 0xC0U) == 0x80) --bytes_max;
    return text.substr(0, bytes_max);
}

/// Puts '?' for each byte that is no part of a UTF-8 character, so that JSON can hold the text.
inline std::string as_utf8(std::string text) {
    for (std::size_t at = 0; at < text.size();) {
        const std::size_t length = utf8_length(std::string_view{text}.substr(at));
        if (length == 0) text[at] = '?';
        at += length;
    }
    return text;
}

}  // namespace weir::detail
