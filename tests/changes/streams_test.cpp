#include <chrono>
#include <map>

#include "changes/helpers.hpp"

namespace weir::test::changes::stream_tests {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Shop, "a disable closes every shard, and a re-enable makes a new stream") {
    const Table table = tables.create("cycled");
    table.put(key("before"));
    CHECK(ERROR_OF(table.disable_stream()).code() == Errc::not_found);
    const StreamId first = table.enable_stream();
    CHECK(first.label == "2030-01-01T00:00:00.000");
    CHECK(ERROR_OF(table.enable_stream()).code() == Errc::already_exists);
    std::map<std::string, ShardIterator> iterators;
    for (const ShardInfo& each : streams.describe(first).shards) {
        CHECK_FALSE(each.last_seq);
        iterators[each.id] = streams.iterator(first, each.id);
    }
    CHECK(iterators.size() == 4);
    for (int i = 0; i < 20; ++i) table.put(key(std::to_string(i)));
    CHECK(table.disable_stream() == first);
    CHECK(table.describe().latest_stream == first);
    CHECK_FALSE(table.describe().view);
    table.put(key("between"));
    const StreamId second = table.enable_stream({.view = StreamView::keys_only});
    CHECK(second.label == "2030-01-01T00:00:00.001");
    table.put(key("after"));

    std::int64_t total = 0;
    for (const ShardInfo& each : streams.describe(first).shards) {
        const RecordPage page = streams.read(iterators.at(each.id));
        CHECK(each.last_seq > 0);
        CHECK(seqs_of(page.records) == from_to(1, each.last_seq.value()));
        CHECK_FALSE(page.next);
        total += std::ssize(page.records);
    }
    CHECK(total == 20);
    const auto later = all_of(streams.records(second));
    REQUIRE(later.size() == 1);
    CHECK(later[0].keys == key("after"));
    CHECK_FALSE(iterators.contains(later[0].shard));
}

