#include <set>

#include <weir/changes.hpp>
#include <weir/changes/detail/housekeeping.hpp>
#include <weir/consumers/detail/claims.hpp>
#include <weir/ledger/detail/bound_backend.hpp>

#include "consumers/helpers.hpp"

namespace weir::test::consuming::sharding {

/// A table whose stream starts with one shard. `seen` gets each item's counter, by its key.
struct Captured : World {
    Table table = Tables{scope}.create("items", {.stream = StreamOptions{.shards = 1}});
    StreamId id = table.describe().latest_stream.value();
    std::map<std::string, std::int64_t> counters;
    std::set<std::int64_t> poison;

    void touch(const std::string& keys) {
        for (const char key : keys) {
            Json item = Json::object();
            item["id"] = std::string(1, key);
            item["n"] = ++counters[std::string(1, key)];
            table.put(item);
        }
    }

    [[nodiscard]] std::string shard(std::size_t at) const { return ChangeStreams{scope}.describe(id).shards.at(at).id; }

    Consumer member(ConsumerOptions options = {}) {
        const auto handle = [this](const Delivery& change) {
            const Json& item = change.captured.value().new_image;
            if (poison.contains(item["n"].get<std::int64_t>())) throw std::runtime_error{"no"};
            seen[item["id"].get<std::string>()].push_back(item["n"].get<std::int64_t>());
        };
        return {scope, "g", handle, std::move(options)};
    }

    [[nodiscard]] std::optional<std::int64_t> first_needed(const std::string& shard_id) const {
        const auto port = port_of(scope).erased();
        return detail::list_group_claims(port, port.call()).at(0).first_needed(id, shard_id);
    }

