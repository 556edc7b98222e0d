#include "changes/library.hpp"
#include "support/rows_visited.hpp"

namespace weir::test::changes::query_cost_tests {

TEST_CASE_METHOD(Library, "a query visits the rows of its page, and no deleted item", "[sql]") {
    stock(books, 900);
    auto ends = scope.batch();
    for (int place = 1; place <= 250; ++place)
        ends.add(books.removing(book(place))).add(books.removing(book(901 - place)));
    ends.commit();
    const auto session = db.session();
    const soci::transaction transaction{*session};
    const Table lent = books.in(scope.in(*session));
    for (ItemQuery query : {ItemQuery{"a"}, ItemQuery{.partition = "Ann", .index = "by-author"},
                            ItemQuery{.partition = "a", .sort = SortKeys::between(350, 550)}}) {
        for (const bool backwards : {false, true}) {
            query.limit = 10;
            query.backwards = backwards;
            const std::int64_t earlier = rows_visited(db, *session, "@heads");
            CHECK(lent.query(query).items.size() == 10);
            // Ten entries, their ten items, and the table twice.
            const std::int64_t rows = rows_visited(db, *session, "@heads") - earlier;
            CHECK(rows >= 10);
            CHECK(rows <= 25);
        }
    }
}

TEST_CASE_METHOD(Library, "a query takes three reads, a get one, and a write with indexes one commit") {
    stock(books, 300);
    std::string operations;
    before = [&](std::string_view operation) { operations += fmt::format("{} ", operation); };
    CHECK(books.query({.partition = "a", .limit = 200}).count == 200);
    CHECK(books.get(book(1)).has_value());
    books.update(book(1), {.add = {{"year", 1}}});
    before = nullptr;
    CHECK(operations == "read_entries list_heads read_newest read_newest commit ");
}

}  // namespace weir::test::changes::query_cost_tests
