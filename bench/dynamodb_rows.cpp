// `weirctl serve-dynamodb` on SQLite against dynalite on LevelDB, through the same client.

#include <memory>
#include <nlohmann/json.hpp>

#include "dynamodb_client.hpp"
#include "peers.hpp"
#include "workload.hpp"

namespace weir::bench {
namespace {

constexpr std::size_t partition_items = 1'000;
constexpr std::size_t query_items = 100;
constexpr std::size_t batch_write_items = 25;

/// The members of each of `events()`, as typed attributes without the braces around them.
const std::vector<std::string>& event_attributes() {
    static const std::vector<std::string> all = [] {
        std::vector<std::string> made;
        for (const std::string& text : events()) {
            const auto members = nlohmann::json::parse(text);
            nlohmann::json typed;
            for (const auto& [name, value] : members.items()) {
                if (value.is_number()) {
                    typed[name]["N"] = value.dump();
                } else {
                    typed[name][value.is_string() ? "S" : "BOOL"] = value;
                }
            }
            const std::string object = typed.dump();
            made.push_back(object.substr(1, object.size() - 2));
        }
        return made;
    }();
    return all;
}

/// A new table, whose items are numbered: the number is the sort key, and each `partition_items` share a partition.
class ServedTable {
public:
    explicit ServedTable(const std::string& port) : client_{port} {
        call("CreateTable", R"("BillingMode":"PAY_PER_REQUEST",
            "KeySchema":[{"AttributeName":"p","KeyType":"HASH"},{"AttributeName":"s","KeyType":"RANGE"}],
            "AttributeDefinitions":[{"AttributeName":"p","AttributeType":"S"},
                                    {"AttributeName":"s","AttributeType":"N"}])");
        const auto start = Clock::now();
        while (!holds(call("DescribeTable", ""), R"("TableStatus":"ACTIVE")"))
            check(seconds_since(start) < 60, "the table becomes active");
    }

    void fill() {
        for (std::size_t first = 0; first < readable_entries; first += batch_write_items) {
            std::vector<std::string> puts;
            for (std::size_t number = first; number < first + batch_write_items; ++number)
                puts.push_back(fmt::format(R"({{"PutRequest":{{"Item":{}}}}})", item(number)));
            client_.call("BatchWriteItem",
                         fmt::format(R"({{"RequestItems":{{"{}":[{}]}}}})", name_, fmt::join(puts, ",")));
        }
        check(count() == readable_entries, "the table is filled");
    }

    /// Each is a new item, and they are scattered over the partitions.
    void put() {
        const std::size_t number = ((puts_ % stream_count) * partition_items) + (puts_ / stream_count);
        check(++puts_ <= stream_count * partition_items, "each put has a key of its own");
        call("PutItem", R"("Item":)" + item(number));
    }

    std::string_view get(std::size_t number) {
        const auto answer = call("GetItem", fmt::format(R"("ConsistentRead":true,"Key":{{{}}})", key(number)));
        check(holds(answer, sort_key(number)), "the item is found");
        return answer;
    }

    /// `query_items` items from that one on.
    std::string_view query(std::size_t first) {
        const auto answer = call(
            "Query", fmt::format(R"("ConsistentRead":true,"Limit":{},"KeyConditionExpression":"p = :p AND s >= :s",)"
                                 R"("ExpressionAttributeValues":{{":p":{{"S":"p{}"}},":s":{{"N":"{}"}}}})",
                                 query_items, first / partition_items, first));
        check(answer.size() > query_items * event_bytes, "the page is full");
        return answer;
    }

    /// Compares whole answers, which would take too long while they are timed.
    void verify_reads() {
        for (std::size_t first = 0; first < readable_entries; first += partition_items + query_items) {
            auto items = nlohmann::json::array();
            for (std::size_t i = 0; i < query_items; ++i) items.push_back(nlohmann::json::parse(item(first + i)));
            check(nlohmann::json::parse(query(first)).at("Items") == items, "a page holds its items in order");
            check(nlohmann::json::parse(get(first)).at("Item") == items[0], "an item comes back whole");
        }
    }

    std::size_t count() {
        std::size_t total = 0;
        for (std::string start;;) {
            const auto page = nlohmann::json::parse(call("Scan", R"("Select":"COUNT")" + start));
            total += page.at("Count").get<std::size_t>();
            if (!page.contains("LastEvaluatedKey")) return total;
            start = R"(,"ExclusiveStartKey":)" + page["LastEvaluatedKey"].dump();
        }
    }

private:
    static bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
    static std::string sort_key(std::size_t number) { return fmt::format(R"("s":{{"N":"{}"}})", number); }
    static std::string key(std::size_t number) {
        return fmt::format(R"("p":{{"S":"p{}"}},{})", number / partition_items, sort_key(number));
    }
    static std::string item(std::size_t number) {
        return fmt::format("{{{},{}}}", key(number), event_attributes()[number % batch_size]);
    }

    std::string_view call(std::string_view operation, std::string_view members) {
        return client_.call(operation,
                            fmt::format(R"({{"TableName":"{}"{}{}}})", name_, members.empty() ? "" : ",", members));
    }

    DynamoDbClient client_;
    std::string name_ = fresh_name();
    std::size_t puts_ = 0;
};

/// The work of each row on one server. They are empty if it is absent.
struct ServedLoads {
    Load get{};
    Load query{};
    Load put{};
};

ServedLoads served_loads(const std::string& port) {
    if (port.empty()) return {};
    const auto read = std::make_shared<ServedTable>(port);
    const auto written = std::make_shared<ServedTable>(port);
    read->fill();
    const auto get = [=](std::size_t, std::size_t turn) {
        read->get(turn * 7'919 % readable_entries);
        return std::size_t{1};
    };
    const auto query = [=](std::size_t, std::size_t turn) {
        read->query(turn * 37 * query_items % readable_entries);
        return query_items;
    };
    const auto put = [=](std::size_t, std::size_t) {
        written->put();
        return std::size_t{1};
    };
    const auto verify_reads = [=](std::size_t) { read->verify_reads(); };
    const auto verify_puts = [=](std::size_t done) { check(written->count() == done, "every item is stored"); };
    return {{.call = get, .verify = verify_reads},
            {.call = query, .verify = verify_reads},
            {.call = put, .verify = verify_puts}};
}

}  // namespace

void measure_dynamodb(Harness& harness, const std::string& our_port, const std::string& dynalite_port) {
    if (!harness.wants("ddb")) return;
    check(!our_port.empty(), "bench/run has started weirctl serve-dynamodb");
    const ServedLoads ours = served_loads(our_port);
    const ServedLoads peer = served_loads(dynalite_port);
    const auto compare = [&](const Row& row, Load ServedLoads::* work) {
        if (harness.wants(row.key)) harness.compare(row, ours.*work, peer.*work);
    };
    compare({.key = "ddb.get", .against = "dynalite", .target = 2}, &ServedLoads::get);
    compare({.key = "ddb.query", .against = "dynalite", .target = 2}, &ServedLoads::query);
    compare({.key = "ddb.put", .against = "dynalite (unsynced; ours are synced)"}, &ServedLoads::put);
}

}  // namespace weir::bench
