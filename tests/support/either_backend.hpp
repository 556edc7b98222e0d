#pragma once

#include <memory>
#include <variant>

#include <weir/backends/mongodb/backend.hpp>
#include <weir/backends/postgres/backend.hpp>
#include <weir/backends/sqlite/backend.hpp>

namespace weir::test {

/// Any backend, chosen at run time. All are compiled once, in either_backend.cpp, and a program's engine once for all.
/// A further backend joins the contract suite here and in database.cpp. Sessions are SOCI's: see mongo_session.hpp.
class EitherBackend {
public:
    using Options = std::variant<SqliteOptions, PostgresOptions, MongoOptions>;
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;

    explicit EitherBackend(const Options& options);

    [[nodiscard]] BackendTraits traits() const;

    template <class Operation>
        requires detail::is_operation<Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call);

private:
    std::variant<std::shared_ptr<Sqlite>, std::shared_ptr<Postgres>, std::shared_ptr<Mongo>> backend_;
};

}  // namespace weir::test
