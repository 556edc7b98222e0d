// A row and its event in one transaction, on a connection of the engine's own.

#include <soci/soci.h>

#include <iostream>

#include <weir/soci.hpp>
#include <weir/sqlite.hpp>

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "app.db"}};
    engine.transact(
        [](soci::session& sql, const auto& /*local*/) { sql << "create table payments (event text, paid_at bigint)"; });

    // [transact]
    const weir::Uuid event = engine.transact("shop", [](soci::session& sql, const auto& shop) {
        const weir::Receipt paid = shop.append("order-7", {{"paid", true}});
        sql << "insert into payments values (:event, :at)", soci::use(paid.id), soci::use(paid.created_at);
        return paid.id;
    });
    // [/transact]

    weir::Uuid stored;
    engine.transact(
        [&](soci::session& sql, const auto& /*local*/) { sql << "select event from payments", soci::into(stored); });
    std::cout << "the payment's event is " << to_string(stored) << '\n';
    return stored == event ? 0 : 1;
}
