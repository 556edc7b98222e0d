#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <weir/backends/sql/soci_types.hpp>
#include <weir/core/durability.hpp>
#include <weir/storage/backend.hpp>

struct pg_conn;

namespace weir {
namespace detail::postgres {
class Store;
}  // namespace detail::postgres

template <>
inline constexpr std::string_view detail::handle_name<pg_conn> = "PGconn";

/// Where a PostgreSQL database is, and how to use it.
struct PostgresOptions {
    std::string uri{};            ///< Any libpq URI or connection string. Of several hosts, the primary is chosen.
    std::string schema = "weir";  ///< Holds all our tables and functions: a-z, 0-9 and _.
    bool create = true;           ///< Otherwise a database without our tables is `not_found`.
    bool read_only = false;       ///< Writes nothing, so the feed shows only what others have numbered.
    std::size_t connections = 8;  ///< At most; followers share one more.
    Durability durability = Durability::full;
    bool transaction_pooling = false;  ///< Keeps no state on a session. PgBouncer is detected without it.
    Duration open_timeout = std::chrono::seconds{30};
};

/// The backend for PostgreSQL 14 and later, through libpq 14 or later.
class Postgres {
public:
    using Options = PostgresOptions;
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;
    using Session = soci::session;          ///< What an application lends, and a handler gets.
    using Transaction = soci::transaction;  ///< What `LentScope::commit` takes.
    using Compiled = Postgres;              ///< The compiled library holds the engine for exactly this type.
    static constexpr std::string_view handle_name = "PGconn";  ///< What may be lent in place of a session.

    /// Opens the first connection, and creates or upgrades weir's tables.
    explicit Postgres(const Options& options);
    Postgres(const Postgres&) = delete;
    Postgres& operator=(const Postgres&) = delete;
    ~Postgres();

    /// How the engine may schedule its writes.
    [[nodiscard]] BackendTraits traits() const;

    /// Runs one of the engine's operations, from any thread.
    template <class Operation>
        requires detail::is_operation<Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call);

    /// What creates our tables and functions, for an engine whose role may not. It is one statement, so it is atomic
    /// by itself, and part of a transaction that is open.
    static std::string schema_script(std::string_view schema = "weir");

private:
    std::unique_ptr<detail::postgres::Store> store_;
};

}  // namespace weir
