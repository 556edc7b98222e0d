#include "changes/library.hpp"

namespace weir::test::changes::expiry_tests {

using namespace std::chrono_literals;

struct Expiring : Library {
    StreamId stream = books.enable_stream({.shards = 1});

    /// An attribute that says so many seconds from now.
    [[nodiscard]] Json in(std::int64_t seconds) const {
        const auto now = std::chrono::floor<std::chrono::seconds>(clock.now()).time_since_epoch().count();
        return Json::object({{"until", now + seconds}});
    }
    [[nodiscard]] std::string left() const { return column(books.query({.partition = "a"}).items); }
};

TEST_CASE_METHOD(Expiring, "housekeeping removes an item whose time has come, and marks its record") {
    books.put(book(1, in(10)));
    books.set_time_to_live("until");
    CHECK(books.describe().time_to_live == "until");
    books.put(book(2, in(11)));
    books.put(book(3, {{"until", "soon"}}));
    books.put(book(4, in(std::int64_t{-6} * 365 * 86'400)));
    books.put(book(5, in(5)));
    books.remove(book(5));
    clock.advance(10s - 1us);
    CHECK(retention.maintain().expired == 0);
    clock.advance(1us);
    CHECK(left() == "[1,2,3,4]");
    CHECK(retention.maintain().expired == 1);
    CHECK(left() == "[2,3,4]");
    const std::vector<ChangeRecord> records = all_of(ChangeStreams{scope}.records(stream));
    REQUIRE(records.size() == 7);
    CHECK((records[5].event == ItemEvent::remove && !records[5].expired));
    CHECK((records[6].event == ItemEvent::remove && records[6].expired && records[6].old_image == book(1, in(0))));

    books.set_time_to_live(std::nullopt);
    clock.advance(1h);
    settle(scope);
    CHECK((left() == "[2,3,4]" && entries() == 3));
    CHECK(flaws_in(scope) == "");
}

TEST_CASE_METHOD(Expiring, "an item stays if its time is moved, or expiry is turned off, while it is being removed") {
    books.set_time_to_live("until");
    settle(scope);
    for (const int place : {1, 2}) books.put(book(place, in(-1)));
    const bool is_moved = GENERATE(true, false);
    just_before("commit", [&] {
        if (is_moved) return void(books.in(rival).update(book(1), {.set = in(1)}));
        books.in(rival).set_time_to_live("other");
    });
    CHECK(tables.maintain().expired == (is_moved ? 1 : 0));
    CHECK(left() == (is_moved ? "[1]" : "[1,2]"));
}

TEST_CASE_METHOD(Expiring, "expiry is bounded, waits for room under a cap, and leaves a replica to its source") {
    books.set_time_to_live("until");
    settle(scope);
    for (int place = 1; place <= 5; ++place) books.put(book(place, in(-place)));
    const Database other;
    const TestScope replica = other.open(clock).scope("library");
    sync(scope, replica);
    CHECK(Tables{replica}.maintain().expired == 0);

    retention.set_cap({.refuse_above = 1});
    const TableMaintenance full = tables.maintain();
    CHECK((full.expired == 0 && !full.more));
    retention.set_cap({});
    const TableMaintenance some = tables.maintain({.rows = 2});
    CHECK((some.expired == 2 && some.more && left() == "[1,2,3]"));
    sync(scope, replica);
    CHECK(column(Tables{replica}.open("books").query({.partition = "a"}).items) == "[1,2,3]");
}

TEST_CASE_METHOD(Expiring, "an unreadable item keeps no other from expiring or from being counted") {
    books.set_time_to_live("until");
    settle(scope);
    for (const int place : {1, 2}) books.put(book(place, in(place - 3)));
    const detail::Address first = heads_in(scope, detail::Space::item).front().address;
    plant(scope, {{first}}, [&](detail::Draft& draft) {
        draft.append(first, {.id = detail::new_uuid(), .created_at = draft.now(), .version = 1},
                     draft.keep({.payload = "[]"}));
    });
    CHECK(books.size().table.items == 1);
    CHECK(tables.maintain().expired == 1);
}

TEST_CASE_METHOD(Library, "an expired item that a transaction has locked keeps no other", "[postgres]") {
    const Table table = tables.create("short", {.time_to_live = "v"});
    const auto now = std::chrono::floor<std::chrono::seconds>(clock.now()).time_since_epoch().count();
    table.put(item("held", now - 2));
    table.put(item("free", now - 1));
    const auto session = db.session();
    soci::transaction transaction{*session};
    table.in(scope.in(*session)).put(item("held", now + 1));
    CHECK(tables.maintain().expired == 1);
    transaction.commit();
    CHECK(column(all_of(table.items()), "id") == R"(["held"])");
}

}  // namespace weir::test::changes::expiry_tests
