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
#include <weir/feed/follow.hpp>

namespace weir::detail {

/// Sleeps until something may have been committed in a namespace. Call `arm`, then read, then `sleep`: a commit that
/// the read missed ends the sleep. For one thread at a time.
class CommitWaiter {
public:
    template <class Backend>
    explicit CommitWaiter(const Port<Backend>& port)
        : await_{[port](std::optional<std::uint64_t> seen, const Call& call) {
              return port.backend->perform(AwaitCommit{port.ns, seen}, call);
          }},
          timeout_{port.timeout},
          scope_stop_{port.stop},
          subscription_{port.ns, [this] { ring(); }} {
        require(!port.lent, "a call cannot wait for other commits inside a transaction");
    }

    void arm(const std::stop_token& stop) {
        if (!seen_) seen_ = await_(std::nullopt, {deadline_after(timeout_), stop});
        const std::lock_guard lock{mutex_};
        if (bell_.stop_requested()) bell_ = {};
    }

    /// Throws `cancelled` when the scope's own token was triggered.
    void sleep(SteadyClock::time_point until, const std::stop_token& stop) {
        const std::stop_callback on_stop{stop, [this] { ring(); }};
        const std::stop_callback on_scope_stop{scope_stop_, [this] { ring(); }};
        seen_ = await_(seen_, {until, bell_.get_token()});
        if (scope_stop_.stop_requested()) throw Error{Errc::cancelled, "stopped while waiting for a commit"};
    }

    /// How long the database may keep failing before a follower gives up.
    [[nodiscard]] Duration patience() const { return timeout_; }

private:
    void ring() {
        const std::lock_guard lock{mutex_};
        bell_.request_stop();
    }

    std::function<std::uint64_t(std::optional<std::uint64_t>, const Call&)> await_;
    Duration timeout_;
    std::stop_token scope_stop_;
    std::optional<std::uint64_t> seen_;
    std::mutex mutex_;
    std::stop_source bell_;
    CommitSubscription subscription_;  // last, so that it ends before what it rings
};

/// The pause before a follower tries again after a failure that may pass.
inline constexpr Duration reconnect_pause = std::chrono::milliseconds{100};

/// Looks, and sleeps between looks, until something is found (true) or the wait is over (false).
inline bool wait_until_found(CommitWaiter& waiter, const WaitOptions& wait, const std::function<Look()>& look) {
    require_positive(wait.poll_interval, "poll_interval");
    require_no_overflow(wait.timeout, "the wait's timeout");
    const Call whole{deadline_after(wait.timeout), wait.stop};
    auto give_up_at = SteadyClock::time_point::max();
    while (!wait.stop.stop_requested()) {
        waiter.arm(wait.stop);
        Look seen = Look::nothing;
        Duration pause = wait.poll_interval;
        try {
            seen = look();
            give_up_at = SteadyClock::time_point::max();
        } catch (const Error& error) {
            give_up_at = std::min({give_up_at, whole.deadline, deadline_after(waiter.patience())});
            if (!error.retryable() || SteadyClock::now() >= give_up_at) throw;
            pause = std::min(pause, reconnect_pause);
        }
        if (seen == Look::found) return true;
        if (whole.over()) break;
        if (seen == Look::nothing) waiter.sleep(std::min(whole.deadline, deadline_after(pause)), wait.stop);
    }
    return false;
}

template <class Backend>
bool look_until_found(const Port<Backend>& port, const WaitOptions& wait, const std::function<Look()>& look) {
    CommitWaiter waiter{port};
    return wait_until_found(waiter, wait, look);
}

}  // namespace weir::detail
