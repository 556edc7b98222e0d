#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <weir/core/detail/deadline.hpp>

namespace weir::detail {

/// Sleeps for `time`, or until the call is over.
inline void pause(const Call& call, Duration time) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_until(lock, call.stop, std::min(call.deadline, deadline_after(time)),
                                             [] { return false; });
}

}  // namespace weir::detail
