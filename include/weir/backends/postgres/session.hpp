#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/postgres/pipeline.hpp>
#include <weir/backends/postgres/settings.hpp>
#include <weir/backends/sql/format.hpp>

namespace weir::detail::postgres {

/// Runs statements, and knows who answers them: a lent session must be on the engine's database, and a server process
/// that a call gave up on is ended by the next call.
class Session : public sql::Runner<Session, Row> {
public:
    /// `owned` is null when the session is lent.
    Session(std::unique_ptr<soci::session> owned, PGconn* connection, const Settings& settings)
        : owned_{std::move(owned)},
          settings_{settings},
          pipeline_{connection, settings.qualifier, !lent() && !settings.pooled, lent()},
          announced_pid_{PQbackendPID(connection)},
          recognised_{!lent()} {
        if (!lent()) settings_.home->default_receiver = PQsetNoticeReceiver(connection, &receive_notice, this);
    }

    [[nodiscard]] bool lent() const { return owned_ == nullptr; }
    [[nodiscard]] PGconn* native() const { return pipeline_.native(); }
    [[nodiscard]] bool pooled() const { return settings_.pooled; }

    /// As of the server's last answer.
    [[nodiscard]] bool on_standby() const {
        const char* standby = PQparameterStatus(native(), "in_hot_standby");
        return standby != nullptr && std::string_view{standby} == "on";
    }

    /// False once the application has reconnected, even if its new handle has the old address.
    [[nodiscard]] bool runs_on(PGconn* connection) const {
        return connection == native() && PQbackendPID(connection) == announced_pid_;
    }

    void execute(const sql::Statement& statement, sql::Params params, const OnRow& on_row) {
        enqueue(statement, params, on_row ? OnRow{std::cref(on_row)} : OnRow{});
        flush();
    }

    void run_all(std::span<const Step> steps) {
        for (const Step& step : steps) enqueue(*step.statement, step.params, step.on_row);
        if (!steps.empty()) flush();
    }

    sql::Words ask(const std::string& text, const sql::Words& values = {}, std::size_t columns = 0) {
        if (pipeline_.has_queued()) flush();
        const Watchdog watchdog{PQsocket(native()), call()};
        Error failure{Errc::storage, "SOCI could not run one of weir's statements"};
        try {
            return sql::ask_soci(sql::session_for(owned_, call()), sql::expand_names(text, settings_.qualifier, true),
                                 values, columns);
        } catch (const soci::postgresql_soci_error& error) {
            failure = translate(error.sqlstate());
        } catch (const soci::soci_error&) {  // its message may quote the values
        }
        if (pipeline_.broken() && process_) settings_.home->abandon(*process_);
        if (failure.code() == Errc::read_only) pipeline_.abandon();
        throw watchdog.struck() ? call().gave_up(Errc::timeout, "the server") : failure;
    }

    [[nodiscard]] std::string own_name(std::string_view name) const { return settings_.qualifier + std::string{name}; }

    /// Runs `text` as it is, and keeps nothing of it.
    void run_verbatim(const std::string& text, const std::vector<sql::Param>& params = {}, OnRow on_row = {}) {
        pipeline_.queue_verbatim(text, params, std::move(on_row));
        flush();
    }

    /// SOCI would take each colon in a function's body for a parameter, and leaves a quoted text alone.
    void define(const std::string& text) {
        std::string quoted;
        for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
        ask("DO 'BEGIN " + quoted + "; END'");
    }

    /// Once the socket is shut the server rolls back, whether the work waits for a statement or for something else.
    template <class Work>
    void bound_loan(Duration time, Work&& work) {
        const Call bounds{deadline_after(time)};
        const Watchdog watchdog{PQsocket(native()), bounds};
        try {
            std::forward<Work>(work)();
        } catch (...) {
            if (!watchdog.struck()) throw;
        }
        if (!watchdog.struck()) return;
        pipeline_.abandon();
        if (process_) settings_.home->abandon(*process_);
        throw Error{Errc::timeout, "the transaction outlasted its time, and was rolled back"};
    }

    /// Runs its second argument on one of the engine's own connections.
    using Borrow = std::function<void(const Call&, const std::function<void(Session&)>&)>;
    void reach_engine_through(Borrow borrow) { borrow_ = std::move(borrow); }

