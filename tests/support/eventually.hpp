#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace weir::test {

/// Waits for what another thread is about to do. False if it has not after 30 s.
inline bool eventually(const std::function<bool()>& has_happened) {
    const auto until = std::chrono::steady_clock::now() + std::chrono::seconds{30};
    while (!has_happened()) {
        if (std::chrono::steady_clock::now() >= until) return false;
        std::this_thread::yield();
    }
    return true;
}

}  // namespace weir::test
