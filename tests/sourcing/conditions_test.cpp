#include <weir/async.hpp>

#include "fixture.hpp"

namespace weir::test::sourcing::conditions {

struct School : Shop {
    School() { index.add("t:"); }

    Engine first = db.open();
    Engine second = db.open();

    /// Racers are spread over two engines, and every third is in a transaction.
    template <class Work>
    bool wins(int racer, Work work) const {
        const TestScope scope = (racer % 2 == 0 ? first : second).scope("shop");
        try {
            if (racer % 3 != 0) return work(scope);
            return scope.transact([&](soci::session&, const TestScope& inside) { return work(inside); });
        } catch (const Error& error) {
            if (error.code() != Errc::condition_failed) throw;
            return false;
        }
    }
};

TEST_CASE_METHOD(School, "of sixteen who claim one name, one wins") {
    for (const std::string name : {"t:ada", "t:bea", "t:cy"}) {
        CHECK(1 == winners_of(16, [&](int racer) {
                  return wins(racer, [&](const TestScope& scope) {
                      return TagIndex{scope}.append(std::to_string(racer), 1, {tagged(name)}, {.tags = {name}}).seq > 0;
                  });
              }));
        CHECK(found(tagged(name)).size() == 1);
    }
}

TEST_CASE_METHOD(School, "of sixteen who want a course's last seats, as many win as there are seats") {
    tag("course", {"t:course"}, "opened");
    CHECK(3 == winners_of(16, [&](int racer) {
              const std::string student = fmt::format("t:student{}", racer);
              return wins(racer, [&](const TestScope& scope) {
                  const auto enrol = [&](const std::vector<Change>& seen, auto& batch) {
                      if (seen.size() < 3)
                          batch.append(student, 1, {.kind = "enrolled", .tags = {student, "t:course"}});
                  };
                  const Patterns seats{{{"t:course"}, {"enrolled"}}, {{student}}};
                  return TagIndex{scope}.decide(seats, enrol).has_value();
              });
          }));
    CHECK(found({{{"t:course"}, {"enrolled"}}}).size() == 3);
    check_sound();
}

TEST_CASE_METHOD(School, "of two who each read the tag that the other writes, one wins, and with tags apart all do") {
    for (int round = 0; round < 8; ++round) {
        const auto name = [&](int side) { return fmt::format("t:{}:{}", round, side); };
        CHECK(
            1 == winners_of(2, [&](int side) {
                return wins(round + side, [&](const TestScope& scope) {
                    return TagIndex{scope}.append(name(side), 1, {tagged(name(1 - side))}, {.tags = {name(side)}}).seq >
                           0;
                });
            }));
    }
    CHECK(8 == winners_of(8, [&](int racer) {
              const std::string own = fmt::format("t:own{}", racer);
              const Tags tags = racer % 2 == 0 ? Tags{own, "t:x", "t:y"} : Tags{"t:y", "t:x", own};
              return wins(racer, [&](const TestScope& scope) {
                  return TagIndex{scope}.append(own, 1, {tagged(own)}, {.tags = tags}).seq > 0;
              });
          }));
}

TEST_CASE_METHOD(School, "a condition fails against every kind of writer that comes just before its commit") {
    const AppendOptions taken{.tags = {"t:name"}};
    const Shop device;
    const std::vector<std::function<void()>> writers{
        [&] { first.scope("shop").append("r", 1, taken); },
        [&] { first.scope("shop").append_many("r", std::vector<Json>(2, 1), taken); },
        [&] { AsyncWriter{first.scope("shop")}.append("r", 1, taken).get(); },
        [&] { rival.transact([&](soci::session&, const TestScope& inside) { inside.append("r", 1, taken); }); },
        [&] {
            Schedule{rival}.append("k", clock.now(), "r", 1, {.tags = taken.tags});
            Schedule{rival}.land_due();
        },
        [&] {
            device.shop.append("r", 1, taken);
            sync(device.shop, rival);
        }};
    const Matches none = index.read(tagged("t:name"));
    before("commit", writers.at(GENERATE(0U, 1U, 2U, 3U, 4U, 5U)));
    const Error error = ERROR_OF(index.append("mine", 1, none.condition));
    CHECK(error.code() == Errc::condition_failed);
    CHECK(error.details().at("stream") == "r");
    CHECK(shop.stat("mine").head_seq == 0);
}

TEST_CASE_METHOD(School, "a rival that commits at any point of the read is either seen or fails the condition") {
    for (int point = 1; point <= 8; ++point) {
        const std::string name = fmt::format("t:{}", point);
        tag("before", {name}, "other");
        int left = point;
        intercept = [&](std::string_view, const auto& proceed) {
            if (--left == 0) tag("rival", {name}, "claim");
            proceed();
        };
        const auto claim = [&](const std::vector<Change>& seen, auto& batch) {
            if (seen.empty()) batch.append("mine", 1, {.kind = "claim", .tags = {name}});
        };
        const bool won = index.decide({{{"t:unused"}}, {{name}, {"claim"}}}, claim).has_value();
        intercept = {};
        CHECK(won == (left > 0));
    }
}

TEST_CASE_METHOD(School, "a decision cannot commit its batch past the condition, and one that always loses says so") {
    const auto hasty = [](const auto& /*seen*/, auto& batch) { batch.append("mine", 1).commit(); };
    CHECK(ERROR_OF(index.decide(tagged("t:a"), hasty)).code() == Errc::invalid_argument);
    const auto slow = [&](const auto& /*seen*/, auto& batch) {
        tag("rival", {"t:a"});
        batch.append("mine", 1);
    };
    CHECK(ERROR_OF(index.decide(tagged("t:a"), slow, {.attempts_max = 3})).code() == Errc::conflict);
    CHECK(shop.stat("rival").head_seq == 3);
    CHECK(shop.stat("mine").head_seq == 0);
}

TEST_CASE_METHOD(School, "an entry with the tag that does not match is no conflict") {
    const Matches none = index.read({{{"t:course", "t:ada"}, {"enrolled"}}});
    tag("a", {"t:course", "t:bea"}, "enrolled");
    before("commit", [&] { tag("b", {"t:course", "t:ada"}, "asked"); }, 2);
    CHECK(index.append("mine", 1, none.condition).seq == 1);
}

TEST_CASE_METHOD(School, "an open transaction holds its tags and its conditions' tags, and no others", "[servers]") {
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    TagIndex{shop.in(*sql)}.append("open", 1, {tagged("t:read")}, {.tags = {"t:written"}});
    const TestScope hasty = rival.with_timeout(300ms);
    CHECK(ERROR_OF(TagIndex{hasty}.append("b", 1, {tagged("t:written")})).retryable());
    CHECK(ERROR_OF(hasty.append("b", 1, {.tags = {"t:read"}})).retryable());
    CHECK(TagIndex{rival}.append("b", 1, {tagged("t:apart")}, {.tags = {"t:apart"}}).seq == 1);
    shop.in(*sql).commit(transaction);
    CHECK(ERROR_OF(index.append("b", 1, {tagged("t:written")})).code() == Errc::condition_failed);
}

TEST_CASE_METHOD(School, "a stale snapshot cannot pass a condition", "[servers]") {
    if (GENERATE(false, true)) tag("a", {"t:name"}, "other");
    const auto sql = db.session();
    const soci::transaction transaction{*sql};
    if (dbms() == Dbms::postgres) *sql << "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    const TagIndex inside{shop.in(*sql)};
    const Matches none = inside.read({{{"t:name"}, {"claim"}}});
    tag("rival", {"t:name"}, "claim");
    CHECK(ERROR_OF(inside.append("mine", 1, none.condition)).code() == Errc::serialization_failure);
}

TEST_CASE_METHOD(School, "a lent transaction's decisions see its own writes, after those that are committed") {
    tag("before", {"t:b"});
    shop.transact([](soci::session&, const TestScope& inside) {
        const TagIndex own{inside};
        own.append("a", 1, {tagged("t:a")}, {.tags = {"t:a"}});
        CHECK(ERROR_OF(own.append("a", 1, {tagged("t:a")})).code() == Errc::condition_failed);
        const Matches matches = own.read({{{"t:b"}}, {{"t:a"}}});
        CHECK(places_of(matches.changes) == Places{"before/1", "a/1"});
        CHECK(matches.changes.back().version == 0);
        own.append("a", 2, matches.condition, {.tags = {"t:b"}});
    });
    CHECK(found(tagged("t:b")) == Places{"before/1", "a/2"});
}

TEST_CASE_METHOD(School,
                 "a lent decision gets entries without a version as they were written, though the clock stands") {
    shop.transact([](soci::session&, const TestScope& inside) {
        inside.batch().append("x", 1, {.tags = {"t:a"}}).append("s", 1, {.tags = {"t:a"}}).commit();
        inside.append("s", 2, {.tags = {"t:b"}});
        CHECK(places_of(TagIndex{inside}.read({{{"t:b"}}, {{"t:a"}}}).changes) == Places{"x/1", "s/1", "s/2"});
    });
}

TEST_CASE_METHOD(School, "a keyed repeat gets its receipt, though its own entry now matches") {
    const AppendOptions keyed{.tags = {"t:name"}, .idempotency_key = "k"};
    const Receipt receipt = index.append("a", 1, {tagged("t:name")}, keyed);
    CHECK(index.append("a", 1, {tagged("t:name")}, keyed) == receipt);
    CHECK(ERROR_OF(index.append("a", 1, {tagged("t:name")}, {.idempotency_key = "other"})).code() ==
          Errc::condition_failed);
}

TEST_CASE_METHOD(Shop, "a tag that was used before the index, or that retention removed, does not read as unused") {
    if (GENERATE(false, true)) index.add("t:");
    tag("a", {"t:name"});
    index.add("t:");
    CHECK(ERROR_OF(index.append("b", 1, {tagged("t:name")})).code() == Errc::condition_failed);
    keep.truncate("a", 2);
    keep.set_policy({.prefix = "a", .max_age = 1h, .forget_after = 1h});
    for (int round = 0; round < 4; ++round) {
        CHECK(ERROR_OF(index.append("b", 1, {tagged("t:name")})).code() == Errc::trimmed);
        CHECK(ERROR_OF(index.read(tagged("t:name"))).code() == Errc::trimmed);
        clock.advance(2h);
        tidy();
    }
    CHECK(shop.list_streams().streams.empty());
    CHECK(index.append("b", 1, {.patterns = tagged("t:name"), .accept_loss = true}).seq == 1);
}

TEST_CASE_METHOD(School, "a tag whose head was swept and made again does not pass for unchanged") {
    tag("a", {"t:name"});
    const Matches one = index.read(tagged("t:name"));
    keep.erase_stream("a");
    tidy();
    tag("b", {"t:name"});
    CHECK(ERROR_OF(index.append("c", 1, one.condition)).details().at("stream") == "b");
}

TEST_CASE_METHOD(School, "a condition that nothing guards is refused") {
    CHECK_THAT(ERROR_OF(index.append("a", 1, {{{{"t:1"}}, {.kinds = {"x"}}}})).what(),
               ContainsSubstring("needs a tag"));
    CHECK(ERROR_OF(index.append("a", 1, {tagged("u:1")})).code() == Errc::not_found);
    CHECK(ERROR_OF(index.commit(engine.scope("other").batch().append("a", 1), {tagged("t:1")})).code() ==
          Errc::invalid_argument);
    CHECK(ERROR_OF(index.append("a", 1, {tagged("t:2"), index.read(tagged("t:1")).condition.seen})).code() ==
          Errc::invalid_argument);
}

}  // namespace weir::test::sourcing::conditions
