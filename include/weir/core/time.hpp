#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/time_text.hpp>

namespace weir {

/// Spans of time, at the precision that is stored.
using Duration = std::chrono::microseconds;

/// An instant in UTC.
using Timestamp = std::chrono::sys_time<Duration>;

/// Writes `YYYY-MM-DDTHH:MM:SS.ffffffZ`.
inline std::string format_time(Timestamp time) {
    const auto day = std::chrono::floor<std::chrono::days>(time);
    const std::chrono::year_month_day date{day};
    const std::chrono::hh_mm_ss clock{time - day};
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                       clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

/// Reads an RFC 3339 time, which must have an offset. Digits past the microsecond are dropped.
constexpr std::optional<Timestamp> parse_time(std::string_view text) {
    using namespace std::chrono;
    using detail::two_digits;
    if (!detail::starts_like(text, "0000-00-00?00:00:00?")) return std::nullopt;
    if (text[10] != 'T' && text[10] != 't' && text[10] != ' ') return std::nullopt;
    const auto date =
        year{(two_digits(text, 0) * 100) + two_digits(text, 2)} / two_digits(text, 5) / two_digits(text, 8);
    if (!date.ok() || two_digits(text, 11) > 23 || two_digits(text, 14) > 59 || two_digits(text, 17) > 60) {
        return std::nullopt;
    }
    Timestamp time =
        sys_days{date} + hours{two_digits(text, 11)} + minutes{two_digits(text, 14)} + seconds{two_digits(text, 17)};
    std::size_t at = 19;
    if (text[at] == '.') {
        for (std::int64_t unit = 100'000; ++at < text.size() && detail::is_digit(text[at]); unit /= 10) {
            time += Duration{unit * (text[at] - '0')};
        }
        if (at == 20) return std::nullopt;
    }
    const auto offset = detail::parse_utc_offset(text.substr(at));
    if (!offset) return std::nullopt;
    return time - *offset;
}

}  // namespace weir
