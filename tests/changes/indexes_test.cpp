#include <atomic>
#include <future>
#include <set>
#include <weir/async.hpp>

#include "changes/library.hpp"
#include "changes/writers.hpp"
#include "support/commit_gate.hpp"

namespace weir::test::changes::index_tests {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Library, "an index follows each write, and holds only the items that have its key") {
    books.put(book(1, by("Ann", 2'001)));
    books.put(book(2, by("Ann", 1'999)));
    books.put(book(3, {{"author", "Ann"}}));
    books.put(book(4, by("Bob", 1'999)));
    CHECK(books_by(books, "Ann") == "[2,1]");
    books.update(book(3), {.set = {{"year", 2'000}}});
    books.update(book(4), {.set = by("Ann", 1)});
    books.update(book(2), {.remove = {"author"}});
    books.remove(book(1));
    CHECK(ERROR_OF(books.put(book(4, by("Cy", 1)), {.condition = {.absent = {"shelf"}}})).code() ==
          Errc::condition_failed);
    CHECK(books_by(books, "Ann") + books_by(books, "Bob") + books_by(books, "Cy") == "[4,3][][]");
    CHECK(entries() == 3 + 2);
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "items that share an index key are each given once, page by page") {
    for (int place = 1; place <= 7; ++place) books.put(book(place, by("Ann", 1)));
    ItemQuery query{.partition = "Ann", .sort = SortKeys::equal(1), .index = "by-author", .limit = 2};
    CHECK(books.query(query).last_key.size() == 4);
    std::vector<Json> forwards = all_of(books.query_all(query));
    query.backwards = true;
    std::reverse(forwards.begin(), forwards.end());
    CHECK(column(all_of(books.query_all(query))) == column(forwards));
    CHECK(std::set(forwards.begin(), forwards.end()).size() == 7);
}

TEST_CASE_METHOD(Library, "a global index shows only what it projects, and a local one can fetch the rest") {
    const IndexSchema global{"global", {{"author"}}, IndexProjection::include, {"title"}};
    const IndexSchema local{"local", {shelf_key, KeyAttribute{"title"}}, IndexProjection::keys_only, {}, true};
    const Table table =
        tables.create("shown", {.partition_key = shelf_key, .sort_key = place_key, .indexes = {global, local}});
    const Json whole = book(1, {{"author", "Ann"}, {"title", "T"}, {"price", 5}});
    table.put(whole);
    const auto shown = [&](const char* partition, const char* index, const ItemSelection& select) {
        return Json(table.query({.partition = partition, .index = index, .select = select}).items).dump();
    };
    CHECK(shown("Ann", "global", {}) == R"([{"author":"Ann","place":1,"shelf":"a","title":"T"}])");
    CHECK(shown("Ann", "global", {.filter = attr("price") == 5}) == "[]");
    CHECK(rule_of(ERROR_OF(shown("Ann", "global", {.whole_items = true}))) == "whole_items");
    CHECK(shown("a", "local", {.filter = attr("price") == 5}) == R"([{"place":1,"shelf":"a","title":"T"}])");
    CHECK(shown("a", "local", {.projection = {attr("price")}}) == R"([{"price":5}])");
    CHECK(shown("a", "local", {.whole_items = true}) == '[' + whole.dump() + ']');
    const std::vector<IndexDescription> described = table.describe().indexes;
    CHECK((described.at(0).schema == global && described.at(1).schema == local && described.at(1).ready));
}

TEST_CASE_METHOD(Library, "a bad index, and a value that no index key can be, are refused") {
    const auto adding = [&](const IndexSchema& index) { return rule_of(ERROR_OF(books.add_index(index))); };
    CHECK(adding({"x", {{"a"}}}) == "index_schema");
    CHECK(adding({"types", {{"year"}}}) == "index_schema");
    CHECK(adding({"include", {{"a"}}, IndexProjection::include}) == "index_schema");
    CHECK(adding({.name = "local", .keys = by_author.keys, .local = true}) == "index_schema");
    CHECK(ERROR_OF(books.add_index(by_author)).code() == Errc::already_exists);
    CHECK(rule_of(ERROR_OF(books.drop_index("none"))) == "no_index");
    for (int count = 1; count < 20; ++count) books.add_index({"more" + std::to_string(count), {{"a"}}});
    CHECK(adding({"last", {{"a"}}}) == "index_count");

    CHECK(rule_of(ERROR_OF(books.put(book(1, {{"year", "1"}})))) == "index_key_type");
    CHECK(rule_of(ERROR_OF(books.update(book(1), {.set = by("", 1)}))) == "index_key_empty");
    CHECK(rule_of(ERROR_OF(books.put(book(1, by(std::string(2'049, 'a'), 1))))) == "index_key_size");
    CHECK(entries() == 0);
    books.put(book(1, by(std::string(2'048, 'a'), 1)));
    CHECK(books_by(books, std::string(2'048, 'a')) == "[1]");
}

TEST_CASE_METHOD(Library, "writes to one item in one transaction each move its entry from where the last left it") {
    CommitGate gate;
    const TestScope gated = Engine{gate.around(db.options())}.scope("library");
    const Table table = Tables{gated}.open("books");
    {
        AsyncWriter writer{gated};
        const auto first = gate.hold([&] { return writer.put(table, book(2, by("Ann", 3))); });
        std::vector<std::remove_const_t<decltype(first)>> queued;
        const ItemUpdate next_year{.set = {{"author", "Ann"}}, .add = {{"year", 1}}};
        for (int year = 0; year < 3; ++year) queued.push_back(writer.update(table, book(1), next_year));
        queued.push_back(writer.remove(table, book(1)));
        for (int year = 0; year < 4; ++year) queued.push_back(writer.update(table, book(1), next_year));
        gate.open();
        for (auto& write : queued) CHECK(write.get().changed);
    }
    CHECK(gate.commits() == 2);
    CHECK(books_by(books, "Ann") == "[2,1]");
    CHECK(entries() == 4);
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "a lent transaction sees its own index entries, and its rollback takes them back") {
    stock(books, 2);
    const auto session = db.session();
    soci::transaction transaction{*session};
    const Table lent = books.in(scope.in(*session));
    lent.update(book(1), {.add = {{"year", 5}}});
    lent.put(book(3, by("Ann", 4)));
    CHECK(books_by(lent, "Ann") == "[2,3,1]");
    CHECK(books_by(Tables{rival}.open("books"), "Ann") == "[1,2]");
    transaction.rollback();
    CHECK(books_by(books, "Ann") == "[1,2]");
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "an open transaction that has written one item holds up no other", "[postgres]") {
    const auto session = db.session();
    const soci::transaction transaction{*session};
    books.in(scope.in(*session)).put(book(1, by("Ann", 1)));
    books.in(scope.with_timeout(5s)).put(book(2, by("Ann", 1)));
    CHECK(books.size().table.items == 1);
}

TEST_CASE_METHOD(Library, "an item that moves within an index while it is read is given once, in its new place") {
    stock(books, 3);
    just_before("read_newest", [&] { books.in(rival).update(book(1), {.set = {{"year", 9}}}); });
    CHECK(books_by(books, "Ann") == "[2,3,1]");
}

TEST_CASE_METHOD(Library, "an index that is dropped while it is read is not answered in part") {
    stock(books, 3);
    just_before("list_heads", [&] {
        books.in(rival).drop_index("by-author");
        books.in(rival).update(book(1), {.set = {{"title", "T"}}});
        books.in(rival).add_index(by_author);
    });
    CHECK(rule_of(ERROR_OF(books_by(books, "Ann"))) == "index_filling");
}

TEST_CASE_METHOD(Library, "an index that is added later is filled in bounded steps, and refused until then") {
    const Table table = tables.create("later", {.partition_key = shelf_key, .sort_key = place_key});
    stock(table, 9);
    table.put(book(0, by("Ann", "long ago")));
    Tables{rival}.open("later").add_index(by_author);
    table.set_metadata(1);
    table.enable_stream();
    table.update(book(0), {.set = {{"title", "T"}}});
    for (int step = 0; step < 3; ++step) {
        const TableMaintenance done = tables.maintain({.rows = 3});
        CHECK((done.visited == 3 && done.more && !table.describe().indexes.at(0).ready));
        CHECK(rule_of(ERROR_OF(books_by(table, "Ann"))) == "index_filling");
        CHECK(rule_of(ERROR_OF(table.scan({.index = "by-author"}))) == "index_filling");
        CHECK(flaws_in(scope) == "");
    }
    table.update(book(1), {.set = {{"year", 10}}});
    table.add_index({"by-year", {{"year", KeyType::number}}});
    tables.maintain({.rows = 2});
    CHECK(books_by(table, "Ann") == "[2,3,4,5,6,7,8,9,1]");
    CHECK(!table.describe().indexes.at(1).ready);
    CHECK(!tables.maintain().more);
    table.disable_stream();
    CHECK(column(table.query({.partition = 2, .index = "by-year"}).items) == "[2]");

    table.drop_index("by-author");
    CHECK(rule_of(ERROR_OF(books_by(table, "Ann"))) == "no_index");
    settle(scope);
    CHECK(entries() == 10 + 9);
    CHECK(tables.maintain().visited == 0);
    CHECK(heads_in(scope, detail::Space::table_walk).empty());
}

TEST_CASE_METHOD(Library, "an index that two processes fill beside writers ends up exact") {
    const Table table = tables.create("raced", {.partition_key = shelf_key, .sort_key = place_key});
    stock(table, 60);
    Writers writers{endless, [&](std::size_t writer, int round) {
                        const Table mine = table.in(writer % 2 == 0 ? scope : rival);
                        const Json one = book(((round * 7) + static_cast<int>(writer / 4)) % 50);
                        if (round % 5 == 4) return void(mine.remove(one));
                        mine.update(one, {.set = {{"author", "Ann"}}, .add = {{"year", 1}}});
                    }};
    writers.await(8);
    table.add_index(by_author);
    const auto fill = [&](const TestScope& where) {
        for (int step = 0; step < 12; ++step) {
            Tables{where}.maintain({.rows = 4});
            writers.await_more(1);
        }
    };
    auto other = std::async(std::launch::async, fill, rival);
    fill(scope);
    other.get();
    CHECK(flaws_in(scope) == "");
    writers.stop();
    settle(scope);
    const std::vector<Json> indexed = all_of(table.query_all({.partition = "Ann", .index = "by-author"}));
    const std::vector<Json> all = all_of(table.items());
    CHECK((std::multiset(indexed.begin(), indexed.end()) == std::multiset(all.begin(), all.end())));
    CHECK(entries() == 2 * all.size());
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "tags are kept with the table, through other changes and within their limits") {
    books.change_tags({{"team", "a"}, {"cost", ""}});
    books.set_metadata("note");
    books.change_tags({{"team", "b"}}, {"cost", "unknown"});
    CHECK(books.describe().tags == TableTags{{"team", "b"}});
    CHECK((books.describe().metadata == "note" && books.describe().indexes.size() == 1));
    TableTags many;
    for (int count = 0; count < 50; ++count) many[std::to_string(count)];
    for (const TableTags& bad : {many, TableTags{{"", "a"}}, TableTags{{"a", std::string(257, 'v')}}})
        CHECK(rule_of(ERROR_OF(books.change_tags(bad))) == "tags");
    CHECK(tables.create("tagged", {.tags = many}).describe().tags == many);
}

TEST_CASE_METHOD(Library, "a small table is counted at once, and a large one by housekeeping when asked") {
    stock(books, 3);
    books.put(book(4));
    books.remove(book(1));
    const auto bytes = static_cast<std::int64_t>(detail::item_size(book(2, by("Ann", 2))));
    const TableSize small = books.size();
    CHECK((small.table.items == 3 && small.indexes.at("by-author") == ItemTotals{2, 2 * bytes} && small.counted_at));

    auto batch = scope.batch();
    for (int place = 5; place <= 1'002; ++place) batch.add(books.putting(book(place)));
    batch.commit();
    CHECK(tables.maintain().visited == 0);
    CHECK(!books.size().counted_at);
    CHECK(tables.maintain({.rows = 5}).more);
    CHECK(tables.maintain().visited == 1'002 - 5);
    books.remove(book(2));
    const TableSize large = books.size();
    CHECK((large.table.items == 1'001 && large.indexes.at("by-author").items == 2));
    CHECK(tables.maintain().visited == 0);
    clock.advance(1min);
    CHECK(books.size().table.items == 1'001);
    settle(scope);
    CHECK(books.size().table.items == 1'000);
}

TEST_CASE_METHOD(Library, "a count is given while another transaction has the write lock", "[sqlite]") {
    stock(books, 1'000);
    const auto session = db.session();
    books.put(book(0));
    const soci::transaction transaction{*session};
    books.in(scope.in(*session)).remove(book(0));
    CHECK(!books.in(scope.with_timeout(5s)).size().counted_at);
}

TEST_CASE_METHOD(Library, "a refused key names its attribute, and the type that it must have") {
    const auto said = [](const Error& error) { return std::string{error.what()}; };
    CHECK(said(ERROR_OF(books.put(book("one")))) == "the key attribute 'place' must be a number, not a string");
    CHECK(said(ERROR_OF(books.query({}))) == "the key attribute 'shelf' must be a string, not null");
    CHECK(said(ERROR_OF(books.put(book(1, by(true, 1))))) ==
          "the attribute 'author', a key of the index 'by-author', must be a string, not a boolean");
    CHECK(said(ERROR_OF(books.get(book(1, by("a", 1))))).ends_with("give only 'shelf' and 'place'"));
    CHECK(said(ERROR_OF(books.add_index({"by-year", {{"year"}}})))
              .starts_with("the key attribute 'year' is a number in another key"));
}

TEST_CASE_METHOD(Library, "a refused update names its paths and types, and no value") {
    books.put(book(1, {{"title", "secret"}, {"tags", string_set({"a"})}}));
    const auto said = [&](const Update& update) { return std::string{ERROR_OF(books.update(book(1), update)).what()}; };
    const Attribute title = attr("title");
    CHECK(said(Update{}.add(title, 1)) == "the update of 'title' needs a number, and found a string");
    CHECK(said(Update{}.add(title, string_set({"b"}))) ==
          "the update of 'title' needs a set of strings, and found a string");
    CHECK(said(Update{}.set(attr("n"), attr("place") + attr("tags"))) ==
          "the update of 'n' needs a number, and found a set of strings");
    CHECK(said(Update{}.set(title, title.followed_by(Json::array()))) ==
          "the update of 'title' needs a list, and found a string");
    CHECK(said(Update{}.set(attr("n"), attr("count") + 1)).starts_with("the update of 'n' reads 'count', which"));
    CHECK(said(Update{}.set(attr("parts")[2]["name"], 1)).starts_with("the update of 'parts[2].name' leads into"));
    CHECK(said(Update{}.set(title, 1).remove(title["x"])).ends_with(": 'title' and 'title.x'"));
}

}  // namespace weir::test::changes::index_tests
