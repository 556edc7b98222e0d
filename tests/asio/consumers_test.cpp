#include "asio/helpers.hpp"

namespace weir::test::on_loop::consumers {

/// The group "g" before three entries, with a member whose coroutine stops in the second until `gate` is cancelled.
struct Paused : Loop {
    Paused() { scope.append_many("s", records(3)); }

    void consume_until_paused() {
        const auto handler = [this](const Delivery& entry) -> asio::awaitable<void> {
            paused = entry.seq == 2;
            if (paused) co_await released(gate);
            handled.push_back(entry.record().get<std::int64_t>());
        };
        shop->with_stop(stop.get_token()).async_consume("g", handler, {.batch_size = 1}, note("member"));
        run_until([&] { return paused; });
    }

    ConsumerGroup group = ConsumerGroups{scope}.create("g", {.partitions = 1});
    asio::steady_timer gate{loop};
    std::stop_source stop;
    bool paused = false;
    Numbers handled;
};

TEST_CASE("a stopped member waits for a handler that has begun, checkpoints it and leaves") {
    Paused at;
    at.consume_until_paused();
    at.stop.request_stop();
    // A member that did not wait would need fewer commits than these to leave.
    for (int i = 0; i < 20; ++i) at.scope.append("t", i);
    at.loop.poll();
    CHECK(at.heard.empty());
    CHECK(at.group.status().lag == 22);

    at.gate.cancel();
    at.run();
    CHECK(at.heard == Heard{{"member", "cancelled"}});
    CHECK(at.handled == Numbers{1, 2});
    CHECK(at.group.status().lag == 21);
    CHECK(at.group.status().members.empty());
}

TEST_CASE("destruction does not wait for a suspended handler, whose entry stays readable and unhandled") {
    Paused at;
    at.consume_until_paused();
    at.shop.reset();
    CHECK(at.group.status().lag == 2);
    CHECK(at.group.status().members.empty());
    CHECK(!at.group.status().last_error);

    at.gate.cancel();
    at.run();
    CHECK(at.heard == Heard{{"member", "cancelled"}});
    CHECK(at.handled == Numbers{1, 2});
}

TEST_CASE("a handler that has not begun when its member stops never does") {
    detail::Errand errand{{}};
    std::stop_source stop;
    stop.request_stop();
    CHECK(ERROR_OF(errand.await(stop.get_token(), {})).code() == Errc::cancelled);
    CHECK(!errand.begin());
}

TEST_CASE("a member ends with its AsioScope although the loop never runs") {
    Paused at;
    at.shop->async_consume("g", [&](const Delivery& entry) { at.handled.push_back(entry.seq); }, at.note("member"));
    REQUIRE(eventually([&] { return !at.group.status().members.empty(); }));
    at.shop.reset();
    at.run();
    CHECK(at.heard == Heard{{"member", "cancelled"}});
    CHECK(at.handled.empty());
    CHECK(at.group.status().lag == 3);
}

TEST_CASE("a handler runs on the loop, and what it throws is a failure of its entries") {
    Paused at;
    const ConsumerOptions twice{.retry = {.attempts = 2, .delay = Duration{0}}};
    Numbers attempts;
    const auto plain = [&](std::span<const Delivery> batch) {
        CHECK(at.loop.get_executor().running_in_this_thread());
        attempts.push_back(batch.front().attempt);
        throw std::range_error{"mine"};
    };
    const auto coroutine = [&](const Delivery& entry) -> asio::awaitable<void> {
        co_await at.shop->async_read("s", asio::use_awaitable);
        plain({&entry, 1});
    };
    const bool is_plain = GENERATE(true, false);
    is_plain ? at.shop->async_consume("g", plain, twice, at.note("member"))
             : at.shop->async_consume("g", coroutine, twice, at.note("member"));
    at.run();
    CHECK(at.heard == Heard{{"member", "callback_failed"}});
    CHECK(attempts.back() == 2);
    CHECK(at.group.status().lag == 3);
}

TEST_CASE("a handler on the loop keeps its lease while it waits, and keep_lease never blocks the loop") {
    const Database database;
    ManualClock clock;
    std::atomic<int> renewals = 0;
    std::atomic<int> on_loop = 0;
    const auto count = [&, loop_thread = std::this_thread::get_id()](const OperationReport& report) {
        if (report.name == "keep_lease") ++(std::this_thread::get_id() == loop_thread ? on_loop : renewals);
    };
    const TestScope scope = database.open(clock, {.observer = count}).scope();
    const ConsumerGroup group = ConsumerGroups{scope}.create("g");
    scope.append("s", 1);
    asio::io_context loop;
    const auto guard = asio::make_work_guard(loop);
    const Owner shop{loop.get_executor(), scope};
    std::stop_source stop;
    const auto slow = [&](const Delivery& entry) {
        for (int round = 0; round < 3; ++round) {
            clock.advance(std::chrono::seconds{1});
            CHECK(entry.keep_lease());
            CHECK(eventually([&, before = renewals.load()] { return renewals >= before + 2; }));
            CHECK(group.status().members.size() == 1);
        }
        stop.request_stop();
    };
    const ConsumerOptions options{.lease = std::chrono::milliseconds{200}, .handler_time_max = std::chrono::seconds{2}};
    shop.with_stop(stop.get_token()).async_consume("g", slow, options, [&](const std::exception_ptr&) { loop.stop(); });
    loop.run();
    CHECK(on_loop == 0);
    CHECK(group.status().lag == 0);
}

}  // namespace weir::test::on_loop::consumers
