#pragma once

// The namespace `shop`, which is the same in the fixtures of every format.

#include <chrono>
#include <sstream>
#include <string>

#include "faults/harness.hpp"

namespace weir::test::released_fixtures {

using namespace std::chrono_literals;

inline const AppendOptions keyed{
    .kind = "paid", .tags = {"card"}, .headers = {{"trace", "7"}}, .idempotency_key = "pay-1"};

/// Steps a member of the group until it has caught up, and gives what it got.
inline std::string consume(const TestScope& shop) {
    std::string got;
    Consumer member{shop, "mailer",
                    [&](const Delivery& entry) { got += fmt::format("{}:{} ", entry.stream, entry.seq); }};
    while (member.step().more) continue;
    member.leave();
    return got;
}

/// What a replica has too.
inline void check_data(const TestScope& shop) {
    const Entry<Json> paid = shop.read("order-1").entries.at(0);
    CHECK((paid.record == "paid" && paid.kind == "paid" && paid.tags == keyed.tags && paid.headers == keyed.headers));
    CHECK(format_time(paid.created_at) == "2030-01-01T00:00:00.000000Z");
    const Page<Json> log = shop.read("log");
    CHECK((log.floor_seq == 2 && log.entries.at(1).erased && log.entries.at(2).record == 4));
    CHECK((shop.annotation("order-1", 1).value == "seen"));
    const Document ann = shop.get("profile", "ann").value();
    CHECK((ann.version == 2 && ann.doc == 2 && ann.tags == Tags{"vip"} && !shop.get("profile", "bob")));
    CHECK((Tables{shop}.open("items").get(Json::parse(R"({"id": "a"})")).value().at("n") == 1));
    CHECK(Tables{shop}.open("items").query({.partition = "a"}).items.size() == 1);
    CHECK(damage_in(shop) == "");
}

/// Uses the cursors, the receipt, the lease, the group and the change stream.
inline void check_goes_on(const TestScope& shop, const std::string& cursors) {
    std::string cursor;
    std::string watermark;
    std::string inside_window;
    std::istringstream{cursors} >> cursor >> watermark >> inside_window;
    CHECK(Feed{shop}.read(FeedCursor::parse(cursor)).changes.size() == 2);
    CHECK(Exporter{shop}.first({.since = Watermark::parse(watermark)}).rows == 1);
    Chunk chunk{.next = ExportCursor::parse(inside_window)};
    while (chunk.next) chunk = Exporter{shop}.next(*chunk.next);
    CHECK(chunk.end.value().watermark == Watermark::parse(watermark));
    CHECK(shop.append("order-1", "paid", keyed).seq == 1);
    CHECK(ERROR_OF(shop.acquire("worker", "second", 1h)).code() == Errc::lease_held);
    CHECK(consume(shop) == "order-1:2 order-1:3 ");
    const Table items = Tables{shop}.open("items");
    items.put(Json::parse(R"({"id": "a", "n": 2})"));
    std::string images;
    for (const ChangeRecord& record : ChangeStreams{shop}.records(items.describe().latest_stream.value())) {
        images += record.new_image.at("n").dump();
    }
    CHECK(images == "12");
    CHECK(Retention{shop}.policies().at(0).max_entries == 100);
    CHECK(Retention{shop}.holds().at(0).name == "archive");
    CHECK(shop.append("order-1", "delivered").seq == 4);
    CHECK(damage_in(shop) == "");
}

}  // namespace weir::test::released_fixtures
