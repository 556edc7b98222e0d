#include <weir/codecs.hpp>

#include "asio/helpers.hpp"

namespace weir::test::on_loop::calls {

using asio::use_awaitable;

// g++ 12.2 corrupts an aggregate that is built inside co_await, so each has a name.
asio::awaitable<void> tour_streams(Handle shop) {
    const Receipt first = co_await shop.async_append("s", 1, use_awaitable);
    CHECK(first.seq == 1);
    const AppendOptions second{.expected_seq = 2};
    const std::vector<Receipt> more = co_await shop.async_append_many("s", records(2), second, use_awaitable);
    CHECK(seqs(more) == Numbers{2, 3});
    const auto batch = shop.batch().append("s", 4).append("t", 1);
    const BatchReceipt both = co_await shop.async_commit(batch, use_awaitable);
    CHECK(seqs(both.members) == Numbers{4, 1});

    const ReadOptions later{.after = 2};
    const Page<Json> page = co_await shop.async_read("s", later, use_awaitable);
    CHECK(seqs(page.entries) == Numbers{3, 4});
    const FeedOptions three{.limit = 3};
    const FeedCursor start;
    const FeedPage feed = co_await shop.async_read_feed(start, three, use_awaitable);
    CHECK(listed(feed.changes) == "1:s#1! 2:s#2 2:s#3!");
    const FeedPage rest = co_await shop.async_follow_feed(feed.cursor, use_awaitable);
    CHECK(listed(rest.changes) == "3:s#4 3:t#1!");

    std::string refusal;
    try {
        co_await shop.async_append("s", 5, second, use_awaitable);
    } catch (const Error& error) {
        refusal = to_string(error.code());
    }
    CHECK(refusal == "seq_conflict");
}

TEST_CASE("co_await gives receipts and pages, and throws weir's errors") {
    Loop at;
    at.run(tour_streams(*at.shop));
}

TEST_CASE("futures give what documents, tables and any function do") {
    Loop at;
    const auto awaited = [&](auto future) {
        at.run();
        return future.get();
    };
    const Owner& shop = *at.shop;
    const Json key{{"id", "a"}};
    CHECK(awaited(shop.async_create("doc", "a", key, asio::use_future)).version == 1);
    CHECK(awaited(shop.async_update("doc", "a", key, 1, asio::use_future)).version == 2);
    CHECK(ERROR_OF(awaited(shop.async_remove("doc", "a", {.expected_version = 1}, asio::use_future))).code() ==
          Errc::version_conflict);
    awaited(shop.async_remove("doc", "a", asio::use_future));
    CHECK(!at.scope.get("doc", "a"));

    const auto create = [](const TestScope& scope) { return std::optional{Tables{scope}.create("orders")}; };
    const Table table = *awaited(shop.async_call(create, asio::use_future));
    CHECK(awaited(shop.async_put(table, key, asio::use_future)).version == 1);
    CHECK(awaited(shop.async_update(table, key, {.set = {{"n", 1}}}, asio::use_future)).version == 2);
    CHECK(table.get(key).value().at("n") == 1);
    CHECK(awaited(shop.async_remove(table, key, asio::use_future)).changed);
    CHECK(!table.get(key));

    awaited(shop.with<CborCodec>().async_append("s", key, asio::use_future));
    CHECK(at.scope.with<CborCodec>().read("s").entries.at(0).record == key);
    CHECK(ERROR_OF(awaited(shop.async_read("s", asio::use_future))).code() == Errc::codec_mismatch);

    auto fail = [owned = std::make_unique<int>()](const TestScope&) { throw std::range_error{"mine"}; };
    CHECK_THROWS_AS(awaited(shop.async_call(std::move(fail), asio::use_future)), std::range_error);
}

TEST_CASE("a lazy call owns its arguments, and does nothing until it is awaited") {
    Loop at;
    const std::string name(40, 'n');
    auto append = at.shop->with_timeout(std::chrono::minutes{1})
                      .async_append(std::string{name}, sized(99), {.kind = name}, use_awaitable);
    auto read = at.shop->with_timeout(std::chrono::minutes{1}).async_read(std::string{name}, use_awaitable);
    at.shop->async_flush(at.note("flush"));
    at.run();
    CHECK(at.scope.stat(name).count == 0);

    const auto both = [&]() -> asio::awaitable<void> {
        co_await std::move(append);
        const Page<Json> page = co_await std::move(read);
        CHECK(page.entries.at(0).record == sized(99));
        CHECK(page.entries.at(0).kind == name);
    };
    at.run(both());
}

TEST_CASE("refusals reach the handler, and never inside the call") {
    Loop at;
    const Owner reader{at.loop.get_executor(), at.scope.read_only()};
    std::stop_source stopped;
    stopped.request_stop();
    asio::post(at.loop, [&] {
        at.shop->async_append(std::string(100'000, 's'), 1, at.note("bad write"));
        at.shop->async_read("s", {.after = -1}, at.note("bad read"));
        at.shop->with_stop(stopped.get_token()).async_call([](const TestScope&) {}, at.note("stopped"));
        reader.async_append("s", 1, at.note("reader's write"));
        reader.async_read("s", at.note("reader's read"));
        reader.async_flush(at.note("reader's flush"));
        CHECK(at.heard.empty());
    });
    at.run();
    CHECK(at.heard == Heard{{"bad write", "invalid_argument"},
                            {"bad read", "invalid_argument"},
                            {"stopped", "cancelled"},
                            {"reader's write", "read_only"},
                            {"reader's read", "ok"},
                            {"reader's flush", "ok"}});
}

TEST_CASE("an AsioScope refuses bounds of zero, an empty executor and a transaction") {
    Loop at;
    CHECK_INVALID("read_threads_max", Owner{at.loop.get_executor(), at.scope, {.read_threads_max = 0}});
    CHECK_INVALID("waits_max", Owner{at.loop.get_executor(), at.scope, {.waits_max = 0}});
    CHECK_INVALID("group_calls_max", Owner{at.loop.get_executor(), at.scope, {.writer = {.group_calls_max = 0}}});
    CHECK_INVALID("executor", Owner{asio::any_io_executor{}, at.scope});
    CHECK_INVALID("AsioScope", Owner{at.loop.get_executor(), at.lock()->scope});
}

TEST_CASE("a handler runs on its own executor, and the call is work for both loops") {
    asio::io_context other;
    Loop at;
    std::optional<bool> on_other;
    auto lock = at.lock();
    at.shop->async_append("s", 1,
                          asio::bind_executor(other, [&, owned = std::make_unique<int>()](std::exception_ptr, Receipt) {
                              on_other = other.get_executor().running_in_this_thread();
                          }));
    at.loop.poll();
    other.poll();
    CHECK(!at.loop.stopped());
    CHECK(!other.stopped());
    lock.reset();
    other.run_for(std::chrono::seconds{20});
    at.run();
    CHECK(on_other == true);
}

TEST_CASE("the loop goes on while the database is locked, and writes then commit in order") {
    Loop at;
    auto lock = at.lock();
    Numbers committed;
    for (std::int64_t i = 1; i <= 100; ++i) {
        at.shop->async_append("s", i, {.expected_seq = i},
                              [&](std::exception_ptr, Receipt receipt) { committed.push_back(receipt.seq); });
    }
    std::size_t flushed = 0;
    at.shop->async_flush([&](std::exception_ptr) { flushed = committed.size(); });
    Numbers followed;
    at.shop->async_follow("s", {.after = 99}, {},
                          [&](std::exception_ptr, Page<Json> page) { followed = seqs(page.entries); });
    const Handle hasty = at.shop->with_timeout(std::chrono::milliseconds{20});
    hasty.async_flush(at.note("hasty flush"));
    hasty.async_append("s", 0, at.note("hasty write"));
    at.shop->async_read("s", at.note("read"));
    at.run_until_heard(3);
    CHECK(at.heard == Heard{{"hasty flush", "timeout"}, {"hasty write", "busy"}, {"read", "ok"}});
    CHECK(committed.empty());

    lock.reset();
    at.run();
    CHECK(committed == from_to(1, 100));
    CHECK(flushed == 100);
    CHECK(followed == Numbers{100});
}

TEST_CASE("a write that finds the queue full completes with busy, and can hold its stream") {
    Loop at{{.writer = {.queue_bytes_max = 1, .hold_after_failure = true}}};
    auto lock = at.lock();
    at.shop->async_append("s", 1, at.note("first"));
    at.shop->async_append("t", 1, at.note("refused"));
    at.run_until_heard(1);
    lock.reset();
    at.run();
    at.shop->async_append("t", 2, at.note("held"));
    at.run();
    at.shop->resume("t");
    at.shop->async_append("t", 1, at.note("resumed"));
    at.run();
    CHECK(at.heard == Heard{{"first", "ok"}, {"refused", "busy"}, {"held", "cancelled"}, {"resumed", "ok"}});
}

TEST_CASE("a write that starts before the handler of a refused one has run fails too") {
    Loop at{{.writer = {.queue_bytes_max = 1}}};
    auto lock = at.lock();
    at.shop->async_append("s", 1, at.note("first"));
    at.shop->async_append("t", 2, at.note("refused"));
    lock.reset();
    // A flush ends once both handlers are posted, and this one completes off the loop.
    at.shop->async_flush(asio::use_future).get();
    at.shop->async_append("t", 3, at.note("blind"));
    at.run();
    at.shop->async_append("t", 2, at.note("again"));
    at.run();
    CHECK(at.heard == Heard{{"first", "ok"}, {"refused", "busy"}, {"blind", "cancelled"}, {"again", "ok"}});
}

TEST_CASE("waiting follows starve no read, and one too many is refused") {
    Loop at{{.read_threads_max = 1, .waits_max = 2}};
    at.shop->async_follow("s", at.note("first"));
    at.shop->async_follow("t", at.note("second"));
    at.shop->async_follow("s", at.note("third"));
    at.shop->async_read("s", at.note("read"));
    at.run_until_heard(2);
    at.scope.append("t", 1);
    at.run_until_heard(3);
    CHECK(at.heard == Heard{{"second", "ok"}, {"third", "busy"}, {"read", "ok"}});

    at.shop->async_follow("t", at.note("in its place"));
    at.scope.append("s", 1);
    at.run();
    CHECK(at.heard["first"] == "ok");
    CHECK(at.heard["in its place"] == "ok");
}

TEST_CASE("by the time that its handler runs, a call has freed its thread and let go of the handle's token") {
    Loop at{{.read_threads_max = 1, .reads_queued_max = 0}};
    for (int round = 0; round < 200; ++round) {
        std::stop_source stop;
        const auto keep = [](const TestScope& scope) { return port_of(scope).stop; };
        at.shop->with_stop(stop.get_token()).async_call(keep, [&](std::exception_ptr error, std::stop_token kept) {
            stop.request_stop();
            at.shop->async_call(keep, [](std::exception_ptr next, std::stop_token) { REQUIRE(!next); });
            REQUIRE(!error);
            REQUIRE(!kept.stop_requested());
        });
        at.run();
    }
}

TEST_CASE("reads queue up to their bound, and one that is stopped leaves the queue at once") {
    std::atomic<int> begun{0};
    Loop at{{.read_threads_max = 1, .reads_queued_max = 1}};
    std::stop_source running;
    std::stop_source queued;
    at.shop->with_stop(running.get_token()).async_call(until_stopped(begun), at.note("running"));
    REQUIRE(eventually([&] { return begun == 1; }));
    at.shop->with_stop(queued.get_token()).async_read("s", at.note("queued"));
    at.shop->async_read("s", at.note("refused"));
    queued.request_stop();
    at.shop->async_read("s", at.note("in its place"));
    at.run_until_heard(2);
    CHECK(at.heard == Heard{{"queued", "cancelled"}, {"refused", "busy"}});

    running.request_stop();
    at.run();
    CHECK(at.heard["in its place"] == "ok");
}

}  // namespace weir::test::on_loop::calls
