#include "support/database.hpp"

#include <soci/soci.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include <weir/backends/postgres/connect.hpp>
#include <weir/backends/sqlite/native.hpp>

namespace weir::test {
namespace {

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

std::string unique_name() { return "weir_test_" + detail::to_hex(detail::new_uuid().view().substr(0, 6)); }

EitherBackend::Options native_options(const AnyBackend::Options& options) {
    constexpr std::chrono::seconds patience{60};
    if (options.dbms == Dbms::sqlite) {
        return SqliteOptions{.path = options.location, .connections = options.connections, .open_timeout = patience};
    }
    PostgresOptions postgres{.uri = options.location,
                             .schema = options.schema,
                             .connections = options.connections,
                             .transaction_pooling = environment("WEIR_TEST_POOLED") == "1",
                             .open_timeout = patience};
    // With WEIR_TEST_GUEST, the owner creates the tables and the engine runs as that role, which has no DDL rights.
    if (!environment("WEIR_TEST_GUEST").empty() && postgres.uri == environment("WEIR_TEST_POSTGRES")) {
        const EitherBackend owner{postgres};
        postgres.uri = environment("WEIR_TEST_GUEST");
    }
    return postgres;
}

}  // namespace

Dbms dbms() {
    const std::string name = environment("WEIR_TEST_BACKEND");
    if (name != "sqlite" && name != "postgres") throw std::runtime_error{"set WEIR_TEST_BACKEND to sqlite or postgres"};
    return name == "sqlite" ? Dbms::sqlite : Dbms::postgres;
}

AnyBackend::AnyBackend(const Options& options)
    : EitherBackend{native_options(options)}, intercept_{options.intercept} {}

Database::Database(Dbms which) : options_{.dbms = which} {
    if (which == Dbms::sqlite) {
        const std::filesystem::path folder = std::filesystem::temp_directory_path() / unique_name();
        std::filesystem::create_directory(folder);
        options_.location = folder / "test.db";
        return;
    }
    options_.location = environment("WEIR_TEST_POSTGRES");
    options_.schema = unique_name();
    if (options_.location.empty()) throw std::runtime_error{"set WEIR_TEST_POSTGRES to the URI of a server"};
}

Database::~Database() {
    try {
        if (options_.dbms == Dbms::sqlite) {
            std::filesystem::remove_all(std::filesystem::path{options_.location}.parent_path());
        } else {
            execute(
                fmt::format("SET LOCAL client_min_messages = error; SET LOCAL lock_timeout = 5000; DROP SCHEMA IF "
                            "EXISTS {} CASCADE",
                            options_.schema));
        }
    } catch (const std::exception& error) {
        fmt::print(stderr, "a test database was left behind: {}\n", error.what());
    }
}

std::unique_ptr<soci::session> Database::session() const {
    if (options_.dbms == Dbms::sqlite) {
        return std::make_unique<soci::session>(*soci::factory_sqlite3(),
                                               fmt::format("db=\"{}\" timeout=10", options_.location));
    }
    using namespace detail::postgres;
    auto session = std::make_unique<soci::session>(*soci::factory_postgresql(),
                                                   to_uri(parse_parameters(options_.location, false)));
    PQsetNoticeProcessor(native_handle(*session), [](void*, const char*) {}, nullptr);
    return session;
}

std::string Database::sql(std::string_view text) const {
    return detail::sql::expand_names(text, options_.dbms == Dbms::sqlite ? "weir_" : options_.schema + ".", false);
}

void Database::execute(std::string_view text) const { *session() << sql(text); }

std::int64_t Database::integer(std::string_view text) const {
    long long value = 0;
    *session() << sql(text), soci::into(value);
    return value;
}

void Database::drop_guards() const {
    if (options_.dbms == Dbms::postgres) return execute("DROP FUNCTION @guard CASCADE");
    const auto sql_session = session();
    *sql_session << "DROP TRIGGER weir_meta_guard_delete";
    for (const char* table : {"entries", "heads", "feed"}) {
        for (const char* event : {"insert", "update", "delete"})
            *sql_session << fmt::format("DROP TRIGGER weir_{}_guard_{}", table, event);
    }
}

void Database::await_lock_waiters(std::int64_t count) const {
    // A session that waits for a row already holds a lock on its table.
    const std::string waiting = fmt::format(
        "SELECT count(DISTINCT w.pid) FROM pg_locks w JOIN pg_locks t USING (pid) JOIN pg_class c ON c.oid = "
        "t.relation "
        "WHERE NOT w.granted AND c.relnamespace = '{}'::regnamespace",
        options_.schema);
    const auto sql_session = session();
    for (const auto until = detail::deadline_after(std::chrono::seconds{30}); detail::SteadyClock::now() < until;) {
        long long found = 0;
        *sql_session << waiting, soci::into(found);
        if (found >= count) return;
        std::this_thread::yield();
    }
    throw std::runtime_error{"no session came to wait for a lock"};
}

}  // namespace weir::test
