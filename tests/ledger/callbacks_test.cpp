#include <cmath>
#include <stdexcept>

#include "ledger/helpers.hpp"

namespace weir::test::contract::callbacks {

using namespace std::chrono_literals;
using Vectors = std::vector<std::vector<float>>;
using Proceed = const std::function<void()>&;

EngineOptions with_hooks(KindHooks hooks) {
    EngineOptions options;
    options.kinds["order"] = std::move(hooks);
    return options;
}

/// Notes each effect in `log`.
EngineOptions logging(Names& log) {
    EngineOptions options =
        with_hooks({.after_create = [&log](const Uuid&, const PendingWrite& write) { log.push_back(write.name); }});
    options.on_change = [&log](const std::string& kind, const Uuid&) { log.push_back("changed " + kind); };
    return options;
}

/// Embeds the JSON text of an array of numbers as that array, and notes the texts of each call in `calls`.
Embedder literal(std::vector<Names>& calls) {
    return {[&calls](std::span<const std::string_view> texts) {
        calls.emplace_back(texts.begin(), texts.end());
        Vectors vectors;
        for (const std::string_view text : texts) vectors.push_back(Json::parse(text).get<std::vector<float>>());
        return vectors;
    }};
}

EngineOptions embedding(Embedder embedder, const Names& models = {"m"}) {
    EngineOptions options;
    for (const std::string& model : models) options.embedders[model] = embedder;
    return options;
}

Json point(int x, int y) { return Json::array({x, y}); }

Names nearest(const TestScope& scope, const std::string& model = "m", std::size_t k = 100) {
    Names found;
    for (const Match& match : scope.similar(std::vector<float>{1, 0}, k, {.model = model})) {
        found.push_back(match.seq == 0 ? match.key : fmt::format("{}#{}", match.stream, match.seq));
    }
    return found;
}

TEST_CASE("prepare hooks rewrite entries, new documents and updates, batch members included") {
    const auto on_create = [](PendingWrite& write) {
        write.content = fmt::format(R"("{} {} {} {}")", write.ns, write.name, write.member.value_or(9), write.content);
        write.tags = Tags{"hooked"};
    };
    const auto on_update = [](const Document& current, PendingWrite& write) {
        write.content = fmt::format("[{},{}]", current.doc.dump(), write.content);
    };
    const Shop fixture{with_hooks({on_create, on_update})};
    const auto& shop = fixture.shop;
    shop.append("s", 1, {.kind = "order", .tags = {"mine"}});
    shop.batch().append("s", 2).append("s", 3, {.kind = "order"}).create("order", "k", 4).commit();
    shop.update("order", "k", 5, 1);

    const auto entries = shop.read("s").entries;
    CHECK(entries.at(0).record == "shop s 9 1");
    CHECK(entries.at(0).tags == Tags{"hooked"});
    CHECK(entries.at(1).record == 2);
    CHECK(entries.at(2).record == "shop s 1 3");
    CHECK(shop.get("order", "k").value().doc.dump() == R"(["shop k 2 4",5])");
    CHECK(shop.get("order", "k").value().tags == Tags{"hooked"});
}

TEST_CASE("a hook that fails, or leaves bad content, writes nothing in either mode") {
    std::function<void(PendingWrite&)> hook;
    EngineOptions options = with_hooks({.prepare_create = [&](PendingWrite& write) { hook(write); }});
    options.limits.record_bytes = 100;
    const Shop fixture{options};
    const auto check = [&](Errc code) {
        auto batch = fixture.shop.batch().append("s", 1).create("order", "k", 2);
        CHECK(ERROR_OF(batch.commit_each()).code() == code);
        CHECK(ERROR_OF(fixture.shop.append("s", 1, {.kind = "order"})).code() == code);
        const Error error = ERROR_OF(batch.commit());
        CHECK((error.code() == code && error.disposition() == Disposition::not_committed));
        CHECK(std::string{error.what()}.find("private") == std::string::npos);
    };
    hook = [](PendingWrite&) { throw std::runtime_error{"private"}; };
    check(Errc::callback_failed);
    hook = [](PendingWrite&) { throw Error{Errc::unavailable, "elsewhere", {}, Disposition::unknown}; };
    check(Errc::unavailable);
    hook = [](PendingWrite& write) { write.content = "{private"; };
    check(Errc::invalid_argument);
    hook = [](PendingWrite& write) { write.content = sized(101).dump(); };
    check(Errc::invalid_argument);
    hook = [](PendingWrite& write) { write.tags = Tags{"\xFF"}; };
    check(Errc::invalid_argument);
    CHECK(whole_feed(fixture.shop).empty());
}

TEST_CASE("a hook's conflict refuses its own member") {
    const Shop fixture{with_hooks({.prepare_create = [](PendingWrite&) { throw Error{Errc::conflict, "no"}; }})};
    auto batch = fixture.shop.batch().append("s", 1).create("order", "k", 2).append("s", 3);
    CHECK(REFUSAL_OF(batch.commit()) == "conflict member=1");
    const auto outcomes = batch.commit_each();
    CHECK(spelled(outcomes.at(1).error()) == "conflict");
    CHECK(whole_feed(fixture.shop) == "1:s#1! 2:s#2!");
}

TEST_CASE("a reserved kind is refused in batches only") {
    const Shop fixture{with_hooks({.reserved = true})};
    const auto& shop = fixture.shop;
    CHECK(shop.create("order", "k", 1).version == 1);
    CHECK_INVALID("reserved", shop.batch().update("order", "k", 1, 1).commit());
    CHECK_INVALID("reserved", shop.batch().remove("order", "k").commit());
    CHECK_INVALID("reserved", shop.batch().append("s", 1).append("s", 1, {.kind = "order"}).commit_each());
    CHECK(whole_feed(shop) == "1:order/k@1!");
}

TEST_CASE("the screen sees what hooks left, and its refusal fails the whole call") {
    EngineOptions options = with_hooks({.prepare_create = [](PendingWrite& write) { write.content = "13"; },
                                        .prepare_update = [](const Document&, PendingWrite&) {}});
    options.screen = [](const PendingWrite& write) {
        if (write.content == "13") throw Error{Errc::secret_detected, "found"};
    };
    const Shop fixture{options};
    const auto& shop = fixture.shop;
    shop.append("s", 1);
    CHECK(REFUSAL_OF(shop.create("order", "k", 1)) == "secret_detected");
    CHECK(REFUSAL_OF(shop.annotate("s", 1, 13, 0)) == "secret_detected");
    CHECK(REFUSAL_OF(shop.batch().append("s", 1).append("s", 13).commit_each()) == "secret_detected");
    CHECK(REFUSAL_OF(shop.batch().append("s", 1).update("order", "missing", 13, 1).commit_each()) == "secret_detected");
    CHECK(whole_feed(shop) == "1:s#1!");
}

TEST_CASE("what a hook prepared from one revision is never written over another") {
    Names log;
    std::function<void()> meanwhile;
    EngineOptions options = logging(log);
    options.kinds["order"].prepare_update = [&](const Document&, PendingWrite&) { meanwhile(); };
    const Shop fixture{options};
    const auto rival = fixture.database.open().scope("shop");  // it can write, so the hook runs under no lock
    rival.create("order", "k", "rival");

    meanwhile = [&] { rival.remove("order", "k"), rival.create("order", "k", "rival"); };
    CHECK(REFUSAL_OF(fixture.shop.update("order", "k", "mine", 1)) ==
          "version_conflict current_version=1 expected_version=1");
    meanwhile = [&] { rival.update("order", "k", "rival", 1); };
    const Error moved = ERROR_OF(fixture.shop.update("order", "k", "mine", 2));
    CHECK((moved.code() == Errc::conflict && moved.retryable()));
    CHECK(rival.get("order", "k").value().doc == "rival");
    meanwhile = [&] { rival.remove("order", "k"); };
    CHECK(REFUSAL_OF(fixture.shop.update("order", "k", "mine", 2)) == "stream_write_not_found key=k");
    meanwhile = [] { throw std::logic_error{"a deleted document has no update hook"}; };
    CHECK(REFUSAL_OF(fixture.shop.update("order", "k", "mine", 3)) == "stream_write_not_found key=k");
    CHECK(log.empty());
}

TEST_CASE("effects run once after the commit: notices in member order, then after-create hooks") {
    Names log;
    const Shop fixture{logging(log)};
    const auto& shop = fixture.shop;
    auto batch = shop.batch().create("order", "a", 1).append("s", 1, {.kind = "order"}).create("head", "b", 1);
    CHECK(!decltype(batch){batch}.append("s", 1, {.expected_seq = 9}).try_commit());
    CHECK(log.empty());
    batch.idempotency_key("key").commit();
    CHECK(batch.commit().replayed);
    CHECK(std::exchange(log, {}) == Names{"changed order", "changed head", "a"});
    shop.update("order", "a", 1, 1);
    CHECK(log.empty());
    shop.update("order", "a", 2, 2);
    CHECK(log == Names{"changed order"});
}

TEST_CASE("an effect or an observer that fails never makes a commit look refused") {
    int failures = 0;
    EngineOptions options = with_hooks({.after_create = [](const Uuid&, const PendingWrite&) { throw 1; }});
    options.on_change = [](const std::string&, const Uuid&) { throw Error{Errc::storage, "index"}; };
    options.on_effect_error = [&](const Error&) { throw std::runtime_error{std::to_string(++failures)}; };
    options.observer = [](const OperationReport&) { throw std::runtime_error{"metrics"}; };
    const Shop fixture{options};
    CHECK(fixture.shop.batch().create("order", "a", 1).create("order", "b", 1).commit().members.size() == 2);
    CHECK(failures == 4);
    CHECK(fixture.shop.get("order", "b").has_value());
}

TEST_CASE("a repeat is matched before hooks, whether they now write something else or fail") {
    int calls = 0;
    const Shop fixture{with_hooks({.prepare_create = [&](PendingWrite& write) {
        write.content = std::to_string(++calls);
        if (calls == 3) throw std::runtime_error{"down"};
        if (calls == 4) throw Error{Errc::conflict, "no"};
    }})};
    const auto append = [&] { return fixture.shop.append("s", 0, {.kind = "order", .idempotency_key = "key"}); };
    const Receipt first = append();
    for (int repeat = 0; repeat < 3; ++repeat) CHECK(append() == first);
    CHECK(whole_feed(fixture.shop) == "1:s#1!");
}

TEST_CASE("an append is embedded only on request: by every model, or by the named one") {
    std::vector<Names> calls;
    const Shop fixture{embedding(literal(calls), {"m", "n"})};
    const auto& shop = fixture.shop;
    shop.append("s", point(1, 0));
    CHECK_INVALID("needs embed", shop.append("s", point(1, 0), {.embedding_model = "m"}));
    CHECK_INVALID("no registered", shop.batch()
                                       .append("s", point(1, 0), {.embed = true})
                                       .append("s", point(1, 0), {.embed = true, .embedding_model = "other"})
                                       .commit_each());
    CHECK(calls.empty());
    shop.append("s", point(1, 1), {.embed = true});
    shop.append("s", point(1, 2), {.embed = true, .embedding_model = "n"});
    CHECK(calls.size() == 3);
    CHECK(nearest(shop, "m") == Names{"s#2"});
    CHECK(nearest(shop, "n") == Names{"s#2", "s#3"});
    CHECK_INVALID("name the model", shop.similar(std::vector<float>{1, 0}, 1));
}

TEST_CASE("a head gains vectors with true, keeps them when omitted and loses them with false") {
    std::vector<Names> calls;
    EngineOptions options = embedding(literal(calls));
    options.kinds["quiet"].prepare_create = [](PendingWrite& write) { write.embed = false; };
    const Shop fixture{options};
    const auto& shop = fixture.shop;
    shop.batch().create("head", "h", point(1, 0)).create("order", "o", point(1, 1)).create("quiet", "q", 1).commit();
    shop.update("head", "h", point(1, 0), 1);
    CHECK(nearest(shop) == Names{"o"});
    shop.update("head", "h", point(1, 0), 2, {.embed = true});
    CHECK(nearest(shop) == Names{"h", "o"});
    shop.update("head", "h", point(0, 1), 3);
    CHECK(nearest(shop) == Names{"o", "h"});
    shop.update("head", "h", point(0, 1), 4, {.embed = false});
    shop.remove("order", "o");
    CHECK(nearest(shop).empty());
}

TEST_CASE("a batch is embedded in one call, equal texts once, and long text is cut for the model only") {
    std::vector<Names> calls;
    const auto embed = [&](std::span<const std::string_view> texts) {
        calls.emplace_back(texts.begin(), texts.end());
        return Vectors(texts.size(), {1, 0});
    };
    const Shop fixture{embedding({embed, 4})};
    fixture.shop.batch().append("s", 7, {.embed = true}).create("order", "a", 7).create("order", "b", "ééé").commit();
    CHECK(calls == std::vector<Names>{{"\"é", "7"}});
    CHECK(nearest(fixture.shop).size() == 3);
    CHECK(fixture.shop.get("order", "b").value().doc == "ééé");
}

TEST_CASE("an embedder that fails, or gives unusable vectors, writes nothing") {
    std::optional<Vectors> answer;
    const Shop fixture{embedding({[&](std::span<const std::string_view>) { return answer.value(); }})};
    const std::vector<std::optional<Vectors>> answers{std::nullopt, Vectors{}, Vectors(1), Vectors(2, {1, 0}),
                                                      Vectors(1, {1, std::nanf("")})};
    for (const auto& given : answers) {
        answer = given;
        CHECK(REFUSAL_OF(fixture.shop.batch().append("s", 1).create("order", "k", 1).commit_each()) ==
              "callback_failed");
    }
    CHECK(whole_feed(fixture.shop).empty());
}

TEST_CASE("similar finds each document once, by its newest revision, across pages of vectors") {
    std::vector<Names> calls;
    const Shop fixture{embedding(literal(calls))};
    auto batch = fixture.shop.batch();
    for (int key = 0; key < 300; ++key) batch.create("order", std::to_string(key), point(1, key));
    batch.commit();
    fixture.shop.batch().update("order", "0", point(0, 1), 1).update("order", "99", point(1, 0), 1).commit();
    CHECK(nearest(fixture.shop, "m", 2) == Names{"99", "1"});
    CHECK(nearest(fixture.shop, "m", 1'000).size() == 300);
}

TEST_CASE("similar is exact across pages of vectors, and stays in its namespace") {
    std::vector<Names> calls;
    const Database database;
    const auto engine = database.open(embedding(literal(calls)));
    const auto shop = engine.scope("shop");
    std::vector<Json> points;
    for (int seq = 1; seq <= 300; ++seq) points.push_back(point(1, std::abs((2 * seq) - 513) + (seq > 256 ? 1 : 0)));
    shop.append_many("s", points, {.embed = true});
    shop.append("t", point(5, 0), {.embed = true});
    shop.append("", point(0, 1), {.embed = true});
    engine.scope("other").append("s", point(1, 0), {.embed = true});

    CHECK(nearest(shop, "m", 5) == Names{"t#1", "s#256", "s#257", "s#255", "s#258"});
    CHECK(nearest(shop, "m", 1'000).size() == 302);
    CHECK(shop.similar(std::vector<float>{1, 0}, 2).at(1).similarity == Approx(std::sqrt(0.5)));
    CHECK_INVALID("dimensions", shop.similar(std::vector<float>{1, 0, 0}, 1));
    CHECK_INVALID("finite", shop.similar(std::vector<float>{1, std::nanf("")}, 1));
    CHECK_INVALID("k must", shop.similar(std::vector<float>{1, 0}, 0));
}

/// An engine whose commits pass through `fault` while one is set.
struct Faulty {
    Database database;
    Names log;
    int commits = 0;
    std::function<void(Proceed)> fault;
    TestScope shop = intercepted(
                         database,
                         [this](std::string_view operation, Proceed proceed) {
                             commits += operation == "commit" ? 1 : 0;
                             operation == "commit" && fault ? fault(proceed) : proceed();
                         },
                         logging(log))
                         .scope("shop");
};

[[noreturn]] void lose_reply(Proceed proceed) {
    proceed();
    throw Error{Errc::unavailable, "the connection was lost", {}, Disposition::unknown};
}

TEST_CASE("a lost reply is unknown, is not retried, and is settled by expected_seq or by its key") {
    Faulty engine;
    engine.fault = lose_reply;
    CHECK(ERROR_OF(engine.shop.append("s", "mine", {.expected_seq = 1})).disposition() == Disposition::unknown);
    CHECK(ERROR_OF(engine.shop.append("t", "mine", {.idempotency_key = "key"})).disposition() == Disposition::unknown);
    CHECK(engine.commits == 2);
    engine.fault = {};
    CHECK(ERROR_OF(engine.shop.append("s", "mine", {.expected_seq = 1})).code() == Errc::seq_conflict);
    CHECK(engine.shop.read("s", {.after = 0, .limit = 1}).entries.at(0).record == "mine");
    CHECK(engine.shop.append("t", "mine", {.idempotency_key = "key"}).id == engine.shop.read("t").entries.at(0).id);
    CHECK(whole_feed(engine.shop) == "1:s#1! 2:t#1!");
}

TEST_CASE("a failure without proof is unknown, whatever its code, and is not retried") {
    Faulty engine;
    engine.fault = [](Proceed) { throw std::runtime_error{"unclassified"}; };
    CHECK(ERROR_OF(engine.shop.append("s", 1)).disposition() == Disposition::unknown);
    engine.fault = [](Proceed) { throw Error{Errc::busy, "queue full", {}, Disposition::unknown}; };
    CHECK(ERROR_OF(engine.shop.append("s", 1)).disposition() == Disposition::unknown);
    CHECK(engine.commits == 2);
}

TEST_CASE("a failed read during preparation proves that nothing was written") {
    const Database database;
    const auto lose_reads = [](std::string_view operation, Proceed proceed) {
        operation == "commit" ? proceed() : lose_reply(proceed);
    };
    const auto hooks = with_hooks({.prepare_update = [](const Document&, PendingWrite&) {}});
    const auto shop = intercepted(database, lose_reads, hooks).scope("shop");
    shop.create("order", "k", 1);
    CHECK(ERROR_OF(shop.update("order", "k", 2, 1)).disposition() == Disposition::not_committed);
}

TEST_CASE("an unconfirmed rollback is reported ahead of a refusal, and an unconfirmed commit runs no effects") {
    Faulty engine;
    engine.fault = lose_reply;
    CHECK(REFUSAL_OF(engine.shop.batch().append("s", 1, {.expected_seq = 9}).append("t", 1).try_commit()) ==
          "unavailable");
    CHECK(REFUSAL_OF(engine.shop.batch().create("order", "k", 1).commit()) == "unavailable");
    CHECK(engine.shop.get("order", "k").has_value());
    CHECK(engine.log.empty());
}

TEST_CASE("after a failure of storage, a per-member batch keeps what it committed and runs no more") {
    Faulty engine;
    engine.fault = [&](Proceed proceed) { engine.commits == 2 ? lose_reply(proceed) : proceed(); };
    const auto outcomes = engine.shop.batch().append("s", 1).append("s", 2).append("s", 3).commit_each();
    CHECK(outcomes.at(0)->seq == 1);
    CHECK(outcomes.at(1).error().disposition() == Disposition::unknown);
    CHECK(outcomes.at(2).error().code() == Errc::cancelled);
    CHECK(engine.shop.stat("s").head_seq == 2);
}

}  // namespace weir::test::contract::callbacks
