#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/backends/mongodb/client.hpp>
#include <weir/backends/mongodb/turns.hpp>
#include <weir/core/detail/micros.hpp>
#include <weir/core/detail/uuids.hpp>

namespace weir::detail::mongodb {

/// How far the cluster is known to have come, by namespace. A new primary may not know yet what is committed, and an
/// old one never will, so each read names the time that it must have reached. Safe to share between threads.
class Horizon {
public:
    /// Gives that time, and the session the cluster's proof of it.
    Tick show(std::string_view ns, mongoc_client_session_t* session) {
        const std::lock_guard lock{mutex_};
        if (proved_ != Tick{}) mongoc_client_session_advance_cluster_time(session, proof_.native());
        return share_of(ns);
    }

    void raise(std::string_view ns, Tick reached, const mongoc_client_session_t* session) {
        const bson_t* proof = mongoc_client_session_get_cluster_time(session);
        const Tick proved = proof == nullptr ? Tick{} : View{*proof}["clusterTime"].tick();
        if (proved < reached || proof == nullptr) return;
        const std::lock_guard lock{mutex_};
        share_of(ns) = std::max(share_of(ns), reached);
        if (proved <= proved_) return;
        proof_ = Bson{View{*proof}};
        proved_ = proved;
    }

private:
    /// One time for all would make an idle shard write, only to catch up with a busy one.
    Tick& share_of(std::string_view ns) { return reached_.at(std::hash<std::string_view>{}(ns) % reached_.size()); }

    std::mutex mutex_;
    std::array<Tick, 1'024> reached_{};
    Tick proved_{};
    Bson proof_;
};

/// Sessions of the engine's whose connection was lost inside a transaction. Safe to share between threads.
class Abandoned {
public:
    void add(const mongoc_client_session_t* session) noexcept try {
        constexpr std::size_t sessions_max = 1'000;
        const std::lock_guard lock{mutex_};
        if (!ids_) ids_.emplace();
        if (ids_->count() < sessions_max) ids_->add(View{*mongoc_client_session_get_lsid(session)});
    } catch (...) {
        return;  // `rescue` finds it
    }

    std::optional<Array> take() {
        const std::lock_guard lock{mutex_};
        return std::exchange(ids_, std::nullopt);
    }

private:
    std::mutex mutex_;
    std::optional<Array> ids_;
};

/// What all the connections of one engine share.
struct Home {
    Uri uri{};
    std::string database{};
    std::string collection{};
    bool read_only = false;
    std::atomic<bool> routed = false;  ///< Through a `mongos`, which needs each filter's namespace.
    Horizon horizon{};
    Turns turns{};
    Abandoned abandoned{};
    std::atomic<SteadyClock::time_point> next_rescue{};
    std::atomic<std::uint64_t> serial = static_cast<std::uint64_t>(random_int64());
    std::atomic<std::uint64_t> next_gate = static_cast<std::uint64_t>(random_int64());

    /// Rises with the server's clock, without a counter for which writers would conflict. In the rare case that two
    /// engines give one id to two heads, an index refuses the second.
    std::int64_t new_head_id(Timestamp now) {
        constexpr std::int64_t start_of_2020_ms = 1'577'836'800'000;
        constexpr std::int64_t per_ms = std::int64_t{1} << 22U;
        const std::int64_t ms = std::max<std::int64_t>((to_micros(now) / 1'000) - start_of_2020_ms, 1);
        return (ms * per_ms) + static_cast<std::int64_t>(serial++ % per_ms);
    }
};

}  // namespace weir::detail::mongodb
