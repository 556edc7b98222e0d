#pragma once

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/error.hpp>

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

namespace detail {

inline Uuid uuid_from_bytes(std::string_view bytes) {
    Uuid id;
    if (bytes.size() != id.bytes.size()) throw Error{Errc::corrupt, "a stored id is not 16 bytes long"};
    std::memcpy(id.bytes.data(), bytes.data(), bytes.size());
    return id;
}

/// Asks the system each time: a generator with state would repeat itself in a forked process.
inline void fill_random(void* target, std::size_t size) {
    constexpr std::size_t call_bytes_max = 256;
    for (std::size_t at = 0; at < size; at += call_bytes_max) {
        if (getentropy(static_cast<char*>(target) + at, std::min(call_bytes_max, size - at)) != 0) {
            throw Error{Errc::unavailable, "the system gave no random bytes"};
        }
    }
}

inline std::int64_t random_int64() {
    std::int64_t value = 0;
    fill_random(&value, sizeof value);
    return value;
}

/// Random (version 4) ids.
inline std::vector<Uuid> new_uuids(std::size_t count) {
    std::vector<Uuid> ids(count);
    fill_random(ids.data(), count * sizeof(Uuid));
    for (Uuid& id : ids) {
        id.bytes[6] = static_cast<char>((id.bytes[6] & 0x0F) | 0x40);
        id.bytes[8] = static_cast<char>((id.bytes[8] & 0x3F) | 0x80);
    }
    return ids;
}

inline Uuid new_uuid() { return new_uuids(1).front(); }

}  // namespace detail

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
    return detail::uuid_from_bytes(*bytes);
}

}  // namespace weir
