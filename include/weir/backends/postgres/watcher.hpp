#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <stop_token>

#include <weir/backends/postgres/connect.hpp>
#include <weir/backends/sql/watcher.hpp>

namespace weir::detail::postgres {

/// LISTENs on a connection of its own. Behind a transaction pooler that cannot work, and followers only poll.
class Watcher final : public sql::Watcher<Watcher> {
public:
    Watcher(const Parameters& parameters, const Settings& settings) : parameters_{parameters}, settings_{settings} {}
    ~Watcher() {
        for (const int end : bell_) {
            if (end >= 0) close(end);
        }
    }

private:
    friend class sql::Watcher<Watcher>;

    static constexpr std::chrono::seconds ping_interval{3};

    /// A listener that nobody reads would hold up the cluster's queue of notifications, and make writers notify for
    /// nothing. So the server ends it after ten idle seconds, and a sentry shows that it is there.
    void keep_alive(const Call& call) {
        static constexpr sql::Statement ping{
            "SELECT set_config('idle_session_timeout', '10s', false), set_config('tcp_user_timeout', '10s', false)"};
        if (SteadyClock::now() < next_ping_) return;
        connection_->serve(call);
        connection_->run(ping);
        next_ping_ = deadline_after(ping_interval);
    }

    void listen(const Call& call, bool wait) {
        if (pooled_) return pause(call, wait ? call.remaining() : Duration{0});
        if (connection_ == nullptr) return start(call);
        if (!subscribed_) return await_promotion(call, wait);
        const std::stop_callback ring{call.stop, [this] { static_cast<void>(send(bell_[1], "", 1, MSG_DONTWAIT)); }};
        for (keep_alive(call); !collect() && wait && !call.over(); keep_alive(call)) {
            std::array<pollfd, 2> sockets{{{PQsocket(connection_->native()), POLLIN, 0}, {bell_[0], POLLIN, 0}}};
            poll(sockets.data(), sockets.size(),
                 poll_milliseconds(std::min<Duration>(call.remaining(), ping_interval)));
            std::array<char, 64> rings{};
            if (sockets[1].revents != 0) static_cast<void>(recv(bell_[0], rings.data(), rings.size(), MSG_DONTWAIT));
        }
    }

    void start(const Call& call) {
        if (bell_[0] < 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, bell_.data()) != 0)
            throw Error{Errc::unavailable, "no socket is left"};
        connection_ = connect(parameters_, settings_, call);
        pooled_ = connection_->pooled();
        if (pooled_) return reset();
        next_ping_ = {};
        subscribe(call);
    }

    /// A standby takes no LISTEN. The connection stays, because its answers say when the server is promoted.
    void await_promotion(const Call& call, bool wait) {
        subscribe(call);
        if (!subscribed_ && wait) pause(call, ping_interval);
    }

    void subscribe(const Call& call) {
        static constexpr sql::Statement listen{"LISTEN weir"};
        static constexpr sql::Statement announce{"SELECT pg_advisory_lock_shared(hashtextextended('@listeners', 0))"};
        keep_alive(call);
        subscribed_ = !connection_->on_standby();
        if (!subscribed_) return;
        connection_->serve(call);
        connection_->run(listen);
        connection_->run(announce);
        heard_of_all();  // of whatever was committed while nobody listened
    }

    bool collect() {
        // Twice, because one read may leave the rest of a TLS record in the client, where no poll sees it.
        for (int read = 0; read < 2; ++read) {
            if (PQconsumeInput(connection_->native()) != 1)
                throw Error{Errc::unavailable, "the listening connection was lost"};
        }
        bool any = false;
        while (const Owned<PGnotify> notification{PQnotifies(connection_->native())}) {
            const std::string_view payload = notification->extra;
            if (!payload.starts_with(settings_.qualifier)) continue;
            heard(payload.substr(settings_.qualifier.size()));
            any = true;
        }
        return any;
    }

    void reset() noexcept { connection_.reset(); }

    const Parameters& parameters_;
    const Settings& settings_;
    bool pooled_ = settings_.pooled;
    bool subscribed_ = false;
    SteadyClock::time_point next_ping_;
    std::unique_ptr<Connection> connection_;
    std::array<int, 2> bell_{-1, -1};  // a stop request rings it, to end the sentry's poll
};

}  // namespace weir::detail::postgres
