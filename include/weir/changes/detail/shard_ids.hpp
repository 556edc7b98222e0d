#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/micros.hpp>
#include <weir/core/detail/uuids.hpp>

// A shard's id is "shardId-", 20 digits, "-" and 8 hex digits. It holds the shard's ordinal, in one of two forms:
//
//   timed     digits: when it was opened, in epoch milliseconds
//             hex:    how many digits the ordinal has (1 to 6), the ordinal, and the rest at random
//   labelled  digits: the stream's label in epoch milliseconds (13), and the ordinal (7)
//             hex:    at random
//
// New streams are timed, because clients parse the digits as a signed 64-bit time. A labelled stream stays so: a timed
// child would sort before its parent, and a client that resumes from the greatest id would never see it.

namespace weir::detail {

/// A stream's shards are numbered from 0 as they are opened, up to this.
inline constexpr std::int64_t shard_ordinal_max = 9'999'999;

/// What a shard's id says.
struct ShardIdParts {
    std::int64_t ordinal = 0;
    std::optional<std::int64_t> millis{};  ///< Of a timed id.
};

/// A clock that stood near 1970 made labelled ids that are as small as timed ones. They end in a small ordinal, so no
/// timed id ends like one: this gives the first time from `millis` on that does not.
constexpr std::int64_t usable_shard_millis(std::int64_t millis) {
    return millis + std::max<std::int64_t>(1'000 - (millis % (shard_ordinal_max + 1)), 0);
}

/// Text of another shape has the ordinal 0.
inline ShardIdParts parse_shard_id(std::string_view id) {
    const auto number = [&](std::size_t at, std::size_t size, int base) {
        std::int64_t value = 0;
        std::from_chars(id.data() + at, id.data() + at + size, value, base);
        return std::max<std::int64_t>(value, 0);
    };
    if (id.size() != 37 || !starts_like(id, "shardId-00000000000000000000-")) return {};
    if (id.substr(8, 5) == "00000" && id[29] >= '1' && id[29] <= '6') {
        const std::int64_t millis = number(8, 20, 10);
        const std::int64_t ordinal = number(30, static_cast<std::size_t>(id[29] - '0'), 16);
        if (usable_shard_millis(millis) == millis && ordinal <= shard_ordinal_max) return {ordinal, millis};
    }
    return {number(21, 7, 10)};
}

inline std::int64_t shard_ordinal(std::string_view id) { return parse_shard_id(id).ordinal; }

/// A timed id, whose time is `millis` or at most a second later.
inline std::string timed_shard_id(std::int64_t millis, std::int64_t ordinal) {
    const std::string digits = fmt::format("{:x}", ordinal);
    const std::string suffix =
        fmt::format("{}{}{:08x}", digits.size(), digits, static_cast<std::uint32_t>(random_int64()));
    return fmt::format("shardId-{:020}-{}", usable_shard_millis(millis), suffix.substr(0, 8));
}

/// The id of the shard that is opened after `newest`, which it sorts after whatever the clock does.
inline std::string next_shard_id(std::string_view newest, std::int64_t now_millis) {
    const auto [ordinal, millis] = parse_shard_id(newest);
    if (millis) return timed_shard_id(std::max(now_millis, *millis + 1), ordinal + 1);
    // The top bit keeps it from looking timed.
    return fmt::format("{}{:07}-{:08x}", newest.substr(0, 21), ordinal + 1,
                       static_cast<std::uint32_t>(random_int64()) | 0x8000'0000U);
}

}  // namespace weir::detail
