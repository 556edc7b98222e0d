// A user's first program. Its argument is a file's path, or with USE_POSTGRES a server's URI.

#ifdef USE_POSTGRES
#include <weir/postgres.hpp>
#else
#include <weir/sqlite.hpp>
#endif

#include <iostream>

int main(int argc, char** argv) {
    if (argc != 2) return 2;
#ifdef USE_POSTGRES
    weir::StreamEngine<weir::Postgres> engine{{.uri = argv[1]}};
#else
    weir::StreamEngine<weir::Sqlite> engine{{.path = argv[1]}};
#endif
    auto shop = engine.scope("shop");
    shop.append("order-7", nlohmann::json{{"total", 42}});
    const auto page = shop.read("order-7");
    for (const auto& entry : page.entries) std::cout << entry.seq << ' ' << entry.record.dump() << '\n';
}
