#include "fixture.hpp"

namespace weir::test::sourcing::commands {

/// It has no snapshots, tags its events, and cannot do without an erased one.
struct Counter {
    using Codec = EventCodec<Deposited, SkipUnknown>;
    int count = 0;

    void evolve(const Deposited& /*event*/) { ++count; }
    [[nodiscard]] Codec::Events decide(const Deposit& /*command*/) const { return {Deposited{count, ""}}; }
    static Tags tags(const Deposited& event) { return {fmt::format("cents:{}", event.cents)}; }
};

static_assert(Aggregate<Account> && Aggregate<Counter> && !Aggregate<Deposit>);
static_assert(Decides<Account, Withdraw> && !Decides<Counter, Withdraw>);

TEST_CASE("given, when and then need no database, and a mismatch shows both sides") {
    const auto rich = given<Account>({Deposited{5, ""}, Withdrawn{1}});
    CHECK(rich.when(Withdraw{3}).then({Withdrawn{3}}).cents == 1);
    CHECK(rich.when(Deposit{.times = 0}).then_nothing().cents == 4);
    CHECK_NOTHROW(rich.when(Withdraw{5}).then_throws<std::domain_error>("enough"));
    CHECK_THROWS_WITH(rich.when(Withdraw{3}).then({Withdrawn{2}}),
                      "expected:\n  withdrawn {\"cents\":2}\ngot:\n  withdrawn {\"cents\":3}\n");
    CHECK_THROWS_WITH(rich.when(Withdraw{5}).then_nothing(), ContainsSubstring("a refusal: not enough money"));
    CHECK_THROWS_AS(rich.when(Withdraw{3}).then_throws(), UnmetExpectation);
    CHECK_THROWS_AS(rich.when(Withdraw{5}).then_throws<Error>(), UnmetExpectation);
    CHECK_THROWS_AS(rich.when(Withdraw{5}).then_throws("other words"), UnmetExpectation);
}

TEST_CASE_METHOD(Shop, "a command gives the state after its events, and a refusal or no event writes nothing") {
    const Executed<Account> done = accounts.execute("a", Deposit{5, 2});
    CHECK(done.state.cents == 10);
    CHECK(done.state == accounts.load("a").state);
    CHECK(done.seq == 2);
    CHECK(done.events.size() == 2);
    CHECK(done.receipts.at(1).id == shop.read("a").entries.at(1).id);
    CHECK_THROWS_AS(accounts.execute("a", Withdraw{11}), std::domain_error);
    CHECK(operations_of([&] { CHECK(accounts.execute("a", Deposit{.times = 0}).seq == 2); })["commit"] == 0);
    CHECK(accounts.load("unknown").seq == 0);
}

TEST_CASE_METHOD(Shop, "a command that loses decides again on the new state, a bounded number of times") {
    accounts.execute("a", Deposit{5});
    before("commit", [&] { Aggregates<Account>{rival}.execute("a", Withdraw{3}); });
    CHECK_THROWS_AS(accounts.execute("a", Withdraw{3}), std::domain_error);

    int losses = 0;
    intercept = [&](std::string_view operation, const auto& proceed) {
        if (operation == "commit") rival.with<Account::Codec>().append("a", Deposited{++losses, ""});
        proceed();
    };
    CHECK(ERROR_OF(Aggregates<Account>{shop, {.attempts_max = 3}}.execute("a", Deposit{})).code() ==
          Errc::seq_conflict);
    CHECK(losses == 3);
    CHECK(ERROR_OF(Aggregates<Account>{shop, {.attempts_max = 0}}).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Shop, "racing commands never spend the same money twice") {
    accounts.execute("a", Deposit{1, 5});
    CHECK(5 == winners_of(12, [&](int number) {
              try {
                  return Aggregates<Account>{number % 2 == 0 ? shop : rival}.execute("a", Withdraw{}).seq > 0;
              } catch (const std::domain_error&) {
                  return false;
              }
          }));
    CHECK(accounts.load("a").state.cents == 0);
}

TEST_CASE_METHOD(Shop, "a keyed command is done once after an unknown outcome, whatever decide says the second time") {
    accounts.execute("a", Deposit{5});
    const CommandOptions keyed{.idempotency_key = "k"};
    intercept = [](std::string_view operation, const auto& proceed) {
        proceed();
        if (operation == "commit") throw Error{Errc::unavailable, "the reply was lost", {}, Disposition::unknown};
    };
    CHECK(ERROR_OF(accounts.execute("a", Withdraw{5}, keyed)).disposition() == Disposition::unknown);
    intercept = {};
    for (const auto& again : {accounts.execute("a", Withdraw{5}, keyed), accounts.execute("a", Deposit{9}, keyed),
                              accounts.execute("a", Deposit{.times = 0}, keyed)}) {
        CHECK(again.replayed);
        CHECK(again.state.cents == 0);
        CHECK(again.receipts.at(0).seq == 2);
    }
    CHECK(shop.stat("a").head_seq == 2);
    CHECK(ERROR_OF(accounts.execute("b", Deposit{}, keyed)).code() == Errc::idempotency_conflict);
}

TEST_CASE_METHOD(Shop, "commands in a lent transaction see one another, and go with it") {
    const bool commits = GENERATE(true, false);
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    const Aggregates<Account> inside{shop.in(*sql), {.snapshot_every = 2}};
    inside.execute("a", Deposit{2, 3});
    inside.execute("b", Deposit{.times = 0});
    CHECK(inside.execute("a", Withdraw{6}).state.cents == 0);
    CHECK(inside.load("a").seq == 4);
    commits ? shop.in(*sql).commit(transaction) : transaction.rollback();
    CHECK(accounts.load("a").seq == (commits ? 4 : 0));
    CHECK(heads_in(detail::Space::snapshot).size() == (commits ? 1 : 0));
}

TEST_CASE_METHOD(Shop,
                 "a command's number comes from the head, its tags from the aggregate, and a timeout goes with it") {
    const Aggregates<Counter> counters{shop};
    shop.append("c", 1, {.kind = "unknown"});
    const auto done = counters.execute(
        "c", Deposit{}, {.tags = {"more"}, .with = {later.appending("timeout", clock.now() + 1h, "c", 1)}});
    CHECK(done.seq == 2);
    CHECK(done.receipts.size() == 1);
    CHECK(shop.read("c").entries.at(1).tags == Tags{"cents:0", "more"});
    CHECK(later.get("timeout").has_value());
    CHECK(ERROR_OF(accounts.load("c")).code() == Errc::codec_mismatch);

    keep.erase_entry("c", 2);
    CHECK(ERROR_OF(counters.load("c")).details().at("cause") == "erased");
}

}  // namespace weir::test::sourcing::commands
