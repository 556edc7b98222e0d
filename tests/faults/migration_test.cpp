#include <chrono>
#include <latch>
#include <set>
#include <thread>

#include <weir/backends/postgres/driver.hpp>
#include <weir/backends/sqlite/driver.hpp>

#include "faults/faulty_disk.hpp"
#include "faults/harness.hpp"
#include "faults/proxy.hpp"

namespace weir::test::migrating {

using detail::sql::Migration;

/// Adds a column and a table, and changes rows, and admits the present release still.
const Migration additive{{3, 1, 1},
                         {"ALTER TABLE @heads ADD COLUMN colour text", "ALTER TABLE @entries ADD COLUMN weight bigint",
                          "CREATE TABLE @later (n bigint)", "INSERT INTO @later VALUES (2)"}};
const Migration next{{4, 1, 1}, {"INSERT INTO @later VALUES (3)"}};

/// A connection of a later release, which knows further migrations.
class LaterRelease {
public:
    explicit LaterRelease(const AnyBackend::Options& at) {
        if (at.dbms == Dbms::sqlite) {
            connect<detail::sqlite::Driver>(SqliteOptions{.path = at.location});
        } else {
            connect<detail::postgres::Driver>(PostgresOptions{.uri = at.location, .schema = at.schema});
        }
    }

    /// The list starts with the present format, which is stored already and so needs no statements here.
    void open(std::vector<Migration> further, detail::sql::OpenMode mode = {}) const {
        further.insert(further.begin(), Migration{detail::current_format});
        open_(further, mode);
    }

private:
    template <class Driver, class Options>
    void connect(const Options& options) {
        const Call call{.deadline = detail::deadline_after(std::chrono::seconds{60})};
        const auto driver = std::make_shared<Driver>(options);
        open_ = [driver, call, connection = std::shared_ptr{driver->open(call)}](const auto& steps, auto mode) {
            detail::sql::open_format(*connection, steps, mode, call);
        };
    }

    std::function<void(const std::vector<Migration>&, detail::sql::OpenMode)> open_;
};

TEST_CASE("an older program runs on after an additive migration, and can open the database anew", "[sql]") {
    const Database db;
    const TestScope running = db.open().scope();
    const auto work = [](const TestScope& scope, std::int64_t round) {
        CHECK(scope.append("s", 1).seq == (2 * round) - 1);
        scope.batch().append("s", 2).create("note", std::to_string(round), 1).commit();
        CHECK(scope.read("s").head_seq == 2 * round);
        CHECK(static_cast<std::int64_t>(Feed{scope}.read().changes.size()) == 3 * round);
        CHECK(damage_in(scope) == "");
    };
    work(running, 1);
    LaterRelease{db.options()}.open({additive, next});
    CHECK(db.integer("SELECT format FROM @meta") == 4);
    work(running, 2);
    work(db.open().scope(), 3);
}

TEST_CASE("a migration that excludes older writers leaves them reading, and refuses them untouched", "[sql]") {
    const Database db;
    const LaterRelease older{db.options()};
    const TestScope running = db.open().scope();
    LaterRelease{db.options()}.open({{{3, 1, 3}, additive.statements}});
    CHECK(ERROR_OF(db.open()).code() == Errc::unsupported_format);
    CHECK(ERROR_OF(running.append("s", 1)).code() == Errc::unsupported_format);
    CHECK_NOTHROW(older.open({}, {.read_only = true}));
    older.open({{{3, 1, 3}}, {{4, 4, 4}}});
    CHECK(failure_of([&] { older.open({}, {.read_only = true}); }).value().code() == Errc::unsupported_format);
    CHECK(db.integer("SELECT format FROM @meta") == 4);
}

TEST_CASE("a reader never migrates", "[sql]") {
    const Database db;
    const LaterRelease later{db.options()};
    CHECK(failure_of([&] { later.open({additive}, {.read_only = true}); }).value().code() == Errc::unsupported_format);
    CHECK(db.integer("SELECT format FROM @meta") == 2);
}

TEST_CASE("programs that migrate at once apply each step once", "[sql]") {
    const Database db;
    std::array<std::optional<Error>, 4> errors;
    std::latch opened{4};
    std::vector<std::jthread> threads;
    for (std::optional<Error>& error : errors) {
        threads.emplace_back([&] {
            std::optional<LaterRelease> later;
            error = failure_of([&] { later.emplace(db.options()); });
            opened.arrive_and_wait();
            if (later) error = failure_of([&] { later->open({additive, next}); });
        });
    }
    threads.clear();
    for (const std::optional<Error>& error : errors) CHECK(describe(error) == "success");
    CHECK(db.integer("SELECT sum(n) FROM @later") == 5);
}

TEST_CASE("a migration that is interrupted at any step leaves a whole format, and the next start finishes it",
          "[sql]") {
    std::optional<FaultyDisk> disk;
    if (dbms() == Dbms::sqlite) disk.emplace();
    std::set<std::int64_t> formats;
    for (int step = 0;; step += soaking() || disk ? 1 : 3) {
        CAPTURE(step);
        const Database db;
        db.open().scope().append("s", 1);
        std::optional<Proxy> proxy;
        AnyBackend::Options route = db.options();
        if (!disk) route.location = proxy.emplace(route.location).uri();
        {
            const LaterRelease interrupted{route};
            disk ? disk->fail_after(step, true)
                 : proxy->arm({.messages = step, .moment = Proxy::Moment::after, .types = "QS"});
            failure_of([&] { interrupted.open({additive, next}); });
            if (!(disk ? disk->repair() : proxy->repair())) break;
        }
        const std::int64_t format = db.integer("SELECT format FROM @meta");
        formats.insert(format);
        if (format > 2) CHECK(db.integer("SELECT count(*) FROM @later") == format - 2);
        LaterRelease{db.options()}.open({additive, next});
        CHECK(db.integer("SELECT sum(n) FROM @later") == 5);
        CHECK(db.open().scope().append("s", 2).seq == 2);
    }
    CHECK((formats.contains(2) && formats.contains(3)));
}

}  // namespace weir::test::migrating
