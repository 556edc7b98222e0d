#pragma once

#include <memory>
#include <utility>

#include <weir/backends/sql/census.hpp>
#include <weir/backends/sql/commit.hpp>
#include <weir/backends/sql/feed_reads.hpp>
#include <weir/backends/sql/pool.hpp>
#include <weir/backends/sql/reads.hpp>
#include <weir/backends/sql/watcher.hpp>
#include <weir/storage/backend.hpp>
#include <weir/core/detail/durations.hpp>

namespace weir::detail::sql {

/// How a store gets its connections: all that a SQL backend adds to what the two share.
class Driver {
public:
    Driver() = default;
    Driver(const Driver&) = delete;
    Driver& operator=(const Driver&) = delete;
    virtual ~Driver() = default;

    [[nodiscard]] virtual BackendTraits traits() const = 0;
    /// Opens a connection, and checks or creates the schema.
    virtual std::unique_ptr<Connection> open(const Call& call) = 0;
    /// The connection over a lent session. Throws `no_transaction` unless a usable transaction is open on it.
    virtual Connection& adopt(Loan& loan) = 0;
    [[nodiscard]] virtual Watcher& watcher() = 0;
};

inline AwaitCommit::Result execute(Driver& driver, const AwaitCommit& await, const Call& call) {
    return driver.watcher().await(await, call);
}

/// Performs every operation that has an `execute(connection, operation)` in this namespace, or, for one that needs
/// no pooled connection, an `execute(driver, operation, call)`.
class Store {
public:
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;

    /// Opens the first connection at once, so that a database which cannot be used says so here.
    Store(std::unique_ptr<Driver> driver, Duration open_timeout)
        : driver_{std::move(driver)},
          pool_{driver_->traits().connections, [this](const Call& call) { return driver_->open(call); }} {
        require_no_overflow(open_timeout, "open_timeout");
        const Pool::Borrowed first = pool_.borrow({.deadline = deadline_after(open_timeout)});
        // A reader may look at what is left.
        if (!traits().read_only) require_whole(take_census(*first));
    }

    [[nodiscard]] BackendTraits traits() const { return driver_->traits(); }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call) {
        if constexpr (requires { execute(*driver_, operation, call); }) {
            return execute(*driver_, operation, call);
        } else {
            if (call.stop.stop_requested()) throw call.gave_up(Errc::cancelled, "the call to start");
            if (call.loan == nullptr) return run(*pool_.borrow(call), operation, call);
            if (call.loan->session == nullptr) throw Error{Errc::no_transaction, "the handle's transaction has ended"};
            Connection& connection = driver_->adopt(*call.loan);
            connection.serve(call, [this, &call](const auto& work) {
                work(*pool_.borrow({.deadline = call.deadline, .stop = call.stop}));
            });
            return run(connection, operation, call);
        }
    }

private:
    /// Tables that were emptied under the engine, as between two tests, become a new database.
    template <class Operation>
    typename Operation::Result run(Connection& connection, const Operation& operation, const Call& call) {
        try {
            return execute(connection, operation);
        } catch (const Emptied&) {
            if (traits().read_only) throw;
        }
        start_emptied_anew(connection, call);
        return execute(connection, operation);
    }

    static void start_emptied_anew(Connection& connection, const Call& call) {
        try {
            in_transaction(connection, call.remaining(), [&] {
                start_anew(connection, current_format);
                return true;
            });
        } catch (const Error& error) {
            throw error.with(Disposition::not_committed);
        }
    }

    std::unique_ptr<Driver> driver_;
    Pool pool_;
};

}  // namespace weir::detail::sql
