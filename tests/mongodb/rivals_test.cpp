// Transactions that meet, on a server where none waits for another.

#include <weir/backends/mongodb/keys.hpp>
#include <weir/backends/mongodb/turns.hpp>
#include <weir/changes/detail/base64.hpp>
#include <weir/consumers.hpp>
#include <weir/ledger/detail/port_calls.hpp>

#include "mongodb/helpers.hpp"

namespace weir::test::on_mongodb::rivals {

TEST_CASE("writers of other streams, and readers of the feed, never make a lent transaction conflict") {
    const Shop at;
    at.database.execute("CREATE TABLE @orders (id integer)");
    for (int round = 1; round <= 3; ++round) {
        Lent in{at.database, at.shop};
        at.database.insert(*in.session, "orders", "id", round);
        for (int call = 0; call < 2; ++call) {
            at.shop.append("other", 1, {.idempotency_key = fmt::format("{}-{}", round, call)});
            static_cast<void>(Feed{at.shop}.now());
            in.scope.append("outbox", round);
        }
        in.commit();
    }
    CHECK(at.database.integer("SELECT count(*) FROM @orders") == 3);
    CHECK(Feed{at.shop}.now().version() == 9);
}

TEST_CASE("a session's next transaction is a version of its own, even if the last is numbered meanwhile") {
    const Shop at;
    const auto session = at.database.session();
    for (int round = 0; round < 2; ++round) {
        soci::transaction transaction{*session};
        static_cast<void>(at.shop.in(*session).stat("s"));
        static_cast<void>(Feed{at.shop}.now());
        at.shop.in(*session).append("s", round);
        transaction.commit();
    }
    CHECK(whole_feed(at.shop) == "1:s#1! 2:s#2!");
}

TEST_CASE("a lent transaction that meets another is told to run again, and the other commits") {
    const Shop at;
    Lent first{at.database, at.shop};
    Lent second{at.database, at.shop};
    first.scope.append("s", 1);
    CHECK(REFUSAL_OF(second.scope.append("s", 2)) == "serialization_failure cause=contention mongodb_code=112");
    CHECK(ERROR_OF(second.commit()).disposition() == Disposition::not_committed);
    first.commit();
    CHECK(whole_feed(at.shop) == "1:s#1!");
}

TEST_CASE("transact runs again for as long as it meets another transaction") {
    const Shop at;
    Lent holder{at.database, at.shop};
    holder.scope.append("s", 1);
    int runs = 0;
    at.shop.transact([&](soci::session&, const TestScope& inside) {
        if (++runs == 15) holder.commit();
        inside.append("s", 2);
    });
    CHECK(runs == 15);
}

TEST_CASE("a handler that meets another transaction spends no attempt") {
    const Shop at;
    at.shop.append("in", 1);
    const auto group = ConsumerGroups{at.shop}.create("g", {.filter = {.prefix = "in"}, .partitions = 1});
    Lent holder{at.database, at.shop};
    holder.scope.append("out", 0);
    int runs = 0;
    const auto copy = [&](const Delivery&, soci::session&, const TestScope& inside) {
        if (++runs == 3) holder.commit();
        inside.append("out", 1);
    };
    Consumer member{at.shop, "g", copy, {.retry = {.attempts = 1}}};
    while (member.step().more) continue;
    CHECK((runs == 3 && at.shop.stat("out").count == 2 && !group.status().last_error));
}

TEST_CASE_METHOD(Proxied, "an engine's own calls to one stream never conflict") {
    const Json large = sized(100'000);
    const std::string commands = commands_of([&] {
        CHECK(race(12, [&](std::size_t thread) {
                  for (int i = 0; i < 5; ++i) {
                      if (thread % 3 == 0) shop.append("s", 1);
                      if (thread % 3 == 1) shop.append("s", large);
                      if (thread % 3 == 2)
                          shop.transact([](soci::session&, const TestScope& inside) { inside.append("s", 1); });
                  }
              }) == Names(12, "ok"));
    });
    CHECK_THAT(commands, !Catch::Matchers::ContainsSubstring("abortTransaction"));
    CHECK(shop.stat("s").count == 61);
}

TEST_CASE("32 engines on one stream all get through") {
    const Database db;
    const TestScope first = db.open().scope();
    CHECK(race(32, [&](std::size_t) {
              const TestScope scope = db.open().scope();
              for (int i = 0; i < 5; ++i) scope.append("s", i);
          }) == Names(32, "ok"));
    CHECK(seqs(Feed{first}.changes()) == from_to(1, 160));
}

TEST_CASE("a slow writer is not starved by a quick one") {
    const Database db;
    const TestScope quick = db.open().scope();
    const TestScope slow = db.open({.timeout = 20s}).scope();
    const std::jthread rival{[&](const std::stop_token& stop) {
        while (!stop.stop_requested()) outcome_of([&] { quick.append("z", 1); });
    }};
    await([&] { return slow.stat("z").head_seq > 0; });
    auto batch = slow.batch();
    for (int stream = 0; stream < 999; ++stream) batch.append(std::to_string(stream), 1);
    batch.append("z", 2);
    for (int round = 0; round < 2; ++round) CHECK_NOTHROW(batch.commit());
}

TEST_CASE("a loser whose claim comes second stands back for the first") {
    namespace native = detail::mongodb;
    const Database db;
    const TestScope shop = db.open().scope("shop");
    const TestScope rival = db.open().scope("shop");
    rival.append("s", 0);
    const detail::Address stream = detail::stream_address("s");
    detail::ByteWriter heads;
    heads.number(native::hash_key(native::head_key("shop", stream)));
    const Json key{{"_id", native::key_of(native::Sort::claim, "shop")}, {"ns", "shop"}};
    Json claim = key;
    claim["until"] = std::int64_t{1} << 60U;
    claim["heads"]["$binary"] = {{"base64", detail::to_base64(heads.bytes())}, {"subType", "00"}};
    int attempts = 0;
    detail::Plan plan{.locks = {{stream}}};
    plan.decide = [&](detail::Draft& draft) {
        // It claims after its third loss. The sixth attempt has read the other's claim before that is withdrawn.
        if (++attempts <= 3) rival.append("s", attempts);
        if (attempts == 3) mongo::command(db, fmt::format(R"({{"insert": "@", "documents": [{}]}})", claim.dump()));
        if (attempts == 6)
            mongo::command(db, fmt::format(R"({{"delete": "@", "deletes": [{{"q": {}, "limit": 1}}]}})", key.dump()));
        draft.append(stream, {}, draft.keep({.payload = "4"}));
    };
    port_of(shop).commit(plan);
    CHECK(attempts == 7);
    CHECK(shop.stat("s").count == 5);
}

TEST_CASE_METHOD(Proxied, "a transaction whose client is gone does not keep its stream") {
    const TestScope other = db.open({.timeout = 10s}).scope("shop");
    proxy.arm({.messages = 2, .stall = true});
    CHECK(ERROR_OF(shop.with_timeout(200ms).append("s", 1)).code() == Errc::timeout);
    proxy.repair();
    CHECK(other.append("s", 2).seq == 2);
}

TEST_CASE("a transaction whose client lives is left alone") {
    const Shop at;
    Lent holder{at.database, at.shop};
    holder.scope.append("s", 1);
    CHECK(ERROR_OF(at.shop.with_timeout(700ms).append("s", 2)).code() == Errc::busy);
    holder.commit();
}

}  // namespace weir::test::on_mongodb::rivals
