#pragma once

#include <soci/transaction.h>

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include <weir/backends/postgres/pipeline.hpp>
#include <weir/backends/sql/format.hpp>
#include <weir/core/durability.hpp>

namespace weir::detail::postgres {

/// What all connections of an engine share.
struct Settings {
    std::string qualifier{};  ///< The quoted schema and a dot.
    bool pooled = false;
    bool read_only = false;
    Durability durability = Durability::full;
};

/// Runs statements, and starts and ends transactions of our own and savepoints in lent ones.
class Transactions : public sql::Migratable {
public:
    /// `owned` is null when the session is lent.
    Transactions(std::unique_ptr<soci::session> owned, PGconn* connection, const Settings& settings)
        : owned_{std::move(owned)},
          settings_{settings},
          pipeline_{connection, settings.qualifier, !lent() && !settings.pooled, lent()} {}

    [[nodiscard]] bool lent() const final { return owned_ == nullptr; }
    [[nodiscard]] PGconn* native() const { return pipeline_.native(); }

    void execute(const sql::Statement& statement, sql::Params params, const sql::OnRow& on_row) final {
        pipeline_.queue(statement, params, on_row ? sql::OnRow{std::cref(on_row)} : sql::OnRow{});
        flush();
    }

    void run_all(std::span<const sql::Step> steps) final {
        for (const sql::Step& step : steps) pipeline_.queue(*step.statement, step.params, step.on_row);
        if (!steps.empty()) flush();
    }

    void run_once(const std::string& text) final {
        pipeline_.queue_text(text);
        flush();
    }

    /// It is sent with the first statement that follows.
    void begin(Duration lock_wait) final {
        static constexpr sql::Statement begin_own{"BEGIN ISOLATION LEVEL READ COMMITTED"};
        static constexpr sql::Statement savepoint{"SAVEPOINT weir_call"};
        lock_wait_ = lock_wait;
        pipeline_.queue(lent() ? savepoint : begin_own);
        open_ = true;
    }

    void commit() final {
        static constexpr sql::Statement commit_own{"COMMIT"};
        // The server answers the COMMIT of a failed transaction as if all were well.
        if (!pipeline_.has_queued()) require_transaction();
        if (lent() && std::exchange(admitted_, false)) queue(set_pass, {std::string_view{}});
        pipeline_.queue(lent() ? release : commit_own);
        try {
            flush();
        } catch (const Error& error) {
            if (lent() || pipeline_.last() == Pipeline::Last::not_run) throw;
            if (pipeline_.last() == Pipeline::Last::unknown) throw error.with(Disposition::unknown);
        }
        open_ = false;
        if (!lent()) notify_followers();
    }

    void rollback() noexcept final {
        static constexpr sql::Statement rollback_own{"ROLLBACK"};
        static constexpr sql::Statement rollback_lent{"ROLLBACK TO weir_call"};
        admitted_ = false;
        if (!lent()) to_notify_->clear();
        if (!std::exchange(open_, false) || pipeline_.broken()) return;
        try {
            if (pipeline_.has_queued()) discard_queued();
            if (!lent() && PQtransactionStatus(native()) == PQTRANS_IDLE) return;
            pipeline_.queue(lent() ? rollback_lent : rollback_own);
            if (lent()) pipeline_.queue(release);
            pipeline_.flush(call());
        } catch (...) {
            pipeline_.abandon();
        }
    }

    void admit(sql::Pass pass) final {
        queue(set_pass, {std::string_view{pass == sql::Pass::write ? "write" : "remove"}});
        admitted_ = true;
    }

    void commit_loan(soci::transaction& transaction, std::string_view ns) final {
        try {
            transaction.commit();
        } catch (const soci::postgresql_soci_error& error) {
            const std::string state = error.sqlstate();
            throw translate(state).with(proves_rollback(state) ? Disposition::not_committed : Disposition::unknown);
        } catch (const soci::soci_error&) {
            if (pipeline_.broken())
                throw Error{Errc::unavailable, "the connection to the server was lost", {}, Disposition::unknown};
            throw Error{Errc::no_transaction, "the transaction was already committed or rolled back"};
        }
        if (PQtransactionStatus(native()) != PQTRANS_IDLE)
            throw Error{Errc::no_transaction, "the transaction is not the one on the handle's session"};
        to_notify_->emplace(ns);
        notify_followers();
    }

