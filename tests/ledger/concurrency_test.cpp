#include <soci/soci.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>

#include "ledger/helpers.hpp"

namespace weir::test::contract::concurrency {

using namespace std::chrono_literals;

int rounds(int usual) { return std::getenv("WEIR_SOAK") == nullptr ? usual : usual * 20; }

std::int64_t count_of(const Names& outcomes, const char* outcome) {
    return std::count(outcomes.begin(), outcomes.end(), outcome);
}

/// Scopes on engines of their own, so that their calls meet in the database and not in a group.
std::vector<TestScope> separate(const Database& database, std::size_t count) {
    std::vector<TestScope> scopes;
    while (scopes.size() < count) scopes.push_back(database.open().scope("shop"));
    return scopes;
}

/// Appends the records "writer/0" to "writer/count-1" to three shared streams, by every kind of call in turn.
void write_shared(const Database& database, const TestScope& shop, std::size_t writer, int count) {
    for (int i = 0; i < count; ++i) {
        const std::string stream = fmt::format("s{}", i % 3);
        const Json record = fmt::format("{}/{}", writer, i);
        if (i % 10 == 4) Lent{database, shop}.scope.append(stream, "rolled back");
        if (i % 10 == 9) {
            Lent in{database, shop};
            in.scope.append(stream, record);
            in.commit();
        } else if (i % 4 == 3) {
            shop.batch().append(stream, record).observe(at("unused", absent)).commit();
        } else {
            shop.append(stream, record);
        }
    }
}

/// Runs `work` in a new process, whose status says whether it threw.
pid_t spawn(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
        work();
    } catch (const std::exception& error) {
        fmt::print(stderr, "a writing process failed: {}\n", error.what());
        _exit(1);
    }
    _exit(0);
}

/// Follows the feed, and keeps what it would take to notice a skip, a repeat or a swap.
struct Follower {
    void catch_up(const TestScope& shop) {
        for (bool more = true; more;) {
            const FeedPage page = Feed{shop}.read(cursor, {.limit = 7});
            for (const Change& change : page.changes) {
                versions.push_back(change.version);
                streams[change.stream].push_back(change.seq);
                seen.insert(change.bytes);
            }
            cursor = page.cursor;
            more = !page.caught_up;
        }
    }

    FeedCursor cursor;
    Numbers versions;
    std::map<std::string, Numbers> streams;
    std::set<std::string> seen;
};

TEST_CASE("8 threads and 4 processes share streams: numbers are dense, and the feed gives each entry once, in order") {
    const Database database;
    const int each = rounds(51);
    // Forked before anything is open, so the processes also race to create the tables.
    std::vector<pid_t> children;
    for (std::size_t writer = 8; writer < 12; ++writer) {
        children.push_back(spawn([&] { write_shared(database, database.open().scope("shop"), writer, each); }));
    }
    const auto shop = database.open().scope("shop");
    std::atomic<bool> writing = true;
    std::array<Follower, 2> followers;
    const auto follow = [&](Follower& follower) {
        return start([&] {
            await([&] { return follower.catch_up(shop), !writing; }, 10min);
            follower.catch_up(shop);
        });
    };
    std::array readers{follow(followers[0]), follow(followers[1])};
    CHECK(race(8, [&](std::size_t writer) { write_shared(database, shop, writer, each); }) == Names(8, "ok"));
    for (const pid_t child : children) {
        int status = -1;
        CHECK((child > 0 && waitpid(child, &status, 0) == child && status == 0));
    }
    writing = false;
    for (auto& reader : readers) CHECK(reader.get() == "ok");

    for (Follower& follower : followers) {
        CHECK(follower.versions == from_to(1, 12 * each));
        CHECK(follower.seen.size() == static_cast<std::size_t>(12 * each));
        CHECK(!follower.seen.contains("\"rolled back\""));
        for (const char* stream : {"s0", "s1", "s2"}) CHECK(follower.streams[stream] == from_to(1, 4 * each));
    }
    CHECK(shop.stat("s0", {.recount = true}).count == 4 * each);
}

TEST_CASE("of two batches that each observe the absence of the key the other creates, exactly one commits") {
    const Database database;
    const auto sides = separate(database, 2);
    for (int round = 0; round < rounds(40); ++round) {
        const Names outcomes = race(2, [&](std::size_t i) {
            const auto key = [&](std::size_t side) { return fmt::format("{}-{}", round, side); };
            sides[i].batch().create("head", key(i), 1).observe(at(key(1 - i), absent)).commit();
        });
        REQUIRE(count_of(outcomes, "ok") == 1);
        REQUIRE(count_of(outcomes, "version_conflict") == 1);
    }
}

TEST_CASE("batches over {a, b} and {b, a} never deadlock") {
    const Database database;
    const auto shop = database.open().scope("shop");
    // In a lent transaction a deadlock would be thrown; the engine's own would retry it out of sight.
    const Names outcomes = race(2, [&](std::size_t i) {
        const auto sql = database.session();
        const auto inside = shop.in(*sql);
        for (int round = 0; round < rounds(40); ++round) {
            soci::transaction transaction{*sql};
            const Names streams{fmt::format("a{}", round / 4), fmt::format("b{}", round / 4)};
            inside.batch().append(streams[i], 1).append(streams[1 - i], 1).commit();
            inside.commit(transaction);
        }
    });
    CHECK(outcomes == Names(2, "ok"));
    CHECK(Feed{shop}.now().version() == 2 * rounds(40));
}

