#pragma once

#include <soci/soci.h>

#include <weir/backends/sqlite/native.hpp>

#include "support/database.hpp"

namespace weir::test {

/// What the session has done so far: the rows of the table that PostgreSQL fetched, or SQLite's steps in fifties.
inline std::int64_t rows_visited(const Database& db, soci::session& session, std::string_view table) {
    long long count = 0;
    if (dbms() == Dbms::postgres) {
        session << "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = '" + db.sql(table) +
                       "'::regclass",
            soci::into(count);
        return count;
    }
    sqlite3* handle = detail::sqlite::native_handle(session);
    for (sqlite3_stmt* one = sqlite3_next_stmt(handle, nullptr); one != nullptr; one = sqlite3_next_stmt(handle, one))
        count += sqlite3_stmt_status(one, SQLITE_STMTSTATUS_VM_STEP, 0);
    return count / 50;
}

}  // namespace weir::test
