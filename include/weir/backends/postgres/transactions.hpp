#pragma once

#include <soci/transaction.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <weir/backends/postgres/eavesdropper.hpp>
#include <weir/backends/postgres/session.hpp>

namespace weir::detail::postgres {

/// Starts and ends transactions of our own, and savepoints in lent ones.
class Transactions : public Session {
public:
    using Session::Session;

    /// It is sent with the first statement that follows.
    void begin(Duration lock_wait) {
        static constexpr sql::Statement begin_own{"BEGIN ISOLATION LEVEL READ COMMITTED"};
        static constexpr sql::Statement savepoint{"SAVEPOINT weir_call"};
        lock_wait_ = lock_wait;
        open_with(lent() ? savepoint : begin_own);
    }

    void commit() {
        static constexpr sql::Statement hear_warnings{"SELECT set_config('client_min_messages', 'warning', true)"};
        // The server answers the COMMIT of a failed transaction as if all were well.
        if (!pipeline().has_queued()) require_transaction();
        if (lent() && std::exchange(admitted_, false)) queue(set_pass, {std::string_view{}});
        if (std::exchange(lending_, false)) queue(hear_warnings, {});
        queue(lent() ? release : commit_own, {});
        take_doubt();
        try {
            flush();
        } catch (const Error& error) {
            if (lent() || pipeline().last() == Pipeline::Last::not_run) throw;
            if (pipeline().last() == Pipeline::Last::unknown) throw error.with(Disposition::unknown);
        }
        if (take_doubt()) throw doubtful_commit();
        close();
        if (!lent()) notify_followers();
    }

    void rollback() noexcept {
        static constexpr sql::Statement rollback_own{"ROLLBACK"};
        static constexpr sql::Statement rollback_lent{"ROLLBACK TO weir_call"};
        admitted_ = lending_ = false;
        if (!lent()) to_notify_->clear();
        if (!close() || pipeline().broken()) return;
        try {
            if (pipeline().has_queued()) discard_queued();
            if (!lent() && PQtransactionStatus(native()) == PQTRANS_IDLE) return;
            pipeline().queue(lent() ? rollback_lent : rollback_own);
            if (lent()) pipeline().queue(release);
            pipeline().flush(call());
        } catch (...) {
            pipeline().abandon();
        }
    }

    void admit(sql::Pass pass) {
        queue(set_pass, {std::string_view{pass == sql::Pass::write ? "write" : "remove"}});
        admitted_ = true;
    }

    void commit_loan(const CommitLoan& operation) {
        if (!commit_wait_) {
            ask_how_commit_waits();
            flush();
        }
        const CommitWait wait = std::exchange(commit_wait_, std::nullopt).value_or(CommitWait{});
        const Eavesdropper warnings{native(), settings().home->default_receiver};
        if (operation.transaction != nullptr) {
            commit_through(*static_cast<soci::transaction*>(operation.transaction));
        } else {
            commit_without_soci(operation.through);
        }
        if (PQtransactionStatus(native()) != PQTRANS_IDLE)
            throw Error{Errc::no_transaction, "the transaction is not the one on the handle's session"};
        if (warnings.heard_doubt()) throw doubtful_commit();
        if (wait.for_standby && (wait.warnings_muted || !warnings.listening())) await_standby();
        to_notify_->emplace(operation.ns);
        notify_followers();
    }

protected:
    /// For the server's settings, where 0 would mean for ever.
    static std::int64_t milliseconds_of(Duration time) {
        return std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 1, 2'000'000'000);
    }

    [[nodiscard]] std::int64_t lock_wait_ms() const { return milliseconds_of(lock_wait_); }

    /// What our functions set `synchronous_commit` to; empty leaves a lent transaction's as it is.
    [[nodiscard]] std::string_view wanted_commit() const {
        if (lent()) return "";
        return settings().durability == Durability::full ? "on" : "off";
    }

    void notify_after_commit(std::string_view ns) { to_notify_->emplace(ns); }

