#include <weir/replication.hpp>
#include <weir/soci.hpp>

#include "separate/real.hpp"

namespace weir::test::conversions {

TEMPLATE_TEST_CASE("ids, times and cursors go through a table of the user's, with the event", "", Sqlite, Postgres) {
    const Real<TestType> db;
    const std::string notes = db.table("notes");
    db.shop.append("s", std::string(10'000, 'x'));
    const FeedCursor cursor = Feed{db.shop}.now();
    const Watermark mark = Exporter{db.shop}.first().end.value().watermark;
    const ExportCursor inside = Exporter{db.shop}.first({.chunk_bytes = chunk_bytes_min}).next.value();

    const Receipt receipt = db.engine.transact("shop", [&](soci::session& sql, const Scope<TestType>& shop) {
        sql << "CREATE TABLE " + notes + " (id uuid, at bigint, cursor text, mark text, inside text)";
        const Receipt stored = shop.append("s", 2);
        sql << "INSERT INTO " + notes + " VALUES (:a, :b, :c, :d, :e)", soci::use(stored.id),
            soci::use(stored.created_at), soci::use(cursor), soci::use(mark), soci::use(inside);
        return stored;
    });

    Uuid id;
    Timestamp at;
    FeedCursor read_cursor;
    Watermark read_mark;
    ExportCursor read_inside = Exporter{db.shop}.first({.chunk_bytes = chunk_bytes_min + 100}).next.value();
    db.engine.transact([&](soci::session& sql, const auto&) {
        sql << "SELECT * FROM " + notes, soci::into(id), soci::into(at), soci::into(read_cursor), soci::into(read_mark),
            soci::into(read_inside);
    });
    CHECK((id == receipt.id && at == receipt.created_at && read_cursor == cursor && read_mark == mark));
    CHECK(read_inside.to_string() == inside.to_string());
    CHECK((db.shop.read("s").entries.at(1).id == id));
}

TEMPLATE_TEST_CASE("a NULL or a foreign text is no id, time or cursor", "", Sqlite, Postgres) {
    const Real<TestType> db;
    const auto read = [&](const char* query, auto value) {
        db.engine.transact([&](soci::session& sql, const auto&) { sql << query, soci::into(value); });
    };
    using Catch::Matchers::ContainsSubstring;
    CHECK_THROWS_WITH(read("SELECT NULL", FeedCursor{}), ContainsSubstring("NULL"));
    CHECK_THROWS_WITH(read("SELECT NULL", Uuid{}), ContainsSubstring("NULL"));
    CHECK_THROWS_WITH(read("SELECT NULL", Timestamp{}), ContainsSubstring("NULL"));
    CHECK_THROWS_WITH(read("SELECT 'seven'", Uuid{}), ContainsSubstring("no UUID"));
    CHECK_THROWS_AS(read("SELECT 'seven'", FeedCursor{}), Error);
}

}  // namespace weir::test::conversions
