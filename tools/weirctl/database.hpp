#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#ifdef WEIR_WITH_SQLITE
#include <weir/sqlite.hpp>
#endif
#ifdef WEIR_WITH_POSTGRES
#include <weir/postgres.hpp>
#endif
#ifdef WEIR_WITH_MONGODB
#include <weir/mongodb.hpp>
#endif

namespace weirctl {

/// What a verb may do to its database.
enum class Access : std::uint8_t {
    read,    ///< The database must exist, and the scope refuses writes.
    write,   ///< The database must exist.
    create,  ///< It is created if it is missing.
};

/// Where a database is.
struct Location {
    std::string db{};                     ///< A PostgreSQL or MongoDB URI, or else the path of a SQLite file.
    std::optional<std::string> schema{};  ///< The PostgreSQL schema, MongoDB's collection, or SQLite's prefix.
    Access access = Access::read;
    weir::Duration open_timeout = std::chrono::seconds{30};
};

/// Any backend, chosen at run time, so that the engine is compiled once for all.
class AnyBackend {
public:
    using Options = Location;
    using Allocator = weir::DenseAllocator;
    using Pager = weir::BoundedPager;
    using Ownership = weir::ExactOwnership;

    explicit AnyBackend(const Location& location);

    /// The statements that create weir's tables there. It opens nothing.
    static std::string schema_script(const Location& location);

    /// Spreads weir's collection over the shards of a MongoDB cluster.
    static void shard(const Location& location);

    [[nodiscard]] weir::BackendTraits traits() const { return traits_; }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const weir::Call& call) {
#ifdef WEIR_WITH_SQLITE
        if (sqlite_) return sqlite_->perform(operation, call);
#endif
#ifdef WEIR_WITH_POSTGRES
        if (postgres_) return postgres_->perform(operation, call);
#endif
#ifdef WEIR_WITH_MONGODB
        if (mongodb_) return mongodb_->perform(operation, call);
#endif
        throw std::logic_error{"no backend is open"};
    }

private:
#ifdef WEIR_WITH_SQLITE
    std::unique_ptr<weir::Sqlite> sqlite_;
#endif
#ifdef WEIR_WITH_POSTGRES
    std::unique_ptr<weir::Postgres> postgres_;
#endif
#ifdef WEIR_WITH_MONGODB
    std::unique_ptr<weir::Mongo> mongodb_;
#endif
    weir::BackendTraits traits_;
};

using Engine = weir::StreamEngine<AnyBackend>;
using Scope = weir::Scope<AnyBackend>;

}  // namespace weirctl
