#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <exception>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weir/backends/postgres/binary.hpp>
#include <weir/core/detail/memory.hpp>

namespace weir::detail::postgres {

/// Queues statements and sends them in one round trip, with binary values both ways and a bound on every wait.
class Pipeline {
public:
    /// Without `prepare` no statement gets a name, so nothing is left behind on the session.
    Pipeline(PGconn* connection, std::string qualifier, bool prepare, bool lent)
        : connection_{connection}, qualifier_{std::move(qualifier)}, prepare_{prepare}, lent_{lent} {}

    [[nodiscard]] PGconn* native() const { return connection_; }
    [[nodiscard]] const std::string& qualifier() const { return qualifier_; }
    [[nodiscard]] bool broken() const { return broken_ || PQstatus(connection_) != CONNECTION_OK; }
    [[nodiscard]] bool has_queued() const { return !queued_.empty(); }

    /// The values are copied at once. `on_row` is called during `flush`.
    void queue(const sql::Statement& statement, sql::Params params = {}, OnRow on_row = {}) {
        Known& known = known_[&statement];
        if (known.text.empty()) known = {render(statement, params.size()), fmt::format("weir_{}", known_.size())};
        bind(params);
        const int count = static_cast<int>(params.size());
        Queued run{.on_row = std::move(on_row), .many_rows = statement.many_rows};
        if (!prepare_) return send_unnamed(known.text, count, std::move(run));
        if (!known.prepared) {
            send({.prepares = &known}, [&] {
                return PQsendPrepare(connection_, known.name.c_str(), known.text.c_str(), count, types_.data());
            });
            known.prepared = true;
        }
        send(std::move(run), [&] {
            return PQsendQueryPrepared(connection_, known.name.c_str(), count, values_.data(), lengths_.data(),
                                       formats_.data(), 1);
        });
    }

    void queue_text(const std::string& text, OnRow on_row = {}) {
        send_unnamed(sql::expand_names(text, qualifier_, true), 0, {std::move(on_row)});
    }

    void queue_verbatim(const std::string& text, sql::Params params, OnRow on_row) {
        bind(params);
        send_unnamed(text, static_cast<int>(params.size()), {std::move(on_row)});
    }

    /// Makes the server answer what is queued so far at once, even if a later statement blocks.
    void ask_for_answers() {
        if (PQsendFlushRequest(connection_) != 1) lose();
    }

    void stop_preparing() { prepare_ = false; }

    /// What a failed `flush` knows of its last statement.
    enum class Last : std::uint8_t { not_run, unknown, succeeded };
    [[nodiscard]] Last last() const { return last_; }

    /// Sends what is queued and reads every answer. The first failure is thrown once all are read.
    void flush(const Call& call) {
        std::vector<Queued> queued = std::exchange(queued_, {});
        std::exception_ptr failure;
        last_ = Last::unknown;
        quiet_polls_ = 0;
        give_up_at_ = std::max(call.deadline, SteadyClock::now()) + answer_grace;
        try {
            if (PQpipelineSync(connection_) != 1) lose();
            for (int rest = PQflush(connection_); rest != 0; rest = PQflush(connection_)) {
                if (rest < 0) lose();
                exchange_data(call, POLLIN | POLLOUT);
            }
            for (Queued& one : queued) {
                if (one.many_rows) PQsetSingleRowMode(connection_);
                Owned<PGresult> result = next_result(call);
                for (; PQresultStatus(result.get()) == PGRES_SINGLE_TUPLE; result = next_result(call))
                    hand_over(result.get(), one, failure);
                take(result.get(), one, &one == &queued.back(), failure);
                if (next_result(call) != nullptr) lose();
            }
            if (PQresultStatus(next_result(call).get()) != PGRES_PIPELINE_SYNC || PQexitPipelineMode(connection_) != 1)
                lose();
            PQsetnonblocking(connection_, was_nonblocking_);
        } catch (const std::bad_alloc&) {
            abandon();
            if (!failure) throw out_of_memory();
        } catch (...) {
            abandon();
            if (!failure) throw;
        }
        if (failure) std::rethrow_exception(failure);
    }

    /// Cuts the connection, whose state is not known any more. The server then rolls back what is open.
    void abandon() noexcept {
        broken_ = true;
        queued_.clear();
        if (PQsocket(connection_) >= 0) shutdown(PQsocket(connection_), SHUT_RDWR);
    }

private:
    struct Known {
        std::string text{};
        std::string name{};
        bool prepared = false;
    };

    struct Queued {
        OnRow on_row{};
        Known* prepares = nullptr;
        bool many_rows = false;
    };

    [[nodiscard]] std::string render(const sql::Statement& statement, std::size_t params) const {
        std::string text = sql::expand_names(statement.text, qualifier_, true);
        if (!statement.byte_limited) return text;
        // The row that crosses the limit is sent too: it tells the reader that the page is full.
        return fmt::format(
            "SELECT * FROM (SELECT q.*, sum(q.size) OVER (ROWS UNBOUNDED PRECEDING) AS upto FROM ({}) q) w "
            "WHERE upto - size <= ${}",
            text, params);
    }

