// Lent SQLite sessions that are on the wrong database, reconnect, or have their own idea of how long to wait.

#include <chrono>
#include <filesystem>
#include <future>
#include <stop_token>
#include <thread>

#include <weir/backends/sqlite/locks.hpp>

#include "faults/faulty_disk.hpp"
#include "faults/sqlite_helpers.hpp"

namespace weir::test::sqlite_lent {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

void check_refused(const TestScope& scope, soci::session& session) {
    const soci::transaction transaction{session};
    for (const Error& error : {ERROR_OF(scope.in(session).append("s", 1)), ERROR_OF(scope.in(session).read("s"))}) {
        CHECK(error.code() == Errc::invalid_argument);
        CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("another database"));
    }
}

TEST_CASE("a session on another SQLite database is refused", "[sqlite]") {
    const Database db;
    const Database other;
    const std::string path = db.options().location;
    static_cast<void>(other.open());
    const auto on_predecessor = db.session();
    fs::remove(path);
    const TestScope scope = db.open().scope();
    db.execute(fmt::format("VACUUM INTO '{}.copy'", path));
    fs::create_hard_link(path, path + ".link");
    const auto attaching = session_on(":memory:");
    *attaching << fmt::format("ATTACH '{}' AS ours", path);

    check_refused(scope, *other.session());
    check_refused(scope, *session_on(path + ".copy"));
    check_refused(scope, *session_on(path + ".link"));
    check_refused(scope, *session_on(":memory:"));
    check_refused(scope, *attaching);
    check_refused(scope, *on_predecessor);
    check_refused(Engine{{.location = ":memory:"}}.scope(), *db.session());
    check_refused(Engine{{.location = ":memory:"}}.scope(), *session_on(":memory:"));
}

TEST_CASE("a session on the engine's database is taken, however it came there", "[sqlite]") {
    const Database db;
    const TestScope scope = db.open().scope();
    fs::create_symlink(db.options().location, folder_of(db) / "link");
    for (const fs::path& path : {folder_of(db) / "link", folder_of(db) / "." / "test.db"}) {
        const auto session = session_on(path);
        soci::transaction transaction{*session};
        scope.in(*session).append("s", 1);
        transaction.commit();
    }
    CHECK(scope.stat("s").count == 2);

    const TestScope memory = Engine{{.location = ":memory:"}}.scope();
    memory.transact([&](soci::session& own, const auto&) { memory.in(own).append("s", 1); });
    CHECK(memory.stat("s").count == 1);
}

TEST_CASE("a lent handle lets its session close, and works on when it is open again", "[sqlite]") {
    const Database db;
    const Database other;
    static_cast<void>(other.open());
    const TestScope scope = db.open().scope();
    const auto session = db.session();
    const auto lent = scope.in(*session);
    const auto second = scope.in(*session);
    for (std::int64_t round = 0; round < 3; ++round) {
        session->begin();
        lent.append("abandoned", 1);
        second.append("abandoned", 2);
        session->reconnect();
        // A handle that had stayed open would still hold the write lock.
        REQUIRE(scope.with_timeout(2s).append("s", 1).seq == (2 * round) + 1);
        soci::transaction transaction{*session};
        lent.append("s", 2);
        lent.commit(transaction);
    }
    CHECK(scope.stat("abandoned").count == 0);

    session->close();
    CHECK(ERROR_OF(lent.read("s")).code() == Errc::invalid_argument);
    session->open(*soci::factory_sqlite3(), fmt::format("db=\"{}\"", other.options().location));
    const soci::transaction transaction{*session};
    CHECK(ERROR_OF(lent.append("s", 1)).code() == Errc::invalid_argument);
}

/// Far longer than any call here is given.
constexpr int patient_ms = 20'000;

/// The error of a call that is held up until its deadline or its stop. It must not wait for the session's timeout.
template <class Handle, class Work>
void check_gives_up(const Handle& lent, soci::session& session, const Work& work) {
    sqlite3* native = detail::sqlite::native_handle(session);
    sqlite3_busy_timeout(native, patient_ms);
    const auto too_late = detail::deadline_after(std::chrono::milliseconds{patient_ms});
    CHECK(ERROR_OF(work(lent.with_timeout(20ms))).code() == Errc::busy);
    std::stop_source stop;
    const std::jthread stopper{[&] {
        std::this_thread::sleep_for(20ms);
        stop.request_stop();
    }};
    CHECK(ERROR_OF(work(lent.with_stop(stop.get_token()))).code() == Errc::cancelled);
    CHECK(detail::SteadyClock::now() < too_late);
    CHECK(detail::sqlite::busy_timeout_of(native) == patient_ms);
}

TEST_CASE("a lent write waits as long as its call, not its session's busy timeout", "[sqlite]") {
    const Database db;
    const TestScope scope = db.open().scope();
    const auto holder = db.session();
    *holder << "BEGIN IMMEDIATE";
    const auto session = db.session();
    const soci::transaction transaction{*session};
    check_gives_up(scope.in(*session), *session, [](const auto& lent) { return lent.append("s", 1); });
    holder->rollback();
    CHECK(scope.in(*session).append("s", 1).seq == 1);
}

TEST_CASE("a lent read waits as long as its call, not its session's busy timeout", "[sqlite]") {
    const Database db;
    static_cast<void>(db.open());
    // Only outside WAL mode does a writer keep readers out.
    db.execute("PRAGMA journal_mode = DELETE");
    const auto scope = SqliteEngine{{.path = db.options().location, .read_only = true}}.scope();
    const auto holder = db.session();
    *holder << "BEGIN EXCLUSIVE";
    const auto session = db.session();
    const soci::transaction transaction{*session};
    check_gives_up(scope.in(*session), *session, [](const auto& lent) { return lent.read("s"); });
}

TEST_CASE("a lent commit waits as long as its call, not its session's busy timeout", "[sqlite]") {
    const Database db;
    const Database attached;
    attached.execute("CREATE TABLE orders (id integer)");
    const TestScope scope = db.open().scope();
    const auto session = db.session();
    *session << fmt::format("ATTACH '{}' AS shop", attached.options().location);
    soci::transaction transaction{*session};
    const auto lent = scope.in(*session);
    lent.append("s", 1);
    *session << "INSERT INTO shop.orders VALUES (1)";
    const auto reader = attached.session();
    reader->begin();
    *reader << "SELECT count(*) FROM orders";
    check_gives_up(lent, *session, [&](const auto& bounded) { bounded.commit(transaction); });
    reader->rollback();
    lent.commit(transaction);
    CHECK(scope.stat("s").count == 1);
}

TEST_CASE("a lent write does not wait in the session's own busy handler, and leaves it in place", "[sqlite]") {
    const Database db;
    const TestScope scope = db.open().scope();
    const auto holder = db.session();
    *holder << "BEGIN IMMEDIATE";
    const auto session = db.session();
    int asked = 0;
    const auto handler = [](void* count, int) { return ++*static_cast<int*>(count) * 0; };
    sqlite3_busy_handler(detail::sqlite::native_handle(*session), handler, &asked);
    session->begin();
    CHECK(ERROR_OF(scope.in(*session).with_timeout(20ms).append("s", 1)).code() == Errc::busy);
    session->rollback();
    CHECK(asked == 0);
    CHECK_THROWS(*session << "BEGIN IMMEDIATE");
    CHECK(asked == 1);
}

}  // namespace weir::test::sqlite_lent
