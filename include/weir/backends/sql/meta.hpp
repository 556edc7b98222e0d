#pragma once

#include <weir/backends/common/format.hpp>
#include <weir/backends/sql/connection.hpp>

namespace weir::detail::sql {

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
