#pragma once

#include <mongoc/mongoc.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <weir/storage/backend.hpp>

namespace weir {
namespace detail::mongodb {
class Store;
}  // namespace detail::mongodb

/// Where a MongoDB database is, and how to use it.
struct MongoOptions {
    std::string uri{};                ///< Of a replica set or a `mongos`, with a database: `mongodb://HOST/DATABASE`.
    std::string collection = "weir";  ///< Holds all that we store: a-z, 0-9 and _.
    bool create = true;               ///< Otherwise a database without our collection is `not_found`.
    bool read_only = false;           ///< Writes nothing, so the feed shows only what others have numbered.
    std::size_t connections = 8;      ///< Clients of the driver's, at most; followers share one more.
    Duration open_timeout = std::chrono::seconds{30};
};

/// The backend for MongoDB, through libmongoc 1.23 or later. While calls wait for commits, it owns one thread that
/// reads a change stream. It calls `mongoc_init`, and never `mongoc_cleanup`.
class Mongo {
public:
    using Options = MongoOptions;
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;
    using Session = mongoc_client_session_t;          ///< What an application lends, and a handler gets.
    using Transaction = Session;                      ///< What `LentScope::commit` takes: the lent session again.
    using Compiled = Mongo;                           ///< The compiled library holds the engine for exactly this type.
    static constexpr std::string_view handle_name{};  ///< Its session is the driver's own already.

    /// Opens the first connection, and creates weir's collection and its indexes.
    explicit Mongo(const Options& options);
    Mongo(const Mongo&) = delete;
    Mongo& operator=(const Mongo&) = delete;
    ~Mongo();

    /// How the engine may schedule its writes.
    [[nodiscard]] BackendTraits traits() const;

    /// Runs one of the engine's operations, from any thread.
    template <class Operation>
        requires detail::is_operation<Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call);

    /// Spreads weir's collection over a cluster's shards, each namespace whole on one. The URI must lead to a `mongos`.
    /// It may be repeated, and may run beside writers. `open_timeout` bounds it.
    static void shard(const Options& options);

    /// What to throw when a statement of your own fails in `transact` or a handler, so that a conflict is run again.
    [[nodiscard]] static Error error_from(const bson_error_t& error, const bson_t* reply);

private:
    std::unique_ptr<detail::mongodb::Store> store_;
};

}  // namespace weir
