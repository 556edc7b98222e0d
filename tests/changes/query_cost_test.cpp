#include <soci/soci.h>

#include <weir/backends/sqlite/native.hpp>

#include "changes/library.hpp"

namespace weir::test::changes::query_cost_tests {

/// What the session has done so far: the rows of `heads` that PostgreSQL fetched, or SQLite's steps in fifties.
std::int64_t rows_visited(const Database& db, soci::session& session) {
    long long count = 0;
    if (dbms() == Dbms::postgres) {
        session << "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = '" +
                       db.sql("@heads") + "'::regclass",
            soci::into(count);
        return count;
    }
    sqlite3* handle = detail::sqlite::native_handle(session);
    for (sqlite3_stmt* one = sqlite3_next_stmt(handle, nullptr); one != nullptr; one = sqlite3_next_stmt(handle, one))
        count += sqlite3_stmt_status(one, SQLITE_STMTSTATUS_VM_STEP, 0);
    return count / 50;
}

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
            const std::int64_t earlier = rows_visited(db, *session);
            CHECK(lent.query(query).items.size() == 10);
            // Ten entries, their ten items, and the table twice.
            const std::int64_t rows = rows_visited(db, *session) - earlier;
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
