#include "support/database.hpp"

#include <soci/soci.h>

#include <array>
#include <thread>

#include <weir/backends/sql/names.hpp>

#include "support/fixtures/mongodb.hpp"
#include "support/fixtures/postgres.hpp"
#include "support/fixtures/sqlite.hpp"
#include "support/mongo_session.hpp"

namespace weir::test {
namespace {

struct Named {
    std::string_view name;
    const Fixture& fixture;
};

const SqliteFixture sqlite_fixture;
const PostgresFixture postgres_fixture;
const MongoFixture mongo_fixture;
/// In the order of Dbms.
const std::array<Named, 3> fixtures{
    {{"sqlite", sqlite_fixture}, {"postgres", postgres_fixture}, {"mongodb", mongo_fixture}}};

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

std::unique_ptr<soci::session> Database::session(const std::string& location) const {
    AnyBackend::Options route = options_;
    if (!location.empty()) route.location = location;
    return fixture_of(route).session(route);
}

std::string Database::sql(std::string_view text) const {
    return detail::sql::expand_names(text, fixture_of(options_).qualifier(options_), false);
}

void Database::execute(std::string_view text) const {
    fixture_of(options_).with_tables(*this, [&](soci::session& tables) { tables << sql(text); });
}

std::int64_t Database::integer(std::string_view text) const {
    long long value = 0;
    fixture_of(options_).with_tables(*this, [&](soci::session& tables) { tables << sql(text), soci::into(value); });
    return value;
}

void Database::insert(soci::session& into, const std::string& table, const char* column, long long value) const {
    using detail::mongodb::Array;
    using detail::mongodb::Bson;
    if (options_.dbms != Dbms::mongodb)
        return static_cast<void>((into << sql("INSERT INTO @" + table + " VALUES (:value)"), soci::use(value)));
    run_in(mongo_session(into),
           {{"insert", options_.schema + "_" + table}, {"documents", Array{Bson{{"_id", value}, {column, value}}}}});
}

void Database::reject_poison() const {
    if (options_.dbms == Dbms::mongodb) {
        mongo::command(*this, R"({"collMod": "@", "validator": {"kind": {"$ne": "poison"}}})");
    } else if (options_.dbms == Dbms::postgres) {
        execute("ALTER TABLE @entries ADD CHECK (kind <> 'poison')");
    } else {
        execute(
            "CREATE TRIGGER poison BEFORE INSERT ON @entries WHEN new.kind = 'poison' BEGIN SELECT RAISE(FAIL, 'no'); "
            "END");
    }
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
