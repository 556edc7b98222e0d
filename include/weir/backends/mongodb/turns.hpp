#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/deadline.hpp>

namespace weir::detail::mongodb {

/// Hashes of documents' keys, sorted.
using KeySet = std::vector<std::uint32_t>;

/// FNV-1a, since other processes compare these too.
inline std::uint32_t hash_key(std::string_view key) {
    std::uint32_t hash = 2'166'136'261U;
    for (const char byte : key) hash = (hash ^ static_cast<unsigned char>(byte)) * 16'777'619U;
    return hash;
}

inline std::optional<std::uint32_t> first_shared(const KeySet& one, const KeySet& other) {
    const auto found = std::find_if(
        one.begin(), one.end(), [&](std::uint32_t key) { return std::binary_search(other.begin(), other.end(), key); });
    return found == one.end() ? std::nullopt : std::optional{*found};
}

/// The server ends a transaction that meets another. So an engine's own transactions queue here for the documents that
/// they will write, first come, first served. It only saves work: the server still decides.
class Turns {
public:
    /// A place in the queue, until it is destroyed.
    class Turn {
    public:
        Turn(Turns& turns, KeySet keys) : turns_{turns} {
            const std::lock_guard lock{turns_.mutex_};
            place_ = turns_.queue_.insert(turns_.queue_.end(), std::move(keys));
        }
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() {
            const std::lock_guard lock{turns_.mutex_};
            turns_.queue_.erase(place_);
            turns_.moved_.notify_all();
        }

        /// Waits until no earlier turn has any of its keys. Gives one that is still taken at the end of the wait.
        std::optional<std::uint32_t> await(const Call& call, Duration wait) {
            std::unique_lock lock{turns_.mutex_};
            std::optional<std::uint32_t> taken;
            turns_.moved_.wait_until(lock, call.stop, std::min(call.deadline, deadline_after(wait)), [&] {
                taken.reset();
                for (auto earlier = turns_.queue_.begin(); earlier != place_ && !taken; ++earlier)
                    taken = first_shared(*place_, *earlier);
                return !taken;
            });
            return taken;
        }

        [[nodiscard]] const KeySet& keys() const { return *place_; }

    private:
        Turns& turns_;
        std::list<KeySet>::iterator place_;
    };

private:
    std::mutex mutex_;
    std::condition_variable_any moved_;
    std::list<KeySet> queue_;
};

}  // namespace weir::detail::mongodb
