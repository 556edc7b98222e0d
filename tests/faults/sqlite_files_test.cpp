// What a path stands for, and what happens when a database's files lose their names under an open engine.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>

#include <weir/backends/sqlite/file.hpp>
#include <weir/feed/detail/follow.hpp>

#include "faults/faulty_disk.hpp"
#include "faults/sqlite_helpers.hpp"

namespace weir::test::sqlite_files {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

class WorkingFolder {
public:
    explicit WorkingFolder(const fs::path& folder) { fs::current_path(folder); }
    WorkingFolder(const WorkingFolder&) = delete;
    WorkingFolder& operator=(const WorkingFolder&) = delete;
    ~WorkingFolder() { fs::current_path(before_); }

private:
    fs::path before_ = fs::current_path();
};

/// Counts a stream's entries on a connection that the engine has to open for it.
std::int64_t count_on_second_connection(const Scope<Sqlite>& scope) {
    std::int64_t count = 0;
    scope.transact([&](soci::session&, const auto&) { count = scope.stat("s").count; });
    return count;
}

TEST_CASE("an engine stays with its file when the working folder or a link changes", "[sqlite]") {
    const std::string path = GENERATE("test.db", "file_link", "folder_link/test.db");
    const Database db;
    const Database elsewhere;
    const WorkingFolder here{folder_of(db)};
    fs::create_symlink("test.db", "file_link");
    fs::create_symlink(".", "folder_link");
    const auto scope = SqliteEngine{{.path = path}}.scope();
    scope.append("s", 1);
    fs::remove("file_link");
    fs::remove("folder_link");
    fs::create_symlink(elsewhere.options().location, "file_link");
    fs::create_symlink(folder_of(elsewhere), "folder_link");
    fs::current_path(folder_of(elsewhere));

    CHECK(count_on_second_connection(scope) == 1);
    detail::CommitWaiter{port_of(scope)}.arm({});
    CHECK(scope.append("s", 2).seq == 2);
    CHECK(names_in(folder_of(elsewhere)).empty());
    CHECK(db.open().scope().stat("s").count == 2);
}

TEST_CASE("a URI or a connection string makes no file, unless it is spelled as a path", "[sqlite]") {
    const std::string name =
        GENERATE("file:a.db?mode=ro", "file:a.db", "a.db?mode=ro", "user=x password=hunter2", " host = hunter2",
                 "postgresql://u:hunter2@h/d", "sqlite:///a.db", "sqlite:a.db", "jdbc:sqlite:a.db", "db=a.db",
                 "Data Source=a.db", "Uid=x;Pwd=hunter2", "keepalives=1 dbname=y");
    CAPTURE(name);
    const Database db;
    const WorkingFolder here{folder_of(db)};
    for (const bool read_only : {false, true}) {
        const Error error = ERROR_OF(SqliteEngine{{.path = name, .read_only = read_only}});
        CHECK(error.code() == Errc::invalid_argument);
        CHECK_THAT(error.what(), ContainsSubstring("give the path alone") && !ContainsSubstring("hunter2"));
        CHECK(error.details().empty());
    }
    CHECK(names_in(".").empty());
    if (name.find('/') != std::string::npos) return;
    SqliteEngine{{.path = "./" + name}}.scope().append("s", 1);
    CHECK(SqliteEngine{{.path = name}}.scope().append("s", 2).seq == 2);
    CHECK(SqliteEngine{{.path = name, .read_only = true}}.scope().stat("s").count == 2);
    CHECK(names_in(".") == name + " ");
}

TEST_CASE("a name that only has a colon, an equals sign or a percent sign in it is a path", "[sqlite]") {
    const std::string name = GENERATE("day=2026-01-01.db", "backup 12:30.db", "user.db", "what?.db", "%41#.db");
    const Database db;
    const WorkingFolder here{folder_of(db)};
    SqliteEngine{{.path = name}}.scope().append("s", 1);
    CHECK(SqliteEngine{{.path = name, .read_only = true}}.scope().stat("s").count == 1);
    CHECK(names_in(".") == name + " ");
}

TEST_CASE("a SQLite library that is too old is named", "[sqlite]") {
    CHECK_NOTHROW(detail::sqlite::require_library(3'035'000));
    CHECK_THAT(ERROR_OF(detail::sqlite::require_library(3'034'001)).what(),
               ContainsSubstring("3.35 or later") && ContainsSubstring("3.34.1"));
}

enum class Mishap : std::uint8_t { deleted, renamed, replaced, folder_renamed };

void strike(Mishap mishap, const fs::path& file) {
    if (mishap == Mishap::deleted) fs::remove(file);
    if (mishap == Mishap::renamed) fs::rename(file, file.string() + ".old");
    if (mishap == Mishap::folder_renamed) fs::rename(file.parent_path(), file.parent_path().string() + ".old");
    if (mishap != Mishap::replaced) return;
    std::ofstream{file.string() + ".new"}.flush();
    fs::rename(file.string() + ".new", file);
}

void check_lost(const Error& error, Disposition disposition) {
    CHECK(error.code() == Errc::storage);
    CHECK(error.disposition() == disposition);
    CHECK_THAT(error.what(), ContainsSubstring("while it was open") && ContainsSubstring("open it again"));
}

TEST_CASE("an engine refuses every call once one of its files has lost its name", "[sqlite]") {
    const Mishap mishap = GENERATE(Mishap::deleted, Mishap::renamed, Mishap::replaced, Mishap::folder_renamed);
    const std::string suffix = GENERATE("", "-wal", "-shm");
    CAPTURE(mishap, suffix);
    const Database db;
    const fs::path folder = folder_of(db) / "data";
    fs::create_directory(folder);
    const std::string path = folder / "a.db";
    const auto scope = SqliteEngine{{.path = path}}.scope();
    scope.append("s", 1);
    const auto reader = SqliteEngine{{.path = path, .read_only = true}}.scope();
    const auto session = session_on(path);
    soci::transaction transaction{*session};
    const auto lent = scope.in(*session);
    lent.append("s", 2);

    strike(mishap, path + suffix);
    const std::string names = fs::exists(folder) ? names_in(folder) : "";
    check_lost(ERROR_OF(lent.append("s", 3)), Disposition::not_committed);
    check_lost(ERROR_OF(lent.commit(transaction)), Disposition::not_committed);
    transaction.rollback();
    check_lost(ERROR_OF(scope.append("s", 2)), Disposition::not_committed);
    check_lost(ERROR_OF(scope.read("s")), Disposition::not_committed);
    check_lost(ERROR_OF(follow(reader, "s", {.after = 1})), Disposition::not_committed);
    CHECK((fs::exists(folder) ? names_in(folder) : "") == names);
}

TEST_CASE("a deletion is noticed also in a folder that had been quiet", "[sqlite]") {
    const Database db;
    const TestScope scope = db.open().scope();
    // The folder's change time is the kernel's, so there is no clock to inject.
    std::this_thread::sleep_for(detail::sqlite::DatabaseFile::settling_time);
    scope.append("s", 1);
    fs::remove(db.options().location + "-wal");
    check_lost(ERROR_OF(scope.append("s", 2)), Disposition::not_committed);
}

TEST_CASE("a file that is deleted during the commit leaves its outcome unknown", "[sqlite]") {
    const std::string suffix = GENERATE("", "-wal", "-shm");
    const bool lend = GENERATE(false, true);
    FaultyDisk disk;
    const Database db;
    const TestScope scope = db.open().scope();
    scope.append("s", 1);
    disk.watch([&](FaultyDisk::Event event, std::string_view path) {
        if (event == FaultyDisk::Event::writing && path.ends_with("-wal")) fs::remove(db.options().location + suffix);
    });
    if (!lend) return check_lost(ERROR_OF(scope.append("s", 2)), Disposition::unknown);
    const auto session = db.session();
    soci::transaction transaction{*session};
    const auto lent = scope.in(*session);
    lent.append("s", 2);
    check_lost(ERROR_OF(lent.commit(transaction)), Disposition::unknown);
}

TEST_CASE("a follower that is asleep wakes when the file is deleted", "[sqlite]") {
    const Database db;
    const TestScope scope = db.open().scope();
    detail::CommitWaiter waiter{port_of(scope)};
    waiter.arm({});
    fs::remove(db.options().location);
    const auto until = detail::deadline_after(30s);
    waiter.sleep(until, {});
    CHECK(detail::SteadyClock::now() < until);
}

TEST_CASE("closing an engine leaves alone the log of whoever came after it", "[sqlite]") {
    const bool database_too = GENERATE(false, true);
    const Database db;
    const std::string path = db.options().location;
    // It never closes its engine, so its commit is only in its log.
    std::optional<SqliteEngine> successor;
    std::optional<OtherProcess> other{std::in_place, [&] {
                                          successor.emplace(SqliteOptions{.path = path});
                                          successor->scope().append("theirs", 1);
                                      }};
    db.open().scope().append("old", 1);
    std::optional<Engine> orphan = db.open();
    orphan->scope().append("old", 2);
    for (const char* suffix : {"-wal", "-shm"}) fs::remove(path + suffix);
    if (database_too) fs::remove(path);
    REQUIRE(other->run());
    other.reset();
    orphan.reset();
    CHECK(db.open().scope().stat("theirs").count == 1);
    CHECK(db.integer("SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
}

TEST_CASE("the commits in a deleted log are saved when the engine closes", "[sqlite]") {
    const Database db;
    {
        const TestScope scope = db.open().scope();
        scope.append("s", 1);
        for (const char* suffix : {"-wal", "-shm"}) fs::remove(db.options().location + suffix);
        check_lost(ERROR_OF(scope.append("s", 2)), Disposition::not_committed);
    }
    CHECK(db.open().scope().stat("s").count == 1);
}

}  // namespace weir::test::sqlite_files
