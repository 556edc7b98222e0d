#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include <weir/backends/sqlite/native.hpp>
#include <weir/core/detail/deadline.hpp>

namespace weir::detail::sqlite {

/// Sleeps a little longer with each attempt. False once the call is over or `until` has come.
[[nodiscard]] inline bool back_off(const Call& call, int attempt, SteadyClock::time_point until) {
    if (call.over() || SteadyClock::now() >= until) return false;
    std::this_thread::sleep_for(std::chrono::microseconds{100 * (std::min(attempt, 19) + 1)});
    return true;
}

/// Locks of the log's index, by their places in SQLite's WAL file format.
struct LogSlots {
    int first = 0;
    int count = 0;
};
inline constexpr LogSlots writer_slot{0, 1};
inline constexpr LogSlots log_reader_slots{4, 4};  ///< Slot 3 is for readers that need nothing from the log.

/// One attempt at locks of the log, with no transaction and no busy handler. They are held until it is destroyed.
/// The connection must be in WAL mode, and hold none of them itself.
class LogLock {
public:
    LogLock(sqlite3* db, LogSlots slots) : file_{main_file(db)}, slots_{slots} {
        constexpr int region_bytes = 32'768;
        const sqlite3_io_methods& methods = *file_->pMethods;
        if (methods.iVersion < 2 || methods.xShmMap == nullptr) return;
        void volatile* region = nullptr;
        code_ = methods.xShmMap(file_, 0, region_bytes, 0, &region);
        if (held()) code_ = change(SQLITE_SHM_LOCK);
    }
    LogLock(const LogLock&) = delete;
    LogLock& operator=(const LogLock&) = delete;
    ~LogLock() {
        if (held()) change(SQLITE_SHM_UNLOCK);
    }

    [[nodiscard]] bool held() const { return code_ == SQLITE_OK; }
    [[nodiscard]] bool taken_by_another() const { return code_ == SQLITE_BUSY; }

private:
    int change(int how) {
        return file_->pMethods->xShmLock(file_, slots_.first, slots_.count, how | SQLITE_SHM_EXCLUSIVE);
    }

    sqlite3_file* file_;
    LogSlots slots_;
    int code_ = SQLITE_IOERR;
};

/// The session's busy timeout in milliseconds. It is 0 also if the session has a busy handler of its own.
inline int busy_timeout_of(sqlite3* db) {
    sqlite3_stmt* pragma = nullptr;
    sqlite3_prepare_v2(db, "PRAGMA busy_timeout", -1, &pragma, nullptr);
    const int timeout = pragma != nullptr && sqlite3_step(pragma) == SQLITE_ROW ? sqlite3_column_int(pragma, 0) : 0;
    sqlite3_finalize(pragma);
    return timeout;
}

/// Puts a handler in the place of a lent session's busy timeout for a while. The application's own handler is left
/// where it is, since SQLite has no way to read it back.
class BusyTimeoutOverride {
public:
    BusyTimeoutOverride(sqlite3* db, int (*handler)(void*, int), void* context)
        : db_{db}, timeout_ms_{busy_timeout_of(db)} {
        if (timeout_ms_ > 0) sqlite3_busy_handler(db_, handler, context);
    }
    BusyTimeoutOverride(const BusyTimeoutOverride&) = delete;
    BusyTimeoutOverride& operator=(const BusyTimeoutOverride&) = delete;
    ~BusyTimeoutOverride() {
        if (timeout_ms_ > 0) sqlite3_busy_timeout(db_, timeout_ms_);
    }

private:
    sqlite3* db_;
    int timeout_ms_;
};

}  // namespace weir::detail::sqlite