    /// After the commit, because NOTIFY holds a cluster-wide lock until its transaction ends.
    void notify_followers() noexcept {
        static constexpr sql::Statement notify{"SELECT CASE WHEN @followed() THEN pg_notify('weir', '@' || $1) END"};
        try {
            const std::set<std::string, std::less<>> namespaces = std::exchange(*to_notify_, {});
            for (const std::string& ns : namespaces) pipeline().queue(notify, std::array{sql::Param{ns}});
            if (!namespaces.empty()) pipeline().flush({.deadline = lent() ? call().deadline : SteadyClock::now()});
        } catch (...) {
            // The write stands, and followers find it by polling.
            if (pipeline().has_queued()) pipeline().abandon();
        }
    }

    /// Lets a connection work inside our open transaction, and ask for our notifications.
    void lend_to(Transactions& borrower) {
        borrower.to_notify_ = to_notify_;
        borrower.vouch_for();
        lending_ = true;
    }

    /// Queues the question that `commit_loan` needs answered, so that it costs no round trip of its own.
    void ask_how_commit_waits() {
        static constexpr sql::Statement ask{
            "SELECT current_setting('synchronous_standby_names') <> '' AND "
            "current_setting('synchronous_commit') NOT IN ('off', 'local'), "
            "current_setting('client_min_messages') = 'error'"};
        queue(ask, {}, [this](const Row& row) {
            commit_wait_ = {row.integer(0) != 0, row.integer(1) != 0};
            return false;
        });
    }

private:
    struct CommitWait {
        bool for_standby = false;
        bool warnings_muted = false;
    };

    static constexpr sql::Statement commit_own{"COMMIT"};
    static constexpr sql::Statement release{"RELEASE weir_call"};
    static constexpr sql::Statement set_pass{"SELECT set_config('weir.pass', $1, true)"};

    void commit_through(soci::transaction& transaction) {
        try {
            transaction.commit();
        } catch (const soci::postgresql_soci_error& error) {
            const std::string state = error.sqlstate();
            throw translate(state).with(proves_rollback(state) ? Disposition::not_committed : Disposition::unknown);
        } catch (const soci::soci_error&) {
            if (pipeline().broken())
                throw Error{Errc::unavailable, "the connection to the server was lost", {}, Disposition::unknown};
            throw Error{Errc::no_transaction, "the transaction was already committed or rolled back"};
        }
    }

    /// Another library's exception proves nothing, unless the transaction is still open.
    void commit_without_soci(const std::function<void()>& through) {
        try {
            through ? call_user("the transaction's commit", through) : run(commit_own);
        } catch (const Error& error) {
            const bool is_absent = through ? !pipeline().broken() && PQtransactionStatus(native()) != PQTRANS_IDLE
                                           : pipeline().last() == Pipeline::Last::not_run;
            throw error.with(is_absent ? Disposition::not_committed : Disposition::unknown);
        }
    }

    /// For a lent commit whose warnings we cannot hear: a later commit of our own reaches the standby only after it.
    void await_standby() {
        static constexpr sql::Statement write_to_log{
            "SELECT CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') "
            "THEN set_config('synchronous_commit', 'on', true) END FROM @meta FOR KEY SHARE"};
        try {
            on_own_connection([&](Session& session) {
                auto& own = static_cast<Transactions&>(session);
                sql::in_transaction(own, call().remaining(), [&] { return own.run(write_to_log), true; });
            });
        } catch (const Error& error) {
            throw error.with(Disposition::unknown);
        }
    }

    /// What is queued cannot be taken back, but its outcome no longer matters.
    void discard_queued() {
        try {
            pipeline().flush(call());
        } catch (const Error&) {
            if (pipeline().broken()) throw;
        }
    }

    Duration lock_wait_{};
    bool admitted_ = false;
    bool lending_ = false;
    std::optional<CommitWait> commit_wait_;
    std::shared_ptr<std::set<std::string, std::less<>>> to_notify_ =
        std::make_shared<std::set<std::string, std::less<>>>();
};

}  // namespace weir::detail::postgres