    /// Shard retention with no regard for holds, a day and an hour later.
    void expire() const {
        clock.advance(25h);
        const auto port = port_of(scope).erased();
        for (int round = 0; round < 3; ++round) detail::expire_shards(port, {}, port.call());
    }
};

TEST_CASE_METHOD(Captured, "a group reads parents before children, across members and empty shards") {
    const ConsumerGroup group = groups.create("g", {.change_stream = id, .partitions = 2});
    Consumer first = member({.batch_size = 2});
    Consumer second = member({.batch_size = 2});
    for (int round = 0; round < 3; ++round, tick()) {
        drain(first);
        drain(second);
    }
    const std::string keys = "abcdef";
    touch(keys + keys);
    const auto children = table.split_shard(table.roll_over(shard(0)));
    touch(keys);
    table.split_shard(children[0], 3);
    touch(keys);
    CHECK(group.status().lag == 24);
    CHECK(first_needed(shard(0)) == 1);
    CHECK_FALSE(group.wait_for(shard(0), 12, {.timeout = 0s}));
    for (int round = 0; round < 40; ++round, tick()) {
        second.step();
        first.step();
    }
    for (const char key : keys) CHECK(seen[std::string(1, key)] == span_of(1, 4));
    CHECK(group.status().lag == 0);
    CHECK(group.wait_for(shard(0), 12, {.timeout = 0s}));
    CHECK_FALSE(first_needed(shard(0)));
}

TEST_CASE_METHOD(Captured, "a group over a change stream starts now, and can be rewound") {
    touch("a");
    table.roll_over(shard(0));
    touch("a");
    const ConsumerGroup group = groups.create("g", {.change_stream = id, .partitions = 3, .start = From::now});
    table.roll_over(shard(1));
    touch("a");
    Consumer consumer = member();
    drain(consumer);
    group.rewind();
    tick();
    drain(consumer);
    CHECK(seen["a"] == Seqs{3, 1, 2, 3});
    CHECK(ERROR_OF(group.rewind(FeedCursor{})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(groups.create("h", {.filter = {.prefix = "a"}, .change_stream = id})).code() ==
          Errc::invalid_argument);
    CHECK(ERROR_OF(ConsumerGroups{database.open().scope("other")}.create("g", {.change_stream = id})).code() ==
          Errc::not_found);
}

TEST_CASE_METHOD(Captured, "a parked shard holds back its children") {
    const ConsumerGroup group = groups.create("g", {.change_stream = id});
    touch("aaa");
    table.roll_over(shard(0));
    touch("a");
    poison = {2};
    Consumer consumer = member({.retry = {.attempts = 1, .then = OnFailure::park}});
    drain(consumer);
    CHECK(seen["a"] == Seqs{1});
    CHECK(failures_of(group).at(0).stream == shard(0));
    CHECK(first_needed(shard(0)) == 2);
    poison.clear();
    group.retry_all();
    tick();
    drain(consumer);
    CHECK(seen["a"] == span_of(1, 4));
}

TEST_CASE_METHOD(Captured, "failing shards of one partition each use up their attempts") {
    const ConsumerGroup group = groups.create("g", {.change_stream = id, .partitions = 1});
    table.split_shard(shard(0));
    touch("abcdef");
    poison = {1};
    Consumer consumer = member({.retry = {.attempts = 3, .delay = 0s, .then = OnFailure::park}});
    drain(consumer);
    CHECK(group.status().parked == 2);
}

TEST_CASE_METHOD(Captured, "a group is told of records, shards and streams that expired unread") {
    groups.create("g", {.change_stream = id, .partitions = 2});
    touch("aa");
    const int gone = GENERATE(0, 1, 2);
    if (gone == 1) table.roll_over(table.roll_over(shard(0)));
    if (gone == 2) table.disable_stream();
    expire();
    if (gone < 2) touch("a");
    Consumer strict = member();
    CHECK(ERROR_OF(drain(strict)).code() == Errc::trimmed);
    strict.leave();
    std::vector<Loss> losses;
    Consumer lenient = member({.accept_loss = true, .on_loss = [&](const Loss& loss) { losses.push_back(loss); }});
    drain(lenient);
    CHECK(losses == std::vector{gone == 0 ? Loss{shard(0), 1, 2} : Loss{.stream = "items", .forgotten = true}});
    CHECK(seen["a"] == (gone < 2 ? Seqs{3} : Seqs{}));
}

TEST_CASE_METHOD(Captured, "a group is told of a shard that expired while it was partly read") {
    groups.create("g", {.change_stream = id});
    touch("a");
    Consumer consumer = member();
    drain(consumer);
    touch("a");
    table.roll_over(shard(0));
    expire();
    CHECK(ERROR_OF(drain(consumer)).code() == Errc::trimmed);
}

TEST_CASE_METHOD(Captured, "a stream that was read to its end expires without a loss") {
    groups.create("g", {.change_stream = id});
    touch("a");
    table.disable_stream();
    Consumer consumer = member();
    CHECK(drain(consumer) == 1);
    expire();
    REQUIRE(ChangeStreams{scope}.list().streams.empty());
    CHECK(drain(consumer) == 0);
}

TEST_CASE_METHOD(Captured, "a group over shards has caught up once each is read, and a rewind marks what it had read") {
    const ConsumerGroup group = groups.create("g", {.change_stream = id});
    CHECK(is_caught_up(group));
    touch("aa");
    CHECK_FALSE(is_caught_up(group));
    poison = {2};
    Consumer parking = member({.retry = {.attempts = 1, .then = OnFailure::park}});
    drain(parking);
    CHECK_FALSE(is_caught_up(group));
    poison.clear();
    group.retry_all();
    tick();
    drain(parking);
    CHECK(is_caught_up(group));

    touch("a");
    group.rewind();
    group.rewind();
    std::vector<bool> marks;
    Consumer again{scope, "g", [&](const Delivery& change) { marks.push_back(change.rebuilding); }};
    drain(again);
    CHECK(marks == std::vector{true, true, false});
    CHECK(ERROR_OF(group.change_filter({.prefix = "a"}, History::keep)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(groups.rebuild("g", "h")).code() == Errc::invalid_argument);
}

}  // namespace weir::test::consuming::sharding
