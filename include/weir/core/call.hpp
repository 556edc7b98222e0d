#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <stop_token>

#include <weir/core/error.hpp>
#include <weir/core/time.hpp>

namespace soci {
class session;
class transaction;
}  // namespace soci

namespace weir {
namespace detail {

using SteadyClock = std::chrono::steady_clock;

/// A session, lent together with its open transaction.
struct Loan {
    soci::session* session = nullptr;
    std::shared_ptr<void> backend_state{};  ///< What the backend keeps between calls, such as prepared statements.
};

/// The moment `wait` from now. It saturates, so that `Duration::max()` means never.
inline SteadyClock::time_point deadline_after(Duration wait) {
    constexpr Duration century = std::chrono::hours{24 * 365 * 100};
    return SteadyClock::now() + std::clamp(wait, Duration{0}, century);
}

}  // namespace detail

/// The bounds of one call, as a backend gets them.
struct Call {
    std::chrono::steady_clock::time_point deadline{};
    std::stop_token stop{};
    detail::Loan* loan = nullptr;  ///< Set when the call runs inside a lent transaction. What it points to is internal.

    /// The time until the deadline; 0 once it has passed.
    [[nodiscard]] Duration remaining() const {
        return std::max(Duration{0}, std::chrono::ceil<Duration>(deadline - detail::SteadyClock::now()));
    }

    /// Whether the deadline has passed, or a stop was requested.
    [[nodiscard]] bool over() const { return stop.stop_requested() || detail::SteadyClock::now() >= deadline; }

    /// The error for a call that is over: `cancelled`, or else `code`, saying what it was waiting for.
    [[nodiscard]] Error gave_up(Errc code, const std::string& waiting_for) const {
        if (stop.stop_requested()) return Error{Errc::cancelled, "stopped while waiting for " + waiting_for};
        return Error{code, "the deadline passed while waiting for " + waiting_for};
    }
};

}  // namespace weir
