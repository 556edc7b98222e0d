#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/postgres/opener.hpp>
#include <weir/backends/postgres/queue_marks.hpp>
#include <weir/core/durability.hpp>

namespace weir::detail::postgres {

/// Tells one database from every other, its copies included, for as long as its server runs.
struct Whereabouts {
    std::int64_t database = 0;
    std::int64_t server_started = 0;
    bool standby = false;

    bool operator==(const Whereabouts&) const = default;
};

/// A process of the server's. `since` is when it began or, where a pooler may pass it on, when our transaction did.
struct ServerProcess {
    std::int64_t pid = 0;
    std::int64_t since = 0;
};

/// What an engine's connections learn about its database, and tell each other. Safe to share between threads.
class Home {
public:
    std::atomic<PQnoticeReceiver> default_receiver = nullptr;
    QueueMarks queue_marks;

    [[nodiscard]] Whereabouts whereabouts() const {
        const std::lock_guard lock{mutex_};
        return whereabouts_;
    }

    void move_to(const Whereabouts& whereabouts) {
        const std::lock_guard lock{mutex_};
        whereabouts_ = whereabouts;
    }

    /// Notes a process that may still be working for a call which has given up.
    void abandon(const ServerProcess& process) {
        constexpr std::size_t abandoned_max = 1'000;
        const std::lock_guard lock{mutex_};
        if (abandoned_.size() < abandoned_max) abandoned_.push_back(process);
    }

    std::vector<ServerProcess> take_abandoned() {
        const std::lock_guard lock{mutex_};
        return std::exchange(abandoned_, {});
    }

private:
    mutable std::mutex mutex_;
    Whereabouts whereabouts_;
    std::vector<ServerProcess> abandoned_;
};

/// What all connections of an engine share.
struct Settings {
    std::string qualifier{};  ///< The quoted schema and a dot.
    bool pooled = false;
    bool read_only = false;
    Durability durability = Durability::full;
    std::shared_ptr<Home> home = std::make_shared<Home>();
    std::shared_ptr<Opener> opener = std::make_shared<Opener>();
};

}  // namespace weir::detail::postgres
