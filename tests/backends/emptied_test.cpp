// Test cleaners and restores empty tables behind weir's back.

#include <soci/soci.h>

#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::emptied {

using namespace contract;

Names all_tables() {
    if (dbms() == Dbms::sqlite) return {"meta", "heads", "entries", "feed"};
    return {"meta", "heads", "entries", "feed", "pending", "pending_parts"};
}

/// One entry with its version and, on PostgreSQL, one without.
FeedCursor fill(const TestScope& scope) {
    scope.append("s", 1);
    const FeedCursor cursor = Feed{scope}.now();
    scope.append("s", 2);
    return cursor;
}

void empty(const Database& db, const Names& tables) {
    for (const std::string& table : tables) db.execute("DELETE FROM @" + table);
}

TEST_CASE("meta keeps its one row", "[sql]") {
    const Database db;
    static_cast<void>(db.open());
    CHECK_THROWS_WITH(db.execute("DELETE FROM @meta"), Catch::Matchers::ContainsSubstring("only weir writes"));
    CHECK_THROWS(db.execute("INSERT INTO @meta VALUES (1, 1, 1, 'another')"));
    if (dbms() == Dbms::postgres) CHECK_THROWS(db.execute("TRUNCATE @meta"));
    CHECK(db.integer("SELECT count(*) FROM @meta") == 1);
}

TEST_CASE("a database whose tables were all emptied is a new one, also to an engine that stayed open", "[sql]") {
    const std::string first = GENERATE("open", "append", "batch", "lent", "feed");
    CAPTURE(first);
    const Database db;
    const TestScope running = db.open().scope();
    const FeedCursor old = fill(running);
    db.drop_guards();
    empty(db, all_tables());
    if (first == "open") db.open().scope().append("s", 3);
    if (first == "feed") CHECK(whole_feed(running) == "");
    if (first == "append" || first == "feed") running.append("s", 3);
    if (first == "batch") running.batch().append("s", 3).idempotency_key("k").commit();
    if (first == "lent") {
        Lent lent{db, running};
        lent.scope.append("s", 3);
        lent.commit();
    }
    const TestScope reopened = db.open().scope();
    CHECK(whole_feed(reopened) == "1:s#1!");
    CHECK(ERROR_OF(Feed{reopened}.read(old)).code() == Errc::history_changed);
}

TEST_CASE("a half-emptied database says which table is empty, and takes no write", "[sql]") {
    const std::string table = GENERATE("meta", "heads", "entries", "feed");
    CAPTURE(table);
    const Database db;
    const TestScope running = db.open().scope();
    fill(running);
    static_cast<void>(Feed{running}.now());
    db.drop_guards();
    empty(db, {table});
    const Error error = ERROR_OF(db.open());
    CHECK(spelled(error) == "corrupt empty_table=" + table);
    CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("half emptied"));
    if (table == "meta") CHECK(REFUSAL_OF(running.append("s", 3)) == "corrupt empty_table=meta");
    CHECK(db.integer("SELECT count(*) FROM @" + table) == 0);
}

TEST_CASE("commits that wait for their versions keep a database from counting as empty", "[postgres]") {
    const Database db;
    fill(db.open().scope());
    db.drop_guards();
    empty(db, {"meta", "heads", "entries", "feed"});
    CHECK(REFUSAL_OF(db.open()) == "corrupt empty_table=meta");
}

TEST_CASE("tables that lack meta or their indexes are not taken for a new database", "[sql]") {
    const Database db;
    fill(db.open().scope());
    db.execute(GENERATE("DROP TABLE @meta", "DROP INDEX @heads_address"));
    CHECK(ERROR_OF(db.open()).code() == Errc::corrupt);
}

TEST_CASE("the empty tables of a later format are refused untouched", "[sql]") {
    const Database db;
    static_cast<void>(db.open());
    db.drop_guards();
    empty(db, all_tables());
    db.execute(fmt::format("CREATE INDEX {}meta_format_3 ON @meta (site)", dbms() == Dbms::sqlite ? "@" : ""));
    CHECK(ERROR_OF(db.open()).code() == Errc::unsupported_format);
    CHECK(db.integer("SELECT count(*) FROM @meta") == 0);
}

TEST_CASE("an open engine does not create its tables again while they are being restored", "[postgres][direct]") {
    const Database db;
    AnyBackend::Options options = db.options();
    options.location +=
        (options.location.find('?') == std::string::npos ? "?" : "&") + ("application_name=" + options.schema);
    const TestScope running = Engine{options}.scope();
    db.execute(fmt::format("DROP SCHEMA {} CASCADE", options.schema));
    db.execute(fmt::format(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name = '{}'", options.schema));
    CHECK(ERROR_OF(running.append("s", 1)).code() == Errc::not_found);
}

TEST_CASE("the schema's script is part of the transaction that it is run in", "[sql]") {
    const Database db;
    const auto session = db.session();
    const auto run = [&](const std::string& text) {
        if (dbms() == Dbms::sqlite) {
            REQUIRE(sqlite3_exec(detail::sqlite::native_handle(*session), text.c_str(), nullptr, nullptr, nullptr) ==
                    0);
            return;
        }
        PGconn* native = detail::postgres::native_handle(*session);
        PQclear(PQexec(native, text.c_str()));
        REQUIRE(std::string{PQerrorMessage(native)} == "");
    };
    const std::string script =
        dbms() == Dbms::sqlite ? Sqlite::schema_script() : Postgres::schema_script(db.options().schema);
    for (const std::string& statement : {std::string{"BEGIN"}, script, std::string{"ROLLBACK"}}) run(statement);
    CHECK_THROWS(db.integer("SELECT count(*) FROM @meta"));
    for (const std::string& statement : {std::string{"BEGIN"}, script, std::string{"COMMIT"}}) run(statement);
    CHECK(db.integer("SELECT format FROM @meta") == 2);
    CHECK(db.open().scope().append("s", 1).seq == 1);
}

}  // namespace weir::test::emptied
