#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/bytes.hpp>

namespace weir {

/// The identity of an entry, a document or a site.
struct Uuid {
    std::array<char, 16> bytes{};

    bool operator==(const Uuid&) const = default;
    auto operator<=>(const Uuid& other) const { return view() <=> other.view(); }

    /// The 16 raw bytes.
    [[nodiscard]] std::string_view view() const { return {bytes.data(), bytes.size()}; }
};

/// The usual 36 characters, in lower case.
inline std::string to_string(const Uuid& id) {
    std::string text = detail::to_hex(id.view());
    for (const std::size_t at : {8U, 13U, 18U, 23U}) text.insert(at, 1, '-');
    return text;
}

/// Lets fmt 10 and later print an id.
inline std::string format_as(const Uuid& id) { return to_string(id); }

/// Reads the usual 36 characters, in either case.
inline std::optional<Uuid> parse_uuid(std::string_view text) {
    if (text.size() != 36) return std::nullopt;
    std::string digits{text};
    for (const std::size_t at : {23U, 18U, 13U, 8U}) {
        if (digits[at] != '-') return std::nullopt;
        digits.erase(at, 1);
    }
    const auto bytes = detail::from_hex(digits);
    if (!bytes) return std::nullopt;
    Uuid id;
    bytes->copy(id.bytes.data(), id.bytes.size());
    return id;
}

}  // namespace weir