    /// While an exception is being handled: replaces one of SOCI's that only says to run the transaction again.
    void translate_conflict() const {
        try {
            throw;
        } catch (const soci::postgresql_soci_error& error) {
            const Error ours = translate(error.sqlstate());
            if (ours.code() == Errc::serialization_failure) throw Error{ours};
            if (pipeline_.broken()) throw Error{Errc::unavailable, "the connection to the server was lost"};
        } catch (...) {  // any other is the caller's to pass on
        }
    }

    /// The first words on a connection of our own. A pooler makes up the process id that it gives its clients. What we
    /// set on a pooled session would stay behind for other clients, our pass through the guards included, so this does
    /// not rely on the option.
    void meet_server() {
        pipeline_.queue_text("BEGIN ISOLATION LEVEL READ COMMITTED");
        pipeline_.queue_text(
            "SELECT pid, (extract(epoch FROM backend_start) * 1000000)::bigint, version() LIKE '%linux%' "
            "FROM pg_stat_get_activity(pg_backend_pid())",
            [&](const Row& row) {
                settings_.pooled = settings_.pooled || row.integer(0) != announced_pid_;
                if (!settings_.pooled) process_ = {row.integer(0), row.integer(1)};
                server_can_watch_ = row.integer(2) != 0;
                return false;
            });
        pipeline_.queue_text(std::string{locate.text}, [&](const Row& row) { return note_home(row); });
        pipeline_.queue_text("COMMIT");
        flush();
        if (settings_.pooled) pipeline_.stop_preparing();
    }

    /// An idle connection has nothing to read, unless the server has closed it.
    [[nodiscard]] bool reusable() {
        if (pipeline_.broken() || PQtransactionStatus(native()) != PQTRANS_IDLE) return false;
        pollfd socket{PQsocket(native()), POLLIN, 0};
        return poll(&socket, 1, 0) == 0;
    }

