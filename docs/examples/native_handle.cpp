// An outbox and a projection with SQLite's own C API. A PGconn* works the same way.

#include <sqlite3.h>

#include <iostream>
#include <memory>
#include <stdexcept>

#include <weir/consumers.hpp>
#include <weir/sqlite.hpp>

using Shop = weir::Scope<weir::Sqlite>;

void run(sqlite3* db, const char* sql) {
    if (sqlite3_exec(db, sql, nullptr, nullptr, nullptr) != SQLITE_OK) throw std::runtime_error{sqlite3_errmsg(db)};
}

// [write]
void pay(const Shop& shop, sqlite3* db) {
    run(db, "begin immediate");
    try {
        run(db, "update orders set payments = payments + 1 where id = 7");
        const auto outbox = shop.in(db);
        outbox.append("order-7", {{"paid", true}});
        outbox.commit();  // both or neither
    } catch (...) {
        sqlite3_exec(db, "rollback", nullptr, nullptr, nullptr);
        throw;
    }
}
// [/write]

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "app.db"}};
    const Shop shop = engine.scope("shop");
    sqlite3* own = nullptr;
    sqlite3_open("app.db", &own);
    const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closing{own, sqlite3_close};
    sqlite3_busy_timeout(own, 10'000);
    run(own, "create table orders (id integer primary key, payments, invoices); insert into orders values (7, 0, 0)");
    pay(shop, own);

    const auto group = weir::ConsumerGroups{shop}.create("invoices");
    // [handler]
    weir::Consumer member{shop, "invoices", [](const weir::Delivery& /*paid*/, sqlite3* db) {
                              run(db, "update orders set invoices = invoices + 1 where id = 7");
                          }};
    // [/handler]
    while (member.step().more) continue;

    run(own, "delete from orders where payments = 1 and invoices = 1");
    std::cout << sqlite3_changes(own) << " order was paid once and invoiced once\n";
    return sqlite3_changes(own) == 1 && group.status().lag == 0 ? 0 : 1;
}
