#include <chrono>
#include <weir/changes/detail/housekeeping.hpp>
#include <weir/dynamodb.hpp>
#include <weir/dynamodb/detail/handler.hpp>
#include <weir/retention.hpp>

#include "changes/helpers.hpp"

// What needs a clock, a watched backend or a second account. The rest is driven with boto3.

namespace weir::test::changes::wire_tests {

using namespace std::chrono_literals;
namespace dynamo = detail::dynamo;

struct Served : Shop {
    DynamoDbHandler handler{engine};
    dynamo::StreamArn arn{"aws", "dynamodb", "us-east-1", stream};

    [[nodiscard]] std::string token(std::int64_t after = 0) const {
        return dynamo::IteratorToken{arn, shard, after, clock.now()}.text();
    }

    [[nodiscard]] Json call(const std::string& operation, const std::string& body, const std::string& account = "shop",
                            const DynamoDbAuthorizer& authorize = {}) const {
        const bool of_streams = operation.find("Stream") != std::string::npos || operation == "GetRecords" ||
                                operation == "GetShardIterator";
        const std::string target = (of_streams ? "DynamoDBStreams_20120810." : "DynamoDB_20120810.") + operation;
        return Json::parse(handler.handle(account, target, body, authorize).body);
    }

    [[nodiscard]] Json get_records(const std::string& iterator, int limit = 1'000) const {
        return call("GetRecords", records_request(iterator, limit));
    }

