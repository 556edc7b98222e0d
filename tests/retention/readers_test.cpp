#include "fixture.hpp"

namespace weir::test::retention::readers {

/// Each reader has read "a" 1 and 2. Then "a" 3 to 5 are removed, with or without a sweep, and "b" stays whole.
struct Overtaken : Node {
    FeedCursor cursor;

    void write_first() {
        drip("a", 2);
        drip("b", 1);
        cursor = feed.now();
    }

    void overtake(bool sweeps) const {
        drip("a", 4);
        drip("b", 2);
        keep.truncate("a", 6);
        if (sweeps) REQUIRE(tidy().feed_rows_removed == 4);
    }
};

void check_loss(const Error& error, const std::string& stream, std::int64_t first, std::int64_t last) {
    REQUIRE(error.code() == Errc::trimmed);
    CHECK(error.details().at("stream") == stream);
    CHECK(std::stoll(error.details().at("first_seq")) <= first);
    CHECK(std::stoll(error.details().at("last_seq")) == last);
}

TEST_CASE_METHOD(Overtaken, "an overtaken reader of a stream gets trimmed") {
    write_first();
    overtake(GENERATE(false, true));
    check_loss(ERROR_OF(shop.read("a", {.after = 2})), "a", 3, 5);
    CHECK(shop.read("a", {.after = 5}).entries.size() == 1);
    CHECK(shop.read("b", {.after = 1}).entries.size() == 2);
}

TEST_CASE_METHOD(Overtaken, "an overtaken reader of the feed gets trimmed, unless its filter leaves the stream out") {
    write_first();
    overtake(GENERATE(false, true));
    check_loss(ERROR_OF(drain(*this, cursor)), "a", 3, 5);
    CHECK(drain(*this, cursor, {.prefix = "b"}) == 2);
    CHECK(drain(*this, cursor, {.types = {ChangeType::document}}) == 0);
    CHECK(drain(*this, {}) == 4);
    CHECK(drain(*this, feed.after(6)) == 3);
    const FeedPage accepted = feed.read(cursor, {.accept_loss = true});
    CHECK(accepted.changes.size() == 3);
    CHECK(accepted.losses.size() == 1);
}

TEST_CASE_METHOD(Overtaken, "an overtaken group gets trimmed, unless its filter leaves the stream out") {
    write_first();
    ConsumerGroups{shop}.create("all", {.partitions = 1, .start = cursor});
    ConsumerGroups{shop}.create("b", {.filter = {.prefix = "b"}, .partitions = 1, .start = cursor});
    overtake(GENERATE(false, true));
    check_loss(ERROR_OF(consume("all")), "a", 3, 5);
    CHECK(consume("b") == 2);
    clock.advance(1h);
    CHECK(consume("all", {.accept_loss = true}) == 3);
}

TEST_CASE_METHOD(Overtaken,
                 "an overtaken replica gets trimmed, and may accept a hole that its own readers are told of") {
    const Node replica;
    write_first();
    sync(shop, replica.shop);
    const FeedCursor downstream = replica.feed.now();
    overtake(GENERATE(false, true));
    check_loss(ERROR_OF(sync(shop, replica.shop)), "a", 3, 5);

    CHECK(sync(shop, replica.shop, {.accept_loss = true}).losses == std::vector<Loss>{{"a", 3, 5}});
    CHECK(numbers(replica, "a") == Numbers{1, 2, 6});
    check_loss(ERROR_OF(replica.shop.read("a", {.after = 2})), "a", 3, 5);
    check_loss(ERROR_OF(drain(replica, downstream)), "a", 3, 5);
    CHECK(drain(replica, downstream, {.prefix = "b"}) == 2);

    replica.keep.set_policy({.prefix = "a", .max_entries = 2});
    CHECK(replica.tidy().entries_removed == 1);
    CHECK(numbers(replica, "a") == Numbers{2, 6});
    CHECK(replica.keep.truncate("a", 6) == Truncation{1, 6, 6});
    replica.check_sound();
}

TEST_CASE("a replica whose site filter leaves the trimmed stream out is not stopped") {
    const Node device;
    const Node relay;
    const Node replica;
    const SyncOptions own{.sites = SiteFilter::only(Site{relay.shop}.id())};
    relay.drip("own", 1);
    sync(relay.shop, replica.shop, own);
    device.drip("foreign", 3);
    sync(device.shop, relay.shop);
    relay.drip("own", 1);
    relay.keep.truncate("foreign", 4);
    relay.tidy();
    sync(relay.shop, replica.shop, own);
    CHECK(numbers(replica, "own") == Numbers{1, 2});
}

TEST_CASE_METHOD(Node, "an overtaken reader of a shard gets trimmed, and a group's records are held") {
    const TableOptions options{.stream = StreamOptions{.shards = 1, .retention = 1h}};
    const Table lost = Tables{shop}.create("lost", options);
    const Table held = Tables{shop}.create("held", options);
    const ChangeStreams streams{shop, {.iterator_lifetime = day}};
    const auto start = [&](const Table& table) {
        const StreamId id = *table.describe().latest_stream;
        return streams.iterator(id, streams.describe(id).shards.at(0).id);
    };
    ConsumerGroups{shop}.create("g", {.change_stream = held.describe().latest_stream});
    const ShardIterator at_lost = start(lost);
    const ShardIterator at_held = start(held);
    for (const char* id : {"1", "2", "3"}) {
        lost.put(object("id", id));
        held.put(object("id", id));
    }
    clock.advance(2h);
    const Maintenance done = tidy();
    CHECK(done.entries_removed == 3);
    CHECK(done.held_by == Names{"group g"});
    CHECK(keep.holds().at(0).behind == 3);
    CHECK(ERROR_OF(streams.read(at_lost)).code() == Errc::trimmed);
    CHECK(streams.read(at_held).records.size() == 3);

    if (GENERATE(true, false)) {
        CHECK(consume("g") == 3);
    } else {
        keep.limit_hold(Holder::group, "g", 90min);
    }
    CHECK(tidy().entries_removed == 3);
}

TEST_CASE_METHOD(Node, "a forgotten stream's loss is still told, from one row, to those who missed it") {
    keep.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = 0s});
    const FeedCursor start = feed.now();
    drip("job-1", 2);
    const FeedCursor between = feed.now();
    drip("job-2", 2);
    const FeedCursor past = feed.now();
    drip("other", 1);
    CHECK(tidy(Budget{.rows = GENERATE(1, 10'000)}).names_forgotten == 2);
    CHECK(rows("feed") == 2);
    for (const FeedCursor& cursor : {start, between}) {
        CHECK(ERROR_OF(drain(*this, cursor)).code() == Errc::trimmed);
        CHECK(ERROR_OF(drain(*this, cursor, {.prefix = "job-2"})).code() == Errc::trimmed);
        CHECK(drain(*this, cursor, {.prefix = "other"}) == 1);
    }
    CHECK(drain(*this, past) == 1);
    CHECK(drain(*this, {}) == 1);
    check_sound();
}

TEST_CASE_METHOD(Node, "a forgotten stream's loss is told to a reader that stopped inside its version") {
    keep.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = 0s});
    shop.batch().append("job-1", 1).append("job-2", 1).append("job-2", 2).append("job-2", 3).commit();
    const FeedCursor inside = feed.read({}, {.limit = GENERATE(1, 3)}).cursor;
    drip("other", 1);
    CHECK(tidy().names_forgotten == 2);
    CHECK(ERROR_OF(drain(*this, inside)).code() == Errc::trimmed);
    check_sound();
}

TEST_CASE_METHOD(Node, "a trim during a sweep does not narrow the loss that is told") {
    const FeedCursor start = feed.now();
    drip("s", 12);
    keep.truncate("s", 3);
    int pages = 0;
    intercept = [&](std::string_view operation, const auto& proceed) {
        // Six rows are live when the pass goes by them, and one of those becomes the newest dead row.
        if (operation == "read_aged_runs" && rows("feed") == 12 && ++pages == 0) keep.truncate("s", 10);
        proceed();
    };
    keep.set_history({.superseded = std::nullopt, .delete_markers = std::nullopt});
    pages = -7;
    tidy({.rows = 1});
    REQUIRE(floor("s") == 10);
    check_loss(ERROR_OF(drain(*this, start)), "s", 1, 9);
    check_loss(ERROR_OF(drain(*this, feed.after(3))), "s", 4, 9);
}

TEST_CASE_METHOD(Node, "compaction is silent, waits for holds, and a missed delete marker is a loss") {
    keep.set_history({.superseded = 1h, .delete_markers = 2h});
    shop.create("k", "gone", Json::object());
    const FeedCursor start = feed.now();
    shop.remove("k", "gone");
    shop.create("k", "live", object("n", 1));
    shop.update("k", "live", object("n", 2), 1);
    clock.advance(1h);
    shop.update("k", "live", object("n", 3), 2);
    clock.advance(1min);
    keep.register_replica("r");
    CHECK(tidy().entries_removed == 0);
    keep.acknowledge("r", 1);
    clock.advance(30min);
    CHECK(tidy().held_by == Names{"replica r"});

    keep.drop_hold(Holder::replica, "r");
    CHECK(tidy().entries_removed == 2);
    CHECK(drain(*this, start) == 3);
    clock.advance(1h);
    keep.register_replica("r");
    CHECK(tidy().names_forgotten == 0);
    keep.drop_hold(Holder::replica, "r");
    CHECK(tidy().names_forgotten == 1);
    CHECK(ERROR_OF(drain(*this, start)).code() == Errc::trimmed);
    CHECK(drain(*this, start, {.types = {ChangeType::entry}}) == 0);
    CHECK(drain(*this, {}) == 1);
    CHECK(shop.get("k", "live")->doc == object("n", 3));
    check_sound();
}

}  // namespace weir::test::retention::readers
