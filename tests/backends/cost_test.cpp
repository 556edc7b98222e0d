#include <soci/soci.h>

#include <cstdio>
#include <future>

#include <weir/changes.hpp>
#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "support/database.hpp"

namespace weir::test::cost {

constexpr std::int64_t backlog = 100'000;
constexpr std::int64_t page = 100;

/// One stream, in versions of ten entries. Direct SQL is much quicker than an unoptimised build.
void store_backlog(const Database& db) {
    db.open().scope().append("other", 0);
    db.drop_guards();
    const std::string numbers =
        fmt::format("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) ", backlog);
    db.execute(
        fmt::format("INSERT INTO @heads (id, ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state) "
                    "SELECT 9, 'big', space, '', 's', {0}, 1, {0}, 1, 0, '', state FROM @heads",
                    backlog));
    db.execute(numbers +
               "INSERT INTO @entries (head, seq, id, created_at, version, state, kind, encoding, attributes, vectors, "
               "payload) "
               "SELECT 9, i, id, created_at, 0, 0, kind, encoding, attributes, vectors, payload FROM n, (SELECT * FROM "
               "@entries LIMIT 1) e");
    db.execute(numbers +
               "INSERT INTO @feed (ns, version, run, stamp, head, first_seq, last_seq, origin_site, origin_version) "
               "SELECT 'big', i / 10, 0, i, 9, i - 9, i, '', 0 FROM n WHERE i % 10 = 0");
    if (dbms() == Dbms::postgres) db.execute("ANALYZE @entries, @feed, @heads");
}

/// Each way to read one page, from the start and from the middle.
std::vector<std::function<std::size_t()>> page_reads(const TestScope& scope) {
    std::vector<std::function<std::size_t()>> reads;
    for (const std::int64_t at : {std::int64_t{0}, backlog / 2}) {
        reads.emplace_back([=] { return scope.read("s", {.after = at, .limit = page}).entries.size(); });
        reads.emplace_back(
            [=] { return scope.read_backwards("s", {.before = backlog - at, .limit = page}).entries.size(); });
        reads.emplace_back(
            [=, from = Feed{scope}.after(at / 10)] { return Feed{scope}.read(from, {.limit = page}).changes.size(); });
    }
    return reads;
}

/// Takes one of SQLite's counters from every statement on the session, and resets it.
std::int64_t take_counter(soci::session& session, int counter) {
    sqlite3* db = detail::sqlite::native_handle(session);
    std::int64_t total = 0;
    for (sqlite3_stmt* one = sqlite3_next_stmt(db, nullptr); one != nullptr; one = sqlite3_next_stmt(db, one)) {
        total += sqlite3_stmt_status(one, counter, 1);
    }
    return total;
}

TEST_CASE("a page takes steps in proportion to its size, and sorts nothing", "[sqlite]") {
    const Database db;
    store_backlog(db);
    const auto session = db.session();
    const soci::transaction transaction{*session};
    for (const auto& read : page_reads(db.open().scope("big").in(*session))) {
        take_counter(*session, SQLITE_STMTSTATUS_VM_STEP);
        CHECK(read() == page);
        // A row takes some 30 steps; a scan of the backlog would take millions.
        const std::int64_t steps = take_counter(*session, SQLITE_STMTSTATUS_VM_STEP);
        CHECK(steps > page);
        CHECK(steps < 45 * page);
        CHECK(take_counter(*session, SQLITE_STMTSTATUS_SORT) == 0);
    }
}

/// The rows that the plan's scans of `entries` looked at.
std::int64_t entries_visited(const Json& plan) {
    std::int64_t rows = 0;
    if (plan.value("Relation Name", "") == "entries") {
        rows = (plan.value("Actual Rows", 0) + plan.value("Rows Removed by Filter", 0)) * plan.value("Actual Loops", 0);
    }
    for (const Json& child : plan.value("Plans", Json::array())) rows += entries_visited(child);
    return rows;
}

TEST_CASE("a page visits only its own rows, in the custom and the generic plan", "[postgres][direct]") {
    const Database db;
    store_backlog(db);
    const auto session = db.session();
    PGconn* native = detail::postgres::native_handle(*session);
    const auto run = [&](const std::string& text) {
        const detail::postgres::Owned<PGresult> result{PQexec(native, text.c_str())};
        REQUIRE(std::string{PQresultErrorMessage(result.get())}.empty());
        return PQntuples(result.get()) > 0 ? std::string{PQgetvalue(result.get(), 0, 0)} : "";
    };
    for (const bool backwards : {false, true}) {
        run("DEALLOCATE ALL; PREPARE page (text, int8, text, text, int8, int8, int8, int8) AS " +
            db.sql(detail::postgres::Connection::read_entries_statement(backwards).text));
        for (const char* mode : {"force_custom_plan", "force_generic_plan"}) {
            for (const std::int64_t from : {backwards ? backlog : 1, backlog / 2}) {
                CAPTURE(backwards, mode, from);
                run(fmt::format("SET plan_cache_mode = {}", mode));
                const std::string plan = run(
                    fmt::format("EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE page ('big', 23, '', 's', {}, {}, 0, 1000000)",
                                from, page));
                CHECK(entries_visited(Json::parse(plan)[0]["Plan"]) == page);
            }
        }
    }

    const soci::transaction transaction{*session};
    const auto fetched = [&] {
        return std::stoll(run(fmt::format(
            "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE schemaname = '{}' "
            "AND relname IN ('entries', 'feed')",
            db.options().schema)));
    };
    for (const auto& read : page_reads(db.open().scope("big").in(*session))) {
        const long long before = fetched();
        CHECK(read() == page);
        CHECK(fetched() - before >= page);
        CHECK(fetched() - before <= page + 30);  // the feed adds its runs, and one short look ahead
    }
}

TEST_CASE("a page that its byte limit ends visits few rows beyond it", "[postgres][direct]") {
    const Database db;
    const TestScope shop = db.open().scope();
    const std::vector<Json> records(1'000, std::string(998, 'x'));
    // Each way of writing must note the stream's largest entry, which a later, smaller one must not lower.
    shop.append("lone", records.front());
    shop.append("many", 0);
    shop.append_many("many", records);
    shop.append_many("planned", records, {.idempotency_key = "once"});
    for (const char* stream : {"lone", "many", "planned"}) {
        shop.append(stream, 0);
        shop.append(stream, 0, {.idempotency_key = stream});
    }
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE largest = 1000") == 3);

    const auto session = db.session();
    const soci::transaction transaction{*session};
    const auto fetched = [&] {
        long long rows = 0;
        *session << "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = '" +
                        db.sql("@entries") + "'::regclass",
            soci::into(rows);
        return rows;
    };
    const auto lent = shop.in(*session);
    const long long before = fetched();
    CHECK(lent.read("many", {.after = 1, .max_bytes = 5'000}).entries.size() == 5);
    CHECK(lent.read_backwards("planned", {.before = 900, .max_bytes = 5'000}).entries.size() == 5);
    CHECK(fetched() - before >= 10);
    CHECK(fetched() - before <= 40);  // each fetches ten sizes, and then six entries
}

TEST_CASE("round trips do not grow with the size of a call", "[postgres][direct]") {
    const Database db;
    char* text = nullptr;
    std::size_t size = 0;
    std::FILE* trace = open_memstream(&text, &size);
    const auto round_trips = [&](const std::function<void()>& work) {
        REQUIRE(std::fflush(trace) == 0);
        std::size_t at = size;
        work();
        REQUIRE(std::fflush(trace) == 0);
        int count = 0;
        while ((at = std::string_view{text, size}.find("\tReadyForQuery\t", at + 1)) != std::string_view::npos) ++count;
        return count;
    };
    {
        const auto shop = Engine{{Dbms::postgres, db.options().location, db.options().schema, 1}}.scope();
        shop.transact(
            [&](soci::session& only, const TestScope&) { PQtrace(detail::postgres::native_handle(only), trace); });
        const auto batch_of = [&](int members) {
            auto batch = shop.batch();
            batch.fence({.kind = "head", .key = "none", .version = absent}).idempotency_key(std::to_string(members));
            for (int i = 0; i < members; i += 2)
                batch.append(std::to_string(i), i).create("head", fmt::format("{}/{}", members, i), i);
            batch.commit();
        };
        CHECK(round_trips([&] { shop.append("s", 1); }) == 1);
        CHECK(round_trips([&] { shop.append("s", 2, {.expected_seq = 2}); }) == 1);
        CHECK(round_trips([&] { shop.append_many("s", std::vector<Json>(1'000, 3)); }) == 1);
        CHECK(round_trips([&] { shop.append_many("new", std::vector<Json>(1'000, 3), {.expected_seq = 1}); }) == 1);
        CHECK(round_trips([&] { batch_of(2); }) == 2);
        CHECK(round_trips([&] { batch_of(1'000); }) == 2);
        CHECK(round_trips([&] { CHECK(shop.read("s").entries.size() == 1'000); }) == 1);
        CHECK(round_trips([&] { CHECK(shop.read("s", {.after = 1'002}).entries.empty()); }) == 1);
        const Table table = Tables{shop}.create("items", {.stream = StreamOptions{.shards = 1}});
        const auto put = [&](int value) { return round_trips([&] { table.put({{"id", "a"}, {"n", value}}); }); };
        CHECK(std::vector{put(1), put(2)} == std::vector{3, 2});
        const StreamId stream = *table.describe().latest_stream;
        const std::string child = table.roll_over(ChangeStreams{shop}.describe(stream).shards.at(0).id);
        CHECK(std::vector{put(3), put(4)} == std::vector{3, 2});
        const ChangeStreams streams{shop};
        CHECK(streams.read(streams.iterator(stream, child, ShardStart::trim_horizon())).records.size() == 2);
        const FeedCursor end = Feed{shop}.now();
        CHECK(round_trips([&] { CHECK(Feed{shop}.read(end).caught_up); }) == 1);
    }
    CHECK(std::fclose(trace) == 0);
    std::free(text);
}

}  // namespace weir::test::cost
