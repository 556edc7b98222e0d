#include <algorithm>
#include <map>
#include <set>
#include <weir/changes/detail/keys.hpp>

#include "changes/library.hpp"
#include "changes/writers.hpp"

namespace weir::test::changes::query_tests {

/// Keys of one type, in rising order.
std::vector<Json> rising(KeyType type) {
    std::vector<Json> keys;
    if (type == KeyType::number) {
        for (const char* text : {"-9.9e125",
                                 "-100",
                                 "-10.5",
                                 "-10",
                                 "-1.5",
                                 "-1",
                                 "-1e-130",
                                 "0",
                                 "1e-130",
                                 "0.1",
                                 "1",
                                 "1.0000000000000000000000000000000000001",
                                 "1.5",
                                 "9",
                                 "10",
                                 "9007199254740992",
                                 "9007199254740993",
                                 "99999999999999999999999999999999999998",
                                 "99999999999999999999999999999999999999",
                                 "9.9e125"}) {
            keys.push_back(exact_number(text));
        }
        return keys;
    }
    const std::string most(1'023, 'k');
    std::vector<std::string> texts{std::string(1, '\0'),
                                   std::string(2, '\0'),
                                   "\t",
                                   "!",
                                   "\"",
                                   "A",
                                   "a",
                                   std::string{"a\0", 2},
                                   "a\1",
                                   "a!",
                                   "aa",
                                   "ab",
                                   "b",
                                   most,
                                   most + '\0',
                                   most + 'a',
                                   most + 'b',
                                   "\x7F",
                                   "\xC3\xA9",
                                   "\xEF\xBF\xBF",
                                   "\xF0\x9F\x98\x80"};
    if (type == KeyType::binary) texts.insert(texts.end(), {"\xFE", "\xFE\xFF", "\xFE\xFF\1", "\xFF", "\xFF\xFF"});
    for (const std::string& text : texts) keys.push_back(type == KeyType::string ? Json(text) : binary_value(text));
    return keys;
}

std::string ranks(std::size_t first, std::size_t end, bool backwards = false) {
    Numbers numbers = from_to(static_cast<std::int64_t>(first), static_cast<std::int64_t>(end) - 1);
    if (backwards) std::reverse(numbers.begin(), numbers.end());
    return Json(numbers).dump();
}

/// Holds every key condition, at every key, against the keys' known order.
void check_conditions(const Table& table, const ItemQuery& partition, const std::vector<Json>& keys) {
    const auto found = [&](SortKeys sort, bool backwards = false, std::int64_t limit = 100) {
        ItemQuery query = partition;
        query.sort = std::move(sort);
        query.backwards = backwards;
        query.limit = limit;
        return column(all_of(table.query_all(query)), "rank");
    };
    const std::size_t size = keys.size();
    CHECK(found({}, false, 1) == ranks(0, size));
    CHECK(found({}, true, 3) == ranks(0, size, true));
    for (std::size_t at = 0; at < size; ++at) {
        CAPTURE(at);
        const bool back = at % 2 == 1;
        const std::size_t upper = std::min(at + 2, size - 1);
        CHECK(found(SortKeys::equal(keys[at]), back) == ranks(at, at + 1));
        CHECK(found(SortKeys::below(keys[at]), back) == ranks(0, at, back));
        CHECK(found(SortKeys::at_most(keys[at]), back) == ranks(0, at + 1, back));
        CHECK(found(SortKeys::above(keys[at]), back) == ranks(at + 1, size, back));
        CHECK(found(SortKeys::at_least(keys[at]), back) == ranks(at, size, back));
        CHECK(found(SortKeys::between(keys[at], keys[upper]), back) == ranks(at, upper + 1, back));
        if (detail::is_number_value(keys[at])) continue;
        std::size_t end = at;
        while (end < size && detail::value_begins_with(keys[end], keys[at])) ++end;
        CHECK(found(SortKeys::begins_with(keys[at]), back) == ranks(at, end, back));
    }
}

TEST_CASE_METHOD(Library, "a query gives its partition in key order, both ways and under every condition") {
    const KeyType type = GENERATE(KeyType::number, KeyType::string, KeyType::binary);
    const std::vector<Json> keys = rising(type);
    const std::string shelf(2'048, 's');
    const Table table = tables.create("sorted", {.partition_key = shelf_key, .sort_key = KeyAttribute{"place", type}});
    auto batch = scope.batch();
    for (std::size_t rank = 0; rank < keys.size(); ++rank)
        batch.add(table.putting(book(keys[rank], {{"rank", rank}}, shelf)));
    batch.add(table.putting(book(keys[0], {{"rank", -1}}, shelf.substr(1) + 't'))).commit();
    check_conditions(table, {.partition = shelf}, keys);
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "a page's limits count the items read, before the filter") {
    stock(books, 6);
    const ItemSelection odd{.filter = attr("year") == 1 || attr("year") == 5, .projection = {attr("year")}};
    const ItemPage first = books.query({.partition = "a", .limit = 3, .select = odd});
    CHECK(Json(first.items).dump() == R"([{"year":1}])");
    CHECK((first.count == 1 && first.scanned == 3 && first.last_key == book(3)));
    books.remove(book(3));
    const ItemPage second = books.query({.partition = "a", .after_key = first.last_key, .limit = 3, .select = odd});
    CHECK((second.count == 1 && second.last_key == book(6)));
    const ItemPage third = books.query({.partition = "a", .after_key = second.last_key, .limit = 3});
    CHECK((third.scanned == 0 && third.last_key.is_null()));

    const ItemPage counted = books.query({.partition = "a", .select = {.count_only = true}});
    CHECK((counted.items.empty() && counted.count == 5 && counted.last_key.is_null()));
    const std::size_t size = detail::item_size(book(1, by("Ann", 1)));
    CHECK(column(books.query({.partition = "a", .size_max = 2 * size}).items) == "[1,2]");
    CHECK(column(books.query({.partition = "a", .size_max = (2 * size) + 1}).items) == "[1,2,4]");
    const Table small = Tables{db.open({.limits = {.page_bytes = 60}}).scope("library")}.open("books");
    CHECK((small.query({.partition = "a"}).last_key == book(2)));
    CHECK(column(all_of(small.query_all({.partition = "a"}))) == "[1,2,4,5,6]");
}

TEST_CASE_METHOD(Library, "a query that cannot be answered names its rule") {
    const auto rule = [&](const ItemQuery& query) { return rule_of(ERROR_OF(books.query(query))); };
    CHECK(rule({.partition = 1}) == "query_key");
    CHECK(rule({.partition = ""}) == "query_key");
    CHECK(rule({.partition = "a", .sort = SortKeys::below("1")}) == "query_key");
    CHECK(rule({.partition = "a", .sort = SortKeys::between(2, 1)}) == "between_order");
    CHECK(rule({.partition = "a", .sort = SortKeys::begins_with(1)}) == "begins_with_number");
    CHECK(rule({.partition = "a", .index = "other"}) == "no_index");
    CHECK(rule({.partition = "a", .after_key = book(1, by("Ann", 1))}) == "start_key");
    CHECK(rule({.partition = "Ann", .index = "by-author", .after_key = book(1)}) == "start_key");
    CHECK(rule({.partition = "b", .after_key = book(1)}) == "start_key_partition");
    CHECK(rule({.partition = "a", .sort = SortKeys::above(1), .after_key = book(1)}) == "start_key_range");
    CHECK(ERROR_OF(books.query({.partition = "a", .limit = 0})).code() == Errc::invalid_argument);
    CHECK(rule_of(ERROR_OF(books.scan({.segment = 2, .segments = 2}))) == "segment");
    stock(books, 1);
    just_before("read_newest", [&] { Tables{rival}.remove("books"); });
    CHECK(ERROR_OF(books.query({.partition = "a"})).code() == Errc::not_found);
    CHECK(ERROR_OF(books.get_many({book(1)})).code() == Errc::not_found);
}

TEST_CASE_METHOD(Library, "a table without a sort key, an index or a time to live stores only its items") {
    const Table plain = tables.create("plain");
    plain.put(item("a", 1));
    plain.update(key("b"), {.add = {{"v", 2}}});
    CHECK(entries() == 0);
    for (const auto& stored : heads_in(scope, detail::Space::item)) CHECK(stored.head.state.empty());
    const ItemPage page = plain.query({.partition = "b", .limit = 1});
    CHECK((column(page.items, "v") == "[2]" && page.last_key == key("b")));
    CHECK(plain.query({.partition = "b", .after_key = key("b")}).scanned == 0);
    CHECK(rule_of(ERROR_OF(plain.query({.partition = "b", .sort = SortKeys::equal(1)}))) == "query_key");
}

/// A table and its items as format 1 stored them: with no index entries, and nothing in the table's state.
Table plant_format_1(const TestScope& scope, const std::vector<Json>& items) {
    using namespace detail;
    const Uuid id = new_uuid();
    const KeySchema keys{shelf_key, KeyAttribute{"place"}};
    std::map<Address, std::string> revisions{
        {table_address("old"), R"({"created_at":"2030-01-01T00:00:00.000000Z","format":1,"item_bytes_max":409600,)"
                               R"("key_names":["shelf","place"],"key_types":[0,0],"metadata":null})"}};
    for (const Json& one : items) revisions[item_address(id, keys, one)] = one.dump();
    std::vector<Lock> locks;
    locks.reserve(revisions.size());
    for (const auto& [address, text] : revisions) locks.push_back({address});
    plant(scope, locks, [&](Draft& draft) {
        for (const auto& [address, text] : revisions) {
            draft.append(address, {.id = id, .created_at = draft.now(), .version = 1},
                         draft.keep({.encoding = std::string{json_encoding}, .payload = text}));
        }
    });
    return Tables{scope}.open("old");
}

TEST_CASE_METHOD(Library, "the items of format 1 are found in order, before housekeeping, after it and at a replica") {
    const std::vector<Json> keys = rising(KeyType::string);
    std::vector<Json> items{book("gone"), book("a", {{"rank", -1}}, "ab")};
    for (std::size_t rank = 1; rank < keys.size(); ++rank) items.push_back(book(keys[rank], {{"rank", rank}}));
    const Table old = plant_format_1(scope, items);
    old.remove(book("gone"));
    old.put(book(keys[0], {{"rank", 0}}));
    CHECK(entries() == 1);
    check_conditions(old, {.partition = "a"}, keys);
    const std::string cursor = old.scan({.limit = 2}).next_after.value();
    CHECK(cursor.starts_with("\"a\"\t"));

    const Database other;
    const TestScope replica = other.open(clock).scope("library");
    sync(scope, replica);
    CHECK(heads_in(replica, detail::Space::index).size() == keys.size() + 1);
    settle(scope);
    CHECK(entries() == keys.size() + 1);
    for (const TestScope& site : {scope, replica}) {
        CHECK(column(Tables{site}.open("old").query({.partition = "a"}).items, "rank") == ranks(0, keys.size()));
        CHECK(flaws_in(site) == "");
    }
    CHECK(old.scan({.after = cursor}).items.size() == keys.size() - 1);
}

TEST_CASE_METHOD(Library, "segments share out a scan, and a scan pages by key past deleted long keys") {
    const auto shelf = [](int number) { return std::string(300, 's') + std::to_string(number); };
    auto batch = scope.batch();
    for (int at = 0; at < 30; ++at) batch.add(books.putting(book(at, by(shelf(at), at), shelf(at))));
    batch.commit();
    for (int at = 20; at < 30; ++at) books.remove(book(at, Json::object(), shelf(at)));
    const auto index = GENERATE(std::optional<std::string>{}, std::optional<std::string>{"by-author"});
    const std::int64_t passed_max = GENERATE(0, 100);
    std::multiset<std::int64_t> seen;
    for (std::int64_t segment = 0; segment < 3; ++segment) {
        ItemScanOptions options{
            .limit = 2, .index = index, .segment = segment, .segments = 3, .passed_max = passed_max};
        const std::size_t earlier = seen.size();
        for (bool more = true; more;) {
            const ItemPage page = books.scan(options);
            for (const Json& one : page.items) seen.insert(one.at("place").get<std::int64_t>());
            more = !(options.after_key = page.last_key).is_null();
            if (more && passed_max > 0) CHECK(page.scanned == 2);
        }
        CHECK(seen.size() > earlier);
    }
    CHECK(Numbers(seen.begin(), seen.end()) == from_to(0, 19));
    CHECK(all_of(books.items({.limit = 3, .index = index, .select = {.filter = attr("year") < 5}})).size() == 5);
}

TEST_CASE_METHOD(Library, "deleted long keys count against a scan's limit") {
    const Table plain = tables.create("plain");
    for (const char letter : {'a', 'b', 'c'}) {
        plain.put(key(std::string(300, letter)));
        plain.remove(key(std::string(300, letter)));
    }
    const ItemPage first = plain.scan({.limit = 2});
    CHECK((first.items.empty() && first.next_after && !first.last_key.is_null()));
    CHECK(plain.scan({.limit = 1, .after_key = first.last_key}).next_after > first.next_after);
    CHECK(plain.scan({.limit = 2, .after_key = first.last_key}).last_key.is_null());
}

TEST_CASE_METHOD(Library, "a get of many keys keeps their order, and is bounded") {
    stock(books, 3);
    books.remove(book(2));
    const auto found = books.get_many({book(3), book(2), book(9), book(1), book(3)});
    CHECK((found.size() == 5 && !found[1] && !found[2] && found[0] == found[4] && found[3] == book(1, by("Ann", 1))));
    CHECK(books.get_many({}).empty());
    CHECK(ERROR_OF(books.get_many(std::vector<Json>(1'001, book(1)))).code() == Errc::invalid_argument);
    const Table tight = Tables{db.open({.limits = {.batch_bytes = 1'000}}).scope("library")}.open("books");
    CHECK(tight.get_many(std::vector<Json>(10, book(1))).size() == 10);
    CHECK(ERROR_OF(tight.get_many(std::vector<Json>(30, book(1)))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(Tables{engine.scope("other")}.get_many({{books, book(1)}})).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Library, "a get across tables never sees half of a batch") {
    const Table plain = tables.create("plain");
    std::vector<TableKey> keys(1'000, {plain, key("none")});
    keys.front() = {books, book(1)};
    keys.back() = {plain, key("a")};
    Writers writers{endless, [&](std::size_t, int) {
                        const ItemUpdate one{.add = {{"n", 1}}};
                        rival.batch().add(books.updating(book(1), one)).add(plain.updating(key("a"), one)).commit();
                    }};
    int torn = 0;
    for (int round = 0; round < 30; ++round) {
        writers.await_more(1);
        const auto found = tables.get_many(keys);
        if (found.front().value().at("n") != found.back().value().at("n")) ++torn;
    }
    writers.stop();
    CHECK(torn == 0);
}

}  // namespace weir::test::changes::query_tests
