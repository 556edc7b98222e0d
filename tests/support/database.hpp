#pragma once

#include <soci/session.h>
#include <soci/transaction.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weir/ledger.hpp>

#include "support/any_backend.hpp"
#include "support/catch.hpp"

namespace weir::test {

using Engine = StreamEngine<AnyBackend>;
using ManualEngine = StreamEngine<AnyBackend, ManualClock>;
using TestScope = Scope<AnyBackend>;

/// A new file, schema or collection, removed with this object. Declare it before its engines and sessions.
class Database {
public:
    explicit Database(Dbms which = dbms());
    Database(const Database&) = delete;
    Database& operator=(const Database&) = delete;
    ~Database();

    [[nodiscard]] const AnyBackend::Options& options() const { return options_; }

    /// Each call opens an engine of its own, with its own connections.
    [[nodiscard]] Engine open(EngineOptions engine = {}) const { return Engine{options_, std::move(engine)}; }
    [[nodiscard]] ManualEngine open(const ManualClock& clock, EngineOptions engine = {}) const {
        return ManualEngine{options_, std::move(engine), clock};
    }

    /// A session of the application's own, perhaps over another route.
    [[nodiscard]] std::unique_ptr<soci::session> session(const std::string& location = "") const;

    /// Qualifies each `@name` as a table of this database, such as `@entries` or the test's own `@orders`.
    [[nodiscard]] std::string sql(std::string_view text) const;

    /// Runs one statement on a new session. Throws SOCI's error.
    void execute(std::string_view text) const;
    [[nodiscard]] std::int64_t integer(std::string_view text) const;

    /// Adds a row to a table of the application's that has one column, in the session's transaction.
    void insert(soci::session& into, const std::string& table, const char* column, long long value) const;

    /// Makes the database itself refuse every entry of the kind "poison".
    void reject_poison() const;

    /// Drops the schema's triggers, so that a test can damage the data.
    void drop_guards() const;

    /// Returns once so many sessions wait for a lock on this database's tables. PostgreSQL only.
    void await_lock_waiters(std::int64_t count) const;

private:
    AnyBackend::Options options_;
};

/// The Error that `work` throws. The test fails if it throws none.
template <class Work>
Error error_of(Work&& work) {
    try {
        static_cast<void>(std::forward<Work>(work)());
    } catch (const Error& error) {
        return error;
    }
    throw std::logic_error{"the call was expected to throw a weir::Error, and did not"};
}

}  // namespace weir::test

/// The Error that an expression throws: `CHECK(ERROR_OF(shop.read("s", {.after = -1})).code() == ...)`.
#define ERROR_OF(...) ::weir::test::error_of([&] { return __VA_ARGS__; })

template <>
struct Catch::StringMaker<weir::Errc> {
    static std::string convert(weir::Errc code) { return std::string{weir::to_string(code)}; }
};
