#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include <weir/core/error.hpp>

namespace weir::detail {

/// What a database says of itself. An additive migration raises only `version`.
struct Format {
    std::int64_t version = 0;
    std::int64_t oldest_reader = 0;
    std::int64_t oldest_writer = 0;
};

inline constexpr Format current_format{2, 2, 2};

inline void require_admitted(const Format& stored, std::int64_t ours, bool writes) {
    const std::int64_t needed = writes ? std::max(stored.oldest_writer, stored.oldest_reader) : stored.oldest_reader;
    if (needed <= ours) return;
    throw Error{
        Errc::unsupported_format,
        fmt::format("the database has the newer format {}: to {} it takes a release of format {}, and this one has {}",
                    stored.version, writes ? "write" : "read", needed, ours),
        {{"format", std::to_string(stored.version)}, {"supported_format", std::to_string(ours)}}};
}

}  // namespace weir::detail
