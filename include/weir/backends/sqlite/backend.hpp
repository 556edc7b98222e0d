#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <weir/backends/sql/soci_types.hpp>
#include <weir/core/durability.hpp>
#include <weir/storage/backend.hpp>

namespace weir {
namespace detail::sqlite {
class Store;
}  // namespace detail::sqlite

/// SOCI may have declared SQLite's API in a namespace of its own, so the type is known by a function that takes it.
template <class Handle>
    requires requires(Handle* handle) { sqlite3_get_autocommit(handle); }
inline constexpr std::string_view detail::handle_name<Handle> = "sqlite3";

/// Where a SQLite database is, and how to open it.
struct SqliteOptions {
    std::string path{};            ///< A file, which is put in WAL mode; or ":memory:", which has one connection.
    std::string prefix = "weir_";  ///< Of all our tables: a-z, 0-9 and _.
    bool create = true;            ///< Otherwise a missing file, or one without our tables, is `not_found`.
    bool read_only = false;        ///< Creates and changes no file, so it needs only the right to read.
    std::size_t connections = 8;   ///< At most; followers share one more.
    Durability durability = Durability::full;
    Duration open_timeout = std::chrono::seconds{30};
};

/// The backend for SQLite 3.35 and later.
class Sqlite {
public:
    using Options = SqliteOptions;
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;
    using Session = soci::session;          ///< What an application lends, and a handler gets.
    using Transaction = soci::transaction;  ///< What `LentScope::commit` takes.
    using Compiled = Sqlite;                ///< The compiled library holds the engine for exactly this type.
    static constexpr std::string_view handle_name = "sqlite3";  ///< What may be lent in place of a session.

    /// Opens the first connection, and creates or upgrades weir's tables.
    explicit Sqlite(const Options& options);
    Sqlite(const Sqlite&) = delete;
    Sqlite& operator=(const Sqlite&) = delete;
    ~Sqlite();

    /// How the engine may schedule its writes.
    [[nodiscard]] BackendTraits traits() const;

    /// Runs one of the engine's operations, from any thread.
    template <class Operation>
        requires detail::is_operation<Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call);

    /// The statements that create our tables: atomic by themselves, and part of a transaction that is open. An engine
    /// runs them itself when the tables are missing.
    static std::string schema_script(std::string_view prefix = "weir_");

private:
    std::unique_ptr<detail::sqlite::Store> store_;
};

}  // namespace weir
