#pragma once

#include <chrono>
#include <stop_token>

#include <weir/core/time.hpp>

namespace weir {

/// How long a blocking call waits.
struct WaitOptions {
    Duration timeout = Duration::max();                ///< `Duration::max()` is for ever. 0 looks once.
    std::stop_token stop{};                            ///< Ends the wait as the timeout does, without an error.
    Duration poll_interval = std::chrono::seconds{1};  ///< The longest delay that a lost wake-up can cause.
};

}  // namespace weir
