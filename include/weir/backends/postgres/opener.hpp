#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <weir/backends/postgres/native.hpp>
#include <weir/backends/postgres/threads.hpp>
#include <weir/core/detail/memory.hpp>

namespace weir::detail::postgres {

/// SOCI gives no SQLSTATE for a failed login, so a second attempt asks libpq for it.
inline Error diagnose(const std::string& uri) {
    const Owned<PGconn> probe{PQconnectStart(uri.c_str())};
    PQsetErrorVerbosity(probe.get(), PQERRORS_SQLSTATE);
    const auto until = deadline_after(std::chrono::seconds{2});
    for (auto status = PGRES_POLLING_WRITING; status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING;) {
        pollfd socket{PQsocket(probe.get()), static_cast<short>(status == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
        if (socket.fd < 0 || poll(&socket, 1, poll_milliseconds(until - SteadyClock::now())) <= 0) break;
        status = PQconnectPoll(probe.get());
    }
    const std::string_view reason = PQerrorMessage(probe.get());
    const auto says = [&](std::string_view state) { return reason.find(state) != std::string_view::npos; };
    if (PQconnectionNeedsPassword(probe.get()) != 0)
        return Error{Errc::permission_denied, "the server wants a password, and none was given"};
    if (says("  28P01")) return Error{Errc::permission_denied, "the server refused the password (SQLSTATE 28P01)"};
    if (says("  28000") || says("  42501"))
        return Error{Errc::permission_denied, "the server does not let this role connect"};
    if (says("  3D000")) return Error{Errc::not_found, "the server has no database of that name (SQLSTATE 3D000)"};
    if (says("  53300")) return Error{Errc::unavailable, "the server has too many connections (SQLSTATE 53300)"};
    return Error{Errc::unavailable,
                 "cannot reach the PostgreSQL server, or it takes no connections: check its host and port"};
}

/// Opens sessions within a call's bounds. Neither the look-up of a host's name nor the statement that SOCI sends first
/// can be timed out, so each attempt has a thread, which ends with it.
class Opener {
public:
    std::unique_ptr<soci::session> open(const std::string& uri, const Call& call) {
        // Taking over what an earlier call gave up on keeps attempts from piling up behind a busy pooler.
        for (std::unique_ptr<Attempt> attempt = take_unfinished();; attempt.reset()) {
            const bool is_new = attempt == nullptr;
            if (is_new) attempt = std::make_unique<Attempt>(uri);
            if (!attempt->await(call)) {
                const std::lock_guard lock{mutex_};
                unfinished_.push_back(std::move(attempt));
                throw call.gave_up(Errc::unavailable, "a connection: the server is silent, or a pooler has none free");
            }
            Outcome& outcome = *attempt->outcome;
            if (outcome.session != nullptr) return std::move(outcome.session);
            if (is_new) throw outcome.error.value_or(Error{Errc::unavailable, "the connection could not be opened"});
        }
    }

private:
    struct Outcome {
        std::mutex mutex;
        std::condition_variable_any arrived;
        bool done = false;
        std::unique_ptr<soci::session> session;
        std::optional<Error> error;
    };

    struct Attempt {
        explicit Attempt(const std::string& uri)
            : thread{start_quiet_thread([uri, shared = outcome] { connect(uri, *shared); })} {}
        Attempt(const Attempt&) = delete;
        Attempt& operator=(const Attempt&) = delete;
        ~Attempt() { await({}) ? thread.join() : thread.detach(); }

        [[nodiscard]] bool await(const Call& call) const {
            std::unique_lock lock{outcome->mutex};
            return outcome->arrived.wait_until(lock, call.stop, call.deadline, [&] { return outcome->done; });
        }

        /// One that is older may be waiting for a server that is gone.
        SteadyClock::time_point worth_waiting_until = deadline_after(std::chrono::seconds{15});
        std::shared_ptr<Outcome> outcome = std::make_shared<Outcome>();
        std::thread thread;
    };

    static void connect(const std::string& uri, Outcome& outcome) noexcept {
        try {
            try {
                outcome.session = std::make_unique<soci::session>(*soci::factory_postgresql(), uri);
            } catch (const soci::soci_error&) {
                outcome.error = diagnose(uri);
            }
        } catch (const std::exception&) {
            outcome.error = out_of_memory();
        }
        const std::lock_guard lock{outcome.mutex};
        outcome.done = true;
        outcome.arrived.notify_all();
    }

    std::unique_ptr<Attempt> take_unfinished() {
        const std::lock_guard lock{mutex_};
        std::erase_if(unfinished_, [](const auto& old) { return old->worth_waiting_until < SteadyClock::now(); });
        if (unfinished_.empty()) return nullptr;
        std::unique_ptr<Attempt> attempt = std::move(unfinished_.back());
        unfinished_.pop_back();
        return attempt;
    }

    std::mutex mutex_;
    std::vector<std::unique_ptr<Attempt>> unfinished_;
};

}  // namespace weir::detail::postgres
