// Only compiled, to time it against by_hand.cpp.
#include <weir/sqlite.hpp>

int appended_and_read_with_weir() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = ":memory:"}};
    const auto shop = engine.scope("shop");
    shop.append("order-7", nlohmann::json{{"total", 42}});
    return shop.read("order-7").entries.at(0).record.at("total").get<int>();
}
