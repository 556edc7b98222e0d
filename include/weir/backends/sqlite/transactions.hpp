#pragma once

#include <soci/transaction.h>

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/sqlite/checkpointer.hpp>
#include <weir/backends/sqlite/executor.hpp>
#include <weir/backends/sqlite/gathered_log.hpp>
#include <weir/core/durability.hpp>

namespace weir::detail::sqlite {

/// The version that a lent transaction is writing in one namespace.
struct OpenVersion {
    std::int64_t version = 0;
    std::int64_t stamp = 0;
    std::int64_t runs = 0;
    std::int64_t bytes = 0;
};

/// What a connection of ours does for the log after each commit.
struct LogCare {
    std::shared_ptr<Checkpointer> checkpointer{};
    std::int64_t page_bytes = 0;
    Durability durability = Durability::full;
};

/// Starts and ends transactions of our own, and savepoints in lent ones.
class Transactions : public Executor {
public:
    using Executor::Executor;

    void care_for_log(LogCare care) {
        log_care_ = std::move(care);
        if (GatheredLog::suits(native())) log_room_.resize(GatheredLog::bytes_max);
    }

    void begin(Duration lock_wait) {
        static constexpr sql::Statement begin_own{"BEGIN IMMEDIATE"};
        static constexpr sql::Statement savepoint{"SAVEPOINT weir_call"};
        const SteadyClock::time_point until = deadline_after(lock_wait);
        wait_for_locks_until(until);
        if (lent()) require_no_running_write();
        if (lent()) prepare_lent(until);
        run(lent() ? savepoint : begin_own);
        wait_for_locks_until(SteadyClock::time_point::max());
        changes_at_begin_ = sqlite3_total_changes(native());
        open_ = true;
    }

    void commit() {
        close_guards();
        require_transaction();
        if (lent()) require_file(Disposition::not_committed);
        try {
            const GatheredLog gathered{native(), log_room_};
            run_to_end(lent() ? release : commit_own);
        } catch (const Error& error) {
            throw lent() ? Error{error} : commit_failure(error, failure_code());
        }
        open_ = false;
        if (!lent()) confirm_commit();
    }

    void rollback() noexcept {
        static constexpr sql::Statement rollback_own{"ROLLBACK"};
        static constexpr sql::Statement rollback_lent{"ROLLBACK TO weir_call"};
        close_guards();
        wait_for_locks_until(SteadyClock::time_point::max());
        // A full disk may have ended the transaction already.
        if (!std::exchange(open_, false) || !in_transaction()) return;
        try {
            // After a change of schema, even a rollback with nothing to undo would abort the application's open
            // cursors.
            const bool has_changes = sqlite3_total_changes(native()) != changes_at_begin_;
            if (!lent() || has_changes) run_to_end(lent() ? rollback_lent : rollback_own);
            if (lent()) run_to_end(release);
        } catch (...) {
            // Half a call must never be committed, so the whole transaction goes.
            sqlite3_exec(native(), "ROLLBACK", nullptr, nullptr, nullptr);
        }
    }

    void commit_loan(const CommitLoan& operation) {
        require_no_running_write();
        try {
            const BusyTimeoutOverride waits = bound_waits();
            if (operation.transaction == nullptr) {
                commit_without_soci(operation.through);
            } else {
                static_cast<soci::transaction*>(operation.transaction)->commit();
            }
        } catch (const soci::sqlite3_soci_error& error) {
            throw commit_failure(error_for(error.result()), error.result());
        } catch (const soci::soci_error&) {
            throw Error{Errc::no_transaction, "the transaction was already committed or rolled back"};
        }
        if (in_transaction())
            throw Error{Errc::no_transaction, "the transaction is not the one on the handle's session"};
        require_file(Disposition::unknown);
    }

    [[nodiscard]] bool reusable() { return !in_transaction() && (!attachment() || attachment()->current()); }

    void require_transaction() const {
        if (!in_transaction()) throw Error{Errc::no_transaction, "no transaction is open on the session"};
    }

protected:
    /// The record lives in a temporary table, so savepoints roll it back and it dies with the session.
    /// The data version tells this transaction from an earlier one that committed.
    std::optional<OpenVersion> open_version(std::string_view ns) {
        static constexpr sql::Statement exists{"SELECT count(*) FROM sqlite_temp_master WHERE name = '@open_versions'"};
        static constexpr sql::Statement read{
            "SELECT version, stamp, runs, bytes FROM temp.@open_versions WHERE ns = $1 AND data_version = $2"};
        std::optional<OpenVersion> found;
        if (!lent() || (!open_ && integer(exists) == 0)) return found;
        run(read, {ns, data_version()}, [&](const Row& row) {
            found = {row.integer(0), row.integer(1), row.integer(2), row.integer(3)};
            return false;
        });
        return found;
    }

