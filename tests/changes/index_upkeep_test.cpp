#include <weir/changes/detail/sort_keys.hpp>

#include "changes/library.hpp"

namespace weir::test::changes::index_upkeep_tests {

using namespace std::chrono_literals;
using detail::Space;

/// How many heads spell out the text, as it is or as an index's key.
int traces_of(const TestScope& scope, const std::string& text) {
    int traces = 0;
    for (const auto& [space, name] : detail::space_names) {
        for (const auto& [address, head, last] : heads_in(scope, space)) {
            const std::string all = address.name + head.state;
            const auto has = [&](const std::string& form) { return all.find(form) != std::string::npos; };
            if (has(text) || has(detail::sort_text(text)) || has(detail::partition_text(text))) ++traces;
        }
    }
    return traces;
}

struct Replicated : Library {
    Database other;
    TestScope replica = other.open(clock).scope("library");

    [[nodiscard]] Table copy() const { return Tables{replica}.open("books"); }
};

TEST_CASE_METHOD(Replicated, "a replica keeps its own indexes, in the transaction in which the items land") {
    stock(books, 3);
    books.update(book(1), {.set = {{"year", 9}}});
    sync(scope, replica);
    CHECK(books_by(copy(), "Ann") == "[2,3,1]");
    books.remove(book(2));
    auto large = scope.batch();
    for (const int place : {4, 5})
        large.add(books.updating(book(place),
                                 {.set = {{"author", "Ann"}, {"year", place}, {"text", std::string(6'000, 'x')}}}));
    large.commit();
    sync(scope, replica, {.chunk_bytes = chunk_bytes_min});
    CHECK(books_by(copy(), "Ann") == "[3,4,5,1]");
    CHECK(column(copy().query({.partition = "a", .backwards = true}).items) == "[5,4,3,1]");

    books.add_index({"by-year", {{"year", KeyType::number}}});
    settle(scope);
    sync(scope, replica);
    const ItemQuery ninth{.partition = 9, .index = "by-year"};
    CHECK(rule_of(ERROR_OF(copy().query(ninth))) == "index_filling");
    CHECK(ERROR_OF(copy().drop_index("by-year")).code() == Errc::foreign_writer);
    settle(replica);
    CHECK(column(copy().query(ninth).items) == "[1]");
    CHECK(flaws_in(replica) == "");
}

TEST_CASE_METHOD(Replicated, "an erased item's keys survive in no index, dropped or not, here or at a replica") {
    const bool whole_namespace = GENERATE(false, true);
    books.add_index({"by-title", {shelf_key, KeyAttribute{"title"}}});
    books.put(book(1, by("Bob", 1), "z"));
    books.put(book(1, {{"author", "Secret author"}, {"year", 1}, {"title", "Secret title"}}, "Secret shelf"));
    sync(scope, replica);
    books.drop_index("by-title");
    // The walk that frees that index stops at this item.
    CHECK(tables.maintain({.rows = 1}).more);
    REQUIRE(heads_in(scope, Space::table_walk).size() == 1);
    const auto traces = [](const TestScope& site) {
        return traces_of(site, "Secret author") + traces_of(site, "Secret shelf") + traces_of(site, "Secret title");
    };
    REQUIRE(traces(replica) > 0);
    whole_namespace ? retention.erase_namespace()
                    : retention.erase_item("books", book(1, Json::object(), "Secret shelf"));
    sync(scope, replica);
    for (const TestScope& site : {scope, replica}) {
        CHECK(traces(site) == 0);
        CHECK(books_by(Tables{site}.open("books"), "Bob") == (whole_namespace ? "[]" : "[1]"));
        CHECK(flaws_in(site) == "");
    }
}

TEST_CASE_METHOD(Library, "an erasure takes an item's entries at once, and spares those of a later item") {
    stock(books, 1);
    scope.transact([&](auto&, const TestScope& inner) { Retention{inner}.erase_item("books", book(1)); });
    CHECK(entries() == 0);
    books.put(book(1, by("Bob", 1)));
    settle(scope);
    CHECK(books_by(books, "Bob") == "[1]");
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "a walk does not note an item that was erased while it was on its way") {
    const std::string shelf = "Secret shelf";
    for (const std::string& name : {shelf, std::string{"z"}}) books.put(book(1, Json::object(), name));
    books.drop_index("by-author");
    just_before("commit", [&] { Retention{rival}.erase_item("books", book(1, Json::object(), shelf)); });
    tables.maintain({.rows = 1});
    CHECK(traces_of(scope, shelf) == 0);
}

TEST_CASE_METHOD(Library, "retention leaves an index whole, and frees that of a deleted table") {
    stock(books, 3);
    books.update(book(1), {.set = {{"year", 9}}});
    books.remove(book(2));
    clock.advance(31 * 24h);
    settle(scope);
    CHECK(heads_in(scope, Space::item).size() == 2);
    CHECK(books_by(books, "Ann") == "[3,1]");
    tables.remove("books");
    const Table again =
        tables.create("books", {.partition_key = shelf_key, .sort_key = place_key, .indexes = {by_author}});
    CHECK(books_by(again, "Ann") == "[]");
    clock.advance(8 * 24h);
    settle(scope);
    CHECK(entries() == 0);
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Library, "index entries are free under a cap, and a write that it refuses leaves none") {
    stock(books, 2);
    retention.set_cap({.refuse_above = retention.size() + 500});
    books.add_index({"by-year", {{"year", KeyType::number}}});
    const std::int64_t used = retention.bytes_used().value();
    retention.set_cap({.refuse_above = used});
    CHECK(ERROR_OF(books.put(book(3, by("Ann", 3)))).code() == Errc::quota_exceeded);
    settle(scope);
    CHECK((entries() == 6 && retention.bytes_used() == used));
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Replicated, "a damaged table or item stops neither housekeeping nor a replica") {
    stock(books, 2);
    const detail::Address broken_item = heads_in(scope, Space::item).front().address;
    const detail::Address broken_table = detail::table_address("a-broken-one");
    plant(scope, {{broken_table}, {broken_item}}, [&](detail::Draft& draft) {
        for (const detail::Address& address : {broken_table, broken_item}) {
            draft.append(address, {.id = detail::new_uuid(), .created_at = draft.now(), .version = 1},
                         draft.keep({.encoding = "json", .payload = "[]"}));
        }
    });
    books.add_index({"by-year", {{"year", KeyType::number}}});
    settle(scope);
    CHECK(books.describe().indexes.at(1).ready);
    sync(scope, replica);
    CHECK(books_by(copy(), "Ann") == "[2]");
}

TEST_CASE_METHOD(Library, "verify finds an entry that is missing, stray or under another key") {
    stock(books, 1);
    const detail::Address entry = heads_in(scope, Space::index).back().address;
    const detail::Address stray{entry.space, entry.kind, "stray"};
    const detail::Address stored = heads_in(scope, Space::item).front().address;
    const auto damage = [&](const std::function<void(detail::Draft&)>& write) {
        plant(scope, {{stored}, {entry}, {stray}}, write);
        CHECK(verify(scope).problems.at(0).damage == Damage::broken_index);
        return flaws_in(scope);
    };
    const auto revise = [&](const Json& text) {
        return damage([&](detail::Draft& draft) {
            draft.append(stored, {.id = detail::new_uuid(), .created_at = draft.now(), .version = 1},
                         draft.keep({.payload = text.dump()}));
        });
    };
    SECTION("missing") {
        CHECK(damage([&](auto& draft) { draft.remove(entry); }) == "one of its index entries is missing;");
    }
    SECTION("stray") {
        CHECK(damage([&](auto& draft) { draft.set_state(stray, stored.name); }) ==
              "an index has an entry for it that it does not list;");
    }
    SECTION("under another key") {
        CHECK(revise(book(1, by("Bob", 1))).find("an index holds it under another key") != std::string::npos);
        CHECK(books_by(books, "Ann") == "[]");
    }
    SECTION("lacking") {
        books.put(book(1));
        CHECK(revise(book(1, by("Bob", 1))).find("an index lacks it") != std::string::npos);
    }
}

}  // namespace weir::test::changes::index_upkeep_tests