TEST_CASE("20 first appends to one stream all succeed; with one expected_seq, or one key, exactly one is stored") {
    const Database database;
    const auto sides = separate(database, 20);
    for (int round = 0; round < rounds(5); ++round) {
        const auto name = [&](const char* stem) { return fmt::format("{}-{}", stem, round); };
        Numbers numbers(20);
        CHECK(race(20, [&](std::size_t i) { numbers[i] = sides[i].append(name("any"), 1).seq; }) == Names(20, "ok"));
        std::sort(numbers.begin(), numbers.end());
        CHECK(numbers == from_to(1, 20));

        const Names expecting = race(20, [&](std::size_t i) { sides[i].append(name("one"), 1, {.expected_seq = 1}); });
        CHECK(count_of(expecting, "ok") == 1);
        CHECK(count_of(expecting, "seq_conflict") == 19);

        std::vector<Receipt> receipts(20);
        const AppendOptions keyed{.expected_seq = 1, .idempotency_key = name("key")};
        CHECK(race(20, [&](std::size_t i) { receipts[i] = sides[i].append(name("key"), 1, keyed); }) ==
              Names(20, "ok"));
        CHECK(receipts == std::vector<Receipt>(20, receipts[0]));
        CHECK(sides[0].stat(name("key")).head_seq == 1);
    }
}

TEST_CASE("of rivals for one key, one version or one lease, exactly one wins") {
    const Database database;
    const auto sides = separate(database, 4);
    for (int round = 0; round < rounds(10); ++round) {
        const std::string key = std::to_string(round);
        const auto check = [&](const char* refusal, const std::function<void(std::size_t)>& work) {
            const Names outcomes = race(4, work);
            CHECK((count_of(outcomes, "ok") == 1 && count_of(outcomes, refusal) == 3));
        };
        check("key_conflict", [&](std::size_t i) { sides[i].create("head", key, i); });
        check("version_conflict", [&](std::size_t i) { sides[i].update("head", key, i, 1); });
        check("lease_held", [&](std::size_t i) { (void)sides[i].acquire(key, std::to_string(i), 1h); });
        check("idempotency_conflict",
              [&](std::size_t i) { sides[i].append(std::to_string(i), 1, {.idempotency_key = key}); });
    }
}

TEST_CASE("concurrent atomic batches get consecutive numbers, per-member ones rising numbers, and none is skipped") {
    const Database database;
    const auto sides = separate(database, 3);
    std::vector<Numbers> given(6);
    const Names outcomes = race(6, [&](std::size_t i) {
        auto batch = sides[i / 2].batch();
        for (int member = 0; member < 10; ++member) batch.append("s", member);
        if (i % 2 == 0) {
            given[i] = seqs(batch.commit().members);
        } else {
            for (const auto& outcome : batch.commit_each()) given[i].push_back(outcome->seq);
        }
    });
    REQUIRE(outcomes == Names(6, "ok"));
    std::set<std::int64_t> all;
    for (std::size_t i = 0; i < 6; ++i) {
        CHECK(std::is_sorted(given[i].begin(), given[i].end()));
        if (i % 2 == 0) CHECK(given[i] == from_to(given[i][0], given[i][0] + 9));
        all.insert(given[i].begin(), given[i].end());
    }
    CHECK(Numbers(all.begin(), all.end()) == from_to(1, 60));
}

/// Starts `write` while `holder` has a lock that it needs; once it waits, runs `meanwhile` and commits the holder.
std::string after_waiting(
    const Database& database, Lent& holder, const std::atomic<int>& commits, const std::function<void()>& write,
    const std::function<void()>& meanwhile = [] {}) {
    const int before = commits;
    auto outcome = start(write);
    await([&] { return commits > before; });
    if (dbms() == Dbms::postgres) database.await_lock_waiters(1);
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
        CHECK(after_waiting(
                  database, holder, commits, [&] { worker.scope.append("s", 2, {.lease = lease}); }, run_out) ==
              "expired");
    }
}

TEST_CASE("the clock is read once for a call, with its locks held and nothing yet inserted") {
    struct Probe {
        std::function<Timestamp()> now;
    };
    const Database database;
    const auto rival = database.open().scope("shop").with_timeout(100ms);
    rival.create("head", "k", 1);
    Names readings;
    const Probe probe{[&] {
        readings.push_back(outcome_of([&] { rival.append("s", 1); }));
        return SystemClock::now();
    }};
    const auto shop = StreamEngine<AnyBackend, Probe>{database.options(), {}, probe}.scope("shop");
    shop.batch().append("s", 1).append("t", 1).fence(at("k", 1)).commit();
    CHECK(readings == Names{"busy"});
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

}  // namespace weir::test::contract::concurrency
