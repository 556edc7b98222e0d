#include <functional>
#include <future>

#include <weir/changes.hpp>
#include <weir/feed/detail/follow.hpp>

#include "consumers/helpers.hpp"
#include "support/eventually.hpp"

namespace weir::test::consuming::following {

/// A follower's engine, which tells the test when it is about to sleep.
struct Follower {
    Database database;
    TestScope writer = database.open().scope();
    std::function<void()> before_sleep;
    int awaits = 0;
    int reads = 0;
    int reads_to_fail = 0;
    TestScope scope = open();

    TestScope open() {
        AnyBackend::Options options = database.options();
        if (dbms() == Dbms::postgres) {
            const bool has_query = options.location.find('?') != std::string::npos;
            options.location += (has_query ? "&application_name=" : "?application_name=") + options.schema;
        }
        options.intercept = [this](std::string_view operation, const std::function<void()>& proceed) {
            // The first await of a call only starts to watch.
            if (operation == "await_commit" && ++awaits == 2 && before_sleep) before_sleep();
            if (operation == "read_entries" && ++reads > 0 && reads_to_fail-- > 0) {
                throw Error{Errc::unavailable, "the connection was lost"};
            }
            proceed();
        };
        return Engine{options}.scope();
    }
};

/// With the poll an hour away, only a wake-up ends this wait.
WaitOptions without_poll() { return {.timeout = 1h, .poll_interval = 1h}; }

TEST_CASE("a follower gets what is there at once, and an empty page when the wait is over") {
    Follower follower;
    follower.writer.append("s", 1);
    CHECK(follow(follower.scope, "s", {}, without_poll()).entries.size() == 1);
    const auto page = follow(follower.scope, "s", {.after = 1}, {.timeout = 5ms});
    CHECK(page.entries.empty());
    CHECK(page.head_seq == 1);
    CHECK(ERROR_OF(follow(follower.scope, "s", {.after = -1})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(follow(follower.scope, "s", {}, {.poll_interval = 0s})).code() == Errc::invalid_argument);
    const auto session = follower.database.session();
    CHECK(ERROR_OF(follow(follower.scope.in(*session), "s")).code() == Errc::invalid_argument);
}

TEST_CASE("a stop request ends a wait quietly, and the scope's own token cancels it") {
    Follower follower;
    std::stop_source stop;
    std::future<bool> asked;
    follower.before_sleep = [&] { asked = std::async(std::launch::async, [&] { return stop.request_stop(); }); };
    if (GENERATE(true, false)) {
        CHECK(follow(follower.scope, "s", {}, {.stop = stop.get_token(), .poll_interval = 1h}).entries.empty());
    } else {
        CHECK(ERROR_OF(follow(follower.scope.with_stop(stop.get_token()), "s", {}, without_poll())).code() ==
              Errc::cancelled);
    }
    CHECK(asked.get());
}

TEST_CASE("a writer in the same process wakes a follower that the database cannot") {
    const Engine engine{{.dbms = Dbms::sqlite, .location = ":memory:", .connections = 1}};
    std::future<Receipt> written;
    detail::CommitWaiter waiter{port_of(engine.scope())};
    int looks = 0;
    CHECK(detail::wait_until_found(waiter, without_poll(), [&] {
        if (++looks > 1) return detail::Look::found;
        written = std::async(std::launch::async, [&] { return engine.scope().append("s", 1); });
        return detail::Look::nothing;
    }));
    CHECK(written.get().seq == 1);
}

TEST_CASE("a writer in another process wakes a follower without its poll") {
    Follower follower;
    follower.before_sleep = [&] { REQUIRE(Process{follower.database, "append"}.wait() == 0); };
    const char* pooled = std::getenv("WEIR_TEST_POOLED");
    const WaitOptions wait = pooled != nullptr && pooled == std::string{"1"} ? WaitOptions{} : without_poll();
    CHECK(follow(follower.scope, "s", {}, wait).entries.size() == 1);
    CHECK(follower.reads == 2);
}

TEST_CASE("an idle follower whose connection is cut while one entry is appended still gets it", "[direct]") {
    Follower follower;
    follower.before_sleep = [&] {
        if (dbms() == Dbms::postgres) {
            CHECK(
                follower.database.integer(
                    "SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity WHERE application_name = '" +
                    follower.database.options().schema + "'") >= 1);
        }
        REQUIRE(Process{follower.database, "append"}.wait() == 0);
        follower.reads_to_fail = 2;  // SQLite has no connection to cut
    };
    CHECK(follow(follower.scope, "s", {}, {.timeout = 60s, .poll_interval = 50ms}).entries.size() == 1);
    CHECK(follower.reads == 4);
}

TEST_CASE("a follower gives up on a database that stays away") {
    Follower follower;
    follower.reads_to_fail = 1'000'000;
    CHECK(ERROR_OF(follow(follower.scope.with_timeout(20ms), "s", {}, {.poll_interval = 5ms})).code() ==
          Errc::unavailable);
}

TEST_CASE("the poll finds a commit that wakes nobody") {
    Follower follower;
    const auto session = follower.database.session();
    follower.before_sleep = [&] {
        soci::transaction tx{*session};
        follower.writer.in(*session).append("s", 1);
        tx.commit();
    };
    CHECK(follow(follower.scope, "s", {}, {.poll_interval = 10ms}).entries.size() == 1);
}

TEST_CASE("a namespace whose numbering is held up does not hold up the followers of another", "[postgres]") {
    const Database database;
    const Engine engine = database.open({.timeout = 1h});
    const auto numberer = database.session();
    const soci::transaction numbering{*numberer};
    *numberer << fmt::format("SELECT pg_advisory_xact_lock(hashtextextended('\"{}\".feed/held', 0))",
                             database.options().schema);
    detail::CommitWaiter held{port_of(engine.scope("held")), detail::Interest{}, 10ms};
    held.arm({});
    database.open().scope("held").append("s", 1);
    auto woken = std::async(std::launch::async, [&] { return follow(engine.scope(), "s", {}, {.timeout = 60s}); });
    CHECK(eventually([&] {
        return database.integer("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted") > 0;
    }));
    engine.scope().append("s", 1);
    CHECK(woken.wait_for(30s) == std::future_status::ready);
    *numberer << "ROLLBACK; BEGIN";
}

TEST_CASE("a follower of the feed passes over what its filter leaves out") {
    Follower follower;
    const Feed feed{follower.scope};
    follower.writer.append("other", 1);
    follower.before_sleep = [&] { follower.writer.append("wanted", 2); };
    const FeedPage page = follow(feed, {}, {.filter = {.prefix = "w"}}, without_poll());
    REQUIRE(page.changes.size() == 1);
    CHECK(page.changes[0].version == 2);
    follower.writer.append("other", 3);
    const FeedPage none = follow(feed, page.cursor, {.filter = {.prefix = "w"}}, {.timeout = 0s});
    CHECK(none.changes.empty());
    CHECK(none.cursor.version() == 3);
}

TEST_CASE("a follower of a shard wakes for a record, and for the shard's end") {
    Follower follower;
    const Table table = Tables{follower.writer}.create("items", {.stream = StreamOptions{.shards = 1}});
    const ChangeStreams streams{follower.writer};
    const StreamId id = table.describe().latest_stream.value();
    const ShardIterator start = streams.iterator(id, streams.describe(id).shards.at(0).id);
    follower.before_sleep = [&] { table.put(Json::parse(R"({"id": "a"})")); };
    const RecordPage page = follow(follower.scope, start, {}, without_poll());
    CHECK(page.records.size() == 1);
    follower.awaits = 0;
    follower.before_sleep = [&] { table.disable_stream(); };
    CHECK_FALSE(follow(follower.scope, page.next.value(), {}, without_poll()).next);
}

}  // namespace weir::test::consuming::following
