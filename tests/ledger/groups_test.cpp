#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>

#include <weir/ledger/detail/port_calls.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::contract::groups {

using namespace std::chrono_literals;
using Calls = std::vector<std::function<void()>>;

/// An engine whose leader can be held at the database's door, so that calls queue up behind it.
class Grouping {
public:
    explicit Grouping(EngineOptions options = {}) : engine_{open(std::move(options))} {}

    /// Runs `work` while a leader is held. Nobody joins a leader that can be stopped.
    void behind_a_leader(const std::function<void()>& work) {
        holding_ = true;
        const std::stop_source stop;
        const TestScope scope =
            engine_.scope("leader").with_stop(takes_latecomers ? std::stop_token{} : stop.get_token());
        auto leader = start([&] { scope.append("s", 1); });
        await([&] { return held_.load(); });
        work();
        held_ = false;
        CHECK(leader.get() == "ok");
    }

    /// Queues the calls in order. Nothing shows when one is in the queue, so each gets a pause to get there.
    Names together(const Calls& calls, Duration pause = 20ms) {
        std::vector<std::future<std::string>> threads;
        behind_a_leader([&] {
            largest_ = 0;
            for (const auto& call : calls) {
                threads.push_back(start(call));
                threads.back().wait_for(pause);
            }
        });
        Names outcomes;
        for (auto& thread : threads) outcomes.push_back(thread.get());
        return outcomes;
    }

    /// Tries in new namespaces, with longer pauses, until the outcomes and the largest group are the expected ones.
    TestScope expect(std::size_t group_size, const Names& expected, const std::function<Calls(TestScope)>& calls) {
        for (Duration pause = 5ms;; pause *= 4) {
            TestScope shop = engine_.scope(std::to_string(pause.count()));
            const Names outcomes = together(calls(shop), pause);
            if ((largest_ != group_size || outcomes != expected) && pause < 200ms) continue;
            CHECK(largest_ == group_size);
            CHECK(outcomes == expected);
            return shop;
        }
    }

    [[nodiscard]] TestScope scope() const { return engine_.scope("shop"); }
    [[nodiscard]] const Database& database() const { return database_; }

    bool takes_latecomers = false;

private:
    Engine open(EngineOptions options) {
        options.observer = [this](const OperationReport& report) {
            const std::lock_guard lock{mutex_};
            largest_ = std::max<std::size_t>(largest_, report.group_size);
        };
        const auto door = [this](std::string_view operation, const std::function<void()>& proceed) {
            if (operation == "commit" && holding_.exchange(false)) {
                held_ = true;
                await([&] { return !held_; });
            }
            proceed();
        };
        return intercepted(database_, door, std::move(options));
    }

    Database database_;
    std::atomic<bool> holding_ = false;
    std::atomic<bool> held_ = false;
    std::mutex mutex_;
    std::atomic<std::size_t> largest_ = 0;
    Engine engine_;
};

TEST_CASE("calls that share a transaction are each a version, see those before them, and are refused alone") {
    Grouping engine;
    const Names outcomes{"ok", "seq_conflict", "ok", "fence_conflict", "ok", "idempotency_conflict"};
    const auto shop = engine.expect(6, outcomes, [](const TestScope& in) -> Calls {
        return {
            [=] { in.batch().create("head", "k", 1).append("s", 1).idempotency_key("key").commit(); },
            [=] { in.batch().update("head", "k", 2, 1).append("s", 0).append("t", 0, {.expected_seq = 2}).commit(); },
            [=] { in.append("s", 2, {.expected_seq = 2, .fence = at("k", 1)}); },
            [=] { in.append("u", 0, {.fence = at("k", absent)}); },
            [=] { in.update("head", "k", 3, 1); },
            [=] { in.append("s", 0, {.idempotency_key = "key"}); }};
    });
    CHECK(whole_feed(shop) == "1:head/k@1 1:s#1! 2:s#2! 3:head/k@2!");
    CHECK(shop.list_streams().streams.size() == 1);
    CHECK(shop.stat("s") == StreamStat{2, 2, 1, 2});
}

