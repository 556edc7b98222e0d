// What format 1 stored must open in every later release.

#include <future>
#include <sstream>

#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "faults/fixture_files.hpp"
#include "faults/fixture_shop.hpp"

namespace weir::test::released_fixtures {

TEST_CASE("a database of format 1 opens, and its cursors, receipts, leases and consumers go on", "[sql]") {
    const Database db;
    restore_format_1(db);
    const TestScope shop = db.open(ManualClock{}).scope("shop");
    check_data(shop);
    check_goes_on(shop, contents(1, backend_name() + ".cursors"));
}

TEST_CASE("the upgrade stops the writes of a program of format 1 that is still running", "[sql]") {
    const Database db;
    restore_format_1(db);
    // How that release gets past the guards, and what it calls first.
    const std::vector<std::string> writes =
        dbms() == Dbms::sqlite
            ? std::vector<std::string>{"UPDATE @heads SET seq = seq"}
            : std::vector<std::string>{"SELECT @listened()",
                                       "SELECT count(*) FROM @lock_heads('{}', '{}', '{}', '{}', '{}', '{}', 0, 0)"};
    const auto old = db.session();
    if (dbms() == Dbms::sqlite) {
        *old << "CREATE TEMP TABLE pass (id INTEGER PRIMARY KEY)";
        *old << "INSERT INTO pass VALUES (-8603657889541918001)";
    }
    for (const std::string& write : writes) CHECK_NOTHROW((*old << db.sql(write)));
    static_cast<void>(db.open());
    for (const std::string& write : writes) CHECK_THROWS((*old << db.sql(write)));
}

TEST_CASE("an erasure takes the receipts of format 1, to which no entry leads", "[sql]") {
    const Database db;
    restore_format_1(db);
    const Retention retention{db.open(ManualClock{}).scope("shop")};
    REQUIRE(db.integer("SELECT count(*) FROM @heads WHERE name = 'pay-1'") == 1);
    retention.erase_entry("order-1", 1);
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE name = 'pay-1'") == 0);
}

TEST_CASE("a read-only engine reads format 1 as it is", "[sql]") {
    const Database db;
    restore_format_1(db);
    const auto first_of = [](const auto& engine) { return Feed{engine.scope("shop")}.read().changes.at(0).stream; };
    const AnyBackend::Options& at = db.options();
    CHECK((dbms() == Dbms::sqlite
               ? first_of(StreamEngine<Sqlite>{{.path = at.location, .read_only = true}})
               : first_of(StreamEngine<Postgres>{{.uri = at.location, .schema = at.schema, .read_only = true}})) ==
          "order-1");
    CHECK(db.integer("SELECT format FROM @meta") == 1);
}

TEST_CASE("an upgrade that meets a dump lets writers go on, and ends after it", "[postgres]") {
    const Database db;
    restore_format_1(db);
    std::future<void> upgrade;
    const auto dump = db.session();
    *dump << "BEGIN";
    *dump << db.sql("LOCK TABLE @meta IN ACCESS SHARE MODE");
    upgrade = std::async(std::launch::async, [&] { static_cast<void>(db.open()); });
    db.await_lock_waiters(1);
    db.execute("DO 'BEGIN LOCK TABLE @heads IN ROW EXCLUSIVE MODE; END'");
    CHECK(db.integer("SELECT format FROM @meta") == 1);
    *dump << "COMMIT";
    CHECK_NOTHROW(upgrade.get());
    CHECK(db.integer("SELECT format FROM @meta") == 2);
}

TEST_CASE("an upgrade keeps the right to call weir's functions", "[postgres]") {
    const Database db;
    restore_format_1(db);
    const std::string& schema = db.options().schema;
    db.execute("CREATE ROLE " + schema);
    db.execute(fmt::format("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {0} TO {0}", schema));
    static_cast<void>(db.open());
    CHECK(db.integer(fmt::format("SELECT count(*) FROM pg_proc, aclexplode(proacl) WHERE grantee = '{0}'::regrole "
                                 "AND pronamespace = '{0}'::regnamespace AND prorettype <> 'trigger'::regtype",
                                 schema)) == 6);
}

TEST_CASE("format 1 with a second row in meta keeps the site that it went by", "[sql]") {
    const Database db;
    restore_format_1(db);
    db.execute("INSERT INTO @meta VALUES (1, 1, 1, '00000000-0000-4000-8000-000000000000')");
    std::string cursor;
    std::istringstream{contents(1, backend_name() + ".cursors")} >> cursor;
    CHECK(Feed{db.open().scope("shop")}.read(FeedCursor::parse(cursor)).changes.size() == 2);
    CHECK(db.integer("SELECT sum(format) FROM @meta") == 2);
}

TEST_CASE("the tables of format 1 without their rows open as a new database", "[sql]") {
    const Database db;
    restore_format_1(db);
    for (const char* table : {"entries", "heads", "feed"}) {
        if (dbms() == Dbms::sqlite) db.execute(fmt::format("DROP TRIGGER @{}_guard_delete", table));
        db.execute(
            fmt::format("{}DELETE FROM @{}", dbms() == Dbms::sqlite ? "" : "SET LOCAL weir.pass = remove; ", table));
    }
    if (dbms() == Dbms::postgres) db.execute("SET LOCAL weir.pass = remove; DELETE FROM @pending");
    db.execute("DELETE FROM @meta");
    CHECK(db.open().scope("shop").append("order-1", 1).seq == 1);
    CHECK(db.integer("SELECT format FROM @meta") == 2);
}

TEST_CASE("a chunk of format 1 applies") {
    const std::string name = GENERATE("plain.chunk", "zstd.chunk");
    const std::string chunk = contents(1, name);
    const Database db;
    const TestScope shop = db.open().scope("shop");
    if (name == "zstd.chunk" && !has_zstd) {
        CHECK(ERROR_OF(inspect_chunk(chunk)).code() == Errc::unsupported_format);
        return;
    }
    CHECK(Replica{shop, inspect_chunk(chunk).site}.apply(chunk).checkpoint.consistent());
    check_data(shop);
}

}  // namespace weir::test::released_fixtures
