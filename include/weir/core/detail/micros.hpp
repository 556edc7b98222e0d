#pragma once

#include <chrono>
#include <cstdint>

#include <weir/core/time.hpp>

namespace weir::detail {

constexpr std::int64_t to_micros(Timestamp time) { return time.time_since_epoch().count(); }
constexpr Timestamp from_micros(std::int64_t micros) { return Timestamp{Duration{micros}}; }
inline Timestamp system_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace weir::detail
