#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::detail {

inline constexpr std::string_view base64_alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The standard alphabet, padded.
inline std::string to_base64(std::string_view bytes) {
    std::string text;
    text.reserve((bytes.size() + 2) / 3 * 4);
    std::uint32_t held = 0;
    unsigned bits = 0;
    for (const char byte : bytes) {
        held = (held << 8U) | static_cast<unsigned char>(byte);
        for (bits += 8; bits >= 6; bits -= 6) text.push_back(base64_alphabet[(held >> (bits - 6)) & 63U]);
    }
    if (bits > 0) text.push_back(base64_alphabet[(held << (6 - bits)) & 63U]);
    while (text.size() % 4 != 0) text.push_back('=');
    return text;
}

/// Accepts only what `to_base64` writes, so equal bytes have equal text.
inline std::optional<std::string> from_base64(std::string_view text) {
    if (text.size() % 4 != 0) return std::nullopt;
    for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
    std::string bytes;
    std::uint32_t held = 0;
    unsigned bits = 0;
    static constexpr auto values = [] {
        std::array<std::size_t, 256> of_letter{};
        for (std::size_t code = 0; code < of_letter.size(); ++code)
            of_letter[code] = base64_alphabet.find(static_cast<char>(code));
        return of_letter;
    }();
    for (const char letter : text) {
        const std::size_t value = values[static_cast<unsigned char>(letter)];
        if (value == std::string_view::npos) return std::nullopt;
        held = (held << 6U) | static_cast<std::uint32_t>(value);
        bits += 6;
        if (bits < 8) continue;
        bits -= 8;
        bytes.push_back(static_cast<char>(held >> bits));
    }
    if ((held & ((1U << bits) - 1)) != 0) return std::nullopt;
    return bytes;
}

}  // namespace weir::detail
