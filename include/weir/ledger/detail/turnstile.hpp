#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

#include <weir/core/call.hpp>

namespace weir::detail {

/// Lets a bounded number of callers through at a time, first come, first served.
class Turnstile {
public:
    /// Waits for a place, and keeps it while it lives. False if the call was over first.
    class Place {
    public:
        Place(Turnstile& turnstile, const Call& call) : turnstile_{turnstile} {
            std::unique_lock lock{turnstile_.mutex_};
            std::vector<Place*>& line = turnstile_.line_;
            line.push_back(this);
            admitted_ = line.size() <= turnstile_.places_;
            if (!admitted_) turn_.wait_until(lock, call.stop, call.deadline, [&] { return admitted_; });
            entered_ = admitted_;
        }
        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;
        ~Place() {
            const std::lock_guard lock{turnstile_.mutex_};
            std::vector<Place*>& line = turnstile_.line_;
            std::erase(line, this);
            if (!admitted_ || line.size() < turnstile_.places_) return;
            Place& next = *line[turnstile_.places_ - 1];
            next.admitted_ = true;
            next.turn_.notify_one();
        }

        explicit operator bool() const { return entered_; }

    private:
        Turnstile& turnstile_;
        std::condition_variable_any turn_;
        bool admitted_ = false;  // under the turnstile's mutex
        bool entered_ = false;
    };

    explicit Turnstile(std::size_t places) : places_{std::max<std::size_t>(places, 1)} {}

    [[nodiscard]] bool has_queue() const {
        const std::lock_guard lock{mutex_};
        return line_.size() > places_;
    }

private:
    std::size_t places_;
    mutable std::mutex mutex_;
    std::vector<Place*> line_;  // those who are through come first
};

}  // namespace weir::detail
