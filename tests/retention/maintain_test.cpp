#include <atomic>
#include <future>

#include <weir/feed/detail/steps.hpp>

#include "fixture.hpp"

namespace weir::test::retention::housekeeping {

TEST_CASE_METHOD(Node, "maintain keeps to its budget, says that more remains, and takes short transactions") {
    fill("s", 1'000);
    fill("s", 1'000);
    keep.set_policy({.max_entries = 0});
    const Maintenance first = keep.maintain({.rows = 100});
    CHECK(first.more);
    CHECK(first.entries_removed > 0);
    CHECK(first.entries_removed <= 100);
    std::int64_t left = rows("entries");
    std::int64_t most = 0;
    intercept = [&](std::string_view operation, const auto& proceed) {
        proceed();
        if (operation != "commit") return;
        const std::int64_t before = std::exchange(left, rows("entries"));
        most = std::max(most, before - left);
    };
    tidy();
    CHECK(left == 0);
    CHECK(most == detail::step_rows_max);
}

TEST_CASE_METHOD(Node, "a transaction removes few entries when they are large") {
    fill("s", 10, std::size_t{1} << 20U);
    keep.set_policy({.max_entries = 0});
    keep.maintain({.rows = 1});
    die_after(1);
    CHECK(ERROR_OF(keep.maintain()).code() == Errc::unavailable);
    CHECK(floor("s") == 5);
}

TEST_CASE_METHOD(Node, "an idle maintain writes nothing, and its reads do not grow with the feed") {
    keep.set_policy({.prefix = "s", .max_age = day, .max_entries = 1'000'000});
    const auto idle_operations = [&] {
        tidy();
        std::map<std::string, int> counts;
        intercept = [&](std::string_view operation, const auto& proceed) {
            ++counts[std::string{operation}];
            proceed();
        };
        CHECK_FALSE(keep.maintain().more);
        intercept = {};
        return counts;
    };
    drip("s", 1);
    const auto few = idle_operations();
    for (int round = 0; round < 2; ++round) {
        auto batch = shop.batch();
        for (int i = 0; i < 600; ++i) batch.append(i % 2 == 0 ? "s" : "t", i);
        batch.commit();
    }
    CHECK(idle_operations() == few);
    CHECK_FALSE(few.contains("commit"));
}

TEST_CASE_METHOD(Node, "maintain numbers what is pending", "[servers]") {
    drip("s", 3);
    REQUIRE(rows("pending") == 3);
    tidy();
    CHECK(rows("pending") == 0);
    CHECK(rows("feed") == 3);
}

TEST_CASE_METHOD(Node, "maintain does not wait for an open transaction while it has other streams locked",
                 "[servers]") {
    keep.set_policy({.max_entries = 0});
    for (const char* stream : {"a", "z"}) fill(stream, 2);
    const auto sql = db.session();
    soci::transaction open{*sql};
    shop.in(*sql).append("z", 1);
    CHECK(tidy().entries_removed == 0);
    open.commit();
    CHECK(tidy().entries_removed == 5);
}

TEST_CASE_METHOD(Node, "maintain gives space back to the file system", "[sqlite]") {
    fill("s", 500, 10'000);
    const std::int64_t full = db.integer("PRAGMA page_count");
    keep.truncate("s", 501);
    CHECK(db.integer("PRAGMA page_count") >= full);
    CHECK(keep.maintain({.rows = 100}).more);
    tidy();
    CHECK(db.integer("PRAGMA page_count") < full / 20);
}

TEST_CASE_METHOD(Node, "receipts and staged chunks go when they expire, and not before") {
    const Node source;
    source.fill("big", 10, 2'000);
    const Replica replica{shop, Site{source.shop}.id(), {.staging_lifetime = 1h}};
    replica.apply(Exporter{source.shop}.first({.chunk_bytes = 4'096}).bytes);
    shop.append("s", 1, {.idempotency_key = "once"});
    REQUIRE(rows("entries") > 1);
    clock.advance(1h - 1us);
    CHECK(tidy().expired == 0);
    clock.advance(1us);
    CHECK(tidy().expired == 1);
    CHECK(rows("entries") == 1);
    clock.advance(23h);
    CHECK(tidy().expired == 1);
    CHECK(copies_of("once") == 0);
}

TEST_CASE_METHOD(Node, "a trimmed entry's annotation goes once no replica waits for it") {
    fill("s", 2);
    keep.register_replica("r");
    keep.acknowledge("r", 1);
    for (const std::int64_t seq : {1, 2}) shop.annotate("s", seq, object("note", seq), 0);
    keep.truncate("s", 2);
    tidy();
    CHECK(shop.annotation("s", 1).version == 1);
    keep.acknowledge("r", 3);
    clock.advance(day);
    tidy();
    CHECK(shop.annotation("s", 1).version == 0);
    CHECK(shop.annotation("s", 2).version == 1);
    check_sound();
}

TEST_CASE_METHOD(Node, "a deleted table's items go once no replica waits for them") {
    keep.set_history({.superseded = 1h});
    keep.register_replica("r");
    Tables{shop}.create("people").put(object("id", "somebody"));
    Tables{shop}.remove("people");
    clock.advance(2h);
    tidy();
    CHECK(copies_of("somebody") > 0);
    keep.acknowledge("r", feed.now().version());
    tidy();
    CHECK(copies_of("somebody") == 0);
}

TEST_CASE_METHOD(Node, "two maintainers and three writers never take what a registered reader has yet to read") {
    keep.set_policy({.max_entries = 0});
    keep.set_policy({.prefix = "job-", .max_age = 0s, .forget_after = 0s});
    keep.set_cap({.drop_oldest_above = 100});
    keep.register_replica("reader");
    FeedCursor cursor = feed.now();
    constexpr int each = 40;
    std::atomic<bool> stop = false;
    std::vector<std::future<void>> threads;
    for (int writer = 0; writer < 3; ++writer) {
        threads.push_back(std::async(std::launch::async, [this, writer] {
            for (int i = 0; i < each; ++i) fill(i % 2 == 0 ? "shared" : fmt::format("job-{}-{}", writer, i), 1);
        }));
    }
    for (int maintainer = 0; maintainer < 2; ++maintainer) {
        threads.push_back(std::async(std::launch::async, [&] {
            while (!stop) keep.maintain({.rows = 20});
        }));
    }
    std::size_t seen = 0;
    const auto deadline = std::chrono::steady_clock::now() + 100s;
    CHECK_NOTHROW([&] {
        while (seen < 3 * each && std::chrono::steady_clock::now() < deadline) {
            const FeedPage page = feed.read(cursor, {.limit = 7});
            seen += page.changes.size();
            cursor = page.cursor;
            keep.acknowledge("reader", cursor.version());
        }
    }());
    stop = true;
    for (auto& thread : threads) thread.get();
    CHECK(seen == 3 * each);
    tidy();
    tidy();
    CHECK(rows("entries") == 0);
    CHECK(keep.bytes_used() == 0);
    CHECK(shop.list_streams().streams.size() == 1);
    check_sound();
}

}  // namespace weir::test::retention::housekeeping
