#pragma once

#include <weir/core/detail/call_user.hpp>
#include <weir/core/detail/memory.hpp>

// SOCI 4.0 includes <sqlite3.h> inside its namespace sqlite_api, so the C API is declared either there or globally,
// depending on who came first. This header makes both orders work, and is the only one that knows.

#include <soci/version.h>

#if defined(SOCI_SQLITE3_H_INCLUDED) && SOCI_VERSION < 400100
namespace weir::detail::sqlite {
using namespace ::sqlite_api;
// A wrapper such as SQLiteCpp declares these globally too.
using ::sqlite_api::sqlite3;
using ::sqlite_api::sqlite3_stmt;
using ::sqlite_api::sqlite3_value;
}  // namespace weir::detail::sqlite
#else
#include <sqlite3.h>
#if SOCI_VERSION < 400100
namespace sqlite_api {
using ::sqlite3;
using ::sqlite3_destructor_type;
using ::sqlite3_int64;
using ::sqlite3_stmt;
}  // namespace sqlite_api
#endif
#endif

#include <fmt/format.h>
#include <soci/session.h>
#include <soci/sqlite3/soci-sqlite3.h>

#include <memory>
#include <string>

namespace weir::detail::sqlite {

/// SOCI's libraries do not export the backend's type, so the sanitizer cannot check this cast.
__attribute__((no_sanitize("vptr"))) inline auto& handle_slot(soci::session& session) {
    return static_cast<soci::sqlite3_session_backend*>(session.get_backend())->conn_;
}

inline sqlite3* native_handle(soci::session& session) { return reinterpret_cast<sqlite3*>(handle_slot(session)); }

/// One of the connection's open files, as its VFS has it.
inline sqlite3_file* open_file_of(sqlite3* db, int which) {
    sqlite3_file* file = nullptr;
    sqlite3_file_control(db, "main", which, static_cast<void*>(&file));
    return file;
}

inline sqlite3_file* main_file(sqlite3* db) { return open_file_of(db, SQLITE_FCNTL_FILE_POINTER); }
inline sqlite3_file* log_file(sqlite3* db) { return open_file_of(db, SQLITE_FCNTL_JOURNAL_POINTER); }

/// Whether the name by which the connection opened its file no longer leads to it.
inline bool has_moved(sqlite3* db) {
    int moved = 0;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved != 0;
}

/// Takes a version as `sqlite3_libversion_number` gives it. The library in use may be older than its header.
inline void require_library(int version) {
    if (version >= 3'035'000) return;
    throw Error{Errc::storage, fmt::format("weir needs SQLite 3.35 or later, and this program runs with {}.{}.{}: "
                                           "install a newer library",
                                           version / 1'000'000, version / 1'000 % 1'000, version % 1'000)};
}

/// The one place where SQLite's extended result codes become ours. Its messages may quote data, so they stay out.
inline Error translate(int code) {
    const auto error = [code](Errc ours, std::string_view cause) {
        return Error{ours, fmt::format("{} (SQLite code {})", cause, code), {{"sqlite_code", std::to_string(code)}}};
    };
    if (code == SQLITE_BUSY_SNAPSHOT) {
        return error(Errc::serialization_failure, "the transaction's snapshot is stale: roll it back and run it again");
    }
    if (code == SQLITE_CONSTRAINT_TRIGGER) return error(Errc::storage, "a trigger refused the write");
    if (code == SQLITE_READONLY_RECOVERY || code == SQLITE_READONLY_CANTINIT)
        return error(Errc::busy, "another connection has yet to recover the database's log");
    if (code == SQLITE_READONLY_DIRECTORY)
        return error(Errc::read_only, "the database's folder is read-only: set read_only to read it");
    if (code == SQLITE_NOMEM || code == SQLITE_IOERR_NOMEM) return out_of_memory();
    switch (code & 0xFF) {
        case SQLITE_BUSY:
        case SQLITE_LOCKED:
        case SQLITE_PROTOCOL:
            return error(Errc::busy, "the database is locked by another connection");
        case SQLITE_READONLY:
            return error(Errc::read_only, "the database is read-only");
        case SQLITE_FULL:
            return error(Errc::storage_full, "the disk or the database is full");
        case SQLITE_NOTADB:
            return error(Errc::corrupt, "the file is not a SQLite database");
        case SQLITE_CORRUPT:
            return error(Errc::corrupt, "the database file is damaged");
        case SQLITE_CANTOPEN:
            return error(Errc::unavailable, "the database file cannot be opened: check its folder and its permissions");
        case SQLITE_PERM:
        case SQLITE_AUTH:
            return error(Errc::permission_denied, "access to the database was refused");
        case SQLITE_CONSTRAINT:
            return error(Errc::storage, "a constraint refused the write");
        default:
            return error(Errc::storage, sqlite3_errstr(code));
    }
}

/// A session on the database `name`, for one thread at a time. SOCI cannot open one without creating it, or by URI, so
/// it is given the handle.
inline std::unique_ptr<soci::session> open_session(const std::string& name, int flags) {
    std::unique_ptr<soci::session> session;
    try {
        session = std::make_unique<soci::session>(*soci::factory_sqlite3(), "db=:memory:");
    } catch (const soci::soci_error&) {
        throw Error{Errc::unavailable, "SOCI cannot open a session on SQLite"};
    }
    sqlite3_close(native_handle(*session));
    const int code = sqlite3_open_v2(name.c_str(), reinterpret_cast<sqlite3**>(&handle_slot(*session)),
                                     flags | SQLITE_OPEN_PRIVATECACHE | SQLITE_OPEN_NOMUTEX, nullptr);
    if (code != SQLITE_OK) throw translate(code);
    return session;
}

/// A failed COMMIT is proved absent only when it failed before the log could hold it whole.
inline Error commit_failure(const Error& error, int code) {
    const int primary = code & 0xFF;
    const bool absent = primary == SQLITE_BUSY || primary == SQLITE_FULL || primary == SQLITE_CONSTRAINT;
    return error.with(absent ? Disposition::not_committed : Disposition::unknown);
}

}  // namespace weir::detail::sqlite
