#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <weir/core/detail/checks.hpp>

namespace weir::detail {

/// The length of the well-formed UTF-8 character that starts `text`, or 0. `text` is not empty.
constexpr std::size_t utf8_length(std::string_view text) {
    const auto byte = [&](std::size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U; };
    const unsigned lead = byte(0);
    if (lead < 0x80) return 1;
    if (lead < 0xC2 || lead > 0xF4) return 0;
    // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
    if ((lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xED && byte(1) > 0x9F)) return 0;
    if ((lead == 0xF0 && byte(1) < 0x90) || (lead == 0xF4 && byte(1) > 0x8F)) return 0;
    const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
    for (std::size_t at = 1; at < length; ++at) {
        if ((byte(at) & 0xC0U) != 0x80) return 0;
    }
    return length;
}

constexpr bool is_utf8(std::string_view text) {
    while (!text.empty()) {
        const std::size_t length = utf8_length(text);
        if (length == 0) return false;
        text.remove_prefix(length);
    }
    return true;
}

/// Refuses text that is too long, holds U+0000 or is not UTF-8. The message names `subject`, never the text.
inline void validate_name(std::string_view name, std::string_view subject, std::size_t bytes_max = name_bytes_max) {
    if (name.size() > bytes_max) require_within(name.size(), bytes_max, "bytes in the " + std::string{subject});
    if (name.find('\0') != std::string_view::npos) require(false, "the " + std::string{subject} + " holds U+0000");
    if (!is_utf8(name)) require(false, "the " + std::string{subject} + " is not valid UTF-8");
}

inline void validate_kind(std::string_view kind) {
    require(!kind.empty(), "the kind is empty");
    validate_name(kind, "kind", kind_bytes_max);
}

inline void validate_namespace(std::string_view name) {
    require_within(name.size(), namespace_bytes_max, "bytes in the namespace");
    const auto allowed = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_' ||
               c == '.' || c == ':';
    };
    require(!name.empty() && std::all_of(name.begin(), name.end(), allowed) && name.front() != ':' &&
                name.back() != ':' && name.find("::") == std::string_view::npos,
            "a namespace is one or more segments of A-Z a-z 0-9 - _ . joined by single colons");
}

/// Whether some name starts with both prefixes.
constexpr bool overlap(std::string_view prefix, std::string_view other) {
    return prefix.starts_with(other) || other.starts_with(prefix);
}

/// Text that sorts, by byte, after every name of at most `bytes_max` bytes that starts with `prefix`,
/// and before every later name that does not.
inline std::string prefix_end(std::string prefix, std::size_t bytes_max) {
    constexpr std::string_view last_character = "\xF4\x8F\xBF\xBF";
    // Raising the prefix's last byte is shorter, but the result must stay valid UTF-8.
    if (!prefix.empty() && static_cast<unsigned char>(prefix.back()) < 0x7F) {
        ++prefix.back();
        return prefix;
    }
    while (prefix.size() <= bytes_max) prefix += last_character;
    return prefix;
}

}  // namespace weir::detail
