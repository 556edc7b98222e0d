#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/bytes.hpp>

namespace weir::detail {

/// The number that a stored form starts with. A release that changes the meaning of a form raises it.
struct StoredFormat {
    std::int64_t number = 1;

    /// A writer that already holds the number.
    [[nodiscard]] ByteWriter writer() const {
        ByteWriter out;
        out.number(number);
        return out;
    }

    /// A reader that has passed the number. Throws as `require` does.
    [[nodiscard]] ByteReader reader(std::string_view bytes, const char* subject) const {
        ByteReader in{bytes, subject};
        require(in.number(), subject);
        return in;
    }

    /// Throws `unsupported_format` for a later release's number, and `corrupt` for any other that is not this one.
    void require(std::int64_t found, const char* subject) const {
        if (found == number) return;
        if (found < number) throw Error{Errc::corrupt, std::string{subject} + " is malformed"};
        throw Error{Errc::unsupported_format,
                    std::string{subject} + " has format " + std::to_string(found) + ", from a later release"};
    }
};

inline constexpr StoredFormat lease_format{1};
inline constexpr StoredFormat receipt_format{1};
inline constexpr StoredFormat hold_format{1};
inline constexpr StoredFormat stamps_format{1};
inline constexpr StoredFormat erasure_format{1};    ///< A job, and with it the progress that is stored beside it.
inline constexpr StoredFormat changes_format{1};    ///< Tables, their streams, shards and records.
inline constexpr StoredFormat replica_format{1};    ///< Checkpoints, origins and staged versions.
inline constexpr StoredFormat consumers_format{1};  ///< Groups, members, partitions and failures.
inline constexpr StoredFormat retention_format{1};  ///< Settings, progress and forgotten prefixes.
inline constexpr StoredFormat capture_format{1};    ///< Captured tables, and mirrors' checkpoints.
inline constexpr StoredFormat tags_format{1};       ///< Indexed prefixes, their filling and their pointers.
inline constexpr StoredFormat schedule_format{1};
inline constexpr StoredFormat snapshot_format{1};

/// Reads an enumerator from 0 up to `last`.
template <class Enum>
Enum read_enum(ByteReader& in, Enum last) {
    const std::int64_t value = in.number();
    if (value < 0 || value > static_cast<std::int64_t>(last)) in.fail();
    return static_cast<Enum>(value);
}

}  // namespace weir::detail
