// Writes to a table, reads its change stream, and answers one DynamoDB request.

#include <iostream>
#include <weir/changes.hpp>
#include <weir/dynamodb.hpp>
#include <weir/sqlite.hpp>

int main() {
    // [tables]
    weir::StreamEngine<weir::Sqlite> engine{{.path = "shop.db"}};
    const auto shop = engine.scope("shop");
    const weir::Table orders = weir::Tables{shop}.create("orders", {.partition_key = {"id"}});
    const weir::StreamId stream = orders.enable_stream({.view = weir::StreamView::new_and_old_images});

    orders.put({{"id", "order-7"}, {"total", 40}}, {.condition = {.absent = {"id"}}});
    orders.update({{"id", "order-7"}}, {.add = {{"total", 2}}});
    shop.batch()  // both or neither
        .add(orders.removing({{"id", "order-7"}}))
        .append("audit", {{"cancelled", "order-7"}})
        .commit();
    // [/tables]

    // [whole]
    const weir::ChangeStreams streams{shop};
    for (const weir::ChangeRecord& record : streams.records(stream)) {
        std::cout << record.old_image << " -> " << record.new_image << '\n';
    }
    // [/whole]

    std::size_t seen = 0;
    // [shards]
    for (const weir::ShardInfo& shard : streams.describe(stream).shards) {
        std::optional next = streams.iterator(stream, shard.id, weir::ShardStart::trim_horizon());
        while (next) {  // none at the end of a closed shard
            const weir::RecordPage page = streams.read(*next, {.limit = 100});
            if (page.records.empty()) break;  // caught up: keep `next` and ask again later
            seen += page.records.size();
            next = page.next;
        }
    }
    // [/shards]

    // [wire]
    const weir::DynamoDbHandler handler{engine, {.region = "eu-west-1"}};
    const auto may = [](std::string_view operation, std::string_view /*arn*/) { return operation != "DeleteTable"; };
    const weir::DynamoDbResponse response = handler.handle("shop", "DynamoDBStreams_20120810.ListStreams", "{}", may);
    std::cout << response.status << ' ' << response.body << '\n';
    // [/wire]

    return seen == 3 && response.body.find(stream.label) != std::string::npos ? 0 : 1;
}
