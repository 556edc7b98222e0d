#include "asio/helpers.hpp"

#if BOOST_VERSION >= 108000
#include <boost/asio/deferred.hpp>
#endif

namespace weir::test::on_loop::endings {

/// One call of each kind, none of which can complete by itself while the lock is held.
struct Stuck : Loop {
    Stuck() : Loop{{.read_threads_max = 1}} {}

    template <class TokenFor>
    void start_all(const Handle& handle, TokenFor token_for) {
        handle.async_call(until_stopped(begun), token_for("call"));
        handle.async_consume("g", [](const Delivery&) {}, token_for("consume"));
        REQUIRE(eventually([&] { return begun == 1 && !group.status().members.empty(); }));
        held = lock();
        handle.async_append("s", 1, token_for("append"));
        handle.async_flush(token_for("flush"));
        handle.async_read("s", token_for("read"));
        handle.async_follow("s", token_for("follow"));
        handle.async_follow_feed(FeedCursor{}, {.filter = {.prefix = "quiet"}}, {}, token_for("follow_feed"));
    }

    /// The member needs the lock gone to leave.
    void check_all_cancelled() {
        run_until([&] { return heard.size() - heard.count("consume") == 6; });
        held.reset();
        run();
        // A flush has nothing left to wait for if the write's cancellation came first.
        if (heard["flush"] == "ok") heard["flush"] = "cancelled";
        for (const auto& [name, outcome] : heard) CHECK(name + " " + outcome == name + " cancelled");
        CHECK(heard.size() == 7);
    }

    ConsumerGroup group = ConsumerGroups{scope}.create("g", {.filter = {.prefix = "quiet"}});
    std::atomic<int> begun{0};
    std::unique_ptr<Lent> held;
};

TEST_CASE("a stop token cancels each kind of call") {
    Stuck at;
    std::stop_source stop;
    at.start_all(at.shop->with_stop(stop.get_token()), [&](const char* name) { return at.note(name); });
    stop.request_stop();
    at.check_all_cancelled();
}

#if BOOST_VERSION >= 107700
TEST_CASE("a slot cancels each kind of call, and one that may write only for terminal cancellation") {
    std::map<std::string, asio::cancellation_signal> signals;
    Stuck at;
    at.start_all(*at.shop,
                 [&](const char* name) { return asio::bind_cancellation_slot(signals[name].slot(), at.note(name)); });
    for (auto& [name, signal] : signals) signal.emit(asio::cancellation_type::total);
    at.run_until_heard(4);
    CHECK(at.heard ==
          Heard{{"flush", "cancelled"}, {"follow", "cancelled"}, {"follow_feed", "cancelled"}, {"read", "cancelled"}});

    for (auto& [name, signal] : signals) signal.emit(asio::cancellation_type::terminal);
    at.check_all_cancelled();
    for (auto& [name, signal] : signals) CHECK(!signal.slot().has_handler());
}

TEST_CASE("a write outlasts cancellation that is not terminal") {
    asio::cancellation_signal signal;
    Loop at;
    auto lock = at.lock();
    at.shop->async_append("s", 1, at.note("before"));
    at.shop->async_append("s", 2, asio::bind_cancellation_slot(signal.slot(), at.note("append")));
    signal.emit(asio::cancellation_type::total | asio::cancellation_type::partial);
    lock.reset();
    at.run();
    CHECK(at.heard["append"] == "ok");
}

TEST_CASE("cancelling a coroutine cancels the call that it awaits") {
    asio::cancellation_signal signal;
    Loop at;
    const auto wait = [&]() -> asio::awaitable<void> { co_await at.shop->async_follow("s", asio::use_awaitable); };
    asio::co_spawn(at.loop, wait(), asio::bind_cancellation_slot(signal.slot(), at.note("coroutine")));
    at.loop.poll();
    REQUIRE(eventually([&] { return at.reads > 0; }));
    signal.emit(asio::cancellation_type::terminal);
    at.run();
    CHECK(at.heard == Heard{{"coroutine", "cancelled"}});
}
#endif

#if BOOST_VERSION >= 108000
TEST_CASE("a deferred write starts when it is given a handler") {
    Loop at;
    auto deferred = at.shop->async_append(std::string(40, 's'), "second", {.expected_seq = 2}, asio::deferred);
    at.shop->async_append(std::string(40, 's'), "first", at.note("eager"));
    std::move(deferred)(at.note("deferred"));
    at.run();
    CHECK(at.heard == Heard{{"eager", "ok"}, {"deferred", "ok"}});
}
#endif

TEST_CASE("destruction commits the writes and cancels the rest, while the loop stands still") {
    Stuck at;
    const Handle handle = *at.shop;
    at.start_all(handle, [&](const char* name) { return at.note(name); });
    at.held.reset();
    at.shop.reset();
    CHECK(at.scope.stat("s").count == 1);
    CHECK(at.heard.empty());

    handle.async_append("s", 2, at.note("late write"));
    handle.async_read("s", at.note("late read"));
    at.loop.poll();
    CHECK(at.loop.stopped());
    CHECK(at.heard.size() == 9);
    CHECK(at.heard["append"] == "ok");
    for (const char* name : {"call", "consume", "read", "follow_feed", "late write", "late read"}) {
        CHECK(name + (" " + at.heard[name]) == name + std::string{" cancelled"});
    }
}

TEST_CASE("a consumer's handler may destroy the AsioScope") {
    Loop at;
    at.scope.append("s", 1);
    ConsumerGroups{at.scope}.create("g");
    at.shop->async_consume("g", [&](const Delivery&) { at.shop.reset(); }, at.note("member"));
    at.run();
    CHECK(at.heard == Heard{{"member", "cancelled"}});
}

TEST_CASE("a function that owns the AsioScope may be the last to let go of it") {
    Loop at;
    std::promise<void> let_go;
    std::atomic<bool> destroyed{false};
    std::shared_ptr<Owner> owner{new Owner{at.loop.get_executor(), at.scope}, [&](const Owner* last) {
                                     delete last;
                                     destroyed = true;
                                 }};
    owner->async_call([owner, go = let_go.get_future()](const TestScope&) { go.wait(); }, at.note("call"));
    owner.reset();
    let_go.set_value();
    at.run();
    CHECK(eventually([&] { return destroyed.load(); }));
}

TEST_CASE("a loop that is destroyed ends a suspended coroutine that owns an AsioScope") {
    Loop at;
    const auto alive = std::make_shared<int>();
    const auto wait = [&](std::shared_ptr<int>) -> asio::awaitable<void> {
        const asio::any_io_executor executor = co_await asio::this_coro::executor;
        const Owner shop{executor, at.scope};
        co_await shop.async_follow("s", asio::use_awaitable);
    };
    {
        asio::io_context loop;
        asio::co_spawn(loop, wait(alive), asio::detached);
        loop.poll();
        CHECK(alive.use_count() > 1);
    }
    CHECK(alive.use_count() == 1);
}

}  // namespace weir::test::on_loop::endings
