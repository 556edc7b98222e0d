#include <soci/soci.h>

#include <mutex>
#include <set>
#include <stop_token>

#include "ledger/helpers.hpp"

namespace weir::test::contract::locks {

using namespace std::chrono_literals;

/// Starts `write` while `holder` has a lock that it needs; once it waits, runs `meanwhile` and commits the holder.
std::string after_waiting(
    const Database& database, Lent& holder, const std::atomic<int>& commits, const std::function<void()>& write,
    const std::function<void()>& meanwhile = [] {}) {
    const int before = commits;
    auto outcome = start(write);
    await([&] { return commits > before; });
    if (dbms() == Dbms::postgres) database.await_lock_waiters(1);
    // There a write does not wait, but comes again.
    if (dbms() == Dbms::mongodb) await([&] { return commits > before + 1; });
    meanwhile();
    holder.commit();
    return outcome.get();
}

TEST_CASE("a document that changes just before the lock is granted refuses a fence and an observation") {
    const Database database;
    std::atomic<int> commits = 0;
    const auto shop = intercepted(database, counting("commit", commits)).scope("shop");
    shop.create("head", "lease", 1);
    const auto against = [&](const std::function<void(const TestScope&)>& change, const std::function<void()>& write) {
        Lent holder{database, shop};
        change(holder.scope);
        return after_waiting(database, holder, commits, write);
    };
    CHECK(against([](const TestScope& in) { in.update("head", "lease", 2, 1); },
                  [&] { shop.append("s", 1, {.fence = at("lease", 1)}); }) == "fence_conflict");
    CHECK(against([](const TestScope& in) { in.update("head", "lease", 3, 2); },
                  [&] { shop.batch().append("s", 1).observe(at("lease", 2)).commit(); }) == "version_conflict");
    CHECK(against([](const TestScope& in) { in.create("head", "new", 1); },
                  [&] { shop.append("s", 1, {.fence = at("new", absent)}); }) == "fence_conflict");
    CHECK(shop.stat("s").head_seq == 0);
}

TEST_CASE("what a fence or a lease asserted cannot change until its write commits") {
    const Database database;
    const auto shop = database.open().scope("shop");
    shop.create("head", "present", 1);
    const Lease lease = shop.acquire("job", "me", 1h);
    Lent in{database, shop};
    in.scope.append("s", 1, {.fences = std::vector{at("present", 1), at("missing", absent)}, .lease = lease});
    const auto hurried = shop.with_timeout(100ms);
    CHECK(outcome_of([&] { hurried.update("head", "present", 2, 1); }) == "busy");
    CHECK(outcome_of([&] { hurried.create("head", "missing", 1); }) == "busy");
    CHECK(outcome_of([&] { hurried.release(lease); }) == "busy");
    in.commit();
    CHECK(shop.create("head", "missing", 1).version == 1);
}

TEST_CASE("a heartbeat that waits for its lease is not overtaken by later writes under it", "[postgres]") {
    const Database database;
    const auto shop = database.open().scope("shop");
    const Lease lease = shop.acquire("job", "me", 1h);
    Lent writer{database, shop};
    writer.scope.append("first", 1, {.lease = lease});
    Lent heartbeat{database, shop};
    auto renewed = start([&] { heartbeat.scope.renew(lease, 1h); });
    database.await_lock_waiters(1);
    CHECK(outcome_of([&] { shop.with_timeout(100ms).append("later", 1, {.lease = lease}); }) == "busy");
    CHECK(writer.scope.append("first", 2, {.lease = lease}).seq == 2);
    writer.commit();
    CHECK(renewed.get() == "ok");
}

TEST_CASE("an update that waits for its document is not overtaken by later writes under its fence", "[postgres]") {
    const Database database;
    const auto shop = database.open().scope("shop");
    shop.create("head", "owner", "old");
    const AppendOptions fenced{.fence = at("owner", 1)};
    Lent writer{database, shop};
    writer.scope.append("first", 1, fenced);
    CHECK(shop.append("beside", 1, fenced).seq == 1);
    Lent takeover{database, shop};
    auto updated = start([&] { takeover.scope.update("head", "owner", "new", 1); });
    database.await_lock_waiters(1);
    CHECK(outcome_of([&] { shop.with_timeout(100ms).append("later", 1, fenced); }) == "busy");
    CHECK(writer.scope.append("first", 2, fenced).seq == 2);
    writer.commit();
    CHECK(updated.get() == "ok");
}

TEST_CASE("a document's writer can fence on it and write it again while others queue for it", "[postgres]") {
    const Database database;
    const auto shop = database.open().scope("shop");
    shop.create("head", "owner", "old");
    Lent winner{database, shop};
    winner.scope.update("head", "owner", "mine", 1);
    // A batch may write more documents than the server has advisory locks.
    int advisory_locks = -1;
    *winner.session << "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
        soci::into(advisory_locks);
    CHECK(advisory_locks == 0);
    Lent stale{database, shop};
    auto fenced = start([&] { stale.scope.append("s", 0, {.fence = at("owner", 1)}); });
    database.await_lock_waiters(1);
    winner.scope.update("head", "owner", "still mine", 2);
    Lent rival{database, shop};
    auto updated = start([&] { rival.scope.update("head", "owner", "theirs", 1); });
    database.await_lock_waiters(2);
    CHECK(winner.scope.with_timeout(500ms).append("s", 1, {.fence = at("owner", 3)}).seq == 1);
    winner.commit();
    CHECK(fenced.get() == "fence_conflict");
    CHECK(updated.get() == "version_conflict");
}

TEST_CASE("calls that wait for a lock come to hold half of the engine's connections at most", "[postgres]") {
    const Database database;
    std::mutex mutex;
    std::set<std::thread::id> arrived;
    std::atomic<std::size_t> arrivals = 0;
    std::atomic<std::size_t> inside = 0;
    const auto watch = [&](std::string_view, const std::function<void()>& proceed) {
        ++inside;
        const std::shared_ptr<void> leave{nullptr, [&](void*) { --inside; }};
        {
            const std::lock_guard lock{mutex};
            arrived.insert(std::this_thread::get_id());
            arrivals = arrived.size();
        }
        proceed();
    };
    const auto shop = intercepted(database, watch).scope("shop");
    std::vector<std::future<std::string>> waiting;
    Lent holder{database, database.open().scope("shop")};
    holder.scope.append("held", 0);
    for (int i = 0; i < 12; ++i) waiting.push_back(start([&] { shop.append("held", 1); }));
    await([&] { return arrivals == 12; });
    CHECK_NOTHROW(await([&] { return inside <= database.options().connections / 2; }, 10s));
    holder.commit();
    for (auto& call : waiting) CHECK(call.get() == "ok");
}

TEST_CASE("a lease that runs out while its holder waits for a lock is refused") {
    const Database database;
    std::atomic<int> commits = 0;
    AnyBackend::Options backend = database.options();
    backend.intercept = counting("commit", commits);
    const ManualClock clock;
    const auto manual = ManualEngine{backend, {}, clock}.scope("manual");
    const auto real = Engine{backend}.scope("real");
    for (int round = 0; round < rounds(6); ++round) {
        const TestScope& shop = round % 2 == 0 ? manual : real;
        Lent worker{database, shop};  // it waits in one piece, where the engine's own calls start again
        const Lease lease = shop.acquire("job", "me", 150ms);
        Lent holder{database, shop};
        holder.scope.append("s", 1);
        const auto run_out = [&] {
            clock.advance(150ms);
            if (&shop == &real) await([&] { return holder.scope.append("s", 1).created_at >= lease.expires_at; });
        };
        // On MongoDB a lent call does not wait.
        const TestScope& late = dbms() == Dbms::mongodb ? shop : worker.scope;
        CHECK(after_waiting(
                  database, holder, commits, [&] { late.append("s", 2, {.lease = lease}); }, run_out) == "expired");
    }
}

TEST_CASE("the clock is read once for a call, with its locks held and nothing yet inserted") {
    struct Probe {
        std::function<Timestamp()> now;
    };
    const Database database;
    const auto other = database.open().scope("shop");
    other.create("head", "k", 1);
    const auto rival = dbms() == Dbms::mongodb ? other : other.with_timeout(100ms);
    Names readings;
    const Probe probe{[&] {
        readings.push_back(readings.empty() ? outcome_of([&] { rival.append("s", 1); }) : "again");
        return SystemClock::now();
    }};
    const auto shop = StreamEngine<AnyBackend, Probe>{database.options(), {}, probe}.scope("shop");
    shop.batch().append("s", 1).append("t", 1).fence(at("k", 1)).commit();
    // On MongoDB the rival gets through, and the attempt that it overtook is dropped with its reading.
    CHECK(readings == (dbms() == Dbms::mongodb ? Names{"ok", "again"} : Names{"busy"}));
}

TEST_CASE("a write that waits for a lock ends at its deadline or its stop, with proof that it wrote nothing") {
    const Database database;
    std::atomic<int> commits = 0;
    const auto shop = intercepted(database, counting("commit", commits)).scope("shop");
    Lent holder{database, shop};
    holder.scope.append("s", 1);
    const Error late = ERROR_OF(shop.with_timeout(150ms).append("s", 2));
    CHECK(late.code() == Errc::busy);
    CHECK((late.retryable() && late.disposition() == Disposition::not_committed));

    std::stop_source stop;
    const int before = commits;
    auto stopped =
        std::async(std::launch::async, [&] { return ERROR_OF(shop.with_stop(stop.get_token()).append("s", 3)); });
    await([&] { return commits > before + 1; });
    stop.request_stop();
    const Error cancelled = stopped.get();
    CHECK(cancelled.code() == Errc::cancelled);
    CHECK(cancelled.disposition() == Disposition::not_committed);
    CHECK(ERROR_OF(shop.with_stop(stop.get_token()).read("s")).code() == Errc::cancelled);
    holder.commit();
    CHECK(whole_feed(shop) == "1:s#1!");
}

}  // namespace weir::test::contract::locks
