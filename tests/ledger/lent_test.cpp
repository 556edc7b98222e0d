#include <soci/soci.h>

#include <algorithm>
#include <array>

#include "ledger/helpers.hpp"

namespace weir::test::contract::lent {

using namespace std::chrono_literals;

/// A namespace beside a table of the application's, with the after-create hook noting keys in `created`.
struct Application {
    explicit Application(Limits limits = {}) : shop{open(limits)} {
        database.execute("CREATE TABLE @orders (id integer PRIMARY KEY)");
    }

    TestScope open(Limits limits) {
        EngineOptions options{.limits = limits};
        options.kinds["head"].after_create = [this](const Uuid&, const PendingWrite& write) {
            created.push_back(write.name);
        };
        return database.open(options).scope("shop");
    }

    void order(const Lent& in, int id) const { database.insert(*in.session, "orders", "id", id); }
    [[nodiscard]] std::int64_t orders() const { return database.integer("SELECT count(*) FROM @orders"); }

    Database database;
    Names created;
    TestScope shop;
};

std::string text_of(soci::session& session, const std::string& query) {
    std::string value;
    session << query, soci::into(value);
    return value;
}

/// Fixes the transaction's snapshot, as an application's first read does.
void take_snapshot(const Lent& in) {
    if (dbms() == Dbms::postgres) *in.session << "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    static_cast<void>(in.scope.stat("any"));
}

TEST_CASE("a handle made from a lent one commits, and runs the effects of both") {
    Application app;
    const auto session = app.database.session();
    soci::transaction tx{*session};
    const auto outbox = app.shop.in(*session);
    outbox.create("head", "first", 1);
    const auto derived = outbox.with<BytesCodec>().with_timeout(10s).with_stop({});
    derived.create("head", "second", 2);
    derived.commit(tx);
    CHECK(app.created == Names{"first", "second"});
}

TEST_CASE("an entry commits with the application's row, and a rollback of both leaves no gap") {
    const Application app;
    {
        Lent in{app.database, app.shop};
        app.order(in, 1);
        CHECK(in.scope.append("s", "undone").seq == 1);
        in.transaction.rollback();
    }
    Lent in{app.database, app.shop};
    app.order(in, 2);
    CHECK(in.scope.append("s", "kept").seq == 1);
    CHECK(in.scope.read("s").entries.at(0).record == "kept");
    CHECK(app.shop.read("s").entries.empty());
    CHECK(whole_feed(app.shop).empty());
    in.commit();
    CHECK(app.orders() == 1);
    CHECK(whole_feed(app.shop) == "1:s#1!");
}

TEST_CASE("a refusal or bad input leaves the transaction usable, and nothing of the call behind") {
    const Application app;
    Lent in{app.database, app.shop};
    in.scope.append("s", 1);
    CHECK(outcome_of([&] { in.scope.append("new", 1, {.expected_seq = 2}); }) == "seq_conflict");
    CHECK(outcome_of([&] { in.scope.append("\xFF", 1); }) == "invalid_argument");
    CHECK(!in.scope.batch().append("s", 2).create("head", "k", 1).append("s", 3, {.fence = at("k", 1)}).try_commit());
    const auto outcomes = in.scope.batch().update("head", "k", 1, 1).append("s", 2).commit_each();
    CHECK((!outcomes.at(0) && outcomes.at(1)->seq == 2));
    app.order(in, 1);
    in.commit();
    CHECK(app.orders() == 1);
    CHECK(app.database.integer("SELECT count(*) FROM @heads") == 1);
    CHECK(whole_feed(app.shop) == "1:s#1 1:s#2!");
}

TEST_CASE("a transaction is one version in each namespace, across handles, engines and savepoint rollbacks") {
    const Application app;
    const auto other = app.database.open();
    Lent in{app.database, app.shop};
    soci::session& sql = *in.session;
    in.undone([&] { in.scope.append("undone", 1); });
    in.scope.append("s", 1);
    other.scope("audit").in(sql).append("s", 1);
    in.undone([&] { app.shop.in(sql).append_many("s", records(5)); });
    other.scope("shop").in(sql).create("head", "k", 1);
    if (has_savepoints()) sql << "SAVEPOINT c";
    in.scope.with<BytesCodec>().append("s", "2");
    if (has_savepoints()) sql << "RELEASE SAVEPOINT c";
    other.scope("audit").in(sql).append("s", 2);
    in.undone([&] { in.scope.update("head", "k", 2, 1); });
    in.commit();
    CHECK(whole_feed(app.shop) == "1:s#1 1:head/k@1 1:s#2!");
    CHECK(whole_feed(other.scope("audit")) == "1:s#1 1:s#2!");
}

TEST_CASE("each transaction on one session and one handle is a version of its own") {
    const Application app;
    const auto sql = app.database.session();
    const auto outbox = app.shop.in(*sql);
    for (int round = 0; round < 4; ++round) {
        soci::transaction transaction{*sql};
        outbox.append("s", 1);
        outbox.append("s", 2);
        if (round == 0) outbox.commit(transaction);
        if (round == 1 || round == 3) transaction.commit();
    }
    CHECK(whole_feed(app.shop) == "1:s#1 1:s#2! 2:s#3 2:s#4! 3:s#5 3:s#6!");
}

TEST_CASE("effects wait for the handle's commit, and run only for the writes that survive") {
    const Application app;
    Lent in{app.database, app.shop};
    in.scope.create("head", "kept", 1);
    in.undone([&] {
        in.scope.create("head", "undone", 1);
        in.scope.create("head", "redone", 1);
    });
    in.scope.batch().create("head", "redone", 2).commit();
    CHECK(app.created.empty());
    in.commit();
    CHECK(app.created == Names{"kept", "redone"});
}

TEST_CASE("a plain commit keeps the writes and drops their effects") {
    const Application app;
    Lent in{app.database, app.shop};
    in.scope.create("head", "plain", 1);
    in.transaction.commit();
    CHECK(whole_feed(app.shop) == "1:head/plain@1!");
    CHECK(REFUSAL_OF(in.commit()) == "no_transaction");
    CHECK(app.created.empty());
}

TEST_CASE("a handle's next transaction runs no effect of one that was rolled back") {
    const Application app;
    Lent in{app.database, app.shop};
    in.scope.create("head", "undone", 1);
    in.transaction.rollback();
    soci::transaction next{*in.session};
    in.scope.create("head", "kept", 1);
    in.scope.commit(next);
    CHECK(app.created == Names{"kept"});
}

TEST_CASE("without an open transaction, reads and writes are refused") {
    const Application app;
    const auto sql = app.database.session();
    CHECK(REFUSAL_OF(app.shop.in(*sql).append("s", 1)) == "no_transaction");
    CHECK(REFUSAL_OF(app.shop.in(*sql).read("s")) == "no_transaction");
    soci::session closed;
    CHECK_INVALID("not open", app.shop.in(closed).append("s", 1));
    CHECK(whole_feed(app.shop).empty());
}

TEST_CASE("a transaction that the server has aborted is never reported as committed", "[postgres]") {
    const Application app;
    Lent in{app.database, app.shop};
    in.scope.append("s", 1);
    app.order(in, 1);
    CHECK_THROWS_AS(app.order(in, 1), soci::soci_error);
    CHECK(ERROR_OF(in.scope.append("s", 2)).code() == Errc::no_transaction);
    CHECK(ERROR_OF(in.commit()).code() == Errc::no_transaction);
    CHECK(whole_feed(app.shop).empty());
}

TEST_CASE("the limit of a version holds across calls, less what was rolled back") {
    const Application app{{.version_bytes = 300}};
    CHECK(REFUSAL_OF(app.shop.append("s", sized(301))) == "invalid_argument limit=300 size=301");
    Lent in{app.database, app.shop};
    in.scope.append("s", sized(100));
    in.undone([&] { in.scope.append("s", sized(200)); });
    app.shop.in(*in.session).create("head", "k", sized(100));
    CHECK(REFUSAL_OF(in.scope.append("t", sized(101))) == "invalid_argument limit=300 size=301");
    in.scope.append("t", sized(100));
    in.commit();
    soci::transaction next{*in.session};
    in.scope.append("t", sized(300));
    in.scope.commit(next);
    CHECK(whole_feed(app.shop) == "1:s#1 1:head/k@1 1:t#1! 2:t#2!");
}

TEST_CASE("a stale snapshot is a retryable error: no fence passes on it, and no number or key is used twice") {
    const Application app;
    const auto& shop = app.shop;
    // On MongoDB the first such error ends the transaction, so each write has one of its own.
    for (std::size_t round = 0; round < 8; ++round) {
        const auto name = [&](const char* stem) { return fmt::format("{}-{}", stem, round); };
        shop.batch().create("head", name("updated"), 1).append(name("grown"), 1).commit();
        const Lease lease = shop.acquire(name("job"), "me", 1h);
        Lent in{app.database, shop};
        take_snapshot(in);
        auto rival = shop.batch().create("head", name("created"), 1).update("head", name("updated"), 2, 1);
        rival.append(name("grown"), 2).append(name("new"), 1).idempotency_key(name("key")).commit();
        shop.release(lease);

        const std::vector<std::function<void()>> writes{
            [&] { in.scope.append("s", 1, {.fence = at(name("created"), absent)}); },
            [&] { in.scope.append("s", 1, {.fence = at(name("updated"), 1)}); },
            [&] { in.scope.append("s", 1, {.fence = at(name("updated"), 2)}); },
            [&] { in.scope.append("s", 1, {.lease = lease}); },
            [&] { in.scope.append("s", 1, {.idempotency_key = name("key")}); },
            [&] { in.scope.create("head", name("created"), 1); },
            [&] { in.scope.append(name("grown"), 1); },
            [&] { in.scope.append(name("new"), 1); }};
        for (const auto& write : has_savepoints() ? writes : std::vector{writes.at(round)}) {
            const Error error = error_of(write);
            CHECK(error.code() == Errc::serialization_failure);
            CHECK((error.retryable() && error.disposition() == Disposition::not_committed));
        }
    }
    CHECK(shop.stat("s").head_seq == 0);
}

TEST_CASE("a deadlock between two transactions is a retryable error for one, and the other commits", "[postgres]") {
    const Application app;
    std::array<Lent, 2> sides{Lent{app.database, app.shop}, Lent{app.database, app.shop}};
    const Names streams{"a", "b"};
    for (std::size_t i = 0; i < 2; ++i) sides.at(i).scope.append(streams[i], 1);
    Names outcomes = race(2, [&](std::size_t i) {
        try {
            sides.at(i).scope.append(streams[1 - i], 2);
            sides.at(i).commit();
        } catch (const Error&) {
            sides.at(i).transaction.rollback();
            throw;
        }
    });
    std::sort(outcomes.begin(), outcomes.end());
    CHECK(outcomes == Names{"ok", "serialization_failure"});
    CHECK(seqs(Feed{app.shop}.changes()) == Numbers{1, 1});
}

TEST_CASE("a lent call that waits in vain leaves its transaction usable", "[sql]") {
    const Application app;
    Lent holder{app.database, app.shop};
    holder.scope.append("s", 1);
    Lent in{app.database, app.shop};
    if (dbms() == Dbms::sqlite) *in.session << "PRAGMA busy_timeout = 0";
    const Error error = ERROR_OF(in.scope.with_timeout(100ms).append("s", 2));
    CHECK(error.code() == Errc::busy);
    CHECK(error.disposition() == Disposition::not_committed);
    holder.commit();
    CHECK(in.scope.append("s", 2).seq == 2);
    in.commit();
    CHECK(whole_feed(app.shop) == "1:s#1! 2:s#2!");
}

TEST_CASE("the application's last rowid and settings are left as they were, and the guards stay shut", "[sql]") {
    const Application app;
    Lent in{app.database, app.shop};
    if (dbms() == Dbms::postgres) {
        *in.session << "SET LOCAL lock_timeout = 4321; SET LOCAL statement_timeout = 54321";
        *in.session << "SET LOCAL synchronous_commit = off";
    }
    app.order(in, 77);
    const std::string query =
        dbms() == Dbms::sqlite
            ? "SELECT last_insert_rowid() || ' ' || timeout || ' ' || synchronous FROM pragma_busy_timeout, "
              "pragma_synchronous"
            : "SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE source <> 'default' "
              "OR setting <> boot_val";
    const std::string before = text_of(*in.session, query);
    in.scope.batch().append("s", 1).create("head", "k", 1).commit();
    CHECK(outcome_of([&] { in.scope.create("head", "k", 1); }) == "key_conflict");
    CHECK(in.scope.stat("s").head_seq == 1);
    CHECK(text_of(*in.session, query) == before);
    CHECK_THROWS_WITH(text_of(*in.session, app.database.sql("UPDATE @heads SET seq = 9 RETURNING name")),
                      Catch::Matchers::ContainsSubstring("stream_member"));
}

TEST_CASE("a transaction's own feed shows none of its uncommitted writes") {
    const Application app;
    app.shop.append("s", 1);
    CHECK(whole_feed(app.shop) == "1:s#1!");
    Lent in{app.database, app.shop};
    in.scope.append("s", 2);
    CHECK(whole_feed(in.scope) == "1:s#1!");
    CHECK(Feed{in.scope}.now() == Feed{app.shop}.now());
}

TEST_CASE("a lease, or an idempotency key, that was rolled back counts for nothing") {
    const Application app;
    Lent in{app.database, app.shop};
    const Lease undone = in.scope.acquire("job", "a", 1h);
    in.scope.append("s", "undone", {.lease = undone, .idempotency_key = "key"});
    in.transaction.rollback();
    const Lease held = app.shop.acquire("job", "b", 1h);
    CHECK(ERROR_OF(app.shop.append("s", 1, {.lease = undone})).code() == Errc::lease_lost);
    CHECK(!app.shop.release(undone));
    CHECK(app.shop.append("s", "kept", {.lease = held, .idempotency_key = "key"}).seq == 1);
}

TEST_CASE("an open transaction delays neither other streams nor the feed, while calls wait for it", "[servers]") {
    const Application app;
    const auto& shop = app.shop;
    Lent holder{app.database, shop};
    holder.scope.append("held", 0);
    std::vector<std::future<std::string>> waiting;
    for (int i = 0; i < 12; ++i) waiting.push_back(start([&] { shop.append("held", 1); }));  // more than connections
    if (dbms() == Dbms::postgres) app.database.await_lock_waiters(1);

    const Feed feed{shop};
    FeedCursor cursor;
    for (int i = 1; i <= 10; ++i) {
        shop.append("free", i);
        const FeedPage page = feed.read(cursor);
        CHECK(listed(page.changes) == fmt::format("{0}:free#{0}!", i));
        CHECK(page.caught_up);
        cursor = page.cursor;
    }
    holder.commit();
    for (auto& call : waiting) CHECK(call.get() == "ok");
    CHECK(seqs(feed.changes(cursor)) == from_to(1, 13));
}

TEST_CASE("two transactions that touch two streams at different moments keep each in order", "[postgres]") {
    const Application app;
    Lent early{app.database, app.shop};
    Lent late{app.database, app.shop};
    early.scope.append("a", 1);
    late.scope.append("b", 1);
    late.commit();
    early.scope.append("b", 2);
    early.commit();
    CHECK(whole_feed(app.shop) == "1:b#1! 2:a#1 2:b#2!");
}

}  // namespace weir::test::contract::lent
