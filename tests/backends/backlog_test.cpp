#include <soci/soci.h>

#include <weir/consumers.hpp>

#include "support/database.hpp"

namespace weir::test::backlog {

/// An engine of one connection, so that the server's counts of its work can be had at once.
struct Queue {
    Database db;
    TestScope scope = Engine{{Dbms::postgres, db.options().location, db.options().schema, 1}}.scope();
    Feed<AnyBackend> feed{scope};

    template <class AnyScope>
    static void write_wide(const AnyScope& into) {
        auto batch = into.batch();
        for (int stream = 0; stream < 1'000; ++stream) batch.append(std::to_string(stream), 1);
        batch.commit();
    }

    /// Commits that each repeat the first entry of the one stream, `runs` times.
    void queue_copies(int commits, int runs = 1) const {
        db.execute(fmt::format(
            "INSERT INTO @pending (ticket, origin_version, ns, origin_site, runs) SELECT nextval('@tickets'), 0, ns, "
            "'', ARRAY(SELECT (ARRAY[h.id, 1, 1])[i % 3 + 1] FROM generate_series(0, {}) i) "
            "FROM @heads h, generate_series(1, {}) WHERE name = 's'",
            (runs * 3) - 1, commits));
    }

    /// The buffers of the queue, its index and its large values that `work` reads.
    std::int64_t buffers_of(const std::function<void()>& work) const {
        const auto so_far = [&] {
            scope.transact([](soci::session& sql, const TestScope&) { sql << "SELECT pg_stat_force_next_flush()"; });
            return db.integer(
                "SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read + toast_blks_hit + "
                "toast_blks_read FROM pg_statio_user_tables WHERE relid = CAST('@pending' AS regclass)");
        };
        const std::int64_t before = so_far();
        work();
        return so_far() - before;
    }

    [[nodiscard]] std::string read_on(FeedCursor& cursor) const {
        std::string found;
        const FeedPage page = feed.read(cursor);
        for (const Change& change : page.changes) found += fmt::format("{}:{} ", change.stream, change.seq);
        cursor = page.cursor;
        return found;
    }
};

TEST_CASE_METHOD(Queue, "a read numbers a bounded count of rows, and a new group numbers none", "[postgres]") {
    for (int batch = 0; batch < 5; ++batch) write_wide(scope);
    ConsumerGroups{scope}.create("g");
    const FeedCursor oldest = feed.oldest();
    CHECK(db.integer("SELECT count(*) FROM @feed") == 0);
    CHECK_FALSE(feed.read(oldest, {.limit = 1}).caught_up);
    CHECK(db.integer("SELECT count(*) FROM @feed") == 2'000);
    CHECK(feed.after(3).version() == 3);
    CHECK(db.integer("SELECT count(*) FROM @feed") == 4'000);
    CHECK(feed.now().version() == 5);
}

TEST_CASE_METHOD(Queue, "a large lent transaction is numbered in short statements, as one version", "[postgres]") {
    db.execute("CREATE TABLE @sizes (written bigint)");
    db.execute(
        "CREATE FUNCTION @note() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS "
        "'BEGIN INSERT INTO @sizes SELECT count(*) FROM added; RETURN NULL; END'");
    db.execute("CREATE TRIGGER note AFTER INSERT ON @feed REFERENCING NEW TABLE AS added EXECUTE FUNCTION @note()");
    scope.append("before", 1);
    scope.transact([](soci::session&, const TestScope& lent) {
        for (int batch = 0; batch < 6; ++batch) write_wide(lent);
    });
    scope.append("after", 1);
    CHECK(feed.now().version() == 3);
    CHECK(db.integer("SELECT max(written) FROM @sizes") == 2'000);
    CHECK(db.integer("SELECT count(*) FROM @feed WHERE version = 2 AND first_seq = run / 1000 + 1") == 6'000);
    CHECK(db.integer("SELECT count(DISTINCT stamp) FROM @feed") == 3);
    CHECK(db.integer("SELECT count(*) FROM @pending_parts") == 0);
}

TEST_CASE_METHOD(Queue, "numbering unpacks a wide commit once", "[postgres][direct]") {
    db.execute("ALTER TABLE @pending ALTER runs SET STORAGE EXTERNAL");
    scope.append("s", 1);
    queue_copies(1, 2'000);
    CHECK(buffers_of([&] { CHECK(feed.now().version() == 2); }) < 200);
}

TEST_CASE_METHOD(Queue, "behind an old snapshot polls and numbering cost the same, and a late commit is still found",
                 "[postgres][direct]") {
    scope.append("s", 1);
    FeedCursor cursor = feed.now();
    const auto poll = [&] { CHECK(feed.read(cursor).caught_up); };
    const auto number_one = [&] {
        scope.append("s", 1);
        cursor = feed.now();
    };
    poll();
    const std::int64_t polling = buffers_of(poll);
    const std::int64_t numbering = buffers_of(number_one);

    const auto dump = db.session();
    *dump << "BEGIN ISOLATION LEVEL REPEATABLE READ";
    *dump << "SELECT 1";
    const auto session = db.session();
    soci::transaction late{*session};
    scope.in(*session).append("late", 1);
    queue_copies(20'000);
    cursor = feed.now();
    number_one();
    for (int settle = 0; settle < 2; ++settle) poll();
    // The index has grown by a level.
    CHECK(buffers_of(poll) <= (2 * polling) + 2);
    CHECK(buffers_of(number_one) <= 2 * numbering);

    late.commit();
    scope.append("late", 2);
    CHECK(read_on(cursor) == "late:1 late:2 ");
}

TEST_CASE_METHOD(Queue, "a late commit is found whatever the looks before it saw", "[postgres]") {
    const bool is_newest_transaction = GENERATE(true, false);
    const int looks = GENERATE(1, 2, 3);
    scope.append("s", 1);
    FeedCursor cursor = feed.now();
    const auto session = db.session();
    soci::transaction late{*session};
    scope.in(*session).append("late", 1);
    for (int look = 0; look < looks; ++look) {
        if (!is_newest_transaction) scope.append("s", 1);
        cursor = feed.now();
    }
    late.commit();
    CHECK(read_on(cursor) == "late:1 ");
}

TEST_CASE_METHOD(Queue, "commits that a restore puts back under an open engine are numbered", "[postgres]") {
    const std::string emptying = GENERATE("TRUNCATE", "DELETE FROM");
    scope.append("s", 1);
    db.drop_guards();
    const std::array tables{"meta", "feed", "pending"};
    for (const char* table : tables) db.execute(fmt::format("CREATE TABLE @old_{0} AS SELECT * FROM @{0}", table));
    for (int look = 0; look < 3; ++look) CHECK(feed.now().version() == 1);
    for (const char* table : tables)
        db.execute(fmt::format("{1} @{0}; INSERT INTO @{0} SELECT * FROM @old_{0}", table, emptying));
    CHECK(feed.now().version() == 1);
}

TEST_CASE("an append in a lent transaction costs the same after a thousand others", "[postgres][direct]") {
    const Database db;
    const TestScope scope = db.open().scope();
    const auto session = db.session();
    soci::transaction transaction{*session};
    const auto buffers_of_appends = [&](int count) {
        const std::string fetched = db.sql("SELECT pg_stat_get_xact_blocks_fetched(CAST('@heads' AS regclass))");
        long long before = 0;
        long long after = 0;
        *session << fetched, soci::into(before);
        for (int i = 0; i < count; ++i) scope.in(*session).append("s", i);
        *session << fetched, soci::into(after);
        return after - before;
    };
    const long long first = buffers_of_appends(100);
    buffers_of_appends(900);
    CHECK(buffers_of_appends(100) <= first * 3 / 2);
    *session << "SAVEPOINT undone";
    scope.in(*session).append("s", 0);
    *session << "ROLLBACK TO undone";
    CHECK(scope.in(*session).append("s", 0).seq == 1'101);
    transaction.commit();
    CHECK(scope.stat("s", {.recount = true}).count == 1'101);
}

}  // namespace weir::test::backlog