    /// A pooler makes up the process id that it gives its clients. What we set on a pooled session would stay behind
    /// for other clients, our pass through the guards included, so this does not rely on the option.
    void detect_pooler() {
        if (settings_.pooled) return;
        pipeline_.queue_text("BEGIN ISOLATION LEVEL READ COMMITTED");
        pipeline_.queue_text("SELECT pg_backend_pid()", [&](const sql::Row& row) {
            return settings_.pooled = row.integer(0) != PQbackendPID(native());
        });
        pipeline_.queue_text("COMMIT");
        flush();
        if (settings_.pooled) pipeline_.stop_preparing();
    }

    [[nodiscard]] bool pooled() const { return settings_.pooled; }

    /// An idle connection has nothing to read, unless the server has closed it.
    [[nodiscard]] bool reusable() final {
        if (pipeline_.broken() || PQtransactionStatus(native()) != PQTRANS_IDLE) return false;
        pollfd socket{PQsocket(native()), POLLIN, 0};
        return poll(&socket, 1, 0) == 0;
    }

    void require_transaction() const {
        const PGTransactionStatusType status = PQtransactionStatus(native());
        if (pipeline_.broken()) throw Error{Errc::unavailable, "the connection to the server was lost"};
        if (status == PQTRANS_INERROR) throw translate("25P02");
        if (status != PQTRANS_INTRANS) throw Error{Errc::no_transaction, "no transaction is open on the session"};
    }

protected:
    [[nodiscard]] soci::session& owned_session() const { return *owned_; }
    [[nodiscard]] const Settings& settings() const { return settings_; }

    void queue(const sql::Statement& statement, std::initializer_list<sql::Param> params, sql::OnRow on_row = {}) {
        pipeline_.queue(statement, {params.begin(), params.size()}, std::move(on_row));
    }

    void flush() {
        try {
            pipeline_.flush(call());
        } catch (const Error& error) {
            // After a failover this server may be a standby: the next call looks for the primary again.
            if (error.code() == Errc::read_only && !lent()) pipeline_.abandon();
            throw;
        }
    }

    /// For the server's settings, where 0 would mean for ever.
    static std::int64_t milliseconds_of(Duration time) {
        return std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 1, 2'000'000'000);
    }

    [[nodiscard]] std::int64_t lock_wait_ms() const { return milliseconds_of(lock_wait_); }

    /// What our functions set `synchronous_commit` to; empty leaves a lent transaction's as it is.
    [[nodiscard]] std::string_view wanted_commit() const {
        if (lent()) return "";
        return settings_.durability == Durability::full ? "on" : "off";
    }

    void notify_after_commit(std::string_view ns) { to_notify_->emplace(ns); }

    /// After the commit, because NOTIFY holds a cluster-wide lock until its transaction ends.
    void notify_followers() noexcept {
        static constexpr sql::Statement notify{"SELECT CASE WHEN @listened() THEN pg_notify('weir', '@' || $1) END"};
        try {
            const std::set<std::string, std::less<>> namespaces = std::exchange(*to_notify_, {});
            for (const std::string& ns : namespaces) queue(notify, {ns});
            if (!namespaces.empty()) pipeline_.flush({.deadline = lent() ? call().deadline : SteadyClock::now()});
        } catch (...) {
            // The write stands, and followers find it by polling.
            if (pipeline_.has_queued()) pipeline_.abandon();
        }
    }

    /// Lets a connection that works inside our transaction ask for our notifications.
    void share_notifications(Transactions& borrower) { borrower.to_notify_ = to_notify_; }

private:
    static constexpr sql::Statement release{"RELEASE weir_call"};
    static constexpr sql::Statement set_pass{"SELECT set_config('weir.pass', $1, true)"};

    /// What is queued cannot be taken back, but its outcome no longer matters.
    void discard_queued() {
        try {
            pipeline_.flush(call());
        } catch (const Error&) {
            if (pipeline_.broken()) throw;
        }
    }

    std::unique_ptr<soci::session> owned_;
    Settings settings_;
    Pipeline pipeline_;
    Duration lock_wait_{};
    bool open_ = false;
    bool admitted_ = false;
    std::shared_ptr<std::set<std::string, std::less<>>> to_notify_ =
        std::make_shared<std::set<std::string, std::less<>>>();
};

}  // namespace weir::detail::postgres
