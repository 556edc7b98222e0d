#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>

#include <weir/core/detail/micros.hpp>
#include <weir/core/time.hpp>

namespace weir {

/// The database's own clock, so that every process that shares it agrees on the time.
struct DatabaseClock {};

/// This machine's clock. Leases and deadlines are then only as good as the clocks of all machines that write.
struct SystemClock {
    /// The time, rounded down to a microsecond.
    [[nodiscard]] static Timestamp now() { return detail::system_now(); }
};

/// A clock for tests, which moves only when told to. Copies share one time, and are safe to use from any thread.
class ManualClock {
public:
    /// Starts at 2030-01-01T00:00:00Z.
    ManualClock() : ManualClock{std::chrono::sys_days{std::chrono::year{2030} / 1 / 1}} {}
    /// Starts at `start`.
    explicit ManualClock(Timestamp start) { set(start); }

    /// The time that was last set.
    [[nodiscard]] Timestamp now() const { return detail::from_micros(*micros_); }
    /// Moves to `time`, which may lie in the past.
    void set(Timestamp time) const { *micros_ = detail::to_micros(time); }
    /// Moves by `step`.
    void advance(Duration step) const { *micros_ += step.count(); }

private:
    std::shared_ptr<std::atomic<std::int64_t>> micros_ = std::make_shared<std::atomic<std::int64_t>>();
};

/// DatabaseClock, or a copyable type whose `now()` gives a system_clock time point from any thread.
template <class Clock>
concept EventClock =
    std::same_as<Clock, DatabaseClock> || (std::copy_constructible<Clock> && requires(const Clock& clock) {
        { std::chrono::floor<Duration>(clock.now()) } -> std::same_as<Timestamp>;
    });

}  // namespace weir