    void note_open_version(std::string_view ns, const OpenVersion& open) {
        static constexpr sql::Statement forget{"DELETE FROM temp.@open_versions WHERE data_version <> $1"};
        static constexpr sql::Statement note{
            "INSERT OR REPLACE INTO temp.@open_versions VALUES ($1, $2, $3, $4, $5, $6)"};
        run(forget, {data_version()});
        run(note, {data_version(), ns, open.version, open.stamp, open.runs, open.bytes});
    }

private:
    static constexpr sql::Statement commit_own{"COMMIT"};
    static constexpr sql::Statement release{"RELEASE weir_call"};

    /// SQLite takes no savepoint and no commit then, and would only call itself busy.
    void require_no_running_write() const {
        for (sqlite3_stmt* one = sqlite3_next_stmt(native(), nullptr); one != nullptr;
             one = sqlite3_next_stmt(native(), one)) {
            require(sqlite3_stmt_busy(one) == 0 || sqlite3_stmt_readonly(one) != 0,
                    "the lent connection is in the middle of a query that writes: step it to its end, or reset it");
        }
    }

    void commit_without_soci(const std::function<void()>& through) {
        try {
            through ? call_user("the transaction's commit", through) : run_to_end(commit_own);
        } catch (const Error& error) {
            const int code = through ? sqlite3_extended_errcode(native()) : failure_code();
            const bool has_code = code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE;
            if (has_code) throw commit_failure(error_for(code), code);
            throw error.with(in_transaction() ? Disposition::not_committed : Disposition::unknown);
        }
    }

    [[nodiscard]] bool in_transaction() const { return sqlite3_get_autocommit(native()) == 0; }

    [[nodiscard]] std::int64_t data_version() const {
        unsigned version = 0;
        sqlite3_file_control(native(), "main", SQLITE_FCNTL_DATA_VERSION, &version);
        return version;
    }

    void require_file(Disposition otherwise) {
        if (attachment()) attachment()->file().require_intact(otherwise);
    }

    /// What stands between COMMIT and the acknowledgement.
    void confirm_commit() {
        const int frames = take_log_frames();
        if (frames == 0 && log_care_ && log_care_->durability == Durability::full) sync_files();
        require_file(Disposition::unknown);
        if (frames > 0 && log_care_)
            log_care_->checkpointer->after_commit(native(), frames * log_care_->page_bytes, call());
    }

    /// SQLite syncs nothing for a transaction that wrote nothing. But a replay vouches for its first attempt, which
    /// another connection may have committed, or even checkpointed, without a sync.
    void sync_files() {
        for (sqlite3_file* file : {log_file(native()), main_file(native())}) {
            const int code = file->pMethods->xSync(file, SQLITE_SYNC_FULL);
            if (code != SQLITE_OK) throw translate(code).with(Disposition::unknown);
        }
    }

    /// Waits here for another writer, so that a busy handler of the application's, which knows no deadline, need not.
    void await_other_writer(SteadyClock::time_point until) {
        static constexpr sql::Statement journal_mode{"PRAGMA journal_mode"};
        if (holds_snapshot() || busy_timeout_of(native()) > 0) return;
        bool logged = false;
        run(journal_mode, {}, [&](const Row& row) { return logged = row.bytes(0) == "wal"; });
        for (int attempt = 0; logged && LogLock{native(), writer_slot}.taken_by_another(); ++attempt) {
            if (!back_off(call(), attempt, until)) throw error_for(SQLITE_BUSY);
        }
    }

    /// Takes the write lock before anything is read, since the application's BEGIN did not.
    void prepare_lent(SteadyClock::time_point until) {
        static constexpr sql::Statement take_write_lock{"DELETE FROM @meta WHERE 0"};
        static constexpr sql::Statement create{
            "CREATE TEMP TABLE IF NOT EXISTS @open_versions (data_version, ns, version, stamp, runs, bytes, PRIMARY "
            "KEY (ns))"};
        for (int attempt = 0;; ++attempt) {
            await_other_writer(until);
            try {
                run(take_write_lock);
                break;
            } catch (const Error& error) {
                if (error.code() != Errc::busy) throw;
                if (holds_snapshot()) throw translate(SQLITE_BUSY_SNAPSHOT);
                if (!back_off(call(), attempt, until)) throw error_for(SQLITE_BUSY);
            }
        }
        run(create);
    }

    std::optional<LogCare> log_care_;
    std::vector<char> log_room_;
    bool open_ = false;
    int changes_at_begin_ = 0;
};

}  // namespace weir::detail::sqlite
