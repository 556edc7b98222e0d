// One of the many units of a program that compiles the engine once. tests/packaging/linking_test.py runs it.

#include <iostream>

#include "engine.hpp"

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = ":memory:"}};
    const auto shop = engine.scope("shop");
    shop.append("order-7", 42);
    std::cout << shop.read("order-7").entries.at(0).record;
}
