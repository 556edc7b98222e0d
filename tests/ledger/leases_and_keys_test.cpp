#include <weir/storage/draft.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::contract::leases_and_keys {

using namespace std::chrono_literals;

TEST_CASE("a lease has one holder until it runs out, and its token rises on acquisition only") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Lease first = shop.acquire("job", "a", 10s);
    CHECK(first.token == 1);
    fixture.clock.advance(10s - 1us);
    for (const char* holder : {"a", "b"}) {
        CHECK(REFUSAL_OF(shop.acquire("job", holder, 10s)) ==
              "lease_held expires_at=2030-01-01T00:00:10.000000Z holder=a lease=job");
    }
    const Lease renewed = shop.renew(first, 10s);
    CHECK((renewed.token == 1 && renewed.expires_at == fixture.clock.now() + 10s));
    fixture.clock.advance(10s - 1us);
    CHECK(shop.append("s", 1, {.lease = first}).seq == 1);  // the copy from before the heartbeat

    fixture.clock.advance(1us);
    CHECK(ERROR_OF(shop.append("s", 2, {.lease = renewed})).code() == Errc::expired);
    CHECK(ERROR_OF(shop.renew(renewed, 10s)).code() == Errc::expired);
    CHECK(shop.acquire("job", "a", 10s).token == 2);
    CHECK(REFUSAL_OF(shop.renew(first, 10s)) == "lease_lost current_token=2 lease=job token=1");
    CHECK(whole_feed(shop) == "1:s#1!");
}

TEST_CASE("a lease or a receipt from a later release is unsupported, not corrupt") {
    const Shop fixture;
    for (const detail::Space space : {detail::Space::lease, detail::Space::receipt}) {
        const detail::Address address{space, {}, "job"};
        detail::Plan plan{.locks = {{address}}, .decide = [&](detail::Draft& draft) {
                              draft.set_state(address, detail::StoredFormat{2}.writer().take(), draft.now() + 1h);
                          }};
        port_of(fixture.shop).commit(plan);
    }
    CHECK(ERROR_OF(fixture.shop.acquire("job", "a", 10s)).code() == Errc::unsupported_format);
    CHECK(ERROR_OF(fixture.shop.append("s", 1, {.idempotency_key = "job"})).code() == Errc::unsupported_format);
}

TEST_CASE("a worker that has lost its lease can write nothing, and cannot release its successor's") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("head", "k", 1);
    const Lease lost = shop.acquire("job", "a", 10s);
    CHECK(shop.release(lost));
    CHECK(!shop.release(lost));
    CHECK(ERROR_OF(shop.append("s", 1, {.lease = lost})).code() == Errc::lease_lost);

    const Lease next = fixture.database.open(fixture.clock).scope("shop").acquire("job", "a", 10s);
    CHECK(next.token == 2);
    CHECK(!shop.release(lost));
    const std::vector<std::function<void()>> writes{
        [&] { shop.append_many("s", records(2), {.lease = lost}); },
        [&] { shop.create("head", "new", 1, {.lease = lost}); },
        [&] { shop.update("head", "k", 1, 1, {.lease = lost}); },
        [&] { shop.remove("head", "k", {.lease = lost}); },
        [&] { shop.batch().append("s", 1).under(lost).commit(); },
        [&] { shop.batch().append("s", 1).append("t", 1, {.lease = lost}).commit(); }};
    for (const auto& write : writes) CHECK(outcome_of(write) == "lease_lost");
    shop.batch().append("s", 1).under(next).commit();
    CHECK(whole_feed(shop) == "1:head/k@1! 2:s#1!");
    CHECK_INVALID("term", shop.acquire("other", "a", 0s));
    CHECK_INVALID("term", shop.renew(next, Duration::max()));
    CHECK_INVALID("holder", shop.acquire("other", "", 1s));
}

TEST_CASE("a repeat with its idempotency key gets the first receipt, after a restart too, and writes nothing") {
    const Database database;
    const AppendOptions options{.expected_seq = 1, .fence = at("k", absent), .idempotency_key = "append"};
    const auto batch_of = [](const TestScope& scope) {
        return scope.batch().create("head", "k", 1).append("s", 3).idempotency_key("batch").commit();
    };
    const auto receipts = database.open().scope("shop").append_many("s", records(2), options);
    const BatchReceipt first = batch_of(database.open().scope("shop"));
    CHECK(!first.replayed);

    // By now the number, the fence and the creation would each be refused.
    const auto engine = database.open();
    CHECK(engine.scope("shop").append_many("s", records(2), options) == receipts);
    const BatchReceipt again = batch_of(engine.scope("shop"));
    CHECK((again.replayed && again.members == first.members));
    CHECK(whole_feed(engine.scope("shop")) == "1:s#1 1:s#2! 2:head/k@1 2:s#3!");
    CHECK(!batch_of(engine.scope("other")).replayed);
}

TEST_CASE("an idempotency key with another request is a conflict, ahead of every other precondition") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.append("s", 1, {.idempotency_key = "key"});
    const std::string conflict = "idempotency_conflict key=key";
    CHECK(REFUSAL_OF(shop.append("s", 2, {.idempotency_key = "key"})) == conflict);
    CHECK(REFUSAL_OF(shop.append("t", 1, {.idempotency_key = "key"})) == conflict);
    for (AppendOptions other : std::vector<AppendOptions>{
             {.expected_seq = 9}, {.kind = "k"}, {.tags = {"t"}}, {.headers = {{"h", ""}}}, {.fence = at("k", 1)}}) {
        other.idempotency_key = "key";
        CHECK(REFUSAL_OF(shop.append("s", 1, other)) == conflict);
    }
    CHECK(REFUSAL_OF(shop.batch().append("s", 1).append("s", 1).idempotency_key("key").commit()) == conflict);
    CHECK_INVALID("empty", shop.append("s", 1, {.idempotency_key = ""}));
    CHECK(whole_feed(shop) == "1:s#1!");
}

TEST_CASE("a receipt is kept for its lifetime, and a refusal leaves none") {
    const Shop fixture{{.receipt_lifetime = 1h}};
    const auto& shop = fixture.shop;
    CHECK(ERROR_OF(shop.append("s", 1, {.expected_seq = 2, .idempotency_key = "key"})).code() == Errc::seq_conflict);
    const auto append = [&] { return shop.append("s", 1, {.idempotency_key = "key"}).seq; };
    CHECK(append() == 1);
    fixture.clock.advance(1h - 1us);
    CHECK(append() == 1);
    fixture.clock.advance(1us);
    CHECK(append() == 2);
    CHECK(append() == 2);
}

}  // namespace weir::test::contract::leases_and_keys
