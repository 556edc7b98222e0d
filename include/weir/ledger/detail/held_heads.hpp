#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <weir/core/detail/deadline.hpp>
#include <weir/ledger/detail/turnstile.hpp>
#include <weir/storage/plan.hpp>

namespace weir::detail {

/// The heads that some other transaction was lately found to hold. Calls that need one wait for it here, in memory, and
/// take turns to try: in a group each would hold up the others. Safe to share between threads.
class HeldHeads {
public:
    struct Held {
        std::string ns;
        Address address;
        Turnstile line{1};
        std::atomic<SteadyClock::time_point> found_at{};
        SteadyClock::time_point tried_at{};  ///< For whoever is through the line.
        std::atomic<bool> freed = false;
    };

    /// One that the plan needs, if any.
    [[nodiscard]] std::shared_ptr<Held> find(const Plan& plan) {
        if (!any_) return nullptr;
        const std::lock_guard lock{mutex_};
        const auto stale_before = SteadyClock::now() - std::chrono::seconds{1};
        std::erase_if(held_, [&](const std::shared_ptr<Held>& held) {
            return held->freed || (held.use_count() == 1 && held->found_at.load() < stale_before);
        });
        any_ = !held_.empty();
        for (const std::shared_ptr<Held>& held : held_) {
            const auto is_held = [&](const Address& address) { return address == held->address; };
            if (held->ns == plan.ns && plan.any_lock(is_held)) return held;
        }
        return nullptr;
    }

    void note(std::string_view ns, const Address& address) {
        constexpr std::size_t held_max = 256;
        const std::lock_guard lock{mutex_};
        for (const std::shared_ptr<Held>& held : held_) {
            if (!held->freed && held->ns == ns && held->address == address)
                return held->found_at.store(SteadyClock::now());
        }
        if (held_.size() == held_max) return;
        const std::shared_ptr<Held> held = std::make_shared<Held>();
        held->ns = ns;
        held->address = address;
        held->found_at = SteadyClock::now();
        held_.push_back(held);
        any_ = true;
    }

private:
    std::atomic<bool> any_ = false;
    std::mutex mutex_;
    std::vector<std::shared_ptr<Held>> held_;
};

}  // namespace weir::detail
