// Read-only engines on a SQLite database that is somebody else's.

#include <sys/fsuid.h>

#include <chrono>
#include <filesystem>

#include <weir/feed/detail/follow.hpp>

#include "faults/faulty_disk.hpp"
#include "faults/sqlite_helpers.hpp"

namespace weir::test::sqlite_readers {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Root may write anywhere, so this thread uses files as somebody else for a while. It does nothing for other users.
class Stranger {
public:
    Stranger() : before_{static_cast<uid_t>(setfsuid(65'534))} {}
    Stranger(const Stranger&) = delete;
    Stranger& operator=(const Stranger&) = delete;
    ~Stranger() { setfsuid(before_); }

private:
    uid_t before_;
};

Scope<Sqlite> reader_of(const Database& db) {
    return SqliteEngine{{.path = db.options().location, .read_only = true}}.scope();
}

TEST_CASE("a closed database is read, and no file is left beside it", "[sqlite]") {
    const fs::perms rights = GENERATE(fs::perms{0555}, fs::perms{0777});
    const Database db;
    db.open().scope().append("s", 1);
    fs::permissions(db.options().location, fs::perms{0444});
    fs::permissions(folder_of(db), rights);
    {
        const Stranger stranger;
        CHECK(ERROR_OF(db.open()).code() == Errc::read_only);
        const auto scope = reader_of(db);
        CHECK(scope.read("s").entries.size() == 1);
        CHECK(Feed{scope}.read().changes.size() == 1);
        detail::CommitWaiter{port_of(scope)}.arm({});
        CHECK(names_in(folder_of(db)) == "test.db ");
    }
    fs::permissions(folder_of(db), fs::perms::owner_all);
}

TEST_CASE("a reader sees what the owner writes later, and wakes for it", "[sqlite]") {
    const bool in_wal_mode = GENERATE(true, false);
    const Database db;
    const OtherProcess owner{[&] { db.open().scope().append("s", 1); }};
    REQUIRE(owner.run());
    if (!in_wal_mode) db.execute("PRAGMA journal_mode = DELETE");
    const Stranger stranger;
    const auto scope = reader_of(db);
    detail::CommitWaiter waiter{port_of(scope)};
    for (std::size_t count = 1; count < 4; ++count) {
        waiter.arm({});
        CHECK(scope.read("s").entries.size() == count);
        REQUIRE(owner.run());
        const auto until = detail::deadline_after(30s);
        waiter.sleep(until, {});
        CHECK(detail::SteadyClock::now() < until);
    }
}

TEST_CASE("a read that the owner overtakes with a checkpoint is made again", "[sqlite]") {
    const int reads_before = GENERATE(0, 3, 20);
    const Database db;
    const std::string record(3'000, 'x');
    const OtherProcess owner{[&] {
        db.open().scope().append("s", record);
        db.execute("DROP TABLE ballast");
        db.execute("VACUUM");
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)");
    }};
    db.execute("CREATE TABLE ballast AS SELECT randomblob(100000) AS b");
    db.open().scope().append_many("s", std::vector<Json>(50, record));
    FaultyDisk disk;
    const auto scope = reader_of(db);
    int reads = 0;
    bool overtaken = false;
    disk.watch([&](FaultyDisk::Event event, std::string_view) {
        if (event == FaultyDisk::Event::reading && reads++ == reads_before) overtaken = owner.run();
    });
    const auto entries = scope.read("s").entries;
    disk.watch({});
    CHECK(overtaken);
    CHECK(entries.size() == 51);
    CHECK(std::ranges::all_of(entries, [&](const auto& entry) { return entry.record == record; }));
}

TEST_CASE("a reader finds the commits in the log of an owner that crashed", "[sqlite]") {
    const Database db;
    const auto crash = [&] {
        static const Engine never_closed = db.open();
        never_closed.scope().append("s", 1);
    };
    REQUIRE(OtherProcess{crash}.run());
    const Stranger stranger;
    CHECK(reader_of(db).stat("s").count == 1);
}

}  // namespace weir::test::sqlite_readers
