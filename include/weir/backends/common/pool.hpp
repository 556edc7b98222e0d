#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <weir/core/detail/deadline.hpp>

namespace weir::detail {

/// A bounded set of connections, opened on demand. One that is lost is replaced by the next call that needs it.
template <class C>
class Pool {
public:
    using Open = std::function<std::unique_ptr<C>(const Call&)>;

    /// A connection, until it is destroyed.
    class Borrowed {
    public:
        Borrowed(Pool& pool, std::unique_ptr<C> connection) : pool_{pool}, connection_{std::move(connection)} {}
        Borrowed(const Borrowed&) = delete;
        Borrowed& operator=(const Borrowed&) = delete;
        ~Borrowed() { pool_.give_back(std::move(connection_)); }

        C& operator*() const { return *connection_; }
        C* operator->() const { return connection_.get(); }

    private:
        Pool& pool_;
        std::unique_ptr<C> connection_;
    };

    Pool(std::size_t size, Open open) : open_{std::move(open)}, free_places_{size} { idle_.reserve(size); }

    /// Waits for a connection until the call is over.
    Borrowed borrow(const Call& call) {
        std::unique_ptr<C> connection = take_place(call);
        try {
            if (connection == nullptr || !connection->reusable()) {
                connection.reset();
                connection = open_(call);
            }
        } catch (...) {
            give_back(nullptr);
            throw;
        }
        connection->serve(call);
        return {*this, std::move(connection)};
    }

private:
    std::unique_ptr<C> take_place(const Call& call) {
        std::unique_lock lock{mutex_};
        if (free_places_ == 0 && !freed_.wait_until(lock, call.stop, call.deadline, [&] { return free_places_ > 0; })) {
            throw call.gave_up(Errc::busy, "one of the engine's connections");
        }
        --free_places_;
        if (idle_.empty()) return nullptr;
        // The newest has the warmest caches.
        std::unique_ptr<C> connection = std::move(idle_.back());
        idle_.pop_back();
        return connection;
    }

    void give_back(std::unique_ptr<C> connection) {
        const std::lock_guard lock{mutex_};
        if (connection != nullptr) idle_.push_back(std::move(connection));
        ++free_places_;
        freed_.notify_one();
    }

    Open open_;
    std::mutex mutex_;
    std::condition_variable_any freed_;
    std::vector<std::unique_ptr<C>> idle_;
    std::size_t free_places_;
};

}  // namespace weir::detail
