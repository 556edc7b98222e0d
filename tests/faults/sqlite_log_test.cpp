// SQLite's log: who may checkpoint it, how long it grows, and when it is synced.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>
#include <vector>

#include <weir/backends/sql/housekeeping.hpp>
#include <weir/backends/sqlite/native.hpp>
#include <weir/ledger/detail/port_calls.hpp>

#include "faults/faulty_disk.hpp"
#include "faults/sqlite_helpers.hpp"

namespace weir::test::sqlite_log {

using Event = FaultyDisk::Event;
constexpr std::size_t mebibyte = std::size_t{1} << 20U;

std::uintmax_t log_size(const Database& db) { return std::filesystem::file_size(db.options().location + "-wal"); }

bool succeeds(soci::session& session, const char* text) {
    return sqlite3_exec(detail::sqlite::native_handle(session), text, nullptr, nullptr, nullptr) == SQLITE_OK;
}

TEST_CASE("no writer can start while weir copies the log into the database", "[sqlite]") {
    enum class Path : std::uint8_t { append, loan, vacuum, closing };
    const Path path = GENERATE(Path::append, Path::loan, Path::vacuum, Path::closing);
    CAPTURE(path);
    FaultyDisk disk;
    const Database db;
    std::optional<TestScope> scope = db.open().scope();
    const std::string record(mebibyte / 2, 'x');
    if (path == Path::vacuum) {
        db.execute("CREATE TABLE ballast AS SELECT randomblob(18000000) AS b");
        db.execute("CREATE TABLE kept AS SELECT randomblob(18000000) AS b");
        db.execute("DROP TABLE ballast");
    }
    int pages = 0;
    int writers_admitted = 0;
    disk.watch([&](Event event, std::string_view file) {
        if (event != Event::writing || !file.ends_with(".db") || pages++ % 50 != 0) return;
        writers_admitted += succeeds(*session_on(db.options().location), "BEGIN IMMEDIATE; ROLLBACK") ? 1 : 0;
    });
    for (int i = 0; path == Path::append && i < 40; ++i) scope->append("s", record);
    if (path == Path::loan) {
        scope->transact(
            [](soci::session& session, const auto&) { session << "CREATE TABLE t AS SELECT randomblob(18000000)"; });
    }
    if (path == Path::vacuum) port_of(*scope).perform(detail::ReclaimSpace{.pages = 10'000});
    if (path == Path::closing) scope.reset();
    disk.watch({});
    CHECK(pages > 0);
    CHECK(writers_admitted == 0);
}

TEST_CASE("weir does not checkpoint when another writer gets in right after its commit", "[sqlite]") {
    FaultyDisk disk;
    const Database db;
    const TestScope scope = db.open().scope();
    const auto rival = session_on(db.options().location);
    int pages = 0;
    disk.watch([&](Event event, std::string_view file) {
        if (event == Event::write_lock_released) succeeds(*rival, "BEGIN IMMEDIATE");
        if (event == Event::writing && file.ends_with(".db")) ++pages;
    });
    scope.transact(
        [](soci::session& session, const auto&) { session << "CREATE TABLE t AS SELECT randomblob(20000000)"; });
    disk.watch({});
    CHECK(pages == 0);
    REQUIRE(succeeds(*rival, "ROLLBACK"));
    scope.append("s", 1);
    CHECK(std::filesystem::file_size(db.options().location) > 20'000'000);
}

TEST_CASE("a commit is acknowledged though the checkpoint after it fails", "[sqlite]") {
    FaultyDisk disk;
    const Database db;
    const TestScope scope = db.open().scope();
    disk.watch([&](Event event, std::string_view file) {
        if (event == Event::writing && file.ends_with(".db")) disk.fail_after(0, false);
    });
    const std::string record(mebibyte / 2, 'x');
    for (std::int64_t seq = 1; seq <= 40; ++seq) CHECK(scope.append("s", record).seq == seq);
    disk.watch({});
    CHECK(disk.repair());
    CHECK(scope.stat("s", {.recount = true}).count == 40);
}

TEST_CASE("the log stays short while readers here and in another process never pause", "[sqlite]") {
    const Database db;
    const SqliteOptions options{.path = db.options().location, .durability = Durability::relaxed};
    const auto read = [](const auto& scope) { return scope.read("s0", {.limit = 20}).entries.size(); };
    const OtherProcess other{[&] {
        static const auto scope = SqliteEngine{options}.scope().with<BytesCodec>();
        for (int i = 0; i < 20; ++i) read(scope);
    }};
    const auto scope = SqliteEngine{options}.scope().with<BytesCodec>();
    const std::string record(mebibyte / 8, 'x');
    std::atomic<bool> other_failed = false;
    {
        std::vector<std::jthread> readers;
        readers.emplace_back([&](const std::stop_token& stop) {
            while (!stop.stop_requested() && !other_failed) other_failed = !other.run();
        });
        std::vector<std::jthread> writers;
        for (int i = 0; i < 4; ++i) {
            readers.emplace_back([&](const std::stop_token& stop) {
                while (!stop.stop_requested()) read(scope);
            });
            writers.emplace_back([&, stream = fmt::format("s{}", i)] {
                for (int n = 0; n < 400; ++n) scope.append(stream, record);
            });
        }
    }
    CHECK(!other_failed);
    // 200 MiB were written. A log that has ever been longer than 64 MiB is cut to just that.
    CHECK(log_size(db) < 64 * mebibyte);
}

TEST_CASE("a long reader is waited for once, and the log shrinks when it has gone", "[sqlite]") {
    FaultyDisk disk;
    const Database db;
    const auto scope = db.open().scope().with<BytesCodec>();
    const auto reader = db.session();
    reader->begin();
    REQUIRE(succeeds(*reader, "SELECT count(*) FROM weir_meta"));
    const std::string record(mebibyte / 2, 'x');
    while (log_size(db) < 50 * mebibyte) scope.append("s", record);

    // Waiting would mean trying again and again; one try for each 16 MB is left.
    const int tries_before = disk.checkpoints();
    const std::uintmax_t size_before = log_size(db);
    while (log_size(db) < 68 * mebibyte) scope.append("s", record);
    CHECK(static_cast<std::uintmax_t>(disk.checkpoints() - tries_before) <=
          (log_size(db) - size_before) / 16'000'000 + 1);

    reader->rollback();
    for (int i = 0; i < 40; ++i) scope.append("s", record);
    CHECK(log_size(db) <= 64 * mebibyte);
}

TEST_CASE("a commit reaches the log in a few large writes, unless the VFS is not SQLite's own", "[sqlite]") {
    const bool own = GENERATE(true, false);
    const Durability durability = GENERATE(Durability::full, Durability::relaxed);
    FaultyDisk disk{own ? "unix" : "another"};
    const Database db;
    const auto scope =
        SqliteEngine{{.path = db.options().location, .durability = durability}}.scope().with<BytesCodec>();
    const auto reader = db.open().scope().with<BytesCodec>();
    int writes = 0;
    disk.watch(
        [&](Event event, std::string_view file) { writes += event == Event::writing && file.ends_with("-wal"); });
    const std::string record(mebibyte, 'x');
    scope.append("s", record);
    disk.watch({});
    CHECK((own ? writes <= 10 : writes > 500));
    CHECK(reader.read("s").entries.at(0).record == record);
}

TEST_CASE("a transaction that outgrows the cache is whole after a power cut", "[sqlite]") {
    FaultyDisk disk;
    const Database db;
    const Database restarted;
    // Pages that went to the log early and changed again make the commit rewrite its checksums.
    db.open().scope().transact([&](soci::session& session, const TestScope& scope) {
        session << "PRAGMA cache_size = 10";
        for (int i = 0; i < 50; ++i) scope.append(std::to_string(i % 5), std::string(5'000, 'x'));
        disk.watch([&](Event event, std::string_view) {
            if (event != Event::write_lock_released) return;
            disk.copy_survivors(db.options().location, restarted.options().location, FaultyDisk::Unsynced::lost);
            disk.fail_after(0, true);
        });
    });
    disk.watch({});
    disk.repair();
    CHECK(restarted.open().scope().stat("4", {.recount = true}).count == 10);
}

TEST_CASE("a replay is synced, though its first attempt was not", "[sqlite]") {
    enum class First : std::uint8_t { relaxed, lent, checkpointed };
    const First first = GENERATE(First::relaxed, First::lent, First::checkpointed);
    CAPTURE(first);
    FaultyDisk disk;
    const Database db;
    const Database restarted;
    const auto append = [](const auto& scope) { return scope.append("s", 1, {.idempotency_key = "k"}).seq; };
    const auto after_power_cut = [&] {
        disk.copy_survivors(db.options().location, restarted.options().location, FaultyDisk::Unsynced::lost);
        return restarted.open().scope().stat("s").count;
    };
    const TestScope scope = db.open().scope();
    if (first == First::relaxed) {
        append(SqliteEngine{{.path = db.options().location, .durability = Durability::relaxed}}.scope());
    } else {
        const auto session = db.session();
        *session << "PRAGMA synchronous = OFF";
        session->begin();
        append(scope.in(*session));
        session->commit();
        if (first == First::checkpointed) REQUIRE(succeeds(*session, "PRAGMA wal_checkpoint(TRUNCATE)"));
    }
    REQUIRE(after_power_cut() == 0);

    disk.fail_syncs();
    CHECK(ERROR_OF(append(scope)).disposition() == Disposition::unknown);
    disk.repair();
    CHECK(append(scope) == 1);
    CHECK(after_power_cut() == 1);
}

}  // namespace weir::test::sqlite_log
