// What the writer stores, and how its calls complete.

#include <soci/soci.h>

#include <atomic>
#include <memory>
#include <optional>

#include <weir/ledger/detail/signal.hpp>

#include "async/helpers.hpp"

namespace weir::test::asynchronous::writes {

TEST_CASE("each kind of write gives the receipt that its blocking form would") {
    Gated db;
    const Table table = Tables{db.scope}.create("items", {.stream = StreamOptions{.shards = 1}});
    const Json key{{"id", "a"}};
    db.occupy();
    auto one = db.writer.append("s", 1, {.tags = {"t"}});
    auto many = db.writer.append_many("s", records(2));
    auto batch = db.writer.commit(db.writer.batch().append("s", 3).add(table.putting({{"id", "b"}})));
    auto created = db.writer.create("note", "d", 1);
    auto updated = db.writer.update("note", "d", 2, 1);
    auto removed = db.writer.remove("note", "d");
    auto put = db.writer.put(table, {{"id", "a"}, {"n", 1}});
    auto changed = db.writer.update(table, key, {.set = {{"n", 2}}}, {.return_items = true});
    auto deleted = db.writer.remove(table, key);
    auto bytes = db.writer.with<BytesCodec>().append("raw", "\xFF");
    const int commits = db.gate.commits();
    db.gate.open();

    const Receipt receipt = one.get();
    const Entry<Json> entry = db.shop.read("s").entries.at(0);
    CHECK(receipt == Receipt{1, entry.id, entry.created_at});
    CHECK(entry.tags == Tags{"t"});
    CHECK(seqs(many.get()) == Numbers{2, 3});
    CHECK(batch.get().members.at(0).seq == 4);
    CHECK(Numbers{created.get().version, updated.get().version, removed.get().version} == Numbers{1, 2, 3});
    CHECK(put.get().version == 1);
    CHECK(changed.get().old_item.at("n") == 1);
    CHECK(deleted.get().changed);
    CHECK(bytes.get().seq == 1);
    CHECK(db.gate.commits() == commits + 1);
    int captured = 0;
    for (const auto& record : ChangeStreams{db.shop}.records(*table.describe().latest_stream))
        captured += record.seq > 0;
    CHECK(captured == 4);
}

TEST_CASE("an idle writer commits at once, and what comes meanwhile shares the next commits") {
    const auto [options, engine, commits] = GENERATE(table<AsyncOptions, EngineOptions, int>(
        {{{}, {}, 2}, {{.group_calls_max = 100}, {}, 7}, {{}, {.group_bytes_max = 2'000}, 4}}));
    Gated db{options, engine};
    db.occupy();
    std::atomic<int> stored = 0;
    for (int i = 0; i < 600; ++i) {
        db.writer.append(std::to_string(i % 7), sized(10), {},
                         [&](const Outcome<Receipt>& done) { stored += done ? 1 : 0; });
    }
    CHECK(stored == 0);
    CHECK(db.shop.list_streams().streams.empty());
    db.gate.open();
    db.writer.flush();
    CHECK(stored == 600);
    CHECK(db.gate.commits() == commits);
    CHECK(Feed{db.shop}.now().version() == 601);
}

TEST_CASE("many threads share a writer, and each keeps its own order") {
    Gated db{{.queue_bytes_max = 20'000}};
    const Names outcomes = race(4, [&](std::size_t thread) {
        for (int i = 1; i <= 200; ++i) static_cast<void>(db.writer.append("s", Json::array({thread, i})));
        db.writer.flush();
    });
    CHECK(outcomes == Names(4, "ok"));
    Numbers last(4);
    for (const auto& entry : db.shop.entries("s")) REQUIRE(entry.record[1] == ++last.at(entry.record[0]));
    CHECK(last == Numbers(4, 200));
}

TEST_CASE("bad input is thrown, and such a call never completes") {
    Gated db;
    int completions = 0;
    const auto count = [&](const auto&) { ++completions; };
    CHECK_INVALID("stream name", db.writer.append(std::string{"\xFF"}, 1, {}, count));
    CHECK_INVALID("no members", db.writer.commit(db.writer.batch(), count));
    CHECK_INVALID("another engine", db.writer.commit(db.shop.batch().append("s", 1), count));
    CHECK_INVALID("another engine", db.writer.put(Tables{db.shop}.create("items"), {{"id", "a"}}, {}, count));
    const TestScope neighbour{port_of(db.scope).of("other")};
    CHECK_INVALID("namespace", db.writer.commit(neighbour.batch().append("s", 1), count));
    CHECK(ERROR_OF(db.writer.commit(db.scope.read_only().batch().append("s", 1), count)).code() == Errc::read_only);
    CHECK(ERROR_OF(Writer{db.scope.read_only()}).code() == Errc::read_only);
    CHECK_INVALID("group_calls_max", Writer(db.scope, {.group_calls_max = 0}));
    {
        const Lent lent{db.database, db.scope};
        CHECK_INVALID("inside a transaction", Writer{lent.scope});
        CHECK_INVALID("transaction", db.writer.commit(lent.scope.batch().append("s", 1), count));
    }
    db.writer.flush();
    CHECK(completions == 0);
}

TEST_CASE("a copy of a queued batch is refused until the first has completed") {
    Gated db;
    auto batch = db.writer.batch().append("s", 1);
    auto first = db.gate.hold([&] { return db.writer.commit(batch); });
    CHECK_INVALID("still in the queue", db.writer.commit(batch));
    CHECK_INVALID("still in the queue", batch.commit());
    db.gate.open();
    CHECK(fate(first) == "ok");
    CHECK(db.writer.commit(batch).get().members.at(0).seq == 2);
}

TEST_CASE("a callback that throws harms no other call, and is reported") {
    Names reported;
    Gated db{{}, {.on_effect_error = [&](const Error& error) { reported.emplace_back(to_string(error.code())); }}};
    db.occupy();
    int runs = 0;
    db.writer.append("s", 1, {}, [&](const auto&) { throw ++runs; });
    db.writer.append("s", 2, {}, [&](const auto&) { db.writer.flush(); });
    auto last = db.writer.append("s", 3);
    db.gate.open();
    CHECK(fate(last) == "ok");
    CHECK(runs == 1);
    CHECK(reported == Names{"callback_failed", "invalid_argument"});
    CHECK(stored(db.shop, "s") == "123");
}

TEST_CASE("destruction completes every call, and its handles refuse from then on") {
    Gated db;
    auto writer = std::make_unique<Writer>(db.scope);
    const AsyncScope<AnyBackend> handle = *writer;
    static_cast<void>(db.gate.hold([&] { return handle.append("s", 0); }));
    int completions = 0;
    int submitted = 0;
    const auto submit = [&] {
        handle.append("s", 1, {},
                      [&, only = std::make_unique<int>(1)](const auto& done) { completions += done ? *only : 0; });
        ++submitted;
    };
    submit();
    auto destroyed = std::async(std::launch::async, [&] { writer.reset(); });
    await([&] { return outcome_of(submit) == "cancelled"; });
    db.gate.open();
    destroyed.get();
    CHECK(completions == submitted);
    CHECK(db.shop.stat("s").count == submitted + 1);
}

TEST_CASE("a callback may destroy its own writer") {
    std::promise<void> engine_gone;
    const Database db;
    {
        const std::shared_ptr<void> sentinel{nullptr, [&](void*) { engine_gone.set_value(); }};
        auto writer = std::make_shared<Writer>(db.open({.on_effect_error = [sentinel](const Error&) {}}).scope());
        std::promise<void> released;
        writer->append("s", 1, {}, [writer, gone = released.get_future()](const auto&) { gone.wait(); });
        static_cast<void>(writer->append("s", 2));
        writer.reset();
        released.set_value();
    }
    REQUIRE(engine_gone.get_future().wait_for(30s) == std::future_status::ready);
    CHECK(stored(db.open().scope(), "s") == "12");
}

TEST_CASE("an update's hook sees what the calls before it wrote, and effects come before each callback") {
    std::string log;
    EngineOptions engine{.on_change = [&](const std::string&, const Uuid&) { log += "change "; }};
    engine.kinds["note"].prepare_update = [](const Document& current, PendingWrite& write) {
        write.content = std::to_string(current.doc.get<int>() + 1);
    };
    Gated db{{}, engine};
    db.occupy();
    const auto note = [&](const Outcome<DocumentReceipt>& done) {
        log += done ? "ok " : std::string{to_string(done.error().code())} + " ";
    };
    db.writer.create("note", "d", 10, {}, note);
    db.writer.update("note", "d", 0, 1, {}, note);
    db.writer.update("note", "d", 0, 2, {}, note);
    db.writer.update("note", "none", 0, 1, {}, note);
    db.gate.open();
    db.writer.flush();
    CHECK(log == "change ok change ok change ok stream_write_not_found ");
    CHECK(db.shop.get("note", "d").value().doc == 12);
}

TEST_CASE("a repeat gets its first receipt, even when its hook fails this time") {
    bool refuses = false;
    Gated db{{}, {.screen = [&](const PendingWrite&) {
                 if (refuses) throw std::runtime_error{"no"};
             }}};
    const Receipt first = db.writer.append("s", 1, {.idempotency_key = "k"}).get();
    refuses = true;
    CHECK(db.writer.append("s", 1, {.idempotency_key = "k"}).get() == first);
    CHECK(fate(db.writer.append("s", 1, {.idempotency_key = "new"})) == "callback_failed");
    CHECK(ERROR_OF(db.writer.append("s", 1)).code() == Errc::callback_failed);
    CHECK(db.shop.stat("s").count == 1);
}

TEST_CASE("the observer hears of each call, with the size of its group") {
    Names heard;
    Gated db{{}, {.observer = [&](const OperationReport& report) {
                 heard.push_back(
                     fmt::format("{} {} {}{}", report.name, report.bytes, report.group_size, report.error ? "!" : ""));
             }}};
    db.occupy();
    static_cast<void>(db.writer.create("note", "d", 10));
    static_cast<void>(db.writer.create("note", "d", 100));
    db.gate.open();
    db.writer.flush();
    CHECK(heard == Names{"append 1 1", "create 2 2", "create 3 2!"});
}

TEST_CASE("a commit wakes the followers of this process") {
    Gated db;
    std::atomic<int> woken = 0;
    const detail::CommitSubscription listener{&woken, [](void* count, std::string_view ns) {
                                                  *static_cast<std::atomic<int>*>(count) += ns == "shop" ? 1 : 0;
                                              }};
    db.writer.append("s", 1).get();
    CHECK(woken == 1);
}

}  // namespace weir::test::asynchronous::writes
