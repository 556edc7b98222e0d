#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <weir/core/detail/call_user.hpp>
#include <weir/core/limits.hpp>

namespace weir::detail {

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

}  // namespace weir::detail
