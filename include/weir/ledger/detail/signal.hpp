#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

namespace weir::detail {

/// Calls `hear(listener, namespace)` after each commit that any engine of this process makes, for as long as it lives.
/// That runs on the writer's thread, under a lock: it only sets flags and notifies, and throws nothing.
class CommitSubscription {
public:
    using Hear = void (*)(void* listener, std::string_view ns);

    CommitSubscription(void* listener, Hear hear) : listener_{listener}, hear_{hear} {
        const std::lock_guard lock{mutex};
        next_ = first.exchange(this);
    }
    CommitSubscription(const CommitSubscription&) = delete;
    CommitSubscription& operator=(const CommitSubscription&) = delete;
    ~CommitSubscription() {
        const std::lock_guard lock{mutex};
        if (first == this) first = next_;
        for (CommitSubscription* other = first; other != nullptr; other = other->next_) {
            if (other->next_ == this) other->next_ = next_;
        }
    }

    static void wake_all(std::string_view ns) noexcept {
        if (first == nullptr) return;
        const std::lock_guard lock{mutex};
        for (const CommitSubscription* one = first; one != nullptr; one = one->next_) one->hear_(one->listener_, ns);
    }

private:
    // Neither needs to be constructed or destroyed, so an engine may be a static object.
    static inline std::mutex mutex;
    static inline std::atomic<CommitSubscription*> first = nullptr;

    void* listener_;
    Hear hear_;
    CommitSubscription* next_ = nullptr;
};

}  // namespace weir::detail
