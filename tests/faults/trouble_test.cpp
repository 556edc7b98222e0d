// Trouble that an engine must outlive: a failed leader, the user's code, a power cut, a full disk, a busy database.

#include <soci/soci.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <latch>
#include <new>
#include <thread>

#include "faults/faulty_disk.hpp"
#include "faults/footprint.hpp"
#include "support/fixtures/mongodb.hpp"

namespace weir::test::trouble {

using namespace std::chrono_literals;

/// Runs eight appends at once, behind a commit that is held until they have started. `fail` stands for the next one.
std::vector<std::optional<Error>> append_in_group(const Database& db, const std::string& ns,
                                                  const std::function<void(const std::function<void()>&)>& fail) {
    constexpr std::ptrdiff_t callers = 8;
    std::latch leading{1};
    std::latch started{callers};
    std::atomic<int> commits = 0;
    AnyBackend::Options route = db.options();
    route.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        const int commit = commits++;
        if (commit == 0) {
            leading.count_down();
            started.wait();
        }
        commit == 1 ? fail(proceed) : proceed();
    };
    const TestScope scope = Engine{route}.scope(ns);
    std::vector<std::optional<Error>> errors(callers);
    std::vector<std::jthread> threads;
    // Nobody joins a leader that can be stopped.
    const std::stop_source stop;
    threads.emplace_back([&] { scope.with_stop(stop.get_token()).append("first", 0); });
    leading.wait();
    for (std::size_t i = 0; i < errors.size(); ++i) {
        threads.emplace_back([&, i] {
            started.count_down();
            errors[i] = failure_of([&] { return scope.append(fmt::format("s{}", i), 1); });
        });
    }
    threads.clear();
    scope.append("afterwards", 1);
    return errors;
}

TEST_CASE("each call of a group learns the truth when its leader fails") {
    enum class Failure : std::uint8_t { rolled_back, reply_lost, unexplained };
    const Failure failure = GENERATE(Failure::rolled_back, Failure::reply_lost, Failure::unexplained);
    const Database db;
    const Engine witness = db.open();
    const auto fail = [&](const std::function<void()>& proceed) {
        if (failure == Failure::rolled_back) throw Error{Errc::unavailable, "injected"};
        proceed();
        if (failure == Failure::unexplained) throw std::bad_alloc{};
        throw Error{Errc::unavailable, "injected", {}, Disposition::unknown};
    };
    // A caller may start too late to join, so this goes on until the failed commit was seen to be a group's.
    bool was_group = false;
    for (int round = 0; round < 100 && !was_group; ++round) {
        const std::string ns = fmt::format("n{}", round);
        const std::vector<std::optional<Error>> errors = append_in_group(db, ns, fail);
        int failed = 0;
        for (std::size_t i = 0; i < errors.size(); ++i) {
            INFO(describe(errors[i]));
            const bool absent = errors[i] && errors[i]->disposition() == Disposition::not_committed;
            CHECK(witness.scope(ns).stat(fmt::format("s{}", i), {.recount = true}).count == (absent ? 0 : 1));
            failed += errors[i] ? 1 : 0;
        }
        CHECK(damage_in(witness.scope(ns)) == "");
        was_group = failure == Failure::rolled_back ? failed == 0 : failed > 1;
    }
    CHECK(was_group);
}

/// Counts down the calls of the user's code, and throws from one.
struct Tripwire {
    static inline int calls_left = -1;

    static void cross() {
        if (calls_left >= 0 && calls_left-- == 0) throw std::runtime_error{"the record says hunter2"};
    }
};

struct TrippedCodec : JsonCodec {
    static Encoded encode(const Json& record, const Limits& limits) {
        Tripwire::cross();
        return JsonCodec::encode(record, limits);
    }
};

struct TrippedClock {
    static Timestamp now() {
        Tripwire::cross();
        return SystemClock::now();
    }
};

EngineOptions tripped_options() {
    const auto cross = [](const auto&...) { Tripwire::cross(); };
    EngineOptions options{.screen = cross, .on_change = cross, .on_effect_error = cross, .observer = cross};
    options.kinds["note"] = {.prepare_create = cross, .prepare_update = cross, .after_create = cross};
    options.embedders["model"].embed = [](std::span<const std::string_view> texts) {
        Tripwire::cross();
        return std::vector<std::vector<float>>(texts.size(), {1.0F});
    };
    return options;
}

