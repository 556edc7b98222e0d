// Queries a table by its own key and by an index, and lets an item expire.

#include <chrono>
#include <iostream>
#include <weir/changes.hpp>
#include <weir/sqlite.hpp>

int main() {
    // [query]
    weir::StreamEngine<weir::Sqlite> engine{{.path = "shop.db"}};
    const weir::Tables tables{engine.scope("shop")};
    const weir::KeyAttribute number{"number", weir::KeyType::number};
    const weir::Table orders = tables.create("orders", {.partition_key = {"customer"}, .sort_key = number});
    for (const int n : {9, 10, 11}) orders.put({{"customer", "ann"}, {"number", n}, {"state", "open"}});

    const weir::ItemPage newest = orders.query({.partition = "ann", .backwards = true, .limit = 2});  // 11, 10
    for (const weir::Json& order : orders.query_all({.partition = "ann", .sort = weir::SortKeys::at_least(10)})) {
        std::cout << order << '\n';
    }
    // [/query]

    // [index]
    orders.add_index({.name = "by-state", .keys = {{"state"}, number}});
    while (tables.maintain().more) continue;  // fills it
    const weir::ItemPage open = orders.query({.partition = "open", .index = "by-state"});
    // [/index]

    // [expiry]
    orders.set_time_to_live("until");
    const auto now =
        std::chrono::duration_cast<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch());
    orders.update({{"customer", "ann"}, {"number", 9}}, {.set = {{"until", now.count() - 60}}});
    const std::int64_t expired = tables.maintain().expired;  // 1
    // [/expiry]

    return newest.items.at(0).at("number") == 11 && open.count == 3 && expired == 1 ? 0 : 1;
}
