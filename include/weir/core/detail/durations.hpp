#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <string_view>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/micros.hpp>

// The `max()` of a coarser unit overflows as it becomes a Duration, and arrives as minus one of that unit. A function
// can take the caller's own unit and saturate. A field cannot, so what arrives in it is checked.

namespace weir::detail {

/// A unit that converts to Duration by itself.
template <class Rep, class Period>
concept CoarseUnit = std::convertible_to<std::chrono::duration<Rep, Period>, Duration>;

/// The same span, or the nearest that a Duration can hold.
template <class Rep, class Period>
constexpr Duration saturated(std::chrono::duration<Rep, Period> span) {
    using Wide = std::chrono::duration<Duration::rep, Period>;
    constexpr Duration::rep most = std::chrono::duration_cast<Wide>(Duration::max()).count();
    if (span.count() > 0 && static_cast<std::uintmax_t>(span.count()) > std::uintmax_t{most}) return Duration::max();
    if (Wide{span}.count() < -most) return Duration::min();
    return Wide{span};
}

/// Refuses what an overflow leaves. Other negative spans pass, since the time left until a deadline may be one; and so
/// does one millisecond, which that often is.
inline void require_no_overflow(Duration span, std::string_view subject) {
    using namespace std::chrono;
    constexpr std::array<Duration, 7> wrapped{seconds{-1}, minutes{-1}, hours{-1}, days{-1},
                                              weeks{-1},   months{-1},  years{-1}};
    if (std::find(wrapped.begin(), wrapped.end(), span) == wrapped.end()) return;
    require(false, fmt::format("{} is negative, as after an overflow of a coarser unit's max(): write "
                               "weir::Duration::max() for no limit",
                               subject));
}

inline void require_positive(Duration span, std::string_view subject) {
    if (span > Duration{0}) return;
    require(false, fmt::format("{} must be positive{}", subject,
                               span < Duration{0} ? "; a coarser unit's max() overflows, so write "
                                                    "weir::Duration::max() for no limit"
                                                  : ""));
}

}  // namespace weir::detail
