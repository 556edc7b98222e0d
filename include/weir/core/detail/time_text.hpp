#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

namespace weir::detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `text` starts with `shape`, in which '0' stands for any digit and '?' for anything.
constexpr bool starts_like(std::string_view text, std::string_view shape) {
    if (text.size() < shape.size()) return false;
    for (std::size_t i = 0; i < shape.size(); ++i) {
        if (shape[i] == '0' ? !is_digit(text[i]) : shape[i] != '?' && shape[i] != text[i]) return false;
    }
    return true;
}

constexpr int two_digits(std::string_view text, std::size_t at) { return ((text[at] - '0') * 10) + text[at + 1] - '0'; }

constexpr std::optional<std::chrono::minutes> parse_utc_offset(std::string_view text) {
    if (text == "Z" || text == "z") return std::chrono::minutes{0};
    if (text.size() != 6 || !starts_like(text, "?00:00") || (text[0] != '+' && text[0] != '-')) return std::nullopt;
    if (two_digits(text, 1) > 23 || two_digits(text, 4) > 59) return std::nullopt;
    const std::chrono::minutes offset{(two_digits(text, 1) * 60) + two_digits(text, 4)};
    return text[0] == '-' ? -offset : offset;
}

}  // namespace weir::detail