TEST_CASE("plain appends that share a transaction each get their own receipts") {
    Grouping engine;
    std::array<std::vector<Receipt>, 3> got;
    const auto shop = engine.expect(4, {"ok", "ok", "seq_conflict", "ok"}, [&](const TestScope& in) -> Calls {
        return {[&got, in] { got[0] = in.append_many("t", records(2)); },
                [&got, in] { got[1] = in.append_many("s", records(3), {.expected_seq = 1}); },
                [in] { in.append("s", 0, {.expected_seq = 1}); },
                [&got, in] { got[2] = in.append_many("t", records(1), {.expected_seq = 3}); }};
    });
    const auto stored = [&](const char* stream, std::int64_t after, std::int64_t limit) {
        std::vector<Receipt> receipts;
        for (const auto& entry : shop.read(stream, {.after = after, .limit = limit}).entries) {
            receipts.push_back({entry.seq, entry.id, entry.created_at});
        }
        return receipts;
    };
    CHECK(got[0] == stored("t", 0, 2));
    CHECK(got[1] == stored("s", 0, 9));
    CHECK(got[2] == stored("t", 2, 9));
    CHECK(Feed{shop}.now().version() == 3);
}

TEST_CASE("interleaved plain appends of one group keep their own records, each call as one version") {
    Grouping engine;
    const auto shop = engine.expect(4, Names(4, "ok"), [](const TestScope& in) -> Calls {
        return {[in] { in.append_many("a", records(2)); }, [in] { in.append_many("b", records(3)); },
                [in] { in.append_many("a", records(3)); }, [in] { in.append("a", 1); }};
    });
    std::map<std::int64_t, std::string> versions;
    for (const Change& change : Feed{shop}.changes()) versions[change.version] += change.stream + change.bytes;
    std::set<std::string> calls;
    for (const auto& version : versions) calls.insert(version.second);
    CHECK(calls == std::set<std::string>{"a1a2", "b1b2b3", "a1a2a3", "a1"});
    CHECK(seqs(Feed{shop}.changes({}, {.filter = {.prefix = "a"}})) == from_to(1, 6));
    CHECK(shop.stat("a") == StreamStat{6, 6, 1, 6});
}

TEST_CASE("the refused streams of a group give their entries to none of its other streams") {
    Grouping engine;
    const Names outcomes{"seq_conflict", "ok", "seq_conflict", "ok", "seq_conflict"};
    const auto shop = engine.expect(5, outcomes, [](const TestScope& in) -> Calls {
        const auto append = [in](const char* stream, std::int64_t expected) {
            return [=] { in.append_many(stream, std::vector<Json>(2, stream), {.expected_seq = expected}); };
        };
        return {append("a", 2), append("b", 1), append("c", 2), append("d", 1), append("e", 2)};
    });
    for (const std::string stream : {"b", "d"}) {
        const auto entries = shop.read(stream).entries;
        CHECK(seqs(entries) == from_to(1, 2));
        for (const auto& entry : entries) CHECK(entry.record == stream);
    }
    CHECK(whole_feed(shop) == "1:b#1 1:b#2! 2:d#1 2:d#2!");
}

TEST_CASE("a pass of numbering counts each call of a group", "[postgres]") {
    Grouping engine;
    const auto shop =
        engine.expect(3, Names(3, "ok"), [](const TestScope& in) { return Calls(3, [in] { in.append("s", 1); }); });
    shop.append("s", 2);
    const auto pass = [&] { return port_of(shop).perform(detail::NumberFeed{shop.name(), 3}); };
    const detail::FeedState first = pass();
    CHECK(first.version == 3);
    CHECK_FALSE(first.drained);
    const detail::FeedState second = pass();
    CHECK(second.version == 4);
    CHECK(second.drained);
}

