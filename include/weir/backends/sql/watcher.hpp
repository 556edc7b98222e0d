#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include <weir/core/detail/pause.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail::sql {

/// Hears of other connections' commits, on one connection outside the pool. For one thread at a time.
/// `Self::listen(call, wait)` connects if need be and reports what it has heard; with `wait`, it first waits for news
/// or the call's end. `Self::reset()` drops the connection after a failure.
template <class Self>
class Watcher {
public:
    Watcher() = default;
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;

    AwaitCommit::Result await(const AwaitCommit& wanted, const Call& call) {
        do {
            try_listen(call, wanted.wait);
        } while (wanted.wait && !news_.anywhere && news_.namespaces.empty() && !call.over());
        return std::exchange(news_, {});
    }

protected:
    ~Watcher() = default;

    void heard(std::string_view ns) { news_.add(ns); }
    void heard_of_all() { news_.anywhere = true; }

private:
    void try_listen(const Call& call, bool wait) {
        try {
            if (SteadyClock::now() >= retry_at_) {
                static_cast<Self&>(*this).listen(call, wait);
            } else if (wait) {
                pause(call, std::chrono::ceil<Duration>(retry_at_ - SteadyClock::now()));
            }
        } catch (...) {
            static_cast<Self&>(*this).reset();
            if (!call.over()) back_off();
        }
    }

    /// The engine's timed survey covers for us meanwhile. Failures that follow closely are waited out for longer.
    void back_off() {
        constexpr Duration shortest = std::chrono::milliseconds{200};
        constexpr Duration longest = std::chrono::seconds{5};
        const bool is_repeat = SteadyClock::now() < retry_at_ + longest;
        retry_pause_ = is_repeat ? std::clamp(retry_pause_ * 2, shortest, longest) : Duration{0};
        retry_at_ = deadline_after(retry_pause_);
    }

    AwaitCommit::Result news_;
    Duration retry_pause_{};
    SteadyClock::time_point retry_at_;
};

}  // namespace weir::detail::sql
