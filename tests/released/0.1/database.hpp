// Throw-away databases, and a backend wrapper by composition that picks one of them at run time.

#pragma once

#include <soci/soci.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "check.hpp"

extern template class weir::StreamEngine<weir::Sqlite>;
extern template class weir::Scope<weir::Sqlite>;
extern template class weir::StreamEngine<weir::Postgres>;
extern template class weir::Scope<weir::Postgres>;

namespace released {

enum class Dbms { sqlite, postgres };

/// It has only the members that release 0.1 asks of a backend.
class AnyBackend {
public:
    struct Options {
        Dbms dbms;
        weir::SqliteOptions sqlite;
        weir::PostgresOptions postgres;
    };
    using Allocator = weir::DenseAllocator;
    using Pager = weir::BoundedPager;
    using Ownership = weir::ExactOwnership;

    explicit AnyBackend(const Options& options) {
        if (options.dbms == Dbms::sqlite) sqlite_ = std::make_unique<weir::Sqlite>(options.sqlite);
        if (options.dbms == Dbms::postgres) postgres_ = std::make_unique<weir::Postgres>(options.postgres);
    }

    [[nodiscard]] weir::BackendTraits traits() const { return sqlite_ ? sqlite_->traits() : postgres_->traits(); }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const weir::Call& call) {
        return sqlite_ ? sqlite_->perform(operation, call) : postgres_->perform(operation, call);
    }

private:
    std::unique_ptr<weir::Sqlite> sqlite_;
    std::unique_ptr<weir::Postgres> postgres_;
};

/// A folder or a schema, which is removed at the end.
class Place {
public:
    explicit Place(Dbms which) : dbms{which} {
        if (dbms == Dbms::sqlite) std::filesystem::create_directory(folder_);
    }
    Place(const Place&) = delete;
    ~Place() {
        std::filesystem::remove_all(folder_);
        if (dbms == Dbms::sqlite) return;
        const auto sql = session();
        *sql << "drop schema if exists " + name + " cascade";
        *sql << "drop table if exists " + own_table;
    }

    [[nodiscard]] weir::SqliteOptions sqlite() const { return {.path = folder_ / "app.db"}; }
    [[nodiscard]] weir::PostgresOptions postgres() const { return {.uri = server(), .schema = name}; }

    /// The application's own connection.
    [[nodiscard]] std::unique_ptr<soci::session> session() const {
        if (dbms == Dbms::sqlite) {
            return std::make_unique<soci::session>(*soci::factory_sqlite3(), "db=\"" + sqlite().path + "\" timeout=30");
        }
        const std::string uri = server() + (server().find('?') == std::string::npos ? "?" : "&");
        auto sql = std::make_unique<soci::session>(*soci::factory_postgresql(), uri + "application_name=released");
        *sql << "set client_min_messages = error";
        return sql;
    }

    const Dbms dbms;
    const std::string name = "released_" + std::to_string(std::random_device{}());
    const std::string own_table = name + "_own";

private:
    static std::string server() {
        const char* uri = std::getenv("WEIR_TEST_POSTGRES");
        if (uri == nullptr || *uri == 0) throw std::runtime_error{"set WEIR_TEST_POSTGRES to the URI of a server"};
        return uri;
    }

    const std::filesystem::path folder_ = std::filesystem::temp_directory_path() / name;
};

template <class Backend>
struct Database : Place {
    using Place::Place;

    [[nodiscard]] typename Backend::Options options() const {
        if constexpr (std::is_same_v<typename Backend::Options, weir::SqliteOptions>) {
            return sqlite();
        } else if constexpr (std::is_same_v<typename Backend::Options, weir::PostgresOptions>) {
            return postgres();
        } else {
            return {dbms, sqlite(), postgres()};
        }
    }

    [[nodiscard]] weir::Scope<Backend> open(const weir::EngineOptions& engine = {}) const {
        return weir::StreamEngine<Backend>{options(), engine}.scope("shop");
    }

    [[nodiscard]] weir::Scope<Backend> open(const weir::ManualClock& clock) const {
        return weir::StreamEngine<Backend, weir::ManualClock>{options(), {}, clock}.scope("shop");
    }
};

template <class Backend>
void run(const char* name, Dbms dbms, void (*test)(const Database<Backend>&)) {
    running = std::string{name} + (dbms == Dbms::sqlite ? " on SQLite" : " on PostgreSQL");
    try {
        test(Database<Backend>{dbms});
    } catch (const std::exception& error) {
        check(false, error.what(), __FILE__, __LINE__);
    }
}

}  // namespace released

/// Runs a test on both real types, and on both databases through the wrapper.
#define EVERYWHERE(test)                                     \
    run<weir::Sqlite>(#test, Dbms::sqlite, test);            \
    run<weir::Postgres>(#test, Dbms::postgres, test);        \
    run<AnyBackend>(#test ", wrapped,", Dbms::sqlite, test); \
    run<AnyBackend>(#test ", wrapped,", Dbms::postgres, test)
