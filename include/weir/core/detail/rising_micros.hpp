#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <weir/core/detail/micros.hpp>

namespace weir::detail {

/// Follows a clock, and gives a higher number at each call even while that stands still. Safe from any thread.
class RisingMicros {
public:
    std::int64_t next(Timestamp now) {
        std::int64_t seen = last_;
        while (!last_.compare_exchange_weak(seen, std::max(seen + 1, to_micros(now)))) {
        }
        return std::max(seen + 1, to_micros(now));
    }

private:
    std::atomic<std::int64_t> last_ = 0;
};

}  // namespace weir::detail