    static std::string records_request(const std::string& iterator, int limit = 1'000) {
        return fmt::format(R"({{"ShardIterator":"{}","Limit":{}}})", iterator, limit);
    }
};

constexpr const char* no_stream = "Requested resource not found: Stream does not exist";

TEST_CASE_METHOD(Served, "a Limit of 0 or 1001 is refused with no call to storage") {
    int operations = 0;
    AnyBackend::Options watched = db.options();
    watched.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        ++operations;
        proceed();
    };
    const DynamoDbHandler counted{ManualEngine{watched, {}, clock}};
    const auto read = [&](int limit) {
        return counted.handle("shop", "DynamoDBStreams_20120810.GetRecords", records_request(token(), limit));
    };
    CHECK(read(0).status == 400);
    CHECK(read(1'001).status == 400);
    CHECK(operations == 0);
    CHECK(read(1).status == 200);
    CHECK(read(1'000).status == 200);
    CHECK(operations == 2);
}

TEST_CASE_METHOD(Served, "authorize is given the ARN inside the iterator, and editing that ARN opens nothing") {
    fill(1);
    dynamo::StreamArn allowed = arn;
    allowed.stream = tables.create("public").enable_stream();
    dynamo::StreamArn elsewhere = arn;
    elsewhere.region = "eu-west-1";
    std::vector<std::string> asked;
    const auto authorize = [&](std::string_view operation, std::string_view resource) {
        asked.push_back(fmt::format("{} {}", operation, resource));
        return resource != arn.text();
    };
    const auto read_as = [&](const dynamo::StreamArn& named) {
        const std::string forged = dynamo::IteratorToken{named, shard, 0, clock.now()}.text();
        return call("GetRecords", records_request(forged), "shop", authorize);
    };
    CHECK(read_as(arn)["message"] == "Access is denied");
    CHECK(asked == std::vector{"GetRecords " + arn.text()});
    CHECK(read_as(allowed)["message"] == no_stream);
    CHECK(read_as(elsewhere)["message"] == no_stream);
    CHECK(call("GetRecords", records_request(token()), "shop2")["message"] == no_stream);
    CHECK(get_records(token())["Records"].size() == 1);
}

TEST_CASE_METHOD(Served, "every operation asks authorize before it touches anything") {
    const std::string of_stream =
        fmt::format(R"({{"StreamArn":"{}","ShardId":"{}","ShardIteratorType":"LATEST"}})", arn.text(), shard);
    const std::string of_table = R"({"TableName":"orders"})";
    const std::string of_key = R"({"TableName":"orders","Key":{"id":{"S":"a"}}})";
    const std::string of_arn = R"({"ResourceArn":"arn:aws:dynamodb:us-east-1:shop:table/orders")";
    CHECK(call("GetItem", of_key) == Json::object());  // so that the handler has the table open
    const std::vector<std::pair<std::string, std::string>> requests{
        {"ListStreams", "{}"},
        {"DescribeStream", fmt::format(R"({{"StreamArn":"{}"}})", arn.text())},
        {"GetShardIterator", of_stream},
        {"ListTables", "{}"},
        {"CreateTable", of_table},
        {"DescribeTable", of_table},
        {"UpdateTable", of_table},
        {"DeleteTable", of_table},
        {"Scan", of_table},
        {"Query", of_table},
        {"DescribeTimeToLive", of_table},
        {"UpdateTimeToLive", of_table},
        {"ListTagsOfResource", of_arn + "}"},
        {"TagResource", of_arn + R"(,"Tags":[{"Key":"k","Value":"v"}]})"},
        {"UntagResource", of_arn + R"(,"TagKeys":["k"]})"},
        {"BatchGetItem", R"({"RequestItems":{"orders":{"Keys":[{"id":{"S":"a"}}]}}})"},
        {"TransactGetItems", R"({"TransactItems":[{"Get":)" + of_key + "}]}"},
        {"GetItem", of_key},
        {"UpdateItem", of_key},
        {"DeleteItem", of_key},
        {"PutItem", R"({"TableName":"orders","Item":{"id":{"S":"a"}}})"},
        {"BatchWriteItem", R"({"RequestItems":{"orders":[{"PutRequest":{"Item":{"id":{"S":"a"}}}}]}})"},
        {"TransactWriteItems", R"({"TransactItems":[{"Update":)" + of_key + "}]}"}};
    for (const auto& request : requests) {
        CAPTURE(request.first);
        const auto deny = [&](std::string_view operation, std::string_view) { return operation != request.first; };
        CHECK(call(request.first, request.second, "shop", deny)["message"] == "Access is denied");
    }
    CHECK(records().empty());
    const auto tables_only = [](std::string_view, std::string_view resource) {
        return !resource.ends_with("/index/any");
    };
    CHECK(call("Scan", R"({"TableName":"orders","IndexName":"any"})", "shop", tables_only)["message"] ==
          "Access is denied");
}

TEST_CASE_METHOD(Served, "a table that the handler has open is not another account's, nor one made again") {
    const std::string get = R"({"TableName":"orders","Key":{"id":{"S":"a"}}})";
    orders.put(key("a"));
    CHECK(call("GetItem", get).contains("Item"));
    CHECK(call("GetItem", get, "shop2")["message"] == "Requested resource not found");
    tables.remove("orders");
    tables.create("orders");
    CHECK(call("GetItem", get) == Json::object());
    tables.remove("orders");
    const Table again = tables.create("orders", {.partition_key = {"n", KeyType::number}});
    CHECK(call("PutItem", R"({"TableName":"orders","Item":{"n":{"N":"1"}}})") == Json::object());
    CHECK(again.get(json(R"({"n":1})")).has_value());
    tables.remove("orders");
    CHECK(call("TransactWriteItems", R"json({"TransactItems":[{"Delete":{"TableName":"orders","Key":{"n":{"N":"1"}},
        "ConditionExpression":"attribute_not_exists(n)"}}]})json")["message"] == "Requested resource not found");
}

TEST_CASE_METHOD(Served, "a GetItem of an open table is one read, and a failed condition shows an item that fails it") {
    int operations = 0;
    std::function<void()> between;
    AnyBackend::Options watched = db.options();
    watched.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        if (++operations == 2 && between) between();
        proceed();
    };
    const DynamoDbHandler counted{ManualEngine{watched, {}, clock}};
    const auto ask = [&](const std::string& operation, const std::string& more) {
        operations = 0;
        const std::string body = R"({"TableName":"orders","Key":{"id":{"S":"a"}})" + more + "}";
        return counted.handle("shop", "DynamoDB_20120810." + operation, body).status;
    };
    orders.put(key("a"));
    ask("GetItem", "");
    CHECK(ask("GetItem", "") == 200);
    CHECK(operations == 1);
    between = [&] { orders.put(item("a", 1)); };
    CHECK(
        ask("DeleteItem",
            R"json(,"ConditionExpression":"attribute_exists(v)","ReturnValuesOnConditionCheckFailure":"ALL_OLD")json") ==
        200);
    CHECK_FALSE(orders.get(key("a")).has_value());
}

