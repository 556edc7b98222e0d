#pragma once

#include <array>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace weir::detail {

/// Calls `wake` after each commit that any engine of this process makes in a namespace of that name, for as long
/// as it lives. `wake` runs on the writer's thread, under a lock: it only sets a flag and notifies.
class CommitSubscription {
public:
    CommitSubscription(std::string ns, std::function<void()> wake) : ns_{std::move(ns)}, wake_{std::move(wake)} {
        Bucket& bucket = bucket_of(ns_);
        const std::lock_guard lock{bucket.mutex};
        place_ = bucket.subscriptions.insert(bucket.subscriptions.end(), this);
    }
    CommitSubscription(const CommitSubscription&) = delete;
    CommitSubscription& operator=(const CommitSubscription&) = delete;
    ~CommitSubscription() {
        Bucket& bucket = bucket_of(ns_);
        const std::lock_guard lock{bucket.mutex};
        bucket.subscriptions.erase(place_);
    }

    static void wake_all(std::string_view ns) {
        Bucket& bucket = bucket_of(ns);
        const std::lock_guard lock{bucket.mutex};
        for (const CommitSubscription* subscription : bucket.subscriptions) {
            if (subscription->ns_ == ns) subscription->wake_();
        }
    }

private:
    struct Bucket {
        std::mutex mutex;
        std::list<const CommitSubscription*> subscriptions;
    };

    static Bucket& bucket_of(std::string_view ns) {
        static std::array<Bucket, 16> buckets;
        return buckets[std::hash<std::string_view>{}(ns) % buckets.size()];
    }

    std::string ns_;
    std::function<void()> wake_;
    std::list<const CommitSubscription*>::iterator place_;
};

}  // namespace weir::detail
