#include "retention/fixture.hpp"

namespace weir::test::retention::receipts {

TEST_CASE_METHOD(Node, "an erasure finds its receipts without reading the others") {
    const auto operations_to_erase = [&](std::int64_t seq) {
        int operations = 0;
        intercept = [&](std::string_view, const auto& proceed) {
            ++operations;
            proceed();
        };
        keep.erase_entry("s", seq);
        intercept = {};
        return operations;
    };
    shop.append("s", 1, {.idempotency_key = "FIRST"});
    shop.batch().append("other", 1).append("s", 2).idempotency_key("SECOND").commit();
    const int among_few = operations_to_erase(1);
    CHECK(copies_of("FIRST") == 0);
    CHECK(copies_of("SECOND") == 1);
    shop.transact([](soci::session&, const TestScope& lent) {
        for (int key = 0; key < 600; ++key) lent.append("s", key, {.idempotency_key = std::to_string(key)});
    });
    CHECK(operations_to_erase(2) == among_few);
    CHECK(copies_of("SECOND") == 0);
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE expires_at IS NOT NULL") == 600);
    keep.erase_stream("s");
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE expires_at IS NOT NULL") == 0);
}

TEST_CASE_METHOD(Node, "erasing an entry leaves the receipt of a later call that used its key again") {
    shop.append("s", 1, {.idempotency_key = "key"});
    clock.advance(day);
    shop.append("s", 2, {.idempotency_key = "key"});
    keep.erase_entry("s", 1);
    CHECK(shop.append("s", 2, {.idempotency_key = "key"}).seq == 2);
}

TEST_CASE_METHOD(Node, "no policy trims the entries through which an unfinished erasure finds its receipts") {
    keep.set_policy({.max_entries = 0});
    shop.append("s", 1, {.idempotency_key = "EARLY"});
    fill("s", 300);
    shop.transact([](soci::session&, const TestScope& lent) { Retention{lent}.erase_stream("s"); });
    tidy({.rows = 100});
    CHECK(copies_of("EARLY") == 0);
}

TEST_CASE_METHOD(Node, "erasing a document takes the receipt of a revision that was compacted") {
    keep.set_history({.superseded = 1h});
    shop.batch().create("note", "n", 1).idempotency_key("COMPACTED").commit();
    shop.update("note", "n", 2, 1);
    clock.advance(2h);
    REQUIRE(tidy().entries_removed == 1);
    REQUIRE(copies_of("COMPACTED") == 1);
    keep.erase_document("note", "n");
    CHECK(copies_of("COMPACTED") == 0);
    check_sound();
    clock.advance(day);
    CHECK(tidy().expired == 0);
    CHECK(copies_of("unlinked") == 0);
}

}  // namespace weir::test::retention::receipts
