// Prints what other programs have appended to the namespace "shop". Its argument is a PostgreSQL URI or a SQLite file.

#include <exception>
#include <iostream>
#include <string>

#include <weir/consumers.hpp>
#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

template <class Backend>
void consume(const weir::StreamEngine<Backend>& engine) {
    const auto shop = engine.scope("shop");
    weir::ConsumerGroups{shop}.create("printer");
    weir::Consumer member{shop, "printer", [](const weir::Delivery& entry) {
                              std::cout << entry.stream << ' ' << entry.kind << ' ' << entry.record() << '\n';
                          }};
    while (member.step().more) continue;
}

int main(int argc, char** argv) try {
    if (argc != 2) return 2;
    const std::string database = argv[1];
    if (database.starts_with("postgresql://")) {
        consume(weir::StreamEngine<weir::Postgres>{{.uri = database}});
    } else {
        consume(weir::StreamEngine<weir::Sqlite>{{.path = database}});
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