TEST_CASE_METHOD(Shop, "shards split and roll over, and the whole stream keeps each item's order") {
    fill(20, 0);
    const auto halves = orders.split_shard(shard);
    fill(20, 1);
    const std::string rolled = orders.roll_over(halves.at(0));
    const auto thirds = orders.split_shard(halves.at(1), 3);
    fill(20, 2);
    CHECK(ERROR_OF(orders.split_shard(shard)).code() == Errc::not_found);
    CHECK(ERROR_OF(orders.split_shard(rolled, 254)).details().at("limit") == "256");

    const auto shards = streams.describe(stream).shards;
    REQUIRE(shards.size() == 7);
    CHECK(std::is_sorted(shards.begin(), shards.end(), [](const auto& a, const auto& b) { return a.id < b.id; }));
    CHECK(shards[0].last_seq == 20);
    CHECK(shards[1].parent == shard);
    CHECK(shards[1].last_hash + 1 == shards[2].first_hash);
    CHECK(shards[3] == ShardInfo{rolled, halves[0], std::nullopt, 0, 0x7FFF'FFFFU});
    CHECK(shards[6].parent == halves[1]);
    std::map<std::string, Numbers> history;
    for (const ChangeRecord& record : streams.records(stream, {.limit = 7})) {
        history[record.keys.dump()].push_back(record.new_image["v"].get<int>());
    }
    CHECK(history.size() == 20);
    for (const auto& [id, values] : history) CHECK(values == Numbers{0, 1, 2});
}

TEST_CASE_METHOD(Shop, "the whole-stream view ends where the stream ended when it began") {
    fill(4);
    Numbers seen;
    for (const ChangeRecord& record : streams.records(stream, {.limit = 3})) {
        seen.push_back(record.seq);
        if (record.seq == 1) fill(4, 1);
    }
    CHECK(seen == from_to(1, 4));
}

TEST_CASE_METHOD(Shop, "streams are listed by falling table name, the newest first") {
    orders.disable_stream();
    const StreamId newer = orders.enable_stream();
    const StreamId longer = tables.create("orders2").enable_stream();
    const StreamId earlier = tables.create("abc").enable_stream();
    Tables{engine.scope("other")}.create("zzz").enable_stream();
    CHECK(streams.list().streams == std::vector{longer, newer, stream, earlier});
    CHECK_FALSE(streams.list().next_after);
    CHECK(streams.list({.table = "orders", .limit = 1}).next_after == newer);
    CHECK(streams.list({.table = "orders", .after = newer}).streams == std::vector{stream});
    CHECK(streams.list({.after = StreamId{"", "never", "x"}}).streams == std::vector{earlier});
    CHECK(streams.list({.table = "never"}).streams.empty());
}

TEST_CASE_METHOD(Shop, "each of the five iterator types starts at its record") {
    const Timestamp start = clock.now();
    for (int i = 1; i <= 9; ++i) {
        orders.put(item("a", i));
        if (i % 3 == 0) clock.advance(1s);
    }
    const ShardIterator latest = at(ShardStart::latest());
    const ShardIterator soon = at(ShardStart::at_time(clock.now() + 1s));
    CHECK(streams.read(latest).records.empty());
    CHECK(streams.read(latest).next == latest);
    orders.put(item("a", 10));
    const auto first = [&](const ShardIterator& from) { return streams.read(from).records.at(0).seq; };
    CHECK(first(latest) == 10);
    CHECK(first(soon) == 10);
    CHECK(first(at()) == 1);
    CHECK(first(at(ShardStart::at(0))) == 1);
    CHECK(first(at(ShardStart::at(5))) == 5);
    CHECK(first(at(ShardStart::after(5))) == 6);
    CHECK(first(at(ShardStart::at_time(start - 25h))) == 1);
    CHECK(first(at(ShardStart::at_time(start + 1us))) == 4);
    CHECK(first(at(ShardStart::at_time(start + 2s))) == 7);
    CHECK(ERROR_OF(at(ShardStart::at_time(clock.now() + 2s))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(at(ShardStart::after(11))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(at(ShardStart::at(-1))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(streams.read({stream, shard, 11, clock.now()})).code() == Errc::history_changed);
}

TEST_CASE_METHOD(Shop, "times never fall along a lineage, although the clock does") {
    clock.advance(1h);
    const Timestamp high = clock.now();
    orders.put(item("a", 1));
    clock.advance(-30min);
    orders.put(item("a", 2));
    orders.roll_over(shard);
    orders.put(item("a", 3));
    REQUIRE(records().size() == 3);
    for (const ChangeRecord& record : records()) CHECK(record.created_at == high);
}

TEST_CASE_METHOD(Shop, "an iterator lasts fifteen minutes from when it was returned") {
    const ShardIterator old = at();
    clock.advance(15min);
    const ShardIterator fresh = streams.read(old).next.value();
    clock.advance(1us);
    CHECK(ERROR_OF(streams.read(old)).code() == Errc::iterator_expired);
    CHECK(streams.read(fresh).next.has_value());
}

TEST_CASE_METHOD(Shop, "five pages give every record once, in order, however the rows were stored") {
    fill(50);
    if (GENERATE(false, true)) {
        db.drop_guards();
        db.execute("CREATE TABLE @turned AS SELECT * FROM @entries");
        db.execute("DELETE FROM @entries");
        db.execute("INSERT INTO @entries SELECT * FROM @turned ORDER BY seq DESC");
        db.execute("ANALYZE @entries");
    }
    orders.disable_stream();
    std::optional<ShardIterator> next = at();
    for (int page = 0; page < 5; ++page) {
        const RecordPage read = streams.read(next.value(), {.limit = 10});
        CHECK(seqs_of(read.records) == from_to((page * 10) + 1, (page * 10) + 10));
        CHECK(read.records.back().keys == key("k" + std::to_string((page * 10) + 10)));
        next = read.next;
    }
    CHECK_FALSE(next);
}

TEST_CASE_METHOD(Shop, "40 records of 450 KB drain, two to a page") {
    orders.put(item("a", std::string(225'000, '-')));
    ShardIterator next = at(ShardStart::latest());
    for (int i = 0; i < 40; ++i) orders.put(item("a", std::string(225'000, i % 2 == 0 ? 'x' : 'y')));
    CHECK(streams.read(next, {.max_bytes = 1}).records.size() == 1);
    for (int page = 1; page <= 20; ++page) {
        const RecordPage read = streams.read(next);
        REQUIRE(seqs_of(read.records) == Numbers{2 * page, (2 * page) + 1});
        CHECK(read.records[0].size_bytes > 450'000);
        next = read.next.value();
    }
    CHECK(streams.read(next).records.empty());
}

TEST_CASE_METHOD(Shop, "a damaged record is an error, not an idle page") {
    fill(3);
    db.drop_guards();
    const std::string damage = GENERATE("DELETE FROM @entries", "UPDATE @entries SET payload = attributes",
                                        "UPDATE @entries SET payload = substr(payload, 1, length(payload) - 1)");
    const std::int64_t seq = GENERATE(2, 3);
    db.execute(fmt::format("{} WHERE encoding = 'weir.change' AND seq = {}", damage, seq));
    const Error error = ERROR_OF(streams.read(at(ShardStart::at(seq))));
    CHECK(error.code() == Errc::corrupt);
    CHECK(error.details().at("seq") == std::to_string(seq));
    CHECK(ERROR_OF(records()).code() == Errc::corrupt);
}

TEST_CASE_METHOD(Shop, "reading records is one operation of the backend, idle or not") {
    fill(3);
    std::vector<std::string_view> operations;
    AnyBackend::Options watched = db.options();
    watched.intercept = [&](std::string_view name, const std::function<void()>& proceed) {
        operations.push_back(name);
        proceed();
    };
    const ChangeStreams reader{Engine{watched}.scope("shop")};
    const ShardIterator start = reader.iterator(stream, shard);
    operations.clear();
    const RecordPage busy = reader.read(start);
    const RecordPage idle = reader.read(busy.next.value());
    CHECK(busy.records.size() == 3);
    CHECK(idle.next.value().issued_at >= start.issued_at);
    CHECK(ERROR_OF(reader.read({{"shop", "other", stream.label}, shard})).code() == Errc::not_found);
    CHECK(operations == std::vector<std::string_view>(3, "read_entries"));
    CHECK(ERROR_OF(reader.read({stream, shard, 0, start.issued_at - 16min})).code() == Errc::iterator_expired);
}

/// A stream that holds one record, and the handle that may read it.
struct Owner {
    ChangeStreams reader;
    ShardIterator genuine;
};

Owner owner_of(const TestScope& scope, const Table& table, const std::string& secret) {
    const StreamId id = table.enable_stream({.shards = 1});
    table.put(key(secret));
    const ChangeStreams reader{scope};
    return {reader, reader.iterator(id, reader.describe(id).shards.at(0).id)};
}

/// Each reads its own record, and nothing when it names its own stream with the other's shard.
void check_apart(const Owner& left, const Owner& right) {
    for (const auto& [thief, victim] : {std::pair{&left, &right}, std::pair{&right, &left}}) {
        CHECK(thief->reader.read(thief->genuine).records.size() == 1);
        ShardIterator forged = thief->genuine;
        forged.shard = victim->genuine.shard;
        CHECK(ERROR_OF(thief->reader.read(forged)).code() == Errc::not_found);
        forged.after = 1;
        CHECK(ERROR_OF(thief->reader.read(forged)).code() == Errc::not_found);
        CHECK(ERROR_OF(thief->reader.iterator(forged.stream, forged.shard)).details().at("missing") == "shard");
    }
}

TEST_CASE_METHOD(Shop, "a forged iterator reads nothing") {
    const Table table = tables.create("mine");
    const Owner mine = owner_of(scope, table, "my secret");
    const auto renamed = [&](std::string StreamId::* part, const std::string& name) {
        ShardIterator forged = mine.genuine;
        forged.stream.*part = name;
        CHECK(mine.reader.read(mine.genuine).records.size() == 1);
        CHECK(ERROR_OF(mine.reader.describe(forged.stream)).code() == Errc::not_found);
        CHECK(ERROR_OF(all_of(mine.reader.records(forged.stream))).code() == Errc::not_found);
        return ERROR_OF(mine.reader.read(forged)).code();
    };
    SECTION("another table's shard, under the same label") {
        const Owner other = owner_of(scope, tables.create("mine2"), "its secret");
        REQUIRE(other.genuine.stream.label == mine.genuine.stream.label);
        check_apart(mine, other);
    }
    SECTION("another account, with the same table and label") {
        const TestScope far = engine.scope("shop2");
        const Owner other = owner_of(far, Tables{far}.create("mine"), "its secret");
        REQUIRE(other.genuine.stream.label == mine.genuine.stream.label);
        check_apart(mine, other);
        CHECK(ERROR_OF(mine.reader.read(other.genuine)).code() == Errc::not_found);
        CHECK(ERROR_OF(other.reader.read(mine.genuine)).code() == Errc::not_found);
        CHECK(renamed(&StreamId::account, "shop2") == Errc::not_found);
    }
    SECTION("an earlier label") {
        table.disable_stream();
        check_apart(mine, owner_of(scope, table, "a later secret"));
    }
    SECTION("a near-miss label") {
        for (const char* label : {"2030-01-01T00:00:00.001", "2030-01-01T00:00:00.00", "2030-01-01T00:00:00.0000",
                                  "2030-01-01T00:00:00.000Z", "2030-01-01t00:00:00.000", "2030-01-01T00:00:00.%", ""}) {
            CHECK(renamed(&StreamId::label, label) == Errc::not_found);
        }
    }
    SECTION("a table that was deleted and created again") {
        tables.remove("mine");
        check_apart(mine, owner_of(scope, tables.create("mine"), "a later secret"));
    }
    SECTION("a table with no stream") {
        tables.create("plain").put(key("a"));
        CHECK(renamed(&StreamId::table, "plain") == Errc::not_found);
    }
    SECTION("a shard id that no database can hold") {
        for (const std::string& id : {std::string{"a\0b", 3}, std::string{"\xFF"}, std::string(9'000, 'x')}) {
            CHECK(ERROR_OF(streams.read({stream, id})).code() == Errc::not_found);
        }
    }
}

}  // namespace weir::test::changes::stream_tests
