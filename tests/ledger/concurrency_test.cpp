#include <soci/soci.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "ledger/helpers.hpp"

namespace weir::test::contract::concurrency {

using namespace std::chrono_literals;

std::int64_t count_of(const Names& outcomes, const char* outcome) {
    return std::count(outcomes.begin(), outcomes.end(), outcome);
}

/// Scopes on engines of their own, so that their calls meet in the database and not in a group.
std::vector<TestScope> separate(const Database& database, std::size_t count) {
    std::vector<TestScope> scopes;
    while (scopes.size() < count) scopes.push_back(database.open().scope("shop"));
    return scopes;
}

/// Runs a transaction of the application's. On MongoDB none waits for another, so its owner runs the loser again.
void until_it_wins(const std::function<void()>& transaction) {
    for (;;) {
        try {
            return transaction();
        } catch (const Error& error) {
            if (dbms() != Dbms::mongodb || error.code() != Errc::serialization_failure) throw;
        }
    }
}

/// Appends the records "writer/0" to "writer/count-1" to three shared streams, by every kind of call in turn.
void write_shared(const Database& database, const TestScope& shop, std::size_t writer, int count) {
    for (int i = 0; i < count; ++i) {
        const std::string stream = fmt::format("s{}", i % 3);
        const Json record = fmt::format("{}/{}", writer, i);
        if (i % 10 == 4) until_it_wins([&] { Lent{database, shop}.scope.append(stream, "rolled back"); });
        if (i % 10 == 9) {
            until_it_wins([&] {
                Lent in{database, shop};
                in.scope.append(stream, record);
                in.commit();
            });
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
            const Names streams{fmt::format("a{}", round / 4), fmt::format("b{}", round / 4)};
            until_it_wins([&] {
                soci::transaction transaction{*sql};
                inside.batch().append(streams[i], 1).append(streams[1 - i], 1).commit();
                inside.commit(transaction);
            });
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

}  // namespace weir::test::contract::concurrency
