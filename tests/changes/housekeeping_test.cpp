#include <chrono>
#include <weir/changes/detail/housekeeping.hpp>
#include <weir/retention.hpp>

#include "changes/helpers.hpp"

namespace weir::test::changes::housekeeping_tests {

using namespace std::chrono_literals;

/// Runs rounds until none is left, and returns what each removed.
template <class Options, class Run>
Numbers rounds_of(const Shop& shop, Run run, Options options) {
    Numbers removed;
    for (bool more = true; more && removed.size() < 100;) {
        const detail::ChangesRound round = run(shop.port(), options, shop.port().call());
        removed.push_back(round.removed);
        options.after = round.resume;
        more = round.more;
    }
    return removed;
}

Numbers expire(const Shop& shop, const detail::ShardRetentionRound& options = {}) {
    return rounds_of(shop, detail::expire_shards, options);
}

TEST_CASE_METHOD(Shop, "a reader that retention overtakes gets trimmed, and one that kept up does not") {
    fill(5, 0);
    clock.advance(1us);
    fill(2, 1);
    clock.advance(24h - 1us);
    CHECK(expire(*this) == Numbers{0});
    clock.advance(1us);
    const ShardIterator behind = at(ShardStart::after(4));
    const ShardIterator level = at(ShardStart::after(5));
    CHECK(expire(*this, {.entries_max = 2}) == Numbers{2, 2, 1});

    const Error error = ERROR_OF(streams.read(behind));
    CHECK(error.code() == Errc::trimmed);
    CHECK(error.details() == Details{{"stream", shard}, {"first_seq", "5"}, {"last_seq", "5"}});
    CHECK(ERROR_OF(at(ShardStart::at(5))).code() == Errc::trimmed);
    const RecordPage accepted = streams.read(behind, {.accept_loss = true});
    CHECK(accepted.loss == Loss{shard, 5, 5});
    for (const RecordPage& page : {accepted, streams.read(level), streams.read(at()),
                                   streams.read(at(ShardStart::at_time(clock.now() - 99h)))}) {
        CHECK(seqs_of(page.records) == Numbers{6, 7});
    }
    clock.advance(1us);
    CHECK(expire(*this) == Numbers{2});
    orders.put(key("later"));
    CHECK(seqs_of(records()) == Numbers{8});
}

TEST_CASE_METHOD(Shop, "closed shards and disabled streams age out, but not past a hold") {
    fill(3);
    const std::string child = orders.roll_over(shard);
    orders.disable_stream();
    clock.advance(25h);
    const auto hold = [](const StreamDescription&, const ShardInfo& held) {
        return held.parent.empty() ? std::optional<std::int64_t>{3} : std::nullopt;
    };
    CHECK(expire(*this, {.first_needed = hold}) == Numbers{2});
    CHECK(streams.describe(stream).shards.size() == 2);
    CHECK(seqs_of(records()) == Numbers{3});
    CHECK(expire(*this) == Numbers{3});
    CHECK(streams.list().streams.empty());
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE space IN (30, 31)") == 0);
    CHECK(orders.enable_stream().label > stream.label);
}

TEST_CASE_METHOD(Shop, "a stream's newest shard outlives the others, so that no reader can overlook it") {
    const std::vector<std::string> children = orders.split_shard(shard);
    orders.disable_stream();
    clock.advance(25h);
    const auto hold = [&](const StreamDescription&, const ShardInfo& held) {
        return held.id == children.front() ? std::optional<std::int64_t>{0} : std::nullopt;
    };
    expire(*this, {.first_needed = hold});
    CHECK(streams.describe(stream).shards.back().id == children.back());
    expire(*this);
    CHECK(streams.list().streams.empty());
}

TEST_CASE_METHOD(Shop, "the whole-stream view announces a shard that aged out under it") {
    fill(2);
    orders.roll_over(shard);
    clock.advance(25h);
    fill(1, 1);
    auto reader = streams.records(stream, {.limit = 1}).begin();
    CHECK(reader->seq == 1);
    CHECK(expire(*this) == Numbers{3});
    CHECK(ERROR_OF(*++reader).code() == Errc::trimmed);
    CHECK(streams.describe(stream).shards.at(0).parent == shard);
}

TEST_CASE_METHOD(Shop, "a shard is read by plain position, with its lineage") {
    fill(2);
    const std::string child = orders.roll_over(shard);
    const auto read = [&](const std::string& id, std::optional<std::int64_t> after) {
        auto found = detail::fetch_shard_page(port(), stream, id, after, {.limit = 1}, port().call());
        return detail::to_shard_page(std::move(found), id, after, false);
    };
    CHECK_FALSE(read(shard, std::nullopt).finished());
    CHECK(read(shard, 1).finished());
    CHECK(read(child, 0).parent == shard);
    CHECK_FALSE(read(child, 0).finished());
}

TEST_CASE_METHOD(Shop, "a deleted table's items are purged in bounded rounds, and its successor's stay") {
    for (int value = 0; value < 4; ++value) fill(2, value);
    orders.set_metadata("changed");
    tables.remove("orders");
    const Table again = tables.create("orders");
    again.put(key("k1"));
    const auto purge = [&](const detail::TablePurgeRound& options) {
        return rounds_of(*this, detail::purge_deleted_tables, options);
    };
    CHECK(purge({.deleted_by = clock.now() - 1s}) == Numbers{0});
    CHECK(purge({.entries_max = 3}) == Numbers{3, 3, 2});
    CHECK(purge({}) == Numbers{0});
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE space = 22") == 1);
    CHECK(again.get(key("k1")).has_value());
    CHECK(records().size() == 8);
}

TEST_CASE_METHOD(Shop, "one item's images are erased in every stream, and readers pass them") {
    const Table other = tables.create("other", {.stream = StreamOptions{}});
    other.put(key("k2"));
    fill(3, 0);
    orders.split_shard(shard);
    fill(3, 1);
    orders.disable_stream();
    const StreamId later = orders.enable_stream();
    orders.remove(key("k2"));
    Retention{scope}.erase_item("orders", key("k2"));

    CHECK(all_of(streams.records(later)).at(0).erased);
    CHECK_FALSE(all_of(streams.records(other.describe().latest_stream.value())).at(0).erased);
    int kept = 0;
    for (const ChangeRecord& record : records()) {
        CHECK(record.keys != key("k2"));
        kept += record.erased ? 0 : 1;
    }
    CHECK(kept == 4);
}

}  // namespace weir::test::changes::housekeeping_tests
