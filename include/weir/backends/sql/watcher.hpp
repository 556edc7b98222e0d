#pragma once

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>

#include <weir/core/detail/deadline.hpp>
#include <weir/storage/feed_reads.hpp>

namespace weir::detail::sql {

/// Hears of other connections' commits, on one connection outside the pool and with no thread:
/// one of the waiting followers stands sentry, and tells the rest.
/// `Self::listen(call, wait)` connects if need be and reports what it has heard; with `wait`, it first waits for news
/// or the call's end. `Self::reset()` drops the connection after a failure.
template <class Self>
class Watcher {
public:
    Watcher() = default;
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;

    std::uint64_t await(const AwaitCommit& wanted, const Call& call) {
        std::unique_lock lock{mutex_};
        const std::uint64_t& count = counts_[bucket_of(wanted.ns)];
        const auto has_news = [&] { return wanted.seen != count; };
        if (!wanted.seen && !has_sentry_) stand_sentry(lock, call, false);
        while (!has_news() && !call.over()) {
            if (has_sentry_) {
                changed_.wait_until(lock, call.stop, call.deadline, [&] { return has_news() || !has_sentry_; });
            } else {
                stand_sentry(lock, call, true);
            }
        }
        return count;
    }

protected:
    ~Watcher() = default;

    void heard(std::string_view ns) {
        const std::lock_guard lock{mutex_};
        ++counts_[bucket_of(ns)];
    }

    void heard_of_all() {
        const std::lock_guard lock{mutex_};
        for (std::uint64_t& count : counts_) ++count;
    }

    /// Sleeps for `time`, or until the call is over.
    void pause(const Call& call, Duration time) {
        std::unique_lock lock{mutex_};
        changed_.wait_until(lock, call.stop, std::min(call.deadline, deadline_after(time)), [] { return false; });
    }

private:
    static constexpr std::size_t buckets = 64;
    static std::size_t bucket_of(std::string_view ns) { return std::hash<std::string_view>{}(ns) % buckets; }

    void stand_sentry(std::unique_lock<std::mutex>& lock, const Call& call, bool wait) {
        has_sentry_ = true;
        lock.unlock();
        try {
            if (wait && SteadyClock::now() < retry_at_) {
                pause(call, std::chrono::ceil<Duration>(retry_at_ - SteadyClock::now()));
            } else if (SteadyClock::now() >= retry_at_) {
                static_cast<Self&>(*this).listen(call, wait);
            }
        } catch (...) {
            static_cast<Self&>(*this).reset();
            if (!call.over()) back_off();
        }
        lock.lock();
        has_sentry_ = false;
        changed_.notify_all();
    }

    /// The followers' timed poll covers for us meanwhile. Failures that follow closely are waited out for longer.
    void back_off() {
        constexpr Duration shortest = std::chrono::milliseconds{200};
        constexpr Duration longest = std::chrono::seconds{5};
        const bool is_repeat = SteadyClock::now() < retry_at_ + longest;
        retry_pause_ = is_repeat ? std::clamp(retry_pause_ * 2, shortest, longest) : Duration{0};
        retry_at_ = deadline_after(retry_pause_);
    }

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::array<std::uint64_t, buckets> counts_{};
    bool has_sentry_ = false;
    Duration retry_pause_{};
    SteadyClock::time_point retry_at_;
};

}  // namespace weir::detail::sql
