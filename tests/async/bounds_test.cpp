// The queue's size, deadlines and stops.

#include <soci/soci.h>

#include <list>

#include "async/helpers.hpp"

namespace weir::test::asynchronous::bounds {

/// Room for the call that occupies the writer, and three of `record`.
const AsyncOptions small_queue{.queue_bytes_max = 35'000};
const Json record = sized(10'000);

void fill(Gated& db) {
    db.occupy();
    for (int i = 0; i < 3; ++i) static_cast<void>(db.writer.refusing().append("s", record));
}

TEST_CASE("a full queue refuses, or makes its caller wait") {
    Gated db{small_queue};
    fill(db);
    CHECK(REFUSAL_OF(db.writer.refusing().append("s", record)) == "busy queue_bytes_max=35000");
    CHECK(ERROR_OF(db.writer.with_timeout(20ms).append("s", record)).code() == Errc::busy);
    std::stop_source stop;
    auto stopped = start([&] { static_cast<void>(db.writer.with_stop(stop.get_token()).append("s", record)); });
    stop.request_stop();
    CHECK(stopped.get() == "cancelled");
    auto waiting = start([&] { db.writer.append("s", record).get(); });
    db.gate.open();
    CHECK(waiting.get() == "ok");
    CHECK(db.shop.stat("s").count == 4);
}

TEST_CASE("empty records fill the queue too") {
    Gated db{small_queue};
    db.occupy();
    const auto bytes = db.writer.refusing().with<BytesCodec>();
    CHECK(ERROR_OF(bytes.append_many("s", std::vector<std::string>(1'000))).code() == Errc::busy);
    int accepted = 0;
    while (accepted < 1'000 && outcome_of([&] { static_cast<void>(bytes.append("s", "")); }) == "ok") ++accepted;
    CHECK(accepted == 33);
}

TEST_CASE("a call that is larger than the queue waits until it is empty, and is not overtaken") {
    Gated db{small_queue};
    db.occupy();
    auto large = start([&] { db.writer.append("large", sized(100'000)).get(); });
    std::stop_source over;
    over.request_stop();
    // These leave the queue at once, so only a caller who waits can have one refused.
    const auto probe = db.writer.refusing().with_stop(over.get_token());
    await([&] { return outcome_of([&] { probe.append("s", 1).wait(); }) == "busy"; });
    db.gate.open();
    CHECK(large.get() == "ok");
}

TEST_CASE("a callback never waits for room, and has room of its own") {
    Gated db{small_queue};
    std::promise<int> accepted;
    const auto submit_all = [&](const auto&) {
        int count = 0;
        while (count < 100 && outcome_of([&] { static_cast<void>(db.writer.append("s", record)); }) == "ok") ++count;
        accepted.set_value(count);
    };
    db.writer.append("first", 1, {}, submit_all);
    auto count = accepted.get_future();
    REQUIRE(count.wait_for(20s) == std::future_status::ready);
    CHECK(count.get() == 6);
}

TEST_CASE("a queued call ends at its deadline or its stop, while the writer is stuck") {
    Gated db;
    db.occupy();
    std::stop_source stop;
    auto before = db.writer.append("s", 1);
    auto stopped = db.writer.with_stop(stop.get_token()).append("s", 2);
    auto behind = db.writer.append("s", 3);
    auto late = db.writer.with_timeout(20ms).append("t", 1);
    CHECK(fate(late) == "busy");
    stop.request_stop();
    CHECK(fates(stopped, behind) == "cancelled cancelled");
    CHECK(ERROR_OF(db.writer.with_timeout(10ms).flush()).code() == Errc::timeout);
    auto after = db.writer.append("s", 4);
    db.gate.open();
    CHECK(fates(before, after) == "ok ok");
    CHECK(stored(db.shop, "s") + stored(db.shop, "t") == "14");
}

TEST_CASE("a call that is stopped during its commit is unknown, and its group goes on") {
    const bool commits = GENERATE(true, false);
    Gated db;
    db.gate.fault = [&](int commit, const auto& proceed) {
        if (commit == 2 && !commits) throw Error{Errc::unavailable, "injected"};
        proceed();
    };
    db.occupy();
    std::stop_source stop;
    auto stopped = db.writer.with_stop(stop.get_token()).append("s", 1);
    auto behind = db.writer.append("s", 2);
    auto other = db.writer.append("t", 1);
    db.gate.advance();
    auto queued = db.writer.append("s", 3);
    stop.request_stop();
    CHECK(fate(stopped) == "cancelled?");
    db.gate.open();
    CHECK(fates(behind, other, queued) == (commits ? "ok ok ok" : "cancelled ok cancelled"));
    CHECK(stored(db.shop, "s") == (commits ? "123" : ""));
}

TEST_CASE("flush waits for the calls before it and their callbacks, and for no later one") {
    Gated db;
    std::atomic<bool> completed = false;
    db.gate.hold([&] { return db.writer.append("s", 1, {}, [&](const auto&) { completed = true; }), 0; });
    // A later call that completes first must not count.
    std::jthread others{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) db.writer.with_timeout(1ms).append("t", 1).wait();
    }};
    CHECK(ERROR_OF(db.writer.with_timeout(50ms).flush()).code() == Errc::timeout);
    others = {};
    db.gate.open();
    db.writer.flush();
    CHECK(completed);
}

TEST_CASE("a call that waits for a lock until its deadline wrote nothing") {
    Gated db;
    Lent holder{db.database, db.shop};
    holder.scope.append("s", 1);
    auto hurried = db.writer.with_timeout(300ms).append("s", 2);
    CHECK(fate(hurried) == "busy");
    auto patient = db.writer.append("s", 3);
    holder.commit();
    CHECK(fate(patient) == "ok");
    CHECK(stored(db.shop, "s") == "13");
}

TEST_CASE("a stream that someone holds delays only the calls that need it, or stand behind those", "[servers]") {
    Gated db;
    Lent holder{db.database, db.shop};
    holder.scope.append("held", 1);
    db.occupy();
    auto before = db.writer.append("s", 1);
    auto waits = db.writer.append("held", 2);
    auto batch = db.writer.commit(db.writer.batch().append("held", 3).append("s", 2));
    auto behind = db.writer.append("s", 3);
    auto free = db.writer.append("t", 1);
    db.gate.open();
    CHECK(fates(before, free) == "ok ok");
    auto later = db.writer.append("s", 4);
    CHECK(fate(db.writer.append("t", 2)) == "ok");
    CHECK(stored(db.shop, "s") == "1");
    holder.commit();
    CHECK(fates(waits, batch, behind, later) == "ok ok ok ok");
    CHECK(stored(db.shop, "held") + " " + stored(db.shop, "s") == "123 1234");
}

TEST_CASE("a fence that someone holds is found once, however many calls need it", "[servers]") {
    Gated db;
    db.shop.create("note", "fence", 1);
    Lent holder{db.database, db.shop};
    holder.scope.update("note", "fence", 2, 1);
    db.occupy();
    std::vector<std::future<Receipt>> fenced(256);
    for (std::size_t i = 0; i < fenced.size(); ++i)
        fenced[i] = db.writer.append(std::to_string(i), 1, {.fence = Fence{"note", "fence", 1}});
    auto free = db.writer.append("free", 1);
    db.gate.open();
    CHECK(fate(free) == "ok");
    CHECK(db.gate.commits() < 32);
    holder.transaction.rollback();
    for (auto& call : fenced) CHECK(fate(call) == "ok");
}

TEST_CASE("a group shares a bounded number of fences") {
    Gated db;
    db.occupy();
    for (int i = 0; i < 600; ++i)
        static_cast<void>(db.writer.append("s", i, {.fence = Fence{"note", std::to_string(i), absent}}));
    db.gate.open();
    db.writer.flush();
    CHECK(db.shop.stat("s").count == 600);
    CHECK(db.gate.commits() == 1 + 3);
}

TEST_CASE("a group holds a bounded number of calls whose hooks have yet to run") {
    EngineOptions engine;
    engine.kinds["note"].prepare_update = [](const Document&, PendingWrite&) {};
    Gated db{{}, engine};
    auto notes = db.shop.batch();
    for (int i = 0; i < 65; ++i) notes.create("note", std::to_string(i), 1);
    notes.commit();
    db.occupy();
    std::vector<std::future<DocumentReceipt>> updates(65);
    for (std::size_t i = 0; i < updates.size(); ++i) updates[i] = db.writer.update("note", std::to_string(i), 2, 1);
    db.gate.open();
    for (auto& update : updates) CHECK(fate(update) == "ok");
    CHECK(db.gate.commits() == 1 + 3);
}

TEST_CASE("writers that wait for a lock come to hold a quarter of the engine's connections at most", "[postgres]") {
    const Database database;
    const std::size_t connections = database.options().connections;
    std::atomic<std::size_t> attempts = 0;
    std::atomic<std::size_t> inside = 0;
    const auto watch = [&](std::string_view, const std::function<void()>& proceed) {
        ++inside;
        const std::shared_ptr<void> leave{nullptr, [&](void*) { --inside; }};
        ++attempts;
        proceed();
    };
    const auto shop = intercepted(database, watch).scope("shop");
    std::list<Writer> writers;
    std::vector<std::future<Receipt>> waiting(connections);
    Lent holder{database, database.open().scope("shop")};
    holder.scope.append("held", 0);
    attempts = 0;
    for (auto& call : waiting) call = writers.emplace_back(shop).append("held", 1);
    await([&] { return attempts >= 2 * connections; });
    CHECK_NOTHROW(await([&] { return inside <= connections / 4; }, 10s));
    holder.commit();
    for (auto& call : waiting) CHECK(fate(call) == "ok");
}

TEST_CASE("a call that is stopped while its group waits for its turn wrote nothing", "[sqlite]") {
    Gated db;
    std::stop_source stop;
    std::future<Receipt> stopped;
    db.scope.transact([&](soci::session&, const auto& inside) {
        stopped = db.writer.with_stop(stop.get_token()).append("s", 1);
        await([&] { return port_of(inside).is_awaited(); });
        stop.request_stop();
        CHECK(fate(stopped) == "cancelled");
    });
    CHECK(db.writer.append("s", 2).get().seq == 1);
}

}  // namespace weir::test::asynchronous::bounds
