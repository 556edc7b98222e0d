// A bare sqlite3* or PGconn*, lent in place of a session.

#include <SQLiteCpp/SQLiteCpp.h>
#include <libpq-fe.h>
#include <sqlite3.h>

#include <weir/consumers.hpp>
#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::native_handles {

using namespace contract;

/// A connection of the application's, through the C API of the backend under test.
class Bare {
public:
    explicit Bare(const Database& db) : db_{db} {
        if (dbms() == Dbms::postgres) pg = PQconnectdb(db.options().location.c_str());
        if (dbms() == Dbms::sqlite) sqlite3_open(db.options().location.c_str(), &lite);
    }
    Bare(const Bare&) = delete;
    Bare& operator=(const Bare&) = delete;
    ~Bare() {
        PQfinish(pg);
        CHECK(sqlite3_close(lite) == SQLITE_OK);
    }

    static bool run_on(sqlite3* handle, const std::string& sql) {
        return sqlite3_exec(handle, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
    }
    static bool run_on(PGconn* handle, const std::string& sql) {
        const detail::postgres::Owned<PGresult> result{PQexec(handle, sql.c_str())};
        return PQresultStatus(result.get()) == PGRES_COMMAND_OK || PQresultStatus(result.get()) == PGRES_TUPLES_OK;
    }

    void run(std::string_view sql) const {
        REQUIRE((pg == nullptr ? run_on(lite, db_.sql(sql)) : run_on(pg, db_.sql(sql))));
    }
    [[nodiscard]] LentScope<AnyBackend> lent(const TestScope& scope) const {
        return pg == nullptr ? scope.in(lite) : scope.in(pg);
    }

    sqlite3* lite = nullptr;
    PGconn* pg = nullptr;

private:
    const Database& db_;
};

/// Stands for another library's transaction.
template <class Result>
struct Committer {
    std::function<Result()> commit;
};

TEST_CASE("rows and events on a bare handle commit together as one version, with their effects", "[sql]") {
    const Database db;
    int effects = 0;
    EngineOptions options;
    options.kinds["note"].after_create = [&](const Uuid&, const PendingWrite&) { ++effects; };
    const TestScope shop = db.open(options).scope();
    db.execute("CREATE TABLE @orders (id integer)");
    const Bare own{db};
    const auto outbox = own.lent(shop);
    CHECK(ERROR_OF(outbox.append("s", 0)).code() == Errc::no_transaction);
    for (const bool commits : {false, true}) {
        own.run("BEGIN; INSERT INTO @orders VALUES (7)");
        outbox.append("s", 1);
        CHECK(ERROR_OF(outbox.append("s", 0, {.expected_seq = 1})).code() == Errc::seq_conflict);
        outbox.create("note", "k", 1);
        own.run("SAVEPOINT trial");
        outbox.append("s", 0);
        own.run("ROLLBACK TO trial");
        CHECK(own.lent(shop).append("s", 2).seq == 2);
        commits ? outbox.commit() : own.run("ROLLBACK");
    }
    CHECK(effects == 1);
    CHECK(whole_feed(shop) == "1:s#1 1:note/k@1 1:s#2!");
    CHECK(db.integer("SELECT count(*) FROM @orders") == 1);
    CHECK(ERROR_OF(outbox.commit()).code() == Errc::no_transaction);
}

TEST_CASE("appends by SQL and by the library in one transaction keep their order", "[sql]") {
    const Database db;
    const TestScope shop = db.open().scope();
    const Bare own{db};
    own.run("BEGIN");
    own.lent(shop).append("s", 1);
    own.run("INSERT INTO @records (stream, record) VALUES ('s', '2')");
    own.lent(shop).append("s", 3);
    own.run("COMMIT");
    CHECK(whole_feed(shop) == (dbms() == Dbms::sqlite ? "1:s#1! 2:s#2! 3:s#3!" : "1:s#1 1:s#2 1:s#3!"));
}

TEST_CASE("a commit that fails is absent only with proof", "[sql]") {
    const Database db;
    const TestScope shop = db.open().scope();
    db.execute(
        "CREATE TABLE @orders (id integer PRIMARY KEY, other integer REFERENCES @orders DEFERRABLE INITIALLY "
        "DEFERRED)");
    const Bare own{db};
    if (own.lite != nullptr) own.run("PRAGMA foreign_keys = ON");
    const auto outbox = own.lent(shop);
    own.run("BEGIN");
    outbox.append("s", 1);
    SECTION("a deferred constraint") {
        own.run("INSERT INTO @orders VALUES (1, 2)");
        CHECK(ERROR_OF(outbox.commit()).disposition() == Disposition::not_committed);
    }
    SECTION("an object that refuses, or does nothing") {
        const Committer<bool> refuses{[] { return false; }};
        CHECK(ERROR_OF(outbox.commit(refuses)).disposition() == Disposition::not_committed);
        const Committer<void> idle{[] {}};
        CHECK(ERROR_OF(outbox.commit(idle)).code() == Errc::no_transaction);
    }
    SECTION("an object that commits and then throws") {
        const Committer<void> late{[&] {
            own.run("COMMIT");
            throw std::runtime_error{"late"};
        }};
        CHECK(ERROR_OF(outbox.commit(late)).disposition() == Disposition::unknown);
    }
}

TEST_CASE("a handler and transact may take the bare handle", "[sql]") {
    const Database db;
    const TestScope shop = db.open().scope();
    db.execute("CREATE TABLE @orders (id integer)");
    const auto check_with = [&]<class Handle, class Other>(Handle*, Other*) {
        const auto insert = [&](Handle* handle) {
            REQUIRE(Bare::run_on(handle, db.sql("INSERT INTO @orders VALUES (1)")));
        };
        shop.transact([&](Handle* handle, const TestScope& inside) {
            insert(handle);
            inside.append_many("s", records(2));
        });
        CHECK_INVALID("another database", shop.transact([](Other*, const TestScope&) {}));
        ConsumerGroups{shop}.create("g", {.partitions = 1});
        Consumer member{shop, "g", [&](const Delivery& entry, Handle* handle) {
                            insert(handle);
                            if (entry.seq == 2) throw std::runtime_error{"refused"};
                        }};
        while (member.step().more) continue;
    };
    sqlite3* const lite = nullptr;
    PGconn* const pg = nullptr;
    dbms() == Dbms::sqlite ? check_with(lite, pg) : check_with(pg, lite);
    CHECK(db.integer("SELECT count(*) FROM @orders") == 2);
    CHECK_INVALID("null", shop.in(lite));
}

TEST_CASE("a sqlite3* is left as it was found", "[sqlite]") {
    const Database db;
    const TestScope shop = db.open().scope();
    const Bare own{db};
    own.run("CREATE TABLE mine (id INTEGER PRIMARY KEY)");
    int waits = 0;
    int commits = 0;
    sqlite3_busy_handler(own.lite, [](void* count, int) { return ++*static_cast<int*>(count) * 0; }, &waits);
    sqlite3_commit_hook(own.lite, [](void* count) { return ++*static_cast<int*>(count) * 0; }, &commits);
    own.run("BEGIN; INSERT INTO mine VALUES (41), (42)");
    sqlite3_stmt* cursor = nullptr;
    sqlite3_prepare_v2(own.lite, "SELECT id FROM mine", -1, &cursor, nullptr);
    const auto outbox = shop.in(own.lite);
    while (sqlite3_step(cursor) == SQLITE_ROW) outbox.append("s", sqlite3_column_int(cursor, 0));
    outbox.commit();
    CHECK(shop.stat("s").count == 2);
    CHECK(sqlite3_last_insert_rowid(own.lite) == 42);
    CHECK((sqlite3_next_stmt(own.lite, nullptr) == cursor && sqlite3_next_stmt(own.lite, cursor) == nullptr));
    sqlite3_finalize(cursor);
    CHECK(commits == 1);
    const Lent holder{db, shop};
    holder.scope.append("s", 0);
    CHECK_FALSE(Bare::run_on(own.lite, "BEGIN IMMEDIATE"));
    CHECK(waits == 1);
}

TEST_CASE("a sqlite3* in the middle of a write, or on another file, is refused by name", "[sqlite]") {
    const Database db;
    const Database other;
    const TestScope shop = db.open().scope();
    const Bare own{db};
    own.run("BEGIN; CREATE TABLE mine (id)");
    CHECK_INVALID("another database", other.open().scope().in(own.lite).append("s", 1));
    sqlite3_stmt* running = nullptr;
    sqlite3_prepare_v2(own.lite, "INSERT INTO mine VALUES (1), (2) RETURNING id", -1, &running, nullptr);
    sqlite3_step(running);
    CHECK_INVALID("middle of a query", shop.in(own.lite).append("s", 1));
    CHECK_INVALID("middle of a query", shop.in(own.lite).commit());
    sqlite3_finalize(running);
    CHECK(shop.in(own.lite).append("s", 1).seq == 1);
}

TEST_CASE("SQLiteCpp lends its handle, and commits through its own transaction", "[sqlite]") {
    const Database db;
    const TestScope shop = db.open().scope();
    SQLite::Database own{db.options().location, SQLite::OPEN_READWRITE, 1'234};
    for (const bool commits : {false, true}) {
        SQLite::Transaction transaction{own};
        own.exec("CREATE TABLE mine (id)");
        const auto outbox = shop.in(own.getHandle());
        outbox.append("s", commits);
        if (commits) outbox.commit(transaction);
    }
    CHECK(whole_feed(shop) == "1:s#1!");
    CHECK((own.tableExists("mine") && own.execAndGet("PRAGMA busy_timeout").getInt() == 1'234));
}

TEST_CASE("a PGconn* is left as it was found", "[postgres][direct]") {
    const int nonblocking = GENERATE(0, 1);
    const Database db;
    const TestScope shop = db.open().scope();
    const Bare own{db};
    int notices = 0;
    PQsetNoticeReceiver(own.pg, [](void* count, const PGresult*) { ++*static_cast<int*>(count); }, &notices);
    PQsetnonblocking(own.pg, nonblocking);
    own.run("PREPARE mine AS SELECT 1; SET lock_timeout = 1234; SET statement_timeout = 56789; BEGIN");
    const auto state = [&] {
        const detail::postgres::Owned<PGresult> result{
            PQexec(own.pg,
                   "SELECT string_agg(name || setting, ' ') || (SELECT string_agg(name, ' ') FROM "
                   "pg_prepared_statements) FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'")};
        return std::string{PQgetvalue(result.get(), 0, 0)};
    };
    const std::string before = state();
    const auto outbox = shop.in(own.pg);
    outbox.append("s", 1);
    CHECK(outbox.read("s").entries.size() == 1);
    CHECK(state() == before);
    outbox.commit();
    CHECK(state() == before);
    CHECK((PQisnonblocking(own.pg) == nonblocking && PQpipelineStatus(own.pg) == PQ_PIPELINE_OFF));
    own.run("DO $$ BEGIN RAISE WARNING 'heard'; END $$");
    CHECK(notices == 1);
}

TEST_CASE("a PGconn* in the middle of a query, or in a failed transaction, is refused by name", "[postgres]") {
    const Database db;
    const TestScope shop = db.open().scope();
    const Bare own{db};
    own.run("BEGIN");
    PQsendQuery(own.pg, "SELECT 7");
    CHECK_INVALID("middle of a query", shop.in(own.pg).append("s", 1));
    CHECK(std::string{PQgetvalue(detail::postgres::Owned<PGresult>{PQgetResult(own.pg)}.get(), 0, 0)} == "7");
    CHECK(PQgetResult(own.pg) == nullptr);
    PQenterPipelineMode(own.pg);
    CHECK_INVALID("pipeline", shop.in(own.pg).read("s"));
    PQexitPipelineMode(own.pg);
    CHECK(shop.in(own.pg).append("s", 1).seq == 1);
    CHECK_FALSE(Bare::run_on(own.pg, "SELECT 1 / 0"));
    CHECK_THROWS_WITH(shop.in(own.pg).append("s", 2), Catch::Matchers::ContainsSubstring("already failed"));
    CHECK(ERROR_OF(shop.in(own.pg).commit()).code() == Errc::no_transaction);
}

}  // namespace weir::test::native_handles
