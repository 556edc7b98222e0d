#pragma once

#include <algorithm>
#include <chrono>
#include <stop_token>
#include <string>

#include <weir/core/error.hpp>
#include <weir/core/time.hpp>

namespace weir {

/// A transaction that is lent to a call. Only a backend looks inside.
struct Loan;

/// The bounds of one call, as a backend gets them.
struct Call {
    std::chrono::steady_clock::time_point deadline{};
    std::stop_token stop{};
    Loan* loan = nullptr;  ///< Set when the call runs inside a lent transaction.

    /// The time until the deadline; 0 once it has passed.
    [[nodiscard]] Duration remaining() const {
        return std::max(Duration{0}, std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now()));
    }

    /// Whether the deadline has passed, or a stop was requested.
    [[nodiscard]] bool over() const { return stop.stop_requested() || std::chrono::steady_clock::now() >= deadline; }

    /// The error for a call that is over: `cancelled`, or else `code`, saying what it was waiting for.
    [[nodiscard]] Error gave_up(Errc code, const std::string& waiting_for) const {
        if (stop.stop_requested()) return Error{Errc::cancelled, "stopped while waiting for " + waiting_for};
        return Error{code, "the deadline passed while waiting for " + waiting_for};
    }
};

}  // namespace weir
