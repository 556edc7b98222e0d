// What format 1 stored must open in every later release. tests/fixtures/make wrote the files, through the hidden case.

#include <libpq-fe.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>

#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "faults/harness.hpp"

namespace weir::test::released_fixtures {

using namespace std::chrono_literals;

const std::filesystem::path folder = WEIR_SOURCE_DIR "/tests/fixtures/format-1";
const AppendOptions keyed{.kind = "paid", .tags = {"card"}, .headers = {{"trace", "7"}}, .idempotency_key = "pay-1"};

std::string backend_name() { return dbms() == Dbms::sqlite ? "sqlite" : "postgres"; }
std::string contents(const std::string& name) {
    return (std::ostringstream{} << std::ifstream{folder / name, std::ios::binary}.rdbuf()).str();
}

/// Steps a member of the group until it has caught up, and gives what it got.
std::string consume(const TestScope& shop) {
    std::string got;
    Consumer member{shop, "mailer",
                    [&](const Delivery& entry) { got += fmt::format("{}:{} ", entry.stream, entry.seq); }};
    while (member.step().more) continue;
    member.leave();
    return got;
}

// Tagged for both backends, so that neither backend's run takes it.
TEST_CASE("write the fixtures", "[.write-fixtures][sqlite][postgres]") {
    const char* location = std::getenv("WEIR_FIXTURE");
    REQUIRE(location != nullptr);
    const TestScope shop = ManualEngine{{dbms(), location, "weir_fixture"}}.scope("shop");
    shop.append("order-1", "paid", keyed);
    shop.append_many("log", std::vector<Json>{1, 2, 3, 4});
    shop.annotate("order-1", 1, "seen", 0);
    shop.batch().create("profile", "ann", 1, {.tags = Tags{"vip"}}).create("profile", "bob", 1).commit();
    shop.batch().update("profile", "ann", 2, 1).remove("profile", "bob").commit();
    static_cast<void>(shop.acquire("worker", "first", 1h));
    Tables{shop}.create("items", {.stream = StreamOptions{.shards = 1}}).put(Json::parse(R"({"id": "a", "n": 1})"));
    const Retention retention{shop};
    retention.truncate("log", 2);
    retention.erase_entry("log", 3);
    retention.set_policy({.prefix = "log", .max_entries = 100});
    retention.register_replica("archive");
    ConsumerGroups{shop}.create("mailer", {.partitions = 2});
    consume(shop);
    const FeedCursor cursor = Feed{shop}.now();
    shop.append("order-1", std::string(5'000, 'x'));
    const Chunk whole = Exporter{shop}.first();
    const Chunk part = Exporter{shop}.first({.chunk_bytes = chunk_bytes_min});
    std::ofstream{folder / (backend_name() + ".cursors")} << cursor.to_string() << '\n'
                                                          << whole.end.value().watermark.to_string() << '\n'
                                                          << part.next.value().to_string() << '\n';
    if (dbms() == Dbms::sqlite) {
        std::ofstream{folder / "plain.chunk", std::ios::binary} << whole.bytes;
        std::ofstream{folder / "zstd.chunk", std::ios::binary}
            << Exporter{shop}.first({.compression = Compression::zstd}).bytes;
    }
    // On PostgreSQL this one is left without a version.
    shop.append("order-1", "shipped");
}

void restore(const Database& db) {
    if (dbms() == Dbms::sqlite) {
        std::ofstream{db.options().location, std::ios::binary} << contents("sqlite.db");
    } else {
        constexpr std::string_view schema = "weir_fixture";
        std::string dump = contents("postgres.sql");
        for (std::size_t at = 0; (at = dump.find(schema, at)) != std::string::npos;)
            dump.replace(at, schema.size(), db.options().schema);
        // As a simple query: SOCI would take each colon for a parameter.
        const std::unique_ptr<PGconn, decltype(&PQfinish)> server{PQconnectdb(db.options().location.c_str()),
                                                                  &PQfinish};
        PQclear(PQexec(server.get(), dump.c_str()));
        REQUIRE(std::string{PQerrorMessage(server.get())} == "");
    }
}

void check_data(const TestScope& shop) {
    const Entry<Json> paid = shop.read("order-1").entries.at(0);
    CHECK((paid.record == "paid" && paid.kind == "paid" && paid.tags == keyed.tags && paid.headers == keyed.headers));
    CHECK(format_time(paid.created_at) == "2030-01-01T00:00:00.000000Z");
    const Page<Json> log = shop.read("log");
    CHECK((log.floor_seq == 2 && log.entries.at(1).erased && log.entries.at(2).record == 4));
    CHECK((shop.annotation("order-1", 1).value == "seen"));
    const Document ann = shop.get("profile", "ann").value();
    CHECK((ann.version == 2 && ann.doc == 2 && ann.tags == Tags{"vip"} && !shop.get("profile", "bob")));
    CHECK((Tables{shop}.open("items").get(Json::parse(R"({"id": "a"})")).value().at("n") == 1));
    CHECK(Tables{shop}.open("items").query({.partition = "a"}).items.size() == 1);
    CHECK(damage_in(shop) == "");
}

TEST_CASE("a database of format 1 opens, and its cursors, receipts, leases and consumers go on", "[sql]") {
    const Database db;
    restore(db);
    const TestScope shop = db.open(ManualClock{}).scope("shop");
    check_data(shop);
    std::string cursor;
    std::string watermark;
    std::string inside_window;
    std::istringstream{contents(backend_name() + ".cursors")} >> cursor >> watermark >> inside_window;
    CHECK(Feed{shop}.read(FeedCursor::parse(cursor)).changes.size() == 2);
    CHECK(Exporter{shop}.first({.since = Watermark::parse(watermark)}).rows == 1);
    Chunk chunk{.next = ExportCursor::parse(inside_window)};
    while (chunk.next) chunk = Exporter{shop}.next(*chunk.next);
    CHECK(chunk.end.value().watermark == Watermark::parse(watermark));
    CHECK(shop.append("order-1", "paid", keyed).seq == 1);
    CHECK(ERROR_OF(shop.acquire("worker", "second", 1h)).code() == Errc::lease_held);
    CHECK(consume(shop) == "order-1:2 order-1:3 ");
    const Table items = Tables{shop}.open("items");
    items.put(Json::parse(R"({"id": "a", "n": 2})"));
    std::string images;
    for (const ChangeRecord& record : ChangeStreams{shop}.records(items.describe().latest_stream.value())) {
        images += record.new_image.at("n").dump();
    }
    CHECK(images == "12");
    CHECK(Retention{shop}.policies().at(0).max_entries == 100);
    CHECK(Retention{shop}.holds().at(0).name == "archive");
    CHECK(shop.append("order-1", "delivered").seq == 4);
    CHECK(damage_in(shop) == "");
}

TEST_CASE("an erasure takes the receipts of format 1, to which no entry leads", "[sql]") {
    const Database db;
    restore(db);
    const Retention retention{db.open(ManualClock{}).scope("shop")};
    REQUIRE(db.integer("SELECT count(*) FROM @heads WHERE name = 'pay-1'") == 1);
    retention.erase_entry("order-1", 1);
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE name = 'pay-1'") == 0);
}

TEST_CASE("a read-only engine reads format 1 as it is", "[sql]") {
    const Database db;
    restore(db);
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
    restore(db);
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
    restore(db);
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
    restore(db);
    db.execute("INSERT INTO @meta VALUES (1, 1, 1, '00000000-0000-4000-8000-000000000000')");
    std::string cursor;
    std::istringstream{contents(backend_name() + ".cursors")} >> cursor;
    CHECK(Feed{db.open().scope("shop")}.read(FeedCursor::parse(cursor)).changes.size() == 2);
    CHECK(db.integer("SELECT sum(format) FROM @meta") == 2);
}

TEST_CASE("the tables of format 1 without their rows open as a new database", "[sql]") {
    const Database db;
    restore(db);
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
    const std::string chunk = contents(name);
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
