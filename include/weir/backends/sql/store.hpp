#pragma once

#include <weir/backends/common/pool.hpp>
#include <weir/backends/sql/audit_reads.hpp>
#include <weir/backends/sql/census.hpp>
#include <weir/backends/sql/commit.hpp>
#include <weir/backends/sql/feed_reads.hpp>
#include <weir/backends/sql/housekeeping.hpp>
#include <weir/backends/sql/reads.hpp>
#include <weir/backends/sql/site_reset.hpp>
#include <weir/backends/sql/surveys.hpp>
#include <weir/backends/sql/watcher.hpp>
#include <weir/core/detail/durations.hpp>
#include <weir/storage/backend.hpp>

namespace weir::detail::sql {

/// Performs every operation that has an `execute(connection, operation)` in this namespace, on a pooled connection or a
/// lent one. A `Driver` is all that a SQL backend adds to what the two share:
/// - `traits()`, and `watcher()`;
/// - `open(call)`, which opens a connection, and checks or creates the schema;
/// - `adopt(loan, pool)`, the connection over a lent session. It throws unless a usable transaction is open there.
template <class Driver>
class Store {
public:
    using Link = typename Driver::Link;
    static_assert(Connection<Link>);

    /// Opens the first connection at once, so that a database which cannot be used says so here.
    template <class Options>
    explicit Store(const Options& options)
        : driver_{options},
          pool_{driver_.traits().connections, [this](const Call& call) { return driver_.open(call); }} {
        require_no_overflow(options.open_timeout, "open_timeout");
        const auto first = pool_.borrow({.deadline = deadline_after(options.open_timeout)});
        // A reader may look at what is left.
        if (!traits().read_only) require_whole(take_census(*first));
    }

    [[nodiscard]] BackendTraits traits() const { return driver_.traits(); }

    AwaitCommit::Result perform(const AwaitCommit& await, const Call& call) {
        return driver_.watcher().await(await, call);
    }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call) {
        if (call.stop.stop_requested()) throw call.gave_up(Errc::cancelled, "the call to start");
        if (call.loan == nullptr) return run(*pool_.borrow(call), operation, call);
        if (call.loan->session == nullptr && call.loan->handle == nullptr)
            throw Error{Errc::no_transaction, "the handle's transaction has ended"};
        Link& connection = driver_.adopt(*call.loan, pool_);
        connection.serve(call);
        return run(connection, operation, call);
    }

private:
    /// Tables that were emptied under the engine, as between two tests, become a new database.
    template <class Operation>
    typename Operation::Result run(Link& connection, const Operation& operation, const Call& call) {
        try {
            return execute(connection, operation);
        } catch (const Emptied&) {
            if (traits().read_only) throw;
        }
        start_emptied_anew(connection, call);
        return execute(connection, operation);
    }

    static void start_emptied_anew(Link& connection, const Call& call) {
        try {
            in_transaction(connection, call.remaining(), [&] {
                start_anew(connection, current_format);
                return true;
            });
        } catch (const Error& error) {
            throw error.with(Disposition::not_committed);
        }
    }

    Driver driver_;
    Pool<Link> pool_;
};

}  // namespace weir::detail::sql
