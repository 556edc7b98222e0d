#include <chrono>

#include <weir/consumers.hpp>
#include <weir/consumers/detail/walks.hpp>
#include <weir/dynamodb.hpp>

#include "changes/helpers.hpp"

namespace weir::test::changes::shard_ids {

using namespace std::chrono_literals;
using Ids = std::vector<std::string>;

/// As Flink and the Kinesis adapter read it. Throws if it overflows.
Timestamp time_in(const std::string& id) { return Timestamp{std::chrono::milliseconds{std::stoll(id.substr(8, 20))}}; }

struct Sharded : Shop {
    [[nodiscard]] Ids ids() const {
        Ids all;
        for (const ShardInfo& info : streams.describe(stream).shards) all.push_back(info.id);
        return all;
    }

    /// Gives the stream's one shard, still empty, another id.
    void rename_shard(const std::string& id) {
        const detail::Address table = detail::table_address("orders");
        const detail::Address catalog = detail::catalog_address(stream);
        detail::Plan plan{.locks = {{table}, {catalog}, {detail::shard_address(shard)}, {detail::shard_address(id)}}};
        plan.decide = [&](detail::Draft& draft) {
            auto state = detail::TableState::decode(draft.at(table).head.state);
            auto description = detail::decode_stream(draft.at(catalog).head.state);
            state.open_shards.at(0).id = description.shards.at(0).id = id;
            draft.set_state(table, state.encode());
            draft.set_state(catalog, detail::encode_stream(description));
            draft.set_state(detail::shard_address(id), draft.at(detail::shard_address(shard)).head.state);
            draft.remove(detail::shard_address(shard));
        };
        port().commit(plan);
        shard = id;
    }

    /// The values that a new consumer group gets.
    [[nodiscard]] Numbers consumed() const {
        ConsumerGroups{scope}.create("g", {.change_stream = stream, .partitions = 2});
        Numbers values;
        Consumer member{scope, "g", [&](const Delivery& change) { values.push_back(change.captured->new_image["v"]); }};
        while (member.step().more) continue;
        return values;
    }

    void check_order() const {
        const Ids all = ids();
        CHECK(std::adjacent_find(all.begin(), all.end(), std::greater_equal{}) == all.end());
        for (std::size_t at = 0; at < all.size(); ++at) {
            CHECK_THAT(all[at], Catch::Matchers::Matches("shardId-[0-9]{20}-[0-9a-f]{8}"));
            CHECK(detail::shard_ordinal(all[at]) == static_cast<std::int64_t>(at));
        }
    }
};

TEST_CASE_METHOD(Sharded, "a shard's id reads as the time when it was opened, and follows all earlier ids") {
    CHECK(time_in(shard) - clock.now() <= 1s);
    CHECK(time_in(shard) >= clock.now());
    clock.advance(50h + 2s);
    const Ids children = orders.split_shard(shard, 20);
    CHECK(time_in(children.front()) == clock.now());
    CHECK(time_in(children.back()) == clock.now() + 19ms);
    clock.advance(-1h);
    CHECK(time_in(orders.roll_over(children.front())) == time_in(children.back()) + 1ms);
    check_order();
}

TEST_CASE("an id gives back its ordinal, whatever the clock said") {
    for (const std::int64_t millis : {1LL, 100'000LL, 9'999'999LL, 10'000'000LL, 1'893'456'000'000LL}) {
        for (const std::int64_t ordinal : {0, 1, 15, 16, 999, 0x10'0000, 9'999'999}) {
            CAPTURE(millis, ordinal);
            CHECK(detail::shard_ordinal(detail::timed_shard_id(millis, ordinal)) == ordinal);
            const std::string stored = fmt::format("shardId-{:013}{:07}-2badcafe", millis, ordinal % 1'000);
            CHECK(detail::shard_ordinal(stored) == ordinal % 1'000);
            CHECK(detail::shard_ordinal(detail::next_shard_id(stored, millis)) == (ordinal % 1'000) + 1);
        }
    }
}

TEST_CASE_METHOD(Sharded, "a stream whose ids hold its label keeps its tokens, and its order through splits") {
    rename_shard("shardId-18934560000000000000-2badcafe");
    orders.put(item("a", 1));
    const Ids children = orders.split_shard(shard, 2);
    orders.put(item("a", 2));
    for (const std::string& child : children) orders.roll_over(child);
    orders.put(item("a", 3));
    check_order();
    CHECK(consumed() == Numbers{1, 2, 3});

    const std::string token =
        detail::to_base64(shard +
                          "|AFTER_SEQUENCE_NUMBER|100000000000000000000000000|1893456000|"
                          "arn:aws:dynamodb:us-east-1:shop:table/orders/stream/2030-01-01T00:00:00.000");
    const auto response = DynamoDbHandler{engine}.handle("shop", "DynamoDBStreams_20120810.GetRecords",
                                                         detail::tagged_value("ShardIterator", token).dump());
    CHECK(Json::parse(response.body)["Records"][0]["dynamodb"]["SequenceNumber"] == "100000000000000000000000001");

    orders.disable_stream();
    CHECK(time_in(streams.describe(orders.enable_stream({})).shards.at(0).id) - clock.now() <= 1s);
}

TEST_CASE_METHOD(Sharded, "a group finds a stream's shards among many of other streams, and reads few of those") {
    std::string open = shard;
    for (int round = 1; round <= 3; ++round) {
        orders.put(item("a", round));
        clock.advance(1min);
        tables.create(fmt::format("other{}", round), {.stream = StreamOptions{.shards = 100}});
        clock.advance(1min);
        open = orders.roll_over(open);
    }
    orders.put(item("a", 4));
    CHECK(consumed() == Numbers{1, 2, 3, 4});
    const auto heads = detail::load_shard_heads(port(), streams.describe(stream), port().call());
    CHECK(heads.size() == 36 + 35 + 34 + 1);
}

TEST_CASE_METHOD(Sharded, "a shard's id that is taken is drawn again") {
    // So high an ordinal leaves one digit to chance, and half of its values are taken.
    constexpr std::int64_t first = 0x10'0000;
    constexpr std::int64_t rounds = 20;
    rename_shard(detail::timed_shard_id(detail::to_micros(clock.now() + 1min) / 1'000, first));
    std::string open = shard;
    for (int round = 0; round < rounds; ++round) {
        std::string taken = detail::next_shard_id(open, 0);
        detail::Plan plan;
        for (taken.back() = '0'; taken.back() < '8'; ++taken.back())
            plan.locks.push_back({detail::shard_address(taken)});
        plan.decide = [&](detail::Draft& draft) {
            for (const detail::Lock& lock : plan.locks) draft.set_state(lock.address, "another's");
        };
        port().commit(plan);
        open = orders.roll_over(open);
        CHECK(open.back() >= '8');
    }
    CHECK(detail::shard_ordinal(open) == first + rounds);
}

}  // namespace weir::test::changes::shard_ids
