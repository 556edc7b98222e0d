#include <atomic>
#include <thread>

#include "helpers.hpp"
#include "support/eventually.hpp"

namespace weir::test::consuming::slow_handlers {

using Catch::Matchers::ContainsSubstring;

/// One entry, and an engine of its own for the slow member, with a count of the renewals made for that.
struct Slow : World {
    ConsumerGroup group = groups.create("g", {.filter = {.prefix = "s"}, .partitions = 1});
    std::atomic<int> renewals = 0;
    std::atomic<int> readings = 0;
    struct CountingClock {
        Slow* world;
        [[nodiscard]] Timestamp now() const {
            ++world->readings;
            return world->clock.now();
        }
    };
    TestScope own = open_own();
    Consumer rival = recorder({.name = "rival"});
    std::vector<Error> errors;
    std::function<void(const Error&)> note = [this](const Error& error) { errors.push_back(error); };

    Slow() { append("s", 1); }

    TestScope open_own() {
        const auto count = [this](const OperationReport& report) { renewals += report.name == "keep_lease" ? 1 : 0; };
        return StreamEngine<AnyBackend, CountingClock>{database.options(), {.observer = count}, {this}}.scope();
    }

    /// The second from now has read the clock as it is now.
    void await_renewal() const {
        CHECK(eventually([&, before = renewals.load()] { return renewals >= before + 2; }));
    }
};

TEST_CASE_METHOD(Slow, "two members that each lose an entry to the other stop the group, and say what to do") {
    // Each call takes 20 s at a stroke, as in a paused process, and the next member steps in meanwhile.
    int runs = 0;
    std::function<void(const Delivery&)> handle = [&](const Delivery&) {
        ++runs;
        clock.advance(20s);
        Consumer next{scope, "g", handle, {.on_error = note}};
        try {
            next.step();
        } catch (const Error& error) {
            CHECK_THAT(error.what(), ContainsSubstring("keep_lease()"));
        }
    };
    Consumer{scope, "g", handle, {.on_error = note}}.step();
    CHECK(runs == 11);
    CHECK(group.status().stopped);
    REQUIRE(errors.size() == 11);
    CHECK(errors.front().code() == Errc::lease_lost);
    CHECK_THAT(errors.front().what(), ContainsSubstring("ran for 20.0 s") && ContainsSubstring("keep_lease()"));
}

TEST_CASE_METHOD(Slow, "a handler that calls keep_lease runs once beside a rival, however long it takes") {
    Delivery kept;
    const auto work = [&](const Delivery& entry) {
        for (int second = 0; second < 20; ++second) {
            clock.advance(1s);
            CHECK(entry.keep_lease());
            CHECK(drain(rival) == 0);
        }
        kept = entry;
    };
    const bool in_transaction = GENERATE(false, true) && dbms() != Dbms::sqlite;
    const auto write = [&](const Delivery& entry, soci::session&, const TestScope& inside) {
        inside.append("effect", 1);
        work(entry);
    };
    CHECK((in_transaction ? Consumer{own, "g", write} : Consumer{own, "g", work}).step().handled == 1);
    CHECK(renewals >= 4);
    CHECK(seen.empty());
    CHECK(group.status().lag == 0);
    CHECK_FALSE(kept.keep_lease());
    CHECK(Delivery{}.keep_lease());
}

TEST_CASE_METHOD(Slow, "a slow handler keeps its lease without asking") {
    const auto work = [&](const Delivery&) {
        for (int round = 0; round < 3; ++round) {
            clock.advance(7s);
            await_renewal();
            CHECK(drain(rival) == 0);
        }
        rival.leave();  // or the partition might be its fair share
    };
    const bool in_transaction = GENERATE(false, true) && dbms() != Dbms::sqlite;
    const auto write = [&](const Delivery& entry, soci::session&, const TestScope& inside) {
        inside.append("effect", 1);
        work(entry);
    };
    // On PostgreSQL the transaction is silent for too long the first time.
    const ConsumerOptions options{.lease = 200ms, .retry = {.delay = 0s}};
    Consumer member = in_transaction ? Consumer{own, "g", write, options} : Consumer{own, "g", work, options};
    CHECK(drain(member) == 1);
    CHECK(seen.empty());
    CHECK(scope.stat("effect").count == (in_transaction ? 1 : 0));
    CHECK_FALSE(group.status().last_error);
}

TEST_CASE_METHOD(Slow, "a hung handler is replaced after handler_time_max, which keep_lease starts again") {
    const auto hang = [&](const Delivery& entry) {
        clock.advance(9min);
        CHECK(entry.keep_lease());
        await_renewal();
        clock.advance(10min - 1s);
        await_renewal();
        CHECK(drain(rival) == 0);
        clock.advance(1s);
        CHECK(eventually([&, before = readings.load()] { return readings >= before + 5; }));
        clock.advance(1s);
        CHECK(drain(rival) == 1);
        CHECK_FALSE(entry.keep_lease());
    };
    CHECK(Consumer{own, "g", hang, {.lease = 200ms, .on_error = note}}.step().handled == 0);
    REQUIRE(errors.size() == 1);
    CHECK_THAT(errors.front().what(), ContainsSubstring("handler_time_max"));
    CHECK(group.status().members == std::vector<std::string>{"rival"});
}

TEST_CASE_METHOD(Slow, "a transaction that holds the only writer renews the lease as it commits", "[sqlite]") {
    Consumer member{own,
                    "g",
                    [&](const Delivery& entry, soci::session&) {
                        clock.advance(20s);
                        CHECK(entry.keep_lease());
                    },
                    {.name = "slow"}};
    CHECK(member.step().handled == 1);
    drain(rival);
    CHECK(group.status().partitions.at(0).member == "slow");
}

TEST_CASE_METHOD(Slow, "a transaction that outlasts the lease in real time commits once") {
    // The servers and the drivers go by real time.
    const bool keeps_lease = GENERATE(false, true);
    int runs = 0;
    const auto work = [&](const Delivery& entry, soci::session&, const TestScope& inside) {
        ++runs;
        inside.append("effect", 1);
        for (const auto end = std::chrono::steady_clock::now() + 1500ms; std::chrono::steady_clock::now() < end;) {
            std::this_thread::sleep_for(10ms);
            if (keeps_lease) entry.keep_lease();
        }
    };
    Consumer member{own, "g", work, {.lease = 1s, .retry = {.attempts = 1}, .on_error = note}};
    CHECK(drain(member) == 1);
    CHECK(scope.stat("effect").count == 1);
    const bool was_silent = dbms() == Dbms::postgres && !keeps_lease;
    CHECK(runs == (was_silent ? 2 : 1));
    CHECK(errors.size() == (was_silent ? 1 : 0));
    for (const Error& error : errors) CHECK_THAT(error.what(), ContainsSubstring("keep_lease()"));
}

TEST_CASE_METHOD(Slow, "quick handlers cost no renewal of their own, and handler_time_max must be positive") {
    append("s", 99);
    Consumer member{own, "g", [](const Delivery& entry) { entry.keep_lease(); }, {.batch_size = 10, .lease = 1h}};
    CHECK(drain(member) == 100);
    CHECK(renewals == 0);
    CHECK(ERROR_OF(recorder({.handler_time_max = 0s})).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(World, "a handler may keep its lease inside a transaction that it opened itself") {
    groups.create("g");
    append("s", 1);
    Consumer member{scope, "g", [&](const Delivery& entry) {
                        scope.transact([&](soci::session&, const TestScope&) {
                            clock.advance(10s);
                            CHECK(entry.keep_lease());
                        });
                    }};
    CHECK(member.step().handled == 1);
}

}  // namespace weir::test::consuming::slow_handlers