TEST_CASE("a write is all or nothing when any hook, codec, embedder or clock throws") {
    const Database db;
    const StreamEngine<AnyBackend, TrippedClock, TrippedCodec> engine{db.options(), tripped_options()};
    std::string whole;
    int refused = 0;
    int harmless = 0;
    for (int step = -1;; ++step) {
        const auto scope = engine.scope(fmt::format("n{}", step));
        scope.create("note", "old", 1);
        const Footprint before{scope.with<JsonCodec>()};
        Tripwire::calls_left = step;
        const std::optional<Error> error = failure_of([&] {
            auto batch = scope.batch();
            batch.append("s", 1, {.kind = "note", .embed = true}).append("s", 2).idempotency_key("k");
            return batch.update("note", "old", 2, 1).create("note", "new", 1).commit();
        });
        if (std::exchange(Tripwire::calls_left, -1) >= 0) break;
        INFO("step " << step << ": " << describe(error));
        const std::string change = Footprint{scope.with<JsonCodec>()}.since(before);
        if (step < 0) whole = change;
        CHECK(change == (error ? "" : whole));
        ++(error ? refused : harmless);
        if (!error) continue;
        CHECK(error->code() == Errc::callback_failed);
        CHECK(error->disposition() == Disposition::not_committed);
        CHECK(std::string_view{error->what()}.find("hunter2") == std::string_view::npos);
    }
    CHECK(refused >= 10);
    CHECK(harmless >= 4);
}