TEST_CASE("a group is bounded by its count and by its size") {
    const auto five = [](const TestScope& in) { return Calls(5, [=] { in.append("s", sized(100)); }); };
    Grouping{{.group_calls_max = 3}}.expect(3, Names(5, "ok"), five);
    Grouping{{.group_bytes_max = 299}}.expect(2, Names(5, "ok"), five);
}

TEST_CASE("a row that the database rejects fails its own call only, and leaves nothing behind") {
    Grouping engine;
    engine.database().reject_poison();
    const auto shop = engine.scope();
    const Names outcomes = engine.together(
        {[&] { shop.append("s", 1); }, [&] { shop.append("t", 1, {.kind = "poison"}); }, [&] { shop.append("s", 2); }});
    CHECK(outcomes == Names{"ok", "storage", "ok"});
    const auto poisoned = [](const TestScope& in) {
        return ERROR_OF(in.batch().create("head", "k", 1).append("s", 3).append("t", 1, {.kind = "poison"}).commit());
    };
    CHECK(poisoned(shop).disposition() == Disposition::not_committed);
    Lent in{engine.database(), shop};
    CHECK(poisoned(in.scope).code() == Errc::storage);
    if (!has_savepoints()) {
        CHECK(ERROR_OF(in.commit()).disposition() == Disposition::not_committed);
        in.session->begin();
    }
    in.scope.append("s", 3);
    in.commit();
    CHECK(whole_feed(shop) == "1:s#1! 2:s#2! 3:s#3!");
    CHECK(engine.database().integer("SELECT count(*) FROM @heads WHERE ns = 'shop'") == 1);
    CHECK(shop.stat("s", {.recount = true}).count == 3);
}

TEST_CASE("a queued call ends at its own deadline or stop, while the leader is still at work") {
    Grouping engine;
    const auto shop = engine.scope();
    std::future<std::string> patient;
    engine.behind_a_leader([&] {
        std::stop_source stop;
        auto stopped = start([&] { shop.with_stop(stop.get_token()).append("s", "stopped"); });
        patient = start([&] { shop.append("s", "patient"); });
        const Error late = ERROR_OF(shop.with_timeout(100ms).append("s", "late"));
        CHECK((late.code() == Errc::busy && late.disposition() == Disposition::not_committed));
        stop.request_stop();
        CHECK(stopped.get() == "cancelled");
    });
    CHECK(patient.get() == "ok");
    CHECK(whole_feed(shop) == "1:s#1!");
}

TEST_CASE("a call whose lock is held elsewhere leaves its group, which commits without it", "[servers]") {
    Grouping engine;
    const auto shop = engine.scope();
    Lent holder{engine.database(), shop};
    holder.scope.append("held", 1);
    const auto release_after_the_others = [&] {
        await([&] { return shop.stat("a").head_seq == 1 && shop.stat("z").head_seq == 1; });
        holder.commit();
    };
    const Names outcomes = engine.together({[&] { shop.append("held", 2); }, [&] { shop.append("a", 1); },
                                            [&] { shop.append("z", 1); }, release_after_the_others});
    CHECK(outcomes == Names(4, "ok"));
    CHECK(shop.stat("held").head_seq == 2);
}

TEST_CASE("calls that come before the commit join it, unless they have less time than it", "[sqlite]") {
    Grouping group;
    group.takes_latecomers = true;
    const TestScope shop = group.expect(4, {"ok", "seq_conflict", "ok", "ok"}, [](const TestScope& scope) {
        return Calls{[=] { scope.append("s", 1); }, [=] { scope.append("s", 0, {.expected_seq = 1}); },
                     [=] { scope.with_timeout(25s).append("hurried", 1); }, [=] { scope.append("s", 2); }};
    });
    CHECK(whole_feed(shop) == "1:s#1! 2:s#2! 3:hurried#1!");
}

}  // namespace weir::test::contract::groups
