#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

#include <weir/backends/sqlite/locks.hpp>

namespace weir::detail::sqlite {

/// Keeps the log short, in place of SQLite's automatic checkpoints. An engine's connections share one.
///
/// It works only while it holds the write lock. Before SQLite 3.51.3, a checkpoint that overlaps a commit which
/// restarts the log can lose that commit; and with writers shut out, readers leave the log, so that it can restart.
/// SQLite's own blocking modes will not do: when they cannot get the lock, they go on without it.
class Checkpointer {
public:
    /// `db` has just committed, and left a log of `log_bytes`. What fails here is left for a later commit.
    void after_commit(sqlite3* db, std::int64_t log_bytes, const Call& call) noexcept {
        if (log_bytes < failed_at_) forget_failures();
        if (log_bytes < failed_at_ + step_bytes) return;
        const bool urgent = log_bytes >= urgent_bytes;
        const SteadyClock::time_point until = deadline_after(urgent ? long_wait : Duration{0});
        for (int attempt = 0;; ++attempt) {
            if (const LogLock writers{db, writer_slot}; writers.held()) {
                if (empty_log(db, urgent, call)) return forget_failures();
                failed_at_ = log_bytes;
                return;
            }
            if (!back_off(call, attempt, until)) return;
        }
    }

private:
    static constexpr std::int64_t step_bytes = std::int64_t{4'000} * 4'096;
    static constexpr std::int64_t urgent_bytes = 2 * step_bytes;
    static constexpr Duration short_wait = std::chrono::milliseconds{5};
    static constexpr Duration long_wait = std::chrono::milliseconds{100};
    static constexpr int nowhere = -2;  // SQLite reports -1 for a checkpoint that did not run

    /// True once all of the log is copied and nobody reads it: the next commit then starts it anew.
    bool empty_log(sqlite3* db, bool urgent, const Call& call) {
        SteadyClock::time_point until;
        int copied_before = nowhere;
        for (int attempt = 0;; ++attempt) {
            int frames = -1;
            int copied = -1;
            const int code = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_PASSIVE, &frames, &copied);
            if (code == SQLITE_OK && copied == frames && LogLock{db, log_reader_slots}.held()) return true;
            if ((code != SQLITE_OK && code != SQLITE_BUSY) || copied == long_reader_at_) return false;
            // Readers hold at most five places in the log, so the wait starts anew only that often.
            if (copied > copied_before) until = deadline_after(urgent ? long_wait : short_wait);
            copied_before = std::max(copied_before, copied);
            if (back_off(call, attempt, until)) continue;
            if (urgent && !call.over()) long_reader_at_ = copied;
            return false;
        }
    }

    void forget_failures() {
        failed_at_ = 0;
        long_reader_at_ = nowhere;
    }

    std::atomic<std::int64_t> failed_at_ = 0;    // the log's size at the last attempt, if that failed
    std::atomic<int> long_reader_at_ = nowhere;  // the frame of a reader that is not waited for again
};

}  // namespace weir::detail::sqlite
