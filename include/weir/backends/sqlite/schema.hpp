#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

#include <weir/backends/sql/format.hpp>

namespace weir::detail::sqlite {

/// SQLite has no session variables, but a trigger can read the connection's last rowid, and we can set it without a
/// write. Our statements run with it set to one of these; any other statement meets the guards.
inline constexpr std::int64_t write_pass = -8'603'657'889'541'918'001;
inline constexpr std::int64_t remove_pass = write_pass - 1;

inline std::string guard(std::string_view table, std::string_view event, sql::Pass pass, std::string_view signal) {
    // FAIL, unlike ABORT, costs our own inserts no statement journal. The first row is refused, so nothing is left.
    return fmt::format(
        "CREATE TRIGGER @{0}_guard_{1} BEFORE {1} ON @{0} WHEN last_insert_rowid() NOT BETWEEN {2} AND {3} "
        "BEGIN SELECT RAISE(FAIL, '{4}: only weir writes this table'); END",
        table, event, remove_pass, pass == sql::Pass::write ? write_pass : remove_pass, signal);
}

inline std::vector<sql::Migration> migrations() {
    using sql::Pass;
    return {
        {.format = {1, 1, 1},
         .statements = {
             "CREATE TABLE @meta (format INTEGER NOT NULL, oldest_reader INTEGER NOT NULL, "
             "oldest_writer INTEGER NOT NULL, site TEXT NOT NULL)",
             "CREATE TABLE @heads (id INTEGER PRIMARY KEY AUTOINCREMENT, ns TEXT NOT NULL, "
             "space INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, seq INTEGER NOT NULL, "
             "floor INTEGER NOT NULL, bytes INTEGER NOT NULL, largest INTEGER NOT NULL, trimmed INTEGER NOT NULL, "
             "site TEXT NOT NULL, expires_at INTEGER, state BLOB NOT NULL)",
             "CREATE UNIQUE INDEX @heads_address ON @heads (ns, space, kind, name)",
             "CREATE INDEX @heads_expiry ON @heads (ns, expires_at) WHERE expires_at IS NOT NULL",
             "CREATE TABLE @entries (head INTEGER NOT NULL, seq INTEGER NOT NULL CHECK (seq > 0), id BLOB NOT NULL, "
             "created_at INTEGER NOT NULL, version INTEGER NOT NULL, state INTEGER NOT NULL, kind TEXT NOT NULL, "
             "encoding TEXT NOT NULL, attributes BLOB NOT NULL, vectors BLOB NOT NULL, payload BLOB NOT NULL)",
             "CREATE UNIQUE INDEX @entries_place ON @entries (head, seq)",
             "CREATE TABLE @feed (ns TEXT NOT NULL, version INTEGER NOT NULL, run INTEGER NOT NULL, "
             "stamp INTEGER NOT NULL, head INTEGER NOT NULL, first_seq INTEGER NOT NULL, "
             "last_seq INTEGER NOT NULL, origin_site TEXT NOT NULL, origin_version INTEGER NOT NULL, "
             "PRIMARY KEY (ns, version, run)) WITHOUT ROWID",
             guard("entries", "insert", Pass::write, "stream_gap"),
             guard("entries", "update", Pass::remove, "stream_member"),
             guard("entries", "delete", Pass::remove, "stream_member"),
             guard("heads", "insert", Pass::write, "stream_gap"),
             guard("heads", "update", Pass::write, "stream_member"),
             guard("heads", "delete", Pass::remove, "stream_member"),
             guard("feed", "insert", Pass::write, "stream_gap"),
             guard("feed", "update", Pass::remove, "stream_member"),
             guard("feed", "delete", Pass::remove, "stream_member"),
         }}};
}

}  // namespace weir::detail::sqlite
