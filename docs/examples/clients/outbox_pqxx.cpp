// An outbox from libpqxx, which keeps its PGconn* to itself. This program does not include weir. Its argument is a URI.

#include <exception>
#include <iostream>
#include <pqxx/pqxx>

int main(int argc, char** argv) try {
    if (argc != 2) return 2;
    pqxx::connection connection{argv[1]};
    // [write]
    pqxx::work transaction{connection};
    transaction.exec("create temporary table payments as select 7 as order_id");
    transaction.exec_params("insert into weir.records (namespace, stream, kind, record) values ($1, $2, $3, $4)",
                            "shop", "order-7", "paid", R"({"total": 42})");
    transaction.commit();  // both or neither
    // [/write]
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
