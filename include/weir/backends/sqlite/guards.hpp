#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/backends/sql/connection.hpp>

namespace weir::detail::sqlite {

/// SQLite has no session variables, but a trigger can read the connection's last rowid, and we can set it without a
/// write. Our statements run with it set to one of these; any other statement meets the guards. Format 1 had
/// others, so a program of that format which is still running meets them too.
inline constexpr std::int64_t write_pass = -8'603'657'889'541'918'003;
inline constexpr std::int64_t remove_pass = write_pass - 1;

inline std::string guard(std::string_view table, std::string_view event, sql::Pass pass, std::string_view signal) {
    // FAIL, unlike ABORT, costs our own inserts no statement journal. The first row is refused, so nothing is left.
    return fmt::format(
        "CREATE TRIGGER @{0}_guard_{1} BEFORE {1} ON @{0} WHEN last_insert_rowid() NOT BETWEEN {2} AND {3} "
        "BEGIN SELECT RAISE(FAIL, '{4}: only weir writes this table'); END",
        table, event, remove_pass, pass == sql::Pass::write ? write_pass : remove_pass, signal);
}

}  // namespace weir::detail::sqlite
