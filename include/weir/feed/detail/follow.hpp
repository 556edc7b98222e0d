#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include <weir/core/detail/durations.hpp>
#include <weir/feed/detail/feed.hpp>
#include <weir/feed/detail/lookout.hpp>
#include <weir/feed/follow.hpp>
#include <weir/ledger/detail/bound_backend.hpp>

namespace weir::detail {

/// The lookout of a port's engine.
template <class PortType>
Lookout<PortType>& lookout_of(const PortType& port) {
    return port.core->template part<Lookout<PortType>>(&EngineCore::lookout);
}

/// Sleeps until something may have been committed in a namespace. Call `arm`, then read, then `sleep`: a commit that
/// the read missed ends the sleep. For one thread at a time.
template <class Backend>
class CommitWaiter {
public:
    /// Without an interest, it is woken for any commit that is heard of, and the caller polls for the others.
    explicit CommitWaiter(const Port<Backend>& port, std::optional<Interest> interest = {},
                          Duration poll_interval = Duration::max())
        : port_{port.erased()},
          polls_{!interest || interest->polls},
          watch_{lookout_of(port_), sleeper_, port.ns, poll_interval, std::move(interest)} {
        require(!port.lent, "a call cannot wait for other commits inside a transaction");
    }

    void arm(const std::stop_token& stop) { watch_.arm(port_, stop); }

    /// Throws `cancelled` when the scope's own token was triggered.
    void sleep(SteadyClock::time_point until, const std::stop_token& stop) {
        std::stop_source either;
        const auto pass_on = [&] { either.request_stop(); };
        const std::stop_callback on_stop{stop, pass_on};
        const std::stop_callback on_scope_stop{port_.stop, pass_on};
        lookout_of(port_).sleep(port_, sleeper_, until, either.get_token());
        if (port_.stop.stop_requested()) throw Error{Errc::cancelled, "stopped while waiting for a commit"};
    }

    [[nodiscard]] bool must_poll() const { return polls_; }

    /// How long the database may keep failing before a follower gives up.
    [[nodiscard]] Duration patience() const { return port_.timeout; }

private:
    using Erased = decltype(std::declval<Port<Backend>>().erased());

    Erased port_;
    bool polls_;
    typename Lookout<Erased>::Sleeper sleeper_;
    typename Lookout<Erased>::Watch watch_;
};

/// The pause before a follower tries again after a failure that may pass.
inline constexpr Duration reconnect_pause = std::chrono::milliseconds{100};

/// Looks, and sleeps between looks, until something is found (true) or the wait is over (false).
template <class Backend>
bool wait_until_found(CommitWaiter<Backend>& waiter, const WaitOptions& wait, const std::function<Look()>& look) {
    require_positive(wait.poll_interval, "poll_interval");
    require_no_overflow(wait.timeout, "the wait's timeout");
    const Call whole{deadline_after(wait.timeout), wait.stop};
    auto give_up_at = SteadyClock::time_point::max();
    while (!wait.stop.stop_requested()) {
        waiter.arm(wait.stop);
        Look seen = Look::nothing;
        Duration pause = waiter.must_poll() ? wait.poll_interval : Duration::max();
        try {
            seen = look();
            give_up_at = SteadyClock::time_point::max();
        } catch (const Error& error) {
            give_up_at = std::min({give_up_at, whole.deadline, deadline_after(waiter.patience())});
            if (!error.retryable() || SteadyClock::now() >= give_up_at) throw;
            pause = std::min(wait.poll_interval, reconnect_pause);
        }
        if (seen == Look::found) return true;
        if (whole.over()) break;
        if (seen == Look::nothing) waiter.sleep(std::min(whole.deadline, deadline_after(pause)), wait.stop);
    }
    return false;
}

template <class Backend>
bool look_until_found(const Port<Backend>& port, const WaitOptions& wait, const Interest& interest,
                      const std::function<Look()>& look) {
    require_positive(wait.poll_interval, "poll_interval");
    CommitWaiter waiter{port, interest, wait.poll_interval};
    return wait_until_found(waiter, wait, look);
}

}  // namespace weir::detail
