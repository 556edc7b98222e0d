#pragma once

#include <algorithm>
#include <chrono>

#include <weir/core/call.hpp>
#include <weir/core/detail/call_user.hpp>
#include <weir/core/detail/micros.hpp>

namespace weir::detail {

using SteadyClock = std::chrono::steady_clock;

/// The moment `wait` from now. It saturates, so that `Duration::max()` means never.
inline SteadyClock::time_point deadline_after(Duration wait) {
    constexpr Duration century = std::chrono::hours{24 * 365 * 100};
    return SteadyClock::now() + std::clamp(wait, Duration{0}, century);
}

}  // namespace weir::detail
