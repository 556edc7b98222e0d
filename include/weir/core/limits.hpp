#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <weir/core/error.hpp>

namespace weir {

/// The bounds that an engine puts on its calls. Input past one is `invalid_argument`, with `limit` and `size`.
struct Limits {
    std::size_t record_bytes = std::size_t{16} << 20U;     ///< One record or document.
    std::size_t attribute_bytes = std::size_t{64} << 10U;  ///< The tags and headers of one entry, or one annotation.
    std::size_t batch_members = 1'000;                     ///< Members of a batch, or records of `append_many`.
    std::size_t batch_bytes = std::size_t{64} << 20U;      ///< All that one call writes.
    std::size_t version_bytes = std::size_t{256} << 20U;   ///< One version, across the calls of a lent transaction.
    std::size_t json_depth = 256;                          ///< Nested arrays and objects.
    std::size_t page_entries = 10'000;                     ///< The largest `limit` of a read.
    std::size_t page_bytes = std::size_t{16} << 20U;       ///< A page ends here, but holds at least one entry.
};

namespace detail {

inline constexpr std::int64_t seq_max = std::numeric_limits<std::int64_t>::max();
inline constexpr std::size_t namespace_bytes_max = 256;
inline constexpr std::size_t name_bytes_max = 512;
inline constexpr std::size_t kind_bytes_max = 256;
inline constexpr std::size_t fences_max = 100;

inline void require_within(std::size_t size, std::size_t limit, std::string_view subject) {
    if (size <= limit) return;
    throw Error{Errc::invalid_argument,
                fmt::format("{}: {} is over the limit of {}", subject, size, limit),
                {{"limit", std::to_string(limit)}, {"size", std::to_string(size)}}};
}

inline void require(bool condition, std::string_view message) {
    if (!condition) throw Error{Errc::invalid_argument, std::string{message}};
}

}  // namespace detail
}  // namespace weir
