// [program]
#include <iostream>

#include <weir/sqlite.hpp>  // or <weir/postgres.hpp>, and {.uri = "postgresql://..."}

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "app.db"}};
    const auto shop = engine.scope("shop");

    shop.append("order-7", {{"total", 42}}, {.expected_seq = 1});  // durable when it returns
    shop.append("order-7", {{"paid", true}});

    for (const auto& entry : shop.entries("order-7")) std::cout << entry.seq << ' ' << entry.record << '\n';
    for (const auto& change : weir::Feed{shop}.changes()) std::cout << change.version << ' ' << change.stream << '\n';
}
// [/program]
