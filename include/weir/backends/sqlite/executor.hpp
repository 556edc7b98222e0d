#pragma once

#include <algorithm>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <weir/backends/sql/format.hpp>
#include <weir/backends/sqlite/attachment.hpp>
#include <weir/backends/sqlite/locks.hpp>
#include <weir/backends/sqlite/schema.hpp>
#include <weir/backends/sqlite/statement_cache.hpp>

namespace weir::detail::sqlite {

class NativeRow {
public:
    explicit NativeRow(sqlite3_stmt* statement) : statement_{statement} {}

    [[nodiscard]] bool is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
    [[nodiscard]] std::int64_t integer(int column) const { return sqlite3_column_int64(statement_, column); }
    [[nodiscard]] std::string_view bytes(int column) const {
        sqlite3_value* value = sqlite3_column_value(statement_, column);
        const auto* data = static_cast<const char*>(sqlite3_value_blob(value));
        if (data == nullptr) return {};
        return {data, static_cast<std::size_t>(sqlite3_value_bytes(value))};
    }
    [[nodiscard]] std::string text(int column) const { return std::string{bytes(column)}; }

private:
    sqlite3_stmt* statement_;
};

/// Runs cached statements on one native handle, within the call's bounds.
class Executor : public sql::Runner<Executor, NativeRow> {
public:
    /// `owned` is null when the session is lent. A lent one keeps its own handlers and settings.
    Executor(std::unique_ptr<soci::session> owned, sqlite3* db, std::string prefix)
        : owned_{std::move(owned)}, db_{db}, prefix_{std::move(prefix)} {
        if (lent()) return;
        sqlite3_busy_handler(db_, &Executor::on_busy, this);
        sqlite3_progress_handler(db_, 100'000, &Executor::on_progress, this);
        // This takes the place of SQLite's automatic checkpoints.
        sqlite3_wal_hook(db_, &Executor::on_logged, this);
    }

    [[nodiscard]] bool lent() const { return owned_ == nullptr; }
    [[nodiscard]] sqlite3* native() const { return db_; }

    /// Whether the application has closed the lent handle.
    [[nodiscard]] bool closed() const { return cache_->closed; }

    /// Promises that it ends before the application can close the lent handle.
    void serve_one_call() { watches_close_ = false; }

    /// Says which file the handle is on. A database in memory has none.
    void attach(std::shared_ptr<DatabaseFile> file, View view) { attachment_.emplace(std::move(file), db_, view); }
    [[nodiscard]] std::optional<Attachment>& attachment() { return attachment_; }

    void execute(const sql::Statement& statement, sql::Params params, const OnRow& on_row) {
        // Once a session holds a snapshot, SQLite no longer waits on its behalf.
        std::optional<BusyTimeoutOverride> waits;
        if (lent() && !holds_snapshot()) waits.emplace(db_, &Executor::on_busy, this);
        try {
            step(cached(statement), params, on_row);
        } catch (...) {
            refuse_if_overtaken();
            throw;
        }
        refuse_if_overtaken();
    }

    void run_all(std::span<const Step> steps) {
        for (const Step& one : steps) execute(*one.statement, one.params, one.on_row);
    }

    sql::Words ask(const std::string& text, const sql::Words& values = {}, std::size_t columns = 0) {
        sql::Words found;
        try {
            const Running running{*this, nullptr, true};
            found = sql::ask_soci(sql::session_for(owned_, call()), sql::expand_names(text, prefix_, false), values,
                                  columns);
        } catch (const soci::sqlite3_soci_error& error) {
            refuse_if_overtaken();
            const int extended = sqlite3_extended_errcode(db_);
            throw error_for((extended & 0xFF) == error.result() ? extended : error.result());
        } catch (const soci::soci_error&) {
            throw Error{Errc::storage, "SOCI could not run one of weir's statements"};
        }
        refuse_if_overtaken();
        return found;
    }

    void define(const std::string& text) { ask(text); }

    /// For a PRAGMA, which is not worth keeping, and which SOCI would not run to its end.
    void run_once(const std::string& text) { step(prepare(text).get(), {}, {}); }

    [[nodiscard]] std::string own_name(std::string_view name) const { return prefix_ + std::string{name}; }

    /// Prepares the first statement of `text` as it is, and takes it off. Null if that is only a comment.
    Prepared prepare_verbatim(std::string_view& text) {
        sqlite3_stmt* statement = nullptr;
        const char* rest = nullptr;
        if (sqlite3_prepare_v2(db_, text.data(), static_cast<int>(text.size()), &statement, &rest) != SQLITE_OK) {
            if (sqlite3_errcode(db_) != SQLITE_ERROR) fail();
            throw Error{Errc::invalid_argument, fmt::format("SQLite refuses a statement: {}", sqlite3_errmsg(db_))};
        }
        text.remove_prefix(static_cast<std::size_t>(rest - text.data()));
        return Prepared{statement};
    }

    /// Runs a statement whose values the caller has bound.
    void run_bound(sqlite3_stmt* statement, const OnRow& on_row) { step(statement, {}, on_row); }

    void admit(sql::Pass pass) { pass_ = pass == sql::Pass::write ? write_pass : remove_pass; }

    /// Only a statement that runs can be ended: SQLite has no way to take a lock from its holder.
    template <class Work>
    void bound_loan(Duration time, Work&& work) {
        loan_ends_ = deadline_after(time);
        try {
            std::forward<Work>(work)();
        } catch (...) {
            loan_ends_ = SteadyClock::time_point::max();
            throw;
        }
        loan_ends_ = SteadyClock::time_point::max();
    }

protected:
    [[nodiscard]] soci::session& owned_session() const { return *owned_; }
    [[nodiscard]] const std::string& prefix() const { return prefix_; }
    [[nodiscard]] std::int64_t inserted_rowid() const { return inserted_rowid_; }
    [[nodiscard]] int failure_code() const { return failure_code_; }
    void close_guards() { pass_.reset(); }
    void wait_for_locks_until(SteadyClock::time_point until) { lock_deadline_ = until; }

    [[nodiscard]] bool holds_snapshot() const { return sqlite3_txn_state(db_, "main") != SQLITE_TXN_NONE; }

    /// Makes a lent session's waits end with the call, while the result lives.
    [[nodiscard]] BusyTimeoutOverride bound_waits() { return {db_, &Executor::on_busy, this}; }

    /// The frames in the log after the last commit, once; 0 if it wrote none.
    [[nodiscard]] int take_log_frames() { return std::exchange(log_frames_, 0); }

    /// The end of a transaction must not be interrupted.
    void run_to_end(const sql::Statement& statement) { step(cached(statement), {}, {}, false); }

    [[nodiscard]] Error error_for(int code) const {
        // The log's index is mapped, and a mapping that fails is an I/O error to SQLite.
        if ((code & 0xFF) == SQLITE_IOERR && sqlite3_system_errno(db_) == ENOMEM) return out_of_memory();
        const bool waited = code == SQLITE_BUSY && call().stop.stop_requested();
        return code == SQLITE_INTERRUPT || waited ? call().gave_up(Errc::timeout, "the database") : translate(code);
    }

private:
    /// Leaves no statement running, which would pin a snapshot, and gives the session its last rowid back.
    class Running {
    public:
        Running(Executor& owner, sqlite3_stmt* statement, bool interruptible)
            : owner_{owner}, statement_{statement}, rowid_{sqlite3_last_insert_rowid(owner.db_)} {
            // Held once here, a lent handle's recursive mutex costs next to nothing in each call that follows.
            sqlite3_mutex_enter(sqlite3_db_mutex(owner_.db_));
            owner_.interruptible_ = interruptible;
            if (owner_.pass_) sqlite3_set_last_insert_rowid(owner_.db_, *owner_.pass_);
        }
        Running(const Running&) = delete;
        Running& operator=(const Running&) = delete;
        ~Running() {
            sqlite3_reset(statement_);
            owner_.interruptible_ = false;
            owner_.inserted_rowid_ = sqlite3_last_insert_rowid(owner_.db_);
            sqlite3_set_last_insert_rowid(owner_.db_, rowid_);
            sqlite3_mutex_leave(sqlite3_db_mutex(owner_.db_));
        }

    private:
        Executor& owner_;
        sqlite3_stmt* statement_;
        std::int64_t rowid_;
    };

    static int on_busy(void* self, int attempt) {
        const auto& executor = *static_cast<const Executor*>(self);
        return back_off(executor.call(), attempt, executor.lock_deadline_) ? 1 : 0;
    }

    static int on_progress(void* self) {
        const auto& executor = *static_cast<const Executor*>(self);
        const bool is_over = executor.interruptible_ && executor.call().over();
        return is_over || SteadyClock::now() >= executor.loan_ends_ ? 1 : 0;
    }

    static int on_logged(void* self, sqlite3* /*db*/, const char* schema, int frames) {
        if (std::string_view{schema} == "main") static_cast<Executor*>(self)->log_frames_ = frames;
        return SQLITE_OK;
    }

    [[noreturn]] void fail() {
        failure_code_ = sqlite3_extended_errcode(db_);
        throw error_for(failure_code_);
    }

    void refuse_if_overtaken() const {
        if (attachment_ && attachment_->overtaken())
            throw Error{Errc::busy, "the database was opened for writing during the read"};
    }

    sqlite3_stmt* cached(const sql::Statement& statement) {
        auto& statements = cache_->statements;
        if (const auto found = statements.find(&statement); found != statements.end()) return found->second.get();
        Prepared prepared = prepare(statement.text);
        if (lent() && watches_close_ && statements.empty()) CloseWatch::add(db_, cache_);
        return statements.emplace(&statement, std::move(prepared)).first->second.get();
    }

    Prepared prepare(std::string_view text) {
        std::string expanded = sql::expand_names(text, prefix_, false);
        std::replace(expanded.begin(), expanded.end(), '$', '?');
        sqlite3_stmt* statement = nullptr;
        if (sqlite3_prepare_v3(db_, expanded.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr) !=
            SQLITE_OK) {
            if (sqlite3_errcode(db_) != SQLITE_ERROR) fail();
            // Nothing is bound yet, so this message can hold only our own SQL.
            throw Error{Errc::storage,
                        fmt::format("the database does not take one of weir's statements: {}", sqlite3_errmsg(db_))};
        }
        return Prepared{statement};
    }

    static int bind(sqlite3_stmt* statement, int place, const sql::Param& param) {
        // A null pointer would bind NULL in place of an empty value.
        const char* data = param.bytes.empty() ? "" : param.bytes.data();
        switch (param.type) {
            case sql::Param::Type::integer:
                return sqlite3_bind_int64(statement, place, param.integer);
            case sql::Param::Type::text:
                return sqlite3_bind_text64(statement, place, data, param.bytes.size(), nullptr, SQLITE_UTF8);
            case sql::Param::Type::bytes:
                return sqlite3_bind_blob64(statement, place, data, param.bytes.size(), nullptr);
            default:
                return sqlite3_bind_null(statement, place);
        }
    }

    void step(sqlite3_stmt* statement, sql::Params params, const OnRow& on_row, bool interruptible = true) {
        const Running running{*this, statement, interruptible};
        const int used = std::min(sqlite3_bind_parameter_count(statement), static_cast<int>(params.size()));
        for (int i = 0; i < used; ++i) {
            if (bind(statement, i + 1, params[static_cast<std::size_t>(i)]) != SQLITE_OK) fail();
        }
        const NativeRow row{statement};
        for (int code = sqlite3_step(statement); code != SQLITE_DONE; code = sqlite3_step(statement)) {
            if (code != SQLITE_ROW) fail();
            if (on_row && !on_row(row)) return;
        }
    }

    std::unique_ptr<soci::session> owned_;  // first, so that it closes last
    sqlite3* db_;
    std::string prefix_;
    std::optional<Attachment> attachment_;
    std::shared_ptr<StatementCache> cache_ = std::make_shared<StatementCache>();
    std::optional<std::int64_t> pass_;
    std::int64_t inserted_rowid_ = 0;
    int failure_code_ = SQLITE_OK;
    int log_frames_ = 0;
    SteadyClock::time_point lock_deadline_ = SteadyClock::time_point::max();
    SteadyClock::time_point loan_ends_ = SteadyClock::time_point::max();
    bool interruptible_ = false;
    bool watches_close_ = true;
};

}  // namespace weir::detail::sqlite
