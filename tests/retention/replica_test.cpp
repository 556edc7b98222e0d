#include <random>

#include "fixture.hpp"

namespace weir::test::retention::replicas {

TEST_CASE("a SQLite device that syncs and trims stays under its cap, and the central copy is whole") {
    constexpr std::int64_t cap = 40'000;
    const Node device{Dbms::sqlite};
    const Node central;
    device.keep.set_cap({.refuse_above = cap, .drop_oldest_above = cap / 2});
    device.keep.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = 0s});
    const SyncOptions upload{.max_window_bytes = 8'000, .hold = "central", .register_hold = true};
    sync(device.shop, central.shop, upload);

    std::map<std::string, std::vector<Uuid>> written;
    int refused = 0;
    const std::int64_t pages_at_first = device.db.integer("PRAGMA page_count");
    std::int64_t pages_max = 0;
    for (int hour = 0; hour < 40; ++hour) {
        for (int i = 0; i < 5; ++i) {
            const std::string stream = i < 3 ? "sensor-" + std::to_string(i % 2) : "job-" + std::to_string(hour);
            try {
                const Uuid id = device.shop.append(stream, record_of(1'000)).id;
                written[stream].push_back(id);
            } catch (const Error& error) {
                REQUIRE(error.code() == Errc::quota_exceeded);
                ++refused;
            }
        }
        const bool is_online = hour < 10 || hour >= 22;
        if (is_online) CHECK(sync(device.shop, central.shop, upload).acknowledged);
        const Maintenance done = device.tidy();
        if (hour == 21) CHECK(done.held_by == Names{"replica central"});
        CHECK(device.db.integer("SELECT coalesce(sum(length(payload)), 0) FROM @entries") <=
              (is_online ? cap / 2 : cap));
        pages_max = std::max(pages_max, device.db.integer("PRAGMA page_count"));
    }
    CHECK(refused == 25);
    CHECK((pages_max - pages_at_first) * device.db.integer("PRAGMA page_size") < 2 * cap);
    CHECK(device.shop.list_streams().streams.size() == 2);
    for (const auto& [stream, ids] : written) {
        std::vector<Uuid> arrived;
        for (const auto& entry : central.shop.entries(stream, {.after = 0})) arrived.push_back(entry.id);
        CHECK(arrived == ids);
    }
    CHECK(drain(central, central.feed.after(0)) == 175);
    device.check_sound();
    central.check_sound();
}

TEST_CASE("a bootstrap in capped windows works after any trimming, and says when it is consistent") {
    const unsigned seed = GENERATE(1U, 2U, 3U);
    CAPTURE(seed);
    std::mt19937 random{seed};
    const Node source;
    const Node target;
    source.keep.set_policy({.prefix = "job-", .max_age = 10min, .forget_after = 0s});
    source.keep.set_history({.superseded = 5min, .delete_markers = 10min});
    for (int step = 0; step < 90; ++step) {
        const std::string name = std::to_string(random() % 3);
        const std::optional<Document> document = source.shop.get("k", name);
        const auto action = random() % 10;
        if (action < 4) source.fill("s" + name, 1 + (random() % 4), 200);
        if (action == 4) source.fill("job-" + std::to_string(step), 2, 200);
        if (action == 5) source.keep.truncate("s" + name, source.floor("s" + name) + static_cast<int>(random() % 9));
        if ((action == 6 || action == 7) && !document) source.shop.create("k", name, object("n", step));
        if (action == 6 && document) source.shop.update("k", name, object("n", step), document->version);
        if (action == 7 && document) source.shop.remove("k", name);
        if (action == 8) source.keep.maintain({.rows = 1 + static_cast<int>(random() % 200)});
        if (action == 9 && step % 3 == 0) source.keep.erase_document("k", name, {.forget_name = step % 2 == 0});
        source.clock.advance(1min);
    }
    source.fill("emptied", 3);
    source.keep.truncate("emptied", 4);

    const Replica replica{target.shop, Site{source.shop}.id()};
    int windows = 0;
    for (; windows == 0 || !replica.checkpoint().consistent(); ++windows) {
        REQUIRE(windows < 200);
        const ExportOptions window{.since = replica.checkpoint(), .max_window_bytes = 1'000};
        for (const Chunk& chunk : Exporter{source.shop}.window(window))
            CHECK(replica.apply(chunk.bytes).losses.empty());
    }
    CHECK(windows > 2);
    for (const StreamInfo& stream : source.shop.streams()) {
        CAPTURE(stream.stream);
        CHECK(target.shop.stat(stream.stream).head_seq == stream.head_seq);
        CHECK(target.floor(stream.stream) == stream.floor_seq);
        CHECK(numbers(target, stream.stream) == numbers(source, stream.stream));
    }
    for (const char* key : {"0", "1", "2"}) {
        CHECK(target.shop.get("k", key).value_or(Document{}).doc == source.shop.get("k", key).value_or(Document{}).doc);
    }
    source.check_sound();
    target.check_sound();
}

TEST_CASE("a replica's own retention does not disturb what its source sends next") {
    const Node source;
    const Node target;
    target.keep.set_policy({.max_entries = 0, .forget_after = 0s});
    target.keep.set_history({.superseded = 0s, .delete_markers = 0s});
    target.clock.advance(day);
    for (int round = 1; round <= 3; ++round) {
        source.drip("s", 2);
        source.shop.create("k", "key", object("round", round));
        sync(source.shop, target.shop);
        CHECK(numbers(target, "s") == Numbers{(2 * round) - 1, 2 * round});
        CHECK(target.shop.get("k", "key")->doc == object("round", round));
        source.shop.remove("k", "key");
        sync(source.shop, target.shop);
        CHECK(target.tidy().names_forgotten == 2);
    }
    CHECK(source.shop.stat("s").count == 6);
    target.check_sound();
}

TEST_CASE("a replica that missed a delete marker or a forgotten stream gets trimmed") {
    const Node source;
    const Node target;
    source.shop.create("k", "key", Json::object());
    sync(source.shop, target.shop);
    source.keep.set_policy({.prefix = "job-", .max_age = 1h, .forget_after = 0s});
    if (GENERATE(true, false)) {
        source.shop.remove("k", "key");
    } else {
        source.drip("job-1", 2);
    }
    source.drip("s", 1);
    source.clock.advance(31 * day);
    REQUIRE(source.tidy().names_forgotten == 1);
    CHECK(ERROR_OF(sync(source.shop, target.shop)).code() == Errc::trimmed);
    CHECK(sync(source.shop, target.shop, {.accept_loss = true}).losses.at(0).forgotten);
    CHECK(numbers(target, "s") == Numbers{1});
}

}  // namespace weir::test::retention::replicas
