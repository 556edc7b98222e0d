#include "fixture.hpp"

namespace weir::test::sourcing::scheduling {

using detail::Space;

TEST_CASE_METHOD(Shop, "a scheduled entry lands once, never early, as it was given") {
    const Timestamp due = clock.now() + 1h;
    const Uuid id = later.append("k", due, "a", 7, {.kind = "reminder", .tags = {"t"}, .headers = {{"h", "v"}}});
    CHECK(later.get("k") == ScheduledEntry{"k", "a", id, due, clock.now()});
    clock.advance(1h - 1us);
    CHECK(keep.maintain().landed == 0);
    CHECK(feed.now().version() == 0);
    check_sound();
    clock.advance(1us);
    CHECK(keep.maintain().landed == 1);
    CHECK(later.land_due() == 0);
    const auto entries = shop.read("a").entries;
    REQUIRE(entries.size() == 1);
    CHECK(std::tie(entries[0].id, entries[0].created_at, entries[0].kind) == std::tuple{id, due, "reminder"});
    CHECK(std::tie(entries[0].tags, entries[0].headers) == std::tuple{Tags{"t"}, Headers{{"h", "v"}}});
    CHECK(entries[0].record == 7);
    CHECK_FALSE(later.cancel("k"));
    CHECK(heads_in(Space::due).empty());
}

TEST_CASE_METHOD(Shop, "an entry is cancelled, moved or replaced by its key, from any engine") {
    const Timestamp now = clock.now();
    for (const char* key : {"stays", "cancelled", "sooner", "later", "replaced"}) later.append(key, now + 2h, "a", key);
    const Schedule other{rival};
    const Error taken = ERROR_OF(other.append("stays", now, "a", 0));
    CHECK((taken.code() == Errc::key_conflict && std::string{taken.what()}.ends_with("give replace")));
    CHECK(other.cancel("cancelled"));
    CHECK(other.move("sooner", now - 24h * 365 * 100));
    CHECK(other.move("later", now + 9h));
    CHECK_FALSE(other.move("unknown", now));
    other.append("replaced", now + 2h, "a", "anew", {.replace = true});
    CHECK(std::ranges::distance(other.entries({.limit = 1})) == 4);
    check_sound();
    clock.advance(2h);
    CHECK(later.land_due() == 3);
    Json records;
    for (const auto& entry : shop.entries("a")) records.push_back(entry.record);
    CHECK(records == Json{"sooner", "stays", "anew"});
}

TEST_CASE_METHOD(Shop, "scheduling and cancelling go with the caller's transaction") {
    later.append("old", clock.now(), "a", 1);
    const bool commits = GENERATE(true, false);
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    const Schedule inside{shop.in(*sql)};
    inside.append("new", clock.now() + 1h, "b", 1);
    CHECK(inside.move("new", clock.now()));
    CHECK(inside.cancel("old"));
    CHECK(ERROR_OF(inside.land_due()).code() == Errc::invalid_argument);
    commits ? shop.in(*sql).commit(transaction) : transaction.rollback();
    later.land_due();
    CHECK(places_of(feed.changes()) == Places{commits ? "b/1" : "a/1"});
}

TEST_CASE_METHOD(Shop, "however many race to land and to cancel, each entry does one or the other, once") {
    auto batch = shop.batch();
    for (int i = 0; i < 250; ++i) batch.add(later.appending(std::to_string(i), clock.now(), std::to_string(i % 7), i));
    batch.commit();
    std::multiset<int> outcomes;
    winners_of(5, [&](int racer) {
        if (racer == 1) Retention{rival}.maintain();
        if (racer > 1) Schedule{racer % 2 == 0 ? shop : rival}.land_due();
        for (int i = 249; racer == 0 && i >= 0; i -= 9) {
            if (later.cancel(std::to_string(i))) outcomes.insert(i);
        }
        return true;
    });
    later.land_due();
    for (const Change& change : feed.changes()) outcomes.insert(change.record().get<int>());
    CHECK(outcomes.size() == 250);
    CHECK(std::set(outcomes.begin(), outcomes.end()).size() == 250);
    check_sound();
}

TEST_CASE_METHOD(Shop, "an entry that is moved or landed after it was seen to be due is left alone") {
    later.append("k", clock.now(), "a", 1);
    const bool is_moved = GENERATE(true, false);
    before("commit", [&] { is_moved ? Schedule{rival}.move("k", clock.now() + 1h) : Schedule{rival}.land_due(); });
    CHECK(later.land_due() == 0);
    CHECK(shop.stat("a").head_seq == (is_moved ? 0 : 1));
}

TEST_CASE_METHOD(Shop, "a keyed repeat schedules nothing, even after the entry has landed") {
    const Uuid id = later.append("k", clock.now(), "a", 1, {.idempotency_key = "once"});
    later.land_due();
    CHECK(later.append("k", clock.now(), "a", 1, {.idempotency_key = "once"}) == id);
    CHECK_FALSE(later.get("k"));
}

TEST_CASE_METHOD(Shop, "an entry that its stream refuses is put off, and holds no other back") {
    keep.set_cap({.refuse_above = 50});
    later.append("large", clock.now(), "a", retention::record_of(100));
    later.append("small", clock.now(), "b", 1);
    later.append("behind", clock.now(), "a", 1);
    CHECK(later.land_due() == 2);
    CHECK(later.get("large").value().refusal == Errc::quota_exceeded);
    keep.set_cap({});
    clock.advance(1min);
    CHECK(later.land_due() == 1);
    check_sound();
}

TEST_CASE_METHOD(Shop, "a stream that an open transaction holds delays only its own entries", "[servers]") {
    auto batch = shop.batch();
    for (int i = 0; i <= 120; ++i)
        batch.add(later.appending(std::to_string(i), clock.now(), i < 120 ? "held" : "free", i));
    batch.commit();
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    shop.in(*sql).append("held", 1);
    Schedule{shop.in(*sql)}.append("inside", clock.now() + 1h, "a", 1);
    CHECK(later.land_due() == 1);
    Schedule{rival}.append("beside", clock.now() + 1h, "a", 1);
    shop.in(*sql).commit(transaction);
    CHECK(later.land_due() == 120);
}

TEST_CASE_METHOD(Shop, "an erasure takes what waits for its stream, which cannot land meanwhile") {
    later.append("SECRET", clock.now(), "unborn", "SECRET");
    later.append("other", clock.now(), "b", 1);
    const int how = GENERATE(0, 1, 2);
    shop.transact([&](soci::session&, const TestScope& inside) {
        how == 2 ? Retention{inside}.erase_namespace()
                 : Retention{inside}.erase_stream("unborn", {.forget_name = how == 1});
    });
    CHECK(later.land_due() == 0);
    clock.advance(1s);
    later.append("since", clock.now(), "unborn", 2);
    tidy();
    CHECK(copies_of("SECRET") == 0);
    CHECK(shop.stat("b").head_seq == (how == 2 ? 0 : 1));
    CHECK(shop.stat("unborn").head_seq == 1);
    check_sound();
}

TEST_CASE_METHOD(Shop, "a replica gets an entry once it has landed, and verify finds half of one") {
    later.append("k", clock.now(), "a", 1);
    const Shop replica;
    sync(shop, replica.shop);
    CHECK(replica.later.land_due() == 0);
    const detail::Address half = heads_in(GENERATE(Space::due, Space::scheduled, Space::policy)).at(0).address;
    damage(half, [&](detail::Draft& draft) { draft.remove(half); });
    CHECK(damages() == std::vector{Damage::broken_schedule});
}

TEST_CASE("an entry is checked when it is scheduled, not when it is due") {
    const Shop shop{dbms(), {.screen = [](const PendingWrite& write) {
                        if (write.content == "13") throw Error{Errc::conflict, "unlucky"};
                    }}};
    const Timestamp now = shop.clock.now();
    CHECK(ERROR_OF(shop.later.append("k", now, "a", 13)).code() == Errc::conflict);
    CHECK(ERROR_OF(shop.later.append("k", Timestamp::max(), "a", 1)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(shop.later.append("", now, "a", 1)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(shop.later.append("k", now, "\xff", 1)).code() == Errc::invalid_argument);
    CHECK(
        ERROR_OF(shop.later.append("k", now, "a", retention::record_of((8U << 20U) + 1))).details().contains("limit"));
    CHECK(ERROR_OF(shop.engine.scope("other").batch().add(shop.later.appending("k", now, "a", 1)).commit()).code() ==
          Errc::invalid_argument);
    CHECK(shop.heads_in(Space::scheduled).empty());
}

}  // namespace weir::test::sourcing::scheduling