/// Writes until the power fails at a random step, restarts from what was on the disk, and gives the number of
/// acknowledged batches that are gone.
std::int64_t batches_lost_to_power_cut(std::mt19937& random, bool disk_lies, std::int64_t& acknowledged_in_all) {
    FaultyDisk disk;
    const Database db;
    const Database restarted;
    std::int64_t acknowledged = 0;
    FeedCursor served;
    if (disk_lies) disk.ignore_syncs();
    disk.fail_after(static_cast<int>(disk_lies ? 300 : random() % 700), true);
    const std::optional<Error> cut = failure_of([&] {
        // Closing the last connection moves the log into the database, so checkpoints are cut short too.
        for (;;) {
            const TestScope scope = db.open().scope();
            for (auto writes = 1 + (random() % 12); writes > 0; --writes) {
                const std::string record(random() % 9'000, 'x');
                scope.with<BytesCodec>().batch().append("a", record).append("b", record).commit();
                ++acknowledged;
                served = Feed{scope}.now();
            }
        }
    });
    REQUIRE(disk.repair());
    const auto fate = disk_lies ? FaultyDisk::Unsynced::lost : static_cast<FaultyDisk::Unsynced>(random() % 3);
    disk.copy_survivors(db.options().location, restarted.options().location, fate,
                        static_cast<std::uint32_t>(random()));
    const TestScope scope = restarted.open().scope();
    const std::int64_t stored = scope.stat("a", {.recount = true}).count;
    INFO(describe(cut));
    acknowledged_in_all += acknowledged;
    if (stored < acknowledged) return acknowledged - stored;
    REQUIRE(stored <= acknowledged + (cut->disposition() == Disposition::unknown ? 1 : 0));
    REQUIRE(scope.stat("b", {.recount = true}).count == stored);
    REQUIRE(static_cast<std::int64_t>(Feed{scope}.read(served).changes.size()) == 2 * (stored - served.version()));
    REQUIRE(scope.append("a", 1).seq == stored + 1);
    REQUIRE(damage_in(scope) == "");
    return 0;
}

TEST_CASE("a power cut loses no acknowledged write", "[sqlite]") {
    std::mt19937 random{seed()};
    const int rounds = soaking() ? 1'000 : 40;
    std::int64_t acknowledged = 0;
    for (int round = 0; round < rounds; ++round) {
        CAPTURE(round);
        REQUIRE(batches_lost_to_power_cut(random, false, acknowledged) == 0);
    }
    fmt::print("{} power cuts, {} acknowledged batches, none lost\n", rounds, acknowledged);
    CHECK(acknowledged > rounds);
}

TEST_CASE("the same power cut does lose writes on a disk that ignores syncs", "[sqlite]") {
    std::mt19937 random{seed()};
    std::int64_t acknowledged = 0;
    CHECK(batches_lost_to_power_cut(random, true, acknowledged) > 0);
}

TEST_CASE("a full disk gives storage_full, and the engine goes on once there is room") {
    std::optional<FaultyDisk> disk;
    if (dbms() == Dbms::sqlite) disk.emplace();
    const Database db;
    const TestScope scope = db.open().scope();
    scope.append("s", 1);
    const Footprint before{scope};
    std::optional<mongo::FailPoint> full;
    if (disk) {
        disk->fill_up();
    } else if (dbms() == Dbms::mongodb) {
        full.emplace(db, R"("failCommands": ["insert"], "errorCode": 14031)", 2);
    } else {
        // What the server raises when it cannot extend a table.
        db.execute("CREATE FUNCTION @no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'");
        db.execute("CREATE TRIGGER no_room BEFORE INSERT ON @entries FOR EACH ROW EXECUTE FUNCTION @no_room()");
    }
    const Json large = std::string(100'000, 'x');
    for (const Error& error : {ERROR_OF(scope.append("s", large)),
                               ERROR_OF(scope.batch().append("s", 2).create("note", "d", large).commit())}) {
        CHECK(error.code() == Errc::storage_full);
        CHECK(error.disposition() == Disposition::not_committed);
    }
    CHECK(scope.read("s").entries.size() == 1);
    CHECK(Footprint{scope}.since(before) == "");
    if (disk) disk->repair();
    if (dbms() == Dbms::postgres) db.execute("DROP FUNCTION @no_room CASCADE");
    CHECK(scope.append("s", large).seq == 2);
    CHECK(damage_in(scope) == "");
}

TEST_CASE("a locked database gives busy, serves reads, and takes the write once it is free") {
    const Database db;
    const TestScope scope = db.open().scope();
    scope.append("s", 1);
    const auto session = db.session();
    soci::transaction holder{*session};
    scope.in(*session).append("s", 2);
    const Error error = ERROR_OF(scope.with_timeout(400ms).append("s", 3));
    CHECK(error.code() == Errc::busy);
    CHECK(error.retryable());
    CHECK(error.disposition() == Disposition::not_committed);
    CHECK(Feed{scope}.read().changes.size() == 1);
    holder.rollback();
    CHECK(scope.append("s", 3).seq == 2);
}

TEST_CASE("an exhausted pool gives busy, and the engine goes on once a connection is free") {
    const Database db;
    AnyBackend::Options route = db.options();
    route.connections = 1;
    const TestScope scope = Engine{route}.scope();
    std::latch taken{1};
    std::latch tried{1};
    std::jthread holder{[&] {
        scope.transact([&](soci::session&, const auto&) {
            taken.count_down();
            tried.wait();
        });
    }};
    taken.wait();
    const TestScope hurried = scope.with_timeout(50ms);
    const std::array errors{failure_of([&] { return hurried.read("s"); }),
                            failure_of([&] { return hurried.append("s", 1); })};
    tried.count_down();
    holder.join();
    for (const std::optional<Error>& error : errors) CHECK(describe(error).starts_with("busy (not_committed)"));
    CHECK(scope.append("s", 1).seq == 1);
}

TEST_CASE("an engine goes on after the server has ended all its sessions", "[postgres]") {
    const Database db;
    AnyBackend::Options route = db.options();
    route.location +=
        (route.location.find('?') == std::string::npos ? "?application_name=" : "&application_name=") + route.schema;
    const TestScope scope = Engine{route}.scope();
    scope.append("s", 1);
    CHECK(db.integer(fmt::format("SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity WHERE "
                                 "application_name = '{}'",
                                 route.schema)) == 1);
    CHECK(scope.append("s", 2).seq == 2);
}

TEST_CASE("the log stays bounded while views and an export are paused", "[sqlite]") {
    const Database db;
    const auto scope = db.open().scope().with<BytesCodec>();
    const std::string record(std::size_t{256} << 10U, 'x');
    for (int i = 0; i < 4; ++i) scope.append("s", record);
    auto entries = scope.entries("s", {.limit = 2});
    auto changes = Feed{scope}.changes({}, {.limit = 2});
    REQUIRE((*entries.begin()).seq == 1);
    REQUIRE((*changes.begin()).seq == 1);
    auto window = Exporter{scope}.window({.chunk_bytes = chunk_bytes_min});
    REQUIRE((*window.begin()).next.has_value());
    const auto log_after_48_mib = [&] {
        for (int i = 0; i < 192; ++i) scope.append("t", record);
        return std::filesystem::file_size(db.options().location + "-wal") >> 20U;
    };
    CHECK(log_after_48_mib() < 18);

    // For contrast: a reader that does hold its snapshot.
    const auto session = db.session();
    const soci::transaction reader{*session};
    REQUIRE(scope.in(*session).stat("s").head_seq == 4);
    CHECK(log_after_48_mib() >= 40);
}

}  // namespace weir::test::trouble
