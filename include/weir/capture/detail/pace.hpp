#pragma once

#include <chrono>
#include <functional>

#include <weir/core/detail/pause.hpp>
#include <weir/ledger/detail/port_calls.hpp>

namespace weir::detail::user {

/// Runs many transactions in a row. Where there is one writer, the application's get time to take the lock between
/// them.
class Pace {
public:
    explicit Pace(const AnyPort& port) : port_{port} {}

    void step(const std::function<void()>& work) {
        // SQLite's own busy handler looks at least every 100 ms, so it cannot miss a long pause.
        constexpr Duration long_pause = std::chrono::milliseconds{110};
        constexpr Duration between_long_pauses = std::chrono::milliseconds{750};
        if (port_.core->traits.single_writer) {
            const bool is_due = busy_ >= between_long_pauses;
            pause(port_.call(), is_due ? long_pause : last_ / 8);
            if (is_due) busy_ = {};
        }
        const auto start = SteadyClock::now();
        work();
        busy_ += last_ = std::chrono::ceil<Duration>(SteadyClock::now() - start);
    }

private:
    const AnyPort& port_;
    Duration last_{};
    Duration busy_{};
};

}  // namespace weir::detail::user
