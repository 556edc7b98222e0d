#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/pause.hpp>
#include <weir/core/detail/uuids.hpp>

namespace weir::detail {

/// Bounds the attempts of a call that reads, decides, and then loses to another writer.
class Rivalry {
public:
    Rivalry(Call call, int attempts_max) : call_{std::move(call)}, attempts_max_{attempts_max} {
        require(attempts_max >= 1, "attempts_max must be at least 1");
    }

    /// Call it after each loss. It waits a random moment, longer each time, so that rivals do not meet again.
    [[nodiscard]] bool tries_again() {
        if (++losses_ >= attempts_max_) return false;
        const std::uint64_t longest_us = std::uint64_t{100} << std::min(losses_, 9);
        if (losses_ > 1) pause(call_, Duration{static_cast<std::uint64_t>(random_int64()) % longest_us});
        return !call_.over();
    }

private:
    Call call_;
    int attempts_max_;
    int losses_ = 0;
};

}  // namespace weir::detail
