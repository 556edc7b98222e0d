#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include <weir/core/detail/deadline.hpp>
#include <weir/core/detail/durations.hpp>

namespace weir::detail {

/// Acts for the members of one engine while their own threads are in their handlers. It owns a thread, which the first
/// duty starts. Safe to share between threads.
class LeaseKeeper {
public:
    struct Duty {
        Duration period{};
        std::function<void()> act{};  ///< Must not throw.
        SteadyClock::time_point due{};
    };

    LeaseKeeper() = default;
    LeaseKeeper(const LeaseKeeper&) = delete;
    LeaseKeeper& operator=(const LeaseKeeper&) = delete;
    ~LeaseKeeper() {
        {
            const std::lock_guard lock{mutex_};
            closing_ = true;
        }
        wake_.notify_one();
        if (thread_.joinable()) thread_.join();
    }

    /// Has it done once in each period until it is removed, and at first within `first` or half a period.
    void add(Duty& duty, Duration first) {
        const std::lock_guard lock{mutex_};
        try {
            if (!thread_.joinable()) thread_ = std::thread{[this] { serve(); }};
        } catch (const std::system_error&) {
            return;  // a handler that is quick, or that calls keep_lease, does without
        }
        duty.due = deadline_after(std::clamp(first, duty.period / 2, duty.period));
        duties_.push_back(&duty);
        // So quick handlers wake the thread once in a period, and not once each.
        if (duty.due < wakes_at_) {
            wakes_at_ = duty.due;
            wake_.notify_one();
        }
    }

    /// Waits while it is being done.
    void remove(const Duty& duty) {
        std::unique_lock lock{mutex_};
        std::erase(duties_, &duty);
        acted_.wait(lock, [&] { return acting_ != &duty; });
    }

private:
    void serve() {
        std::unique_lock lock{mutex_};
        while (!closing_) {
            const auto next = std::min_element(duties_.begin(), duties_.end(),
                                               [](const Duty* a, const Duty* b) { return a->due < b->due; });
            if (next != duties_.end()) wakes_at_ = (*next)->due;
            if (SteadyClock::now() < wakes_at_) {
                wake_.wait_until(lock, SteadyClock::time_point{wakes_at_});
            } else if (next == duties_.end()) {
                wakes_at_ = SteadyClock::time_point::max();
            } else {
                act(**next, lock);
            }
        }
    }

    void act(Duty& duty, std::unique_lock<std::mutex>& lock) {
        duty.due = deadline_after(duty.period);
        acting_ = &duty;
        lock.unlock();
        duty.act();
        lock.lock();
        acting_ = nullptr;
        acted_.notify_all();
    }

    std::mutex mutex_;
    std::condition_variable wake_;
    std::condition_variable acted_;
    std::vector<Duty*> duties_;
    const Duty* acting_ = nullptr;
    SteadyClock::time_point wakes_at_ = SteadyClock::time_point::max();
    bool closing_ = false;
    std::thread thread_;
};

}  // namespace weir::detail
