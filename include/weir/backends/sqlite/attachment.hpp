#pragma once

#include <unistd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <weir/backends/sqlite/file.hpp>

namespace weir::detail::sqlite {

/// How a connection sees the database.
enum class View : std::uint8_t {
    logged,    ///< Through the log, as usual.
    at_rest,   ///< A reader of the file alone, which is right until somebody opens the log.
    unlogged,  ///< A reader of a file that is not in WAL mode.
    lent,      ///< As the application opened it.
};

/// Whether the file holds all commits, and no connection is there to change it.
inline bool is_at_rest(const DatabaseFile& file) {
    const auto log = status_of(file.log_path());
    return !log || (log->st_size == 0 && !status_of(file.index_path()));
}

inline bool is_in_wal_mode(sqlite3* db) {
    constexpr int read_version_offset = 19;
    char version = 0;
    sqlite3_file* file = main_file(db);
    return file->pMethods->xRead(file, &version, 1, read_version_offset) == SQLITE_OK && version == 2;
}

/// Ties one connection to its engine's file. It must be destroyed before the connection closes.
class Attachment {
public:
    Attachment(std::shared_ptr<DatabaseFile> file, sqlite3* db, View view)
        : file_{std::move(file)}, db_{db}, view_{view} {}
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;
    ~Attachment() {
        if (view_ == View::logged && !file_->may_clean_up())
            sqlite3_db_config(db_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
        if (holds_log_) file_->release_log();
    }

    [[nodiscard]] DatabaseFile& file() const { return *file_; }

    /// Call it once the connection has read, and so has opened the log.
    void hold_log() {
        if (view_ == View::logged && !std::exchange(holds_log_, true)) file_->hold_log();
    }

    /// Whether what was read so far may mix pages from before and after a write.
    [[nodiscard]] bool overtaken() const { return view_ == View::at_rest && !is_at_rest(*file_); }

    /// Whether the connection may serve another call.
    [[nodiscard]] bool current() const {
        return file_->intact() && !overtaken() && (view_ != View::unlogged || !is_in_wal_mode(db_));
    }

private:
    std::shared_ptr<DatabaseFile> file_;
    sqlite3* db_;
    View view_;
    bool holds_log_ = false;
};

/// A session that has read nothing yet.
struct Opened {
    std::unique_ptr<soci::session> session{};
    View view = View::logged;
};

inline std::unique_ptr<soci::session> open_file(DatabaseFile& file, const std::string& name, int flags) {
    file.require_intact();
    try {
        std::unique_ptr<soci::session> session = open_session(name, flags);
        file.note_opened(native_handle(*session));
        return session;
    } catch (const Error& error) {
        file.require_intact();
        throw error.with("path", file.path());
    }
}

/// Only an engine's first connection may create the file.
inline Opened open_writer(DatabaseFile& file, bool create) {
    const int flags = SQLITE_OPEN_READWRITE | (create && !file.was_opened() ? SQLITE_OPEN_CREATE : 0);
    Opened opened{open_file(file, file.path(), flags)};
    // Its first read would leave a log that the file's owner cannot write.
    if (sqlite3_db_readonly(native_handle(*opened.session), "main") == 1) {
        throw Error{
            Errc::read_only, "the database file is read-only: set read_only to read it", {{"path", file.path()}}};
    }
    return opened;
}

/// SQLite's own readers create the log and its index if they are missing, and leave them behind. This one does not.
/// It holds the shared lock that any connection in WAL mode holds, so a log that appears stays to be seen.
inline Opened open_reader(DatabaseFile& file) {
    const auto open_locked = [&](const std::string& name) {
        std::unique_ptr<soci::session> session = open_file(file, name, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
        sqlite3_file* main = main_file(native_handle(*session));
        if (const int code = main->pMethods->xLock(main, SQLITE_LOCK_SHARED); code != SQLITE_OK) throw translate(code);
        return session;
    };
    std::unique_ptr<soci::session> session = open_locked(file.path());
    sqlite3* db = native_handle(*session);
    if (!is_in_wal_mode(db)) {
        main_file(db)->pMethods->xUnlock(main_file(db), SQLITE_LOCK_NONE);
        return {std::move(session), View::unlogged};
    }
    if (is_at_rest(file)) {
        std::string uri = "file://";
        for (const char c : file.path())
            uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", int{c}) : std::string{c};
        return {open_locked(uri + "?immutable=1"), View::at_rest};
    }
    // Root gives the files that it creates to the database's owner.
    const auto status = status_of(file.path());
    if (!status_of(file.index_path()) && geteuid() != 0 && status && status->st_uid != geteuid()) {
        throw Error{Errc::read_only,
                    "the database has a -wal file but no -shm file: let its owner open it once, or read a copy of both",
                    {{"path", file.path()}}};
    }
    return {std::move(session), View::logged};
}

}  // namespace weir::detail::sqlite
