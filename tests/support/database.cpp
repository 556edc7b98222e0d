#include "support/database.hpp"

#include <soci/soci.h>

#include <array>
#include <thread>

#include <weir/backends/sql/names.hpp>

#include "support/fixtures/postgres.hpp"
#include "support/fixtures/sqlite.hpp"

namespace weir::test {
namespace {

struct Named {
    std::string_view name;
    const Fixture& fixture;
};

const SqliteFixture sqlite_fixture;
const PostgresFixture postgres_fixture;
/// In the order of Dbms.
const std::array<Named, 2> fixtures{{{"sqlite", sqlite_fixture}, {"postgres", postgres_fixture}}};

const Fixture& fixture_of(const AnyBackend::Options& options) {
    return fixtures.at(static_cast<std::size_t>(options.dbms)).fixture;
}

}  // namespace

Dbms dbms() {
    for (std::size_t i = 0; i < fixtures.size(); ++i) {
        if (fixtures[i].name == environment("WEIR_TEST_BACKEND")) return static_cast<Dbms>(i);
    }
    throw std::runtime_error{"set WEIR_TEST_BACKEND to a backend's name, such as sqlite"};
}

AnyBackend::AnyBackend(const Options& options)
    : EitherBackend{fixture_of(options).native(options)}, intercept_{options.intercept} {}

Database::Database(Dbms which) : options_{.dbms = which} { fixture_of(options_).create(options_); }

Database::~Database() {
    try {
        fixture_of(options_).remove(*this);
    } catch (const std::exception& error) {
        fmt::print(stderr, "a test database was left behind: {}\n", error.what());
    }
}

std::unique_ptr<soci::session> Database::session() const { return fixture_of(options_).session(options_); }

std::string Database::sql(std::string_view text) const {
    return detail::sql::expand_names(text, fixture_of(options_).qualifier(options_), false);
}

void Database::execute(std::string_view text) const { *session() << sql(text); }

std::int64_t Database::integer(std::string_view text) const {
    long long value = 0;
    *session() << sql(text), soci::into(value);
    return value;
}

void Database::drop_guards() const { fixture_of(options_).drop_guards(*this); }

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
