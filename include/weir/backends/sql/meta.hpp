#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <weir/backends/sql/connection.hpp>

namespace weir::detail::sql {

/// What the table `meta` says of a database. An additive migration raises only `version`.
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

/// `meta` has lost its row since the connection was opened. A store that may write answers with `start_anew`.
struct Emptied : Error {
    Emptied() : Error{Errc::not_found, "weir's tables are empty: open the database once for writing"} {}
};

/// Takes `format`, `oldest_reader` and `oldest_writer` as a write found them, NULL if there was no row.
template <class Row>
void require_writable_meta(const Row& row, int at) {
    if (row.is_null(at)) throw Emptied{};
    require_admitted({row.integer(at), row.integer(at + 1), row.integer(at + 2)}, current_format.version, true);
}

}  // namespace weir::detail::sql