    void require_no_query() const {
        const bool is_free =
            PQtransactionStatus(native()) != PQTRANS_ACTIVE && PQpipelineStatus(native()) == PQ_PIPELINE_OFF;
        require(is_free || pipeline_.broken(),
                "the lent connection is in the middle of a query or a pipeline: read all its results first");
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
    [[nodiscard]] Pipeline& pipeline() { return pipeline_; }
    void on_own_connection(const std::function<void(Session&)>& work) const { borrow_(call(), work); }

    void queue(const sql::Statement& statement, std::initializer_list<sql::Param> params, OnRow on_row = {}) {
        enqueue(statement, {params.begin(), params.size()}, std::move(on_row));
    }

    /// Queues the statement that starts a transaction or a savepoint.
    void open_with(const sql::Statement& begin) {
        end_abandoned();
        pipeline_.queue(begin);
        open_ = true;
        introduce();
    }

    /// Notes that it has ended, and says whether one was open.
    bool close() {
        spared_ = false;
        return std::exchange(open_, false);
    }

    void flush() {
        try {
            pipeline_.flush(call());
        } catch (const Error& error) {
            if (pipeline_.broken() && process_ && !spared_) settings_.home->abandon(*process_);
            // After a failover this server may be a standby: the next call looks for the primary again.
            if (error.code() == Errc::read_only && !lent()) pipeline_.abandon();
            if (!pipeline_.broken()) recognise();
            throw;
        }
        recognise();
    }

    /// Makes the server notice that we have hung up while it works or waits for a lock.
    void have_server_watch_client(bool for_transaction) {
        static constexpr sql::Statement watch{"SELECT set_config('client_connection_check_interval', '100', $1 = 1)"};
        if (server_can_watch_) pipeline_.queue(watch, std::array{sql::Param{std::int64_t{for_transaction ? 1 : 0}}});
    }

    /// Lets the server finish the open transaction even if the call gives up.
    void spare_backend() { spared_ = true; }

    /// For a lent session that is known to be on the engine's database.
    void vouch_for() { recognised_ = true; }

    /// Whether a warning has cast doubt on a commit since the last time this was asked. Not for a lent session.
    bool take_doubt() { return std::exchange(doubt_, false); }

private:
    /// Gives a ServerProcess for this transaction, and then Whereabouts.
    static constexpr sql::Statement locate{
        "SELECT pg_backend_pid(), (extract(epoch FROM now()) * 1000000)::bigint, oid::bigint, "
        "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint, pg_is_in_recovery() "
        "FROM pg_catalog.pg_database WHERE datname = current_database()"};

    static Whereabouts whereabouts_at(const Row& row) { return {row.integer(2), row.integer(3), row.integer(4) != 0}; }

    [[nodiscard]] bool note_home(const Row& row) const {
        settings_.home->move_to(whereabouts_at(row));
        return false;
    }

    static void receive_notice(void* self, const PGresult* notice) {
        if (casts_doubt(notice)) static_cast<Session*>(self)->doubt_ = true;
    }

    void enqueue(const sql::Statement& statement, sql::Params params, OnRow on_row) {
        if (!open_ && !pipeline_.has_queued()) {
            end_abandoned();
            introduce();
        }
        pipeline_.queue(statement, params, std::move(on_row));
    }

    /// Queues what must be asked or set anew: on a lent session at first, and behind a pooler in each transaction.
    void introduce() {
        static constexpr sql::Statement greet{
            "SELECT pg_backend_pid(), (extract(epoch FROM now()) * 1000000)::bigint, "
            "set_config('client_min_messages', 'warning', true)"};
        if (lent() ? recognised_ : !settings_.pooled) return;
        pipeline_.queue(lent() ? locate : greet, {}, [this](const Row& row) {
            process_ = {row.integer(0), row.integer(1)};
            if (lent()) found_at_ = whereabouts_at(row);
            return false;
        });
        have_server_watch_client(true);
        pipeline_.ask_for_answers();
    }

    /// Judges a lent session by its first answer, which comes before anything is written.
    void recognise() {
        static constexpr sql::Statement site{"SELECT hashtextextended(site, 0) FROM @meta"};
        const std::optional<Whereabouts> found = std::exchange(found_at_, std::nullopt);
        if (!found || (recognised_ = *found == settings_.home->whereabouts())) return;
        // The engine's server may have been restarted or replaced since a connection was last opened.
        std::optional<std::int64_t> our_site;
        on_own_connection([&](Session& own) {
            own.run(locate, {}, [&](const Row& row) { return note_home(row); });
            our_site = own.integer(site);
        });
        const Whereabouts ours = settings_.home->whereabouts();
        bool same = *found == ours;
        if (!same && found->database == ours.database && (found->standby || ours.standby)) {
            if (PQtransactionStatus(native()) != PQTRANS_INTRANS) return;  // the call has failed, and says why
            pipeline_.queue(site, {}, [&](const Row& row) { return same = row.integer(0) == our_site; });
            pipeline_.flush(call());
        }
        require(same, "the lent session is on another database than the engine: open it with the engine's URI");
        recognised_ = true;
    }

    /// A process that waits for a synchronous standby does not notice that its client is gone.
    void end_abandoned() {
        static constexpr sql::Statement terminate{
            "SELECT pg_terminate_backend(a.pid) FROM unnest($1, $2) gone(pid, since), "
            "pg_stat_get_activity(gone.pid::integer) a WHERE since IN ("
            "(extract(epoch FROM backend_start) * 1000000)::bigint, (extract(epoch FROM xact_start) * "
            "1000000)::bigint)"};
        if (lent()) return;
        const std::vector<ServerProcess> abandoned = settings_.home->take_abandoned();
        if (abandoned.empty()) return;
        Integers pids, times;
        for (const auto& [pid, since] : abandoned) {
            pids.add(pid);
            times.add(since);
        }
        try {
            pipeline_.queue(terminate, std::array{pids.param(), times.param()});
            pipeline_.flush(call());
        } catch (const Error&) {
            if (!pipeline_.broken()) return;  // a role that may not end them can still work
            for (const ServerProcess& process : abandoned) settings_.home->abandon(process);
            throw;
        }
    }

    std::unique_ptr<soci::session> owned_;
    Settings settings_;
    Pipeline pipeline_;
    Borrow borrow_;
    int announced_pid_;
    bool recognised_;
    std::optional<Whereabouts> found_at_;
    std::optional<ServerProcess> process_;
    bool server_can_watch_ = false;
    bool open_ = false;
    bool spared_ = false;
    bool doubt_ = false;
};

}  // namespace weir::detail::postgres