TEST_CASE_METHOD(Served, "a BatchGetItem hands back the keys past 16 MB, and a TransactGetItems stops at 4 MB") {
    fill(42, std::string(400'000, 'x'));
    Json batch = json(R"({"RequestItems":{"orders":{"ConsistentRead":true}}})");
    Json transaction;
    for (int i = 1; i <= 42; ++i) {
        const Json typed = dynamo::item_to_wire(key("k" + std::to_string(i)));
        batch["RequestItems"]["orders"]["Keys"].push_back(typed);
        if (i <= 11) transaction["TransactItems"].emplace_back()["Get"] = {{"TableName", "orders"}, {"Key", typed}};
    }
    Json answer = call("BatchGetItem", batch.dump());
    CHECK(answer["Responses"]["orders"].size() == 41);
    CHECK(answer["UnprocessedKeys"] == json(R"({"orders":{"ConsistentRead":true,"Keys":[{"id":{"S":"k42"}}]}})"));
    CHECK(call("TransactGetItems", transaction.dump())["message"] == "Transaction request cannot be larger than 4 MB");
}

TEST_CASE_METHOD(Served, "the stored items of a transaction count in its 4 MB") {
    fill(11, std::string(400'000, 'x'));
    Json transaction;
    for (int i = 1; i <= 11; ++i) {
        transaction["TransactItems"].emplace_back()["Delete"] = {
            {"TableName", "orders"}, {"Key", dynamo::item_to_wire(key("k" + std::to_string(i)))}};
    }
    CHECK(call("TransactWriteItems", transaction.dump())["message"] ==
          "Transaction request cannot be larger than 4 MB");
    CHECK(orders.get(key("k1")).has_value());
    orders.remove(key("k1"));
    CHECK(call("TransactWriteItems", transaction.dump()) == Json::object());
}

TEST_CASE_METHOD(Served, "a token does not repeat the success of a table that was deleted") {
    const std::string put =
        R"({"ClientRequestToken":"t","TransactItems":[{"Put":{"TableName":"orders","Item":{"id":{"S":"a"}}}}]})";
    CHECK(call("TransactWriteItems", put) == Json::object());
    tables.remove("orders");
    tables.create("orders");
    CHECK_THAT(call("TransactWriteItems", put).dump(),
               Catch::Matchers::ContainsSubstring("IdempotentParameterMismatch"));
}

TEST_CASE_METHOD(Served, "the wire says when an iterator has expired, its records are trimmed, or one is damaged") {
    fill(2);
    clock.advance(900ms);
    const std::string first = token();
    clock.advance(15min);
    CHECK(get_records(first)["Records"].size() == 2);
    clock.advance(1s);
    CHECK(get_records(first)["message"] == "Shard iterator has expired");
    detail::trim_shard(port(), shard, 2, port().call());
    CHECK(get_records(token())["__type"] == "com.amazonaws.dynamodb.v20120810#TrimmedDataAccessException");
    db.drop_guards();
    db.execute("UPDATE @entries SET payload = attributes WHERE encoding = 'weir.change'");
    CHECK(handler.handle("shop", "DynamoDBStreams_20120810.GetRecords", records_request(token(1))).status == 500);
}

TEST_CASE_METHOD(Served, "erased records never make a page empty while others follow") {
    for (int value = 0; value < 3; ++value) orders.put(item("gone", value));
    fill(2);
    orders.disable_stream();
    Retention{scope}.erase_item("orders", key("gone"));
    Json page = get_records(token(), 1);
    REQUIRE(page["Records"].size() == 1);
    CHECK(page["Records"][0]["dynamodb"]["Keys"]["id"]["S"] == "k1");
    page = get_records(page["NextShardIterator"].get<std::string>(), 1);
    CHECK(page["Records"][0]["dynamodb"]["Keys"]["id"]["S"] == "k2");
    CHECK_FALSE(page.contains("NextShardIterator"));
}

TEST_CASE_METHOD(Served, "the wire shows lineage, with a child's numbers above its parent's") {
    fill(2);
    const auto children = orders.split_shard(shard);
    const auto children_of = [&](const std::string& parent) {
        const char* form = R"({{"StreamArn":"{}","ShardFilter":{{"Type":"CHILD_SHARDS","ShardId":"{}"}}}})";
        return call("DescribeStream",
                    fmt::format(fmt::runtime(form), arn.text(), parent))["StreamDescription"]["Shards"];
    };
    Json listed = children_of(shard);
    REQUIRE(listed.size() == 2);
    CHECK(listed[1]["ShardId"] == children[1]);
    CHECK(listed[1]["ParentShardId"] == shard);
    CHECK(get_records(token())["Records"][1]["dynamodb"]["SequenceNumber"] <
          listed[0]["SequenceNumberRange"]["StartingSequenceNumber"]);
    CHECK(children_of(children[0]) == Json::array());
}

TEST_CASE_METHOD(Served, "the typed API and the wire see the same items") {
    orders.put(json(R"({"id":"a","f":1e-7,"l":[null,true],"m":{"$M":{"$N":"text"}},"s":{"$SS":["x"]}})"));
    const Json wire = json(R"({"id":{"S":"a"},"f":{"N":"0.0000001"},"l":{"L":[{"NULL":true},{"BOOL":true}]},
                               "m":{"M":{"$N":{"S":"text"}}},"s":{"SS":["x"]}})");
    CHECK(call("GetItem", R"({"TableName":"orders","Key":{"id":{"S":"a"}}})")["Item"] == wire);
    CHECK(call("Scan", R"({"TableName":"orders"})")["Items"] == Json::array({wire}));
    CHECK(call("PutItem", R"({"TableName":"orders","Item":)" + wire.dump() + "}") == Json::object());
    CHECK(records().size() == 1);
}

TEST_CASE_METHOD(Served, "a Scan pages past a long run of deleted keys") {
    fill(60);
    auto batch = scope.batch();
    for (int i = 1; i <= 60; ++i) {
        if (i != 9) batch.add(orders.removing(key("k" + std::to_string(i))));
    }
    batch.commit();
    CHECK(call("Scan", R"({"TableName":"orders","Limit":1})")["Items"][0]["id"]["S"] == "k9");
}

TEST_CASE("tokens, ARNs and times are parsed without a database") {
    const std::string text = "arn:aws:dynamodb:us-east-1:1:table/abc/stream/2030-01-01T00:00:00.000";
    const dynamo::IteratorToken token{dynamo::parse_stream_arn(text).value(), "shardId-00000000000010000007-0a0b0c0d",
                                      detail::seq_max, Timestamp{5s}};
    CHECK(detail::from_base64(token.text()) ==
          token.shard + "|AFTER_SEQUENCE_NUMBER|100000079223372036854775807|5|" + text);
    CHECK(dynamo::parse_iterator_token(token.text()) == token);
    for (const std::string& bad : std::vector<std::string>{
             "s|AFTER_SEQUENCE_NUMBER|1|5", "s|AFTER_SEQUENCE_NUMBER|1|5|", "s|LATEST|1|5|" + text,
             "s|AFTER_SEQUENCE_NUMBER|-1|5|" + text, "s|AFTER_SEQUENCE_NUMBER|9223372036854775808|5|" + text,
             "s|AFTER_SEQUENCE_NUMBER|1|9223372036855|" + text, "s|AFTER_SEQUENCE_NUMBER|1|5|" + text + "/"}) {
        CAPTURE(bad);
        CHECK_FALSE(dynamo::parse_iterator_token(detail::to_base64(bad)));
    }
    CHECK(dynamo::time_of_seconds(json("1792764241.0005")) == Timestamp{1'792'764'241'001ms});
    CHECK(dynamo::time_of_seconds(json("1792764241.0004")) == Timestamp{1'792'764'241'000ms});
    CHECK(dynamo::time_of_seconds(json("1e-300")) == Timestamp{});
}

}  // namespace weir::test::changes::wire_tests
