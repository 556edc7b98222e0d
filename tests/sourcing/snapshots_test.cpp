#include "fixture.hpp"

namespace weir::test::sourcing::snapshots {

using detail::Space;

/// An account of 20 cents with a snapshot, and one more cent after that.
struct Saved : Shop {
    Saved() {
        accounts.execute("a", Deposit{1, 1, "SECRET"});
        accounts.execute("a", Deposit{1, 19});
        accounts.execute("a", Deposit{});
        Account::evolved = 0;
    }
};

/// One of its members is hidden from Hana.
struct Forgetful : Account {
    BOOST_HANA_DEFINE_STRUCT(Forgetful, (std::int64_t, listed));
    bool operator==(const Forgetful&) const = default;
};

TEST_CASE_METHOD(Saved, "a snapshot spares the events before it, and gives what they would") {
    const Loaded<Account> quick = accounts.load("a");
    CHECK(Account::evolved == 1);
    CHECK(quick.seq == 21);
    CHECK(quick.state == Aggregates<Account>{shop, {.snapshot_every = 0}}.load("a").state);
    CHECK(Account::evolved == 22);
    CHECK(operations_of([&] { accounts.execute("a", Deposit{1, 9}); }) ==
          std::map<std::string, int>{{"commit", 1}, {"read_entries", 2}});
    check_sound();
}

TEST_CASE_METHOD(Saved, "a snapshot of another version, or a damaged one, is rebuilt") {
    CHECK(Aggregates<AccountOf<2>>{shop}.load("a").state.cents == 42);
    const detail::ListedHead snapshot = heads_in(Space::snapshot).at(0);
    std::string state = snapshot.head.state;
    state.replace(state.find(":20"), 3, GENERATE(":99", "{{{"));
    damage(snapshot.address, [&](detail::Draft& draft) { draft.set_state(snapshot.address, state); });
    CHECK(damages() == std::vector{Damage::bad_state});
    CHECK(accounts.execute("a", Deposit{}).state.cents == 22);
    check_sound();
}

TEST_CASE_METHOD(Saved, "a lost connection is not taken for a bad snapshot") {
    before("read_entries", [] { throw Error{Errc::unavailable, "the test cut the connection"}; });
    CHECK(ERROR_OF(accounts.load("a")).code() == Errc::unavailable);
}

TEST_CASE_METHOD(Saved, "a snapshot stands for a trimmed start, and without one that is an error") {
    keep.truncate("a", 21);
    CHECK(accounts.load("a").state.cents == 21);
    const Error error = ERROR_OF(Aggregates<AccountOf<2>>{shop}.load("a"));
    CHECK(error.code() == Errc::trimmed);
    CHECK(error.details().at("last_seq") == "20");
    keep.truncate("a", 22);
    CHECK(ERROR_OF(accounts.load("a")).code() == Errc::trimmed);
}

TEST_CASE_METHOD(Saved, "an erasure takes the snapshot, here and at a replica") {
    Shop replica;
    sync(shop, replica.shop);
    CHECK(replica.heads_in(Space::snapshot).empty());
    const int how = GENERATE(0, 1, 2, 3);
    if (how == 0) keep.erase_entry("a", 1);
    if (how == 1 || how == 2) keep.erase_stream("a", {.forget_name = how == 2});
    if (how == 3) keep.erase_namespace();
    CHECK(copies_of("SECRET") == 0);
    CHECK(accounts.execute("a", Deposit{}).state == Account{how == 0 ? 21 : 1, ""});
    sync(shop, replica.shop);
    CHECK(replica.accounts.load("a").state == accounts.load("a").state);
    check_sound();
}

TEST_CASE_METHOD(Saved, "a snapshot is not used while its erasure is still pending") {
    shop.transact([](soci::session&, const TestScope& inside) { Retention{inside}.erase_entry("a", 1); });
    CHECK(heads_in(Space::snapshot).size() == 1);
    CHECK(accounts.load("a").state == Account{20, ""});
}

TEST_CASE_METHOD(Shop, "a state that was read before an erasure is not saved after it") {
    accounts.execute("a", Deposit{1, 9, "SECRET"});
    before("commit", [&] { Retention{rival}.erase_stream("a"); });
    accounts.execute("a", Deposit{});
    CHECK(copies_of("SECRET") == 0);
}

TEST_CASE_METHOD(Shop, "nor one whose first page was erased while the next was read") {
    accounts.execute("a", Deposit{1, 1, "SECRET"});
    accounts.execute("a", Deposit{1, 1'000});
    before("read_entries", [&] { Retention{rival}.erase_entry("a", 1); }, 3);
    accounts.execute("a", Deposit{});
    CHECK(copies_of("SECRET") == 0);
}

TEST_CASE_METHOD(Saved, "nor is one that came from a snapshot which the erasure then removed") {
    accounts.execute("a", Deposit{1, 9});
    // The entry is trimmed, so erasing it does not change the stream.
    keep.truncate("a", 3);
    before("commit", [&] { Retention{rival}.erase_entry("a", 1); });
    accounts.execute("a", Deposit{});
    CHECK(copies_of("SECRET") == 0);
}

TEST_CASE_METHOD(Saved, "a snapshot goes with a stream that retention forgets, and verify finds one that did not") {
    const detail::ListedHead snapshot = heads_in(Space::snapshot).at(0);
    keep.set_policy({.prefix = "a", .max_age = 1h, .forget_after = 1h});
    for (int round = 0; round < 3; ++round) {
        clock.advance(2h);
        tidy();
    }
    REQUIRE(shop.list_streams().streams.empty());
    CHECK(copies_of("SECRET") == 0);

    damage(snapshot.address, [&](detail::Draft& draft) { draft.set_state(snapshot.address, snapshot.head.state); });
    CHECK(damages() == std::vector{Damage::stray_snapshot});
    shop.with<Account::Codec>().append_many("a", std::vector<Account::Codec::Record>(30, Deposited{2, ""}));
    keep.truncate("a", 2);
    CHECK(ERROR_OF(accounts.load("a")).code() == Errc::trimmed);
}

TEST_CASE("a state that would not come back equal gets no snapshot, and its command succeeds") {
    std::vector<std::string> reports;
    const Shop shop{dbms(), {.on_effect_error = [&](const Error& error) { reports.emplace_back(error.what()); }}};
    const Aggregates<Forgetful> forgetful{shop.shop, {.snapshot_every = 1}};
    forgetful.execute("a", Deposit{});
    CHECK(forgetful.execute("a", Deposit{}).state.cents == 2);
    CHECK(shop.heads_in(Space::snapshot).empty());
    REQUIRE(reports.size() == 1);
    CHECK_THAT(reports[0], ContainsSubstring("list every member"));
}

}  // namespace weir::test::sourcing::snapshots