    void bind(sql::Params params) {
        using enum sql::Param::Type;
        const std::size_t count = params.size();
        types_.resize(count);
        values_.resize(count);
        lengths_.resize(count);
        numbers_.resize(count);
        formats_.resize(count, 1);
        for (std::size_t i = 0; i < count; ++i) {
            const sql::Param& param = params[i];
            if (param.type == null || param.type == integer) {
                numbers_[i] = big_endian<8>(static_cast<std::uint64_t>(param.integer));
                types_[i] = int8_oid;
                values_[i] = param.type == null ? nullptr : numbers_[i].data();
                lengths_[i] = 8;
                continue;
            }
            constexpr std::size_t value_bytes_max = (std::size_t{1} << 30U) - 1'024;
            require_within(param.bytes.size(), value_bytes_max, "bytes in one statement to PostgreSQL");
            types_[i] = param.type == text ? text_oid : bytea_oid;
            if (param.type == sql::Param::Type::native) types_[i] = static_cast<Oid>(param.integer);
            values_[i] = param.bytes.empty() ? "" : param.bytes.data();
            lengths_[i] = static_cast<int>(param.bytes.size());
        }
    }

    void send_unnamed(const std::string& text, int count, Queued run) {
        send(std::move(run), [&] {
            return PQsendQueryParams(connection_, text.c_str(), count, types_.data(), values_.data(), lengths_.data(),
                                     formats_.data(), 1);
        });
    }

    template <class Send>
    void send(Queued one, Send&& send_it) {
        if (broken()) lose();
        if (queued_.empty()) {
            queued_.reserve(8);
            short_of_memory_ = false;
            was_nonblocking_ = PQisnonblocking(connection_);
            if (PQsetnonblocking(connection_, 1) != 0 || PQenterPipelineMode(connection_) != 1) lose();
        }
        // First, so that nothing is sent whose answer nobody expects.
        queued_.push_back(std::move(one));
        if (noting_memory(std::forward<Send>(send_it)) != 1) lose();
    }

    [[noreturn]] void lose() {
        abandon();
        if (short_of_memory_) throw out_of_memory();
        throw Error{Errc::unavailable, "the connection to the server was lost"};
    }

    /// libpq gives no code for a failed allocation, but leaves the allocator's behind.
    template <class Work>
    int noting_memory(Work&& work) {
        errno = 0;
        const int answer = std::forward<Work>(work)();
        short_of_memory_ = short_of_memory_ || errno == ENOMEM;
        return answer;
    }

    bool is_busy() {
        return noting_memory([&] { return PQisBusy(connection_); }) != 0;
    }

    /// Waits a while for the socket, and reads what has come.
    void exchange_data(const Call& call, short events) {
        // A lent session is the application's, so a stop alone never cuts it.
        const bool stoppable = !lent_ && call.stop.stop_possible();
        const auto now = SteadyClock::now();
        if (stoppable && call.stop.stop_requested()) give_up_at_ = std::min(give_up_at_, now + answer_grace);
        SteadyClock::duration wait = give_up_at_ - now;
        if (stoppable) wait = std::min<SteadyClock::duration>(wait, answer_grace / 5);
        // The rest of a TLS record may lie decrypted in the client, where no poll sees it. So read before any long
        // wait.
        if (PQsslInUse(connection_) != 0 || PQgssEncInUse(connection_) != 0)
            wait = std::min<SteadyClock::duration>(wait, std::chrono::milliseconds{quiet_polls_ * quiet_polls_});
        pollfd socket{PQsocket(connection_), events, 0};
        const bool ready = socket.fd < 0 || poll(&socket, 1, poll_milliseconds(wait)) > 0;
        quiet_polls_ = ready ? 0 : std::min(quiet_polls_ + 1, 16);
        // What was read before the connection ended may still hold the server's reason.
        const bool failed = noting_memory([&] { return PQconsumeInput(connection_); }) != 1;
        if (failed && ((events & POLLOUT) != 0 || is_busy())) lose();
        if (quiet_polls_ > 1 && now >= give_up_at_) throw call.gave_up(Errc::timeout, "the server");
    }

    Owned<PGresult> next_result(const Call& call) {
        while (is_busy()) exchange_data(call, POLLIN);
        return Owned<PGresult>{PQgetResult(connection_)};
    }

    void take(const PGresult* result, Queued& one, bool is_last, std::exception_ptr& failure) {
        const ExecStatusType status = PQresultStatus(result);
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
            if (one.prepares != nullptr) one.prepares->prepared = false;
            if (status == PGRES_PIPELINE_ABORTED) return;
            const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
            if (state == nullptr) lose();
            // The server skips all that follows an error.
            if (!failure && (is_last ? proves_rollback(state) : proves_failure(state))) last_ = Last::not_run;
            if (!failure) failure = std::make_exception_ptr(translate(state));
            return;
        }
        if (is_last) last_ = Last::succeeded;
        hand_over(result, one, failure);
    }

    /// A reader that wants no more rows is forgotten.
    static void hand_over(const PGresult* result, Queued& one, std::exception_ptr& failure) {
        try {
            for (int row = 0, rows = PQntuples(result); row < rows && one.on_row && !failure; ++row) {
                if (!one.on_row(BinaryRow{result, row})) one.on_row = {};
            }
        } catch (const std::bad_alloc&) {
            failure = std::make_exception_ptr(out_of_memory());
        } catch (...) {
            failure = std::current_exception();
        }
    }

    PGconn* connection_;
    std::string qualifier_;
    bool prepare_;
    bool lent_;
    bool broken_ = false;
    bool short_of_memory_ = false;
    int was_nonblocking_ = 0;
    int quiet_polls_ = 0;
    Last last_ = Last::unknown;
    SteadyClock::time_point give_up_at_;
    std::unordered_map<const sql::Statement*, Known> known_;
    std::vector<Queued> queued_;
    std::vector<Oid> types_;
    std::vector<const char*> values_;
    std::vector<int> lengths_;
    std::vector<int> formats_;
    std::vector<std::array<char, 8>> numbers_;
};

}  // namespace weir::detail::postgres
