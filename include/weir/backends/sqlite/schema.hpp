#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include <weir/backends/sql/feed_reads.hpp>
#include <weir/backends/sql/format.hpp>
#include <weir/backends/sqlite/views.hpp>

namespace weir::detail::sqlite {

/// Format 1 also had guards of its own, which format 2 replaces.
inline sql::Migration format_1() {
    return {.format = {1, 1, 1},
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
            }};
}

inline sql::Migration format_2() {
    std::vector<std::string> statements{
        // Of several rows, format 1 read the first.
        "DELETE FROM @meta WHERE rowid > (SELECT min(rowid) FROM @meta)",
        "CREATE UNIQUE INDEX @meta_format_2 ON @meta (format > 0)",
        guard("meta", "delete", sql::Pass::remove, "stream_member"),
        "ALTER TABLE @entries ADD COLUMN receipt INTEGER",
        fmt::format("CREATE INDEX @{}", sql::marks_index),
    };
    for (const std::string_view table : {"entries", "heads", "feed"}) {
        for (const std::string_view event : {"insert", "update", "delete"}) {
            const bool is_write = event == "insert" || (event == "update" && table == "heads");
            statements.push_back(fmt::format("DROP TRIGGER IF EXISTS @{}_guard_{}", table, event));
            statements.push_back(guard(table, event, is_write ? sql::Pass::write : sql::Pass::remove,
                                       event == "insert" ? "stream_gap" : "stream_member"));
        }
    }
    return {.format = current_format, .statements = std::move(statements), .readers_need_it = false, .extras = views()};
}

inline std::vector<sql::Migration> migrations() { return {format_1(), format_2()}; }

/// A savepoint is a transaction by itself, and part of one that is open.
inline std::string schema_script(std::string_view prefix) {
    constexpr std::string_view new_site =
        "lower(printf('%s-%s-%s-%s-%s', hex(randomblob(4)), hex(randomblob(2)), hex(randomblob(2)), "
        "hex(randomblob(2)), hex(randomblob(6))))";
    sql::validate_identifier(prefix, "table prefix");
    return fmt::format("PRAGMA auto_vacuum = INCREMENTAL;\nSAVEPOINT weir_schema;\n{}RELEASE weir_schema;\n",
                       sql::script_of(migrations(), prefix, new_site));
}

}  // namespace weir::detail::sqlite
