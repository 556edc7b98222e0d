#include <weir/storage/tag_index.hpp>

#include "fixture.hpp"
#include "support/eventually.hpp"

namespace weir::test::sourcing::indexing {

using detail::Space;

TEST_CASE_METHOD(Shop, "an index that was cut short refuses searches, and maintain finishes it beside writers") {
    shop.append_many("old", std::vector<Json>(1'000, 1), {.tags = {"t", "t"}});
    shop.append_many("old", std::vector<Json>(200, 1), {.tags = {"t"}});
    die_after(GENERATE(1, 2));
    CHECK(ERROR_OF(index.add("t")).code() == Errc::unavailable);
    intercept = {};
    CHECK(index.prefixes() == std::vector<IndexedTags>{{"t", false}});
    CHECK(ERROR_OF(index.find(tagged("t"))).details().at("cause") == "not_ready");
    CHECK(ERROR_OF(index.append("a", 1, {tagged("t")})).details().at("cause") == "not_ready");
    tag("new", {"t"});
    tidy();
    const Places all = found(tagged("t"));
    CHECK(all.size() == 1'201);
    CHECK(all.back() == "new/1");
    CHECK(operations_of([&] { index.add("t:narrower"); })["commit"] == 0);
    check_sound();
}

TEST_CASE_METHOD(Shop, "a step of filling that another process took first adds nothing") {
    tag("a", {"t"});
    before("commit", [&] { TagIndex{rival}.add("t"); }, 2);
    index.add("t");
    CHECK(found(tagged("t")) == Places{"a/1"});
}

TEST_CASE_METHOD(Shop, "a plain append that is under way holds a new prefix back too", "[postgres]") {
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    shop.in(*sql).append("held", 1);
    const TestScope plain = db.open({.group_lock_wait = 20s}).scope("shop");
    auto waiting = std::async(std::launch::async, [&] { plain.append("held", 2, {.tags = {"t"}}); });
    db.await_lock_waiters(1);
    CHECK_THROWS_AS(TagIndex{shop.with_timeout(300ms)}.add("t"), Error);
    shop.in(*sql).commit(transaction);
    waiting.get();
    index.add("t");
    CHECK(found(tagged("t")) == Places{"held/2"});
}

TEST_CASE_METHOD(Shop, "several processes index beside running writers, and each entry is found once") {
    const Engine plain = db.open();
    std::atomic<int> written = 0;
    std::atomic<int> indexers = 2;
    winners_of(5, [&](int number) {
        if (number < 2) {
            eventually([&] { return written > 20; });
            TagIndex{number == 0 ? shop : rival}.add("t");
            --indexers;
        }
        for (int more = 5; number >= 2 && more > 0; more -= indexers == 0 ? 1 : 0, ++written)
            (number == 2 ? rival : plain.scope("shop")).append(std::to_string(number), 1, {.tags = {"t"}});
        return true;
    });
    CHECK(found(tagged("t")) == places_of(feed.changes()));
    check_sound();
}

TEST_CASE_METHOD(Shop, "adding a prefix waits for an open transaction that wrote a tag, and for no other",
                 "[servers]") {
    shop.append("first", 1);
    const auto untagged = db.session();
    const soci::transaction unconcerned{*untagged};
    shop.in(*untagged).append("plain", 1);
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    shop.in(*sql).append("open", 1, {.tags = {"t"}});
    CHECK(ERROR_OF(TagIndex{shop.with_timeout(400ms)}.add("t")).disposition() == Disposition::not_committed);
    CHECK(index.prefixes().empty());
    tag("beside", {"t"});
    shop.in(*sql).commit(transaction);
    index.add("t");
    CHECK(found(tagged("t")).size() == 2);
}

TEST_CASE_METHOD(Shop, "a snapshot from before a prefix was added cannot write a tag past the index", "[servers]") {
    shop.append("first", 1);
    if (GENERATE(false, true)) index.add("other");
    const bool by_view = dbms() == Dbms::postgres && GENERATE(false, true);
    const auto sql = db.session();
    const soci::transaction transaction{*sql};
    if (dbms() == Dbms::postgres) *sql << "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    CHECK(shop.in(*sql).stat("first").head_seq == 1);
    index.add("t");
    if (by_view) {
        CHECK_THROWS_WITH(*sql << db.sql(R"(INSERT INTO @records (namespace, stream, record, tags) )"
                                         R"(VALUES ('shop', 'late', '1', '["t"]'))"),
                          ContainsSubstring("could not serialize"));
    } else {
        CHECK(ERROR_OF(shop.in(*sql).append("late", 1, {.tags = {"t"}})).code() == Errc::serialization_failure);
    }
}

TEST_CASE_METHOD(Shop, "serializable writers of unrelated tags do not end one another", "[postgres]") {
    for (const char* stream : {"a", "b"}) shop.append(stream, 1);
    const std::array sessions{db.session(), db.session()};
    for (const auto& sql : sessions) *sql << "BEGIN ISOLATION LEVEL SERIALIZABLE";
    for (int round = 0; round < 2; ++round) {
        shop.in(*sessions[0]).append("a", 1, {.tags = {"t:a"}});
        shop.in(*sessions[1]).append("b", 1, {.tags = {"t:b"}});
    }
    for (const auto& sql : sessions) shop.in(*sql).commit();
    CHECK(shop.stat("b").head_seq == 3);
}

TEST_CASE_METHOD(Shop, "erasing the namespace frees a tag that retention had removed, and takes its digest") {
    index.add("t");
    tag("a", {"t"});
    keep.truncate("a", 2);
    if (GENERATE(false, true)) tidy();
    keep.erase_namespace();
    CHECK(index.read(tagged("t")).changes.empty());
    tidy();
    CHECK(heads_in(Space::tag).empty());
    tag("b", {"t"});
    keep.truncate("b", 2);
    CHECK(ERROR_OF(index.read(tagged("t"))).code() == Errc::trimmed);
    check_sound();
}

TEST_CASE_METHOD(Shop, "SQL cannot append with an indexed tag, and can with any other", "[sql]") {
    index.add("t_%:");
    const auto insert = [&](const char* ns, const char* name) {
        db.execute(fmt::format(
            R"(INSERT INTO @records (namespace, stream, record, tags) VALUES ('{}', 's', '1', '["u", "{}"]'))", ns,
            name));
    };
    CHECK_THROWS_WITH(insert("shop", "t_%:1"), ContainsSubstring("one of the tags is indexed"));
    CHECK_THROWS_WITH(insert("shop", R"(\u0074_%:)"), ContainsSubstring("one of the tags is indexed"));
    insert("shop", "T_%:1");
    insert("shop", "tab:1");
    insert("other", "t_%:1");
    CHECK(index.remove("t_%:"));
    insert("shop", "t_%:1");
    CHECK(shop.stat("s").head_seq == 3);
}

TEST_CASE_METHOD(Shop, "a removed prefix frees its space, and can be indexed anew") {
    tag("a", {"t:1"});
    index.add("t:");
    shop.append_many("b", std::vector<Json>(700, 1), {.tags = {"t:1"}});
    const Matches matches = index.read(tagged("t:1"));
    index.add("");
    CHECK_THAT(ERROR_OF(index.remove("t:")).what(), ContainsSubstring("relies on this one"));
    CHECK(index.remove(""));
    CHECK(index.remove("t:"));
    CHECK_FALSE(index.remove("t:"));
    tag("c", {"t:1"});
    CHECK(ERROR_OF(index.append("d", 1, matches.condition)).code() == Errc::not_found);
    tidy();
    CHECK(heads_in(Space::tag).empty());
    index.add("t:");
    CHECK(found(tagged("t:1")).size() == 702);
    CHECK(ERROR_OF(index.append("d", 1, matches.condition)).code() == Errc::history_changed);
    check_sound();
}

TEST_CASE_METHOD(Shop, "an erased tag is in the index neither as text nor, after maintain, as a digest") {
    tag("old", {"mail:SECRET"});
    index.add("mail:");
    tag("kept", {"mail:shared"});
    tag("new", {"mail:SECRET", "mail:shared"});
    tag("kept", {"mail:shared"});
    const EraseOptions how{.forget_name = GENERATE(false, true)};
    keep.erase_stream("old", how);
    keep.erase_stream("new", how);
    CHECK(copies_of("SECRET") == 0);
    for (int round = 0; round < 2; ++round) {
        CHECK(index.read(tagged("mail:SECRET")).changes.empty());
        CHECK(places_of(index.read(tagged("mail:shared")).changes) == Places{"kept/1", "kept/2"});
        tidy();
    }
    CHECK(copies_of(detail::tag_address(1, "mail:SECRET").name) == 0);
    check_sound();
}

TEST_CASE_METHOD(Shop, "the feed keeps a mark for as long as its entries, and the cap counts no pointer") {
    keep.set_cap({.refuse_above = 1'000'000});
    index.add("t");
    for (int i = 0; i < 9; ++i) tag("a", {"t"});
    shop.batch().append("a", 1, {.tags = {"t"}}).append("b", 1, {.tags = {"t"}}).commit();
    tag("c", {"t"});
    keep.truncate("a", 11);
    CHECK(tidy().feed_rows_removed == 18);
    CHECK(found(tagged("t")) == Places{"b/1", "c/1"});
    CHECK(keep.bytes_used() == shop.stat("b").bytes * 2);
    CHECK(heads_in(Space::tag).at(0).head.floor == 11);
    Shop replica;
    sync(shop, replica.shop);
    CHECK(replica.index.prefixes().empty());
    CHECK(places_of(replica.feed.changes()) == Places{"b/1", "c/1"});
    check_sound();
}

TEST_CASE_METHOD(Shop, "verify finds a pointer that is missing") {
    index.add("t");
    tag("a", {"t"});
    tag("b", {"t"});
    const detail::Address head = heads_in(Space::tag).at(0).address;
    damage(head, [&](detail::Draft& draft) { draft.trim(head, 2); });
    CHECK(damages() == std::vector{Damage::broken_tag_index});
}

}  // namespace weir::test::sourcing::indexing
