#include <random>

#include <weir/async.hpp>

#include "fixture.hpp"
#include "support/rows_visited.hpp"

namespace weir::test::sourcing::finding {

/// What a scan of the feed gives, by rules of the test's own.
std::vector<Change> matching(const Feed<AnyBackend>& feed, const Patterns& patterns) {
    std::vector<Change> all;
    for (const Change& change : feed.changes()) {
        const auto matches = [&](const Pattern& pattern) {
            const std::set<std::string> carried{change.tags.begin(), change.tags.end()};
            return std::ranges::all_of(pattern.tags, [&](const auto& tag) { return carried.contains(tag); }) &&
                   (pattern.kinds.empty() || std::ranges::count(pattern.kinds, change.kind) > 0);
        };
        if (change.type == ChangeType::entry && !change.erased && std::ranges::any_of(patterns, matches))
            all.push_back(change);
    }
    return all;
}

TEST_CASE_METHOD(Shop, "a search gives what a scan of the feed does, whoever wrote the entries and whenever") {
    const unsigned seed = std::random_device{}();
    CAPTURE(seed);
    std::mt19937 random{seed};
    const auto some_tags = [&](unsigned most) {
        Tags tags(random() % (most + 1));
        for (std::string& one : tags) one = fmt::format("{}:{}", random() % 2 == 0 ? 'a' : 'b', random() % 3);
        return tags;
    };
    const auto options = [&] { return AppendOptions{.kind = random() % 2 == 0 ? "x" : "y", .tags = some_tags(3)}; };
    const auto stream = [&] { return fmt::format("s{}", random() % 5); };
    const Shop device;
    for (int step = 0; step < 60; ++step) {
        if (step == 20) index.add("a:");
        if (step == 40) index.add("");
        const unsigned how = random() % 7;
        if (how == 0) shop.append_many(stream(), std::vector<Json>(3, 1), options());
        if (how == 1) shop.batch().append(stream(), 1, options()).append(stream(), 2, options()).commit();
        if (how == 2) {
            shop.transact([&](soci::session&, const TestScope& inside) {
                for (int i = 0; i < 3; ++i) inside.append(stream(), 1, options());
            });
        }
        if (how == 3) {
            for (int i = 0; i < 2; ++i) device.shop.append("device", 1, options());
            sync(device.shop, shop);
        }
        if (how == 4) {
            later.append("k", clock.now(), stream(), 1, {.tags = some_tags(2)});
            later.land_due();
        }
        if (how == 5) AsyncWriter{shop}.append(stream(), 1, options()).get();
        if (how == 6) {
            const std::string name = stream();
            keep.erase_entry(name, shop.append(name, 1, options()).seq);
        }
        if (step % 25 == 24) tidy();
    }
    for (int search = 0; search < 12; ++search) {
        Patterns patterns(1 + (random() % 3));
        for (Pattern& pattern : patterns) {
            while (pattern.tags.empty() && search > 1) pattern.tags = some_tags(2);
            if (random() % 3 == 0) pattern.kinds = {"x"};
        }
        const std::vector<Change> expected = matching(feed, patterns);
        std::vector<Change> got;
        FindOptions next{.limit = search % 2 == 0 ? 7 : 1'000};
        for (bool more = true; more;) {
            const FindPage page = index.find(patterns, next);
            REQUIRE(std::ssize(page.changes) <= next.limit);
            got.insert(got.end(), page.changes.begin(), page.changes.end());
            next.cursor = FindCursor::parse(page.cursor.to_string());
            more = !page.caught_up;
        }
        REQUIRE(places_of(got) == places_of(expected));
        for (std::size_t at = 0; at < got.size(); ++at) CHECK(got[at].version == expected[at].version);
        if (got.empty()) continue;
        const std::size_t middle = got.size() / 2;
        CHECK(found(patterns, {.after = got[middle].cursor}) == places_of(std::span{expected}.subspan(middle + 1)));
    }
    check_sound();
}

TEST_CASE_METHOD(Shop, "entries of different tags come in the feed's order, not in that of their times", "[servers]") {
    index.add("t:");
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    shop.in(*sql).append("slow", 1, {.tags = {"t:slow"}});
    clock.advance(1s);
    tag("quick", {"t:quick"});
    const Patterns both{{{"t:slow"}}, {{"t:quick"}}};
    const FindPage first = index.find(both);
    CHECK(places_of(first.changes) == Places{"quick/1"});
    shop.in(*sql).commit(transaction);
    CHECK(found(both) == Places{"quick/1", "slow/1"});
    CHECK(found(both, {.cursor = first.cursor}) == Places{"slow/1"});
}

TEST_CASE_METHOD(Shop, "a commit between the reads of two tags does not put a later entry before an earlier one") {
    index.add("t:");
    before(
        "read_entries",
        [&] {
            tag("first", {"t:1"});
            tag("second", {"t:2"});
            static_cast<void>(Feed{rival}.now());
        },
        2);
    const Patterns both{{{"t:1"}}, {{"t:2"}}};
    const FindPage page = index.find(both);
    CHECK(page.changes.empty());
    CHECK(found(both, {.cursor = page.cursor}) == Places{"first/1", "second/1"});
}

TEST_CASE_METHOD(Shop, "a search costs the same however much else the namespace holds") {
    index.add("t:");
    tag("a", {"t:rare"});
    for (int i = 0; i < 5; ++i) shop.append_many("noise", std::vector<Json>(1'000, 1), {.tags = {"t:common"}});
    tag("b", {"t:rare"});
    static_cast<void>(feed.now());
    CHECK(operations_of([&] { CHECK(found(tagged("t:rare")) == Places{"a/1", "b/1"}); }) ==
          std::map<std::string, int>{
              {"list_heads", 1}, {"number_feed", 1}, {"read_entries", 1}, {"read_places", 1}, {"read_ranges", 1}});
    const FindPage small = index.find(tagged("t:common"), {.max_bytes = 30});
    CHECK(small.changes.size() == 2);
    CHECK(index.find(tagged("t:common"), {.cursor = small.cursor, .max_bytes = 1}).changes.at(0).seq == 3);
}

TEST_CASE_METHOD(Shop, "a search visits only its own marks in the feed", "[sql]") {
    index.add("t:");
    for (int i = 0; i < 20; ++i) {
        auto batch = shop.batch();
        for (int at = 0; at < 200; ++at)
            batch.append(std::to_string(at), 1, {.tags = {at + i == 0 ? "t:rare" : "t:common"}});
        batch.commit();
    }
    tag("last", {"t:rare"});
    static_cast<void>(feed.now());
    const auto sql = db.session();
    const soci::transaction transaction{*sql};
    CHECK(TagIndex{shop.in(*sql)}.find(tagged("t:rare")).changes.size() == 2);
    CHECK(rows_visited(db, *sql, "@feed") <= 25);
}

TEST_CASE_METHOD(Shop, "a search is refused for a tag that is not indexed, and for a cursor of another search") {
    index.add("t:");
    tag("a", {"t:1", "u:1"});
    for (const Patterns& patterns : {tagged("u:1"), Patterns{{{"t:1", "u:1"}}}, Patterns{{{"u:1"}}, Pattern{}}})
        CHECK(ERROR_OF(index.find(patterns)).details().at("cause") == "not_indexed");
    const FindCursor cursor = index.find(tagged("t:1")).cursor;
    CHECK(ERROR_OF(index.find(tagged("t:2"), {.cursor = cursor})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(index.find({})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(index.find(Patterns(65))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(FindCursor::parse(cursor.to_string().substr(0, 20))).code() == Errc::invalid_argument);

    const TagIndex other{engine.scope("other")};
    other.add("t:");
    CHECK(other.find(tagged("t:1")).changes.empty());
    CHECK(ERROR_OF(other.find(tagged("t:1"), {.cursor = cursor})).code() == Errc::history_changed);
}

TEST_CASE_METHOD(Shop, "times bound a search, and give a position in a stream and in the feed") {
    index.add("t");
    const Timestamp start = clock.now();
    for (int minute = 0; minute < 9; ++minute, clock.advance(1min)) tag("a", {"t"}, "x");
    const FindOptions window{.since = start + 3min, .until = start + 5min};
    CHECK(found(tagged("t"), window) == Places{"a/4", "a/5"});
    CHECK(found({{.kinds = {"x"}}}, window) == Places{"a/4", "a/5"});
    for (int minute = 0; minute <= 10; ++minute) {
        const Timestamp time = start + std::chrono::minutes{minute};
        CHECK(shop.seq_before("a", time) == std::min(minute, 9));
        CHECK(shop.seq_before("a", time + 1us) == std::min(minute + 1, 9));
        CHECK(feed.at(time).version() == std::min(minute, 9));
    }
    CHECK(shop.seq_before("unknown", start) == 0);
    keep.truncate("a", 4);
    CHECK(shop.seq_before("a", start) == 3);
    CHECK(places_of(feed.changes(feed.at(start + 7min))) == Places{"a/8", "a/9"});
}

TEST_CASE_METHOD(Shop, "a search after a place in the feed neither walks nor misses what lies before that") {
    if (GENERATE(false, true)) index.add("t");
    for (int i = 0; i < 2; ++i) shop.append_many("a", std::vector<Json>(1'000, 1), {.tags = {"t"}});
    index.add("t");
    tag("b", {"t"});
    keep.truncate("a", 10);
    tidy();
    const FindPage page = index.find(tagged("t"), {.after = feed.after(2), .limit = 2});
    CHECK(places_of(page.changes) == Places{"b/1"});
    CHECK(page.caught_up);
}

TEST_CASE_METHOD(Shop, "a search is told of what retention removes under it, before and after the sweep") {
    index.add("t");
    for (int i = 0; i < 4; ++i) tag("a", {"t"});
    tag("b", {"t"});
    const FindCursor cursor = index.find(tagged("t"), {.limit = 1}).cursor;
    keep.truncate("a", 4);
    if (GENERATE(false, true)) tidy();
    CHECK(ERROR_OF(index.find(tagged("t"), {.cursor = cursor})).code() == Errc::trimmed);
    const FindPage rest = index.find(tagged("t"), {.cursor = cursor, .accept_loss = true});
    CHECK(places_of(rest.changes) == Places{"a/4", "b/1"});
    CHECK(rest.losses.size() == 1);
    CHECK(found(tagged("t")) == Places{"a/4", "b/1"});
    check_sound();
}

}  // namespace weir::test::sourcing::finding
