// The real upgrade from format 1, stopped at each step. The ordinary run takes a few steps, and the soak all.

#include <soci/soci.h>

#include "faults/faulty_disk.hpp"
#include "faults/fixture_files.hpp"
#include "faults/fixture_shop.hpp"
#include "faults/proxy.hpp"

namespace weir::test::killed_upgrades {

using namespace released_fixtures;

/// All that the upgrade changes: each definition, `meta`, and the number of heads.
std::string shape_of(const Database& db) {
    constexpr const char* on_sqlite = "SELECT coalesce(sql, name) AS part FROM sqlite_master";
    constexpr const char* on_postgres =
        "SELECT concat_ws(' ', relname, relkind, relnatts, relreplident) AS part FROM pg_class WHERE relnamespace = "
        "{0} "
        "UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = {0} "
        "UNION ALL SELECT concat_ws(' ', relname, tgname, tgenabled) FROM pg_trigger JOIN pg_class c ON c.oid = "
        "tgrelid "
        "WHERE relnamespace = {0}";
    const std::string& schema = db.options().schema;
    const std::string query =
        (dbms() == Dbms::sqlite ? on_sqlite : replaced(on_postgres, "{0}", "to_regnamespace('" + schema + "')")) +
        db.sql(
            " UNION ALL SELECT format || ' ' || oldest_reader || ' ' || oldest_writer || ' ' || site FROM @meta"
            " UNION ALL SELECT count(*) || ' heads' FROM @heads ORDER BY part");
    const auto session = db.session();
    std::string shape;
    for (const std::string& part : soci::rowset<std::string>{session->prepare << query}) shape += part + '\n';
    return schema.empty() ? shape : replaced(shape, schema, "");
}

/// Judges what each kill left, against the fixture as it is and after an upgrade that nothing disturbed.
class Judge {
public:
    Judge() {
        const Database db;
        restore_format_1(db);
        format_1_ = shape_of(db);
        static_cast<void>(db.open());
        format_2_ = shape_of(db);
    }

    void judge(const Database& db, bool had_opened) {
        const std::string shape = shape_of(db);
        const bool is_upgraded = had_opened || shape != format_1_;
        if (is_upgraded) REQUIRE(shape == format_2_);
        ++(is_upgraded ? upgraded_ : untouched_);
        const TestScope shop = db.open(ManualClock{}).scope("shop");
        REQUIRE(shape_of(db) == format_2_);
        check_data(shop);
        check_goes_on(shop, contents(1, backend_name() + ".cursors"));
    }

    /// A stride may miss the few steps after the commit.
    void sum_up(int steps) const {
        CHECK(untouched_ > 0);
        if (!soaking()) return;
        CHECK(upgraded_ > 0);
        fmt::print("the upgrade has {} steps: {} kills left format 1, and {} format 2\n", steps, untouched_, upgraded_);
    }

private:
    std::string format_1_;
    std::string format_2_;
    int untouched_ = 0;
    int upgraded_ = 0;
};

/// There are three ways to be stopped. The soak takes all at each step, and the ordinary run one in turn.
std::vector<int> ways_at(int step) { return soaking() ? std::vector{0, 1, 2} : std::vector{step % 3}; }

/// A faulty disk knows only the bytes that went through it.
void restore_through_sqlite(const Database& db) {
    const std::string bytes = contents(1, "sqlite.db");
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(db.options().location.c_str(), &opened);
    const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle{opened, &sqlite3_close};
    REQUIRE(status == SQLITE_OK);
    sqlite3_file* file = nullptr;
    REQUIRE(sqlite3_file_control(opened, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file)) == SQLITE_OK);
    REQUIRE(file->pMethods->xWrite(file, bytes.data(), static_cast<int>(bytes.size()), 0) == SQLITE_OK);
    REQUIRE(file->pMethods->xSync(file, SQLITE_SYNC_FULL) == SQLITE_OK);
}

TEST_CASE("the upgrade from format 1 survives a kill or a power cut at any step of the disk", "[sqlite]") {
    Judge judge;
    for (int step = 0;; step += soaking() ? 1 : 4) {
        FaultyDisk disk;
        const Database db;
        restore_through_sqlite(db);
        disk.fail_after(step, true);
        const bool had_opened = !failure_of([&] { return db.open(); });
        if (!disk.repair()) return judge.sum_up(step);
        for (const int fate : ways_at(step)) {
            CAPTURE(step, fate);
            const Database restarted;
            disk.copy_survivors(db.options().location, restarted.options().location,
                                static_cast<FaultyDisk::Unsynced>(fate), seed() + static_cast<std::uint32_t>(step));
            judge.judge(restarted, had_opened);
        }
    }
}

TEST_CASE("the upgrade from format 1 survives a kill at any message to the server", "[postgres]") {
    Judge judge;
    for (int step = 0;; step += soaking() ? 1 : 37) {
        for (const int moment : ways_at(step)) {
            CAPTURE(step, moment);
            const Database db;
            restore_format_1(db);
            Proxy proxy{db.options().location};
            AnyBackend::Options route = db.options();
            route.location = proxy.uri();
            proxy.arm({.messages = step, .moment = static_cast<Proxy::Moment>(moment), .types = ""});
            const bool had_opened = !failure_of([&] { return Engine{route}; });
            if (!proxy.repair()) return judge.sum_up(step);
            judge.judge(db, had_opened);
        }
    }
}

}  // namespace weir::test::killed_upgrades
