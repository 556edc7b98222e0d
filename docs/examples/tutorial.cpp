// The tutorial's shop: an order commits with its event, and a consumer keeps each customer's total.

// [includes]
#include <soci/soci.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#include <weir/consumers.hpp>
#include <weir/sqlite.hpp>

using namespace std::chrono_literals;
using Shop = weir::Scope<weir::Sqlite>;
// [/includes]

// [place]
weir::Receipt place_order(const Shop& shop, soci::session& sql, int id, const std::string& customer, int cents) {
    soci::transaction tx{sql};
    sql << "insert into orders values (:id, :customer, :cents)", soci::use(id), soci::use(customer), soci::use(cents);

    const auto outbox = shop.in(sql);
    const weir::Receipt receipt =
        outbox.append("order-" + std::to_string(id), {{"customer", customer}, {"cents", cents}}, {.kind = "placed"});
    outbox.commit(tx);
    return receipt;
}
// [/place]

// [ship]
bool ship_order(const Shop& shop, int id) {
    try {
        shop.append("order-" + std::to_string(id), {{"by", "post"}}, {.expected_seq = 2, .kind = "shipped"});
        return true;
    } catch (const weir::Error& error) {
        if (error.code() != weir::Errc::seq_conflict) throw;
        return false;  // it is shipped already, or was never placed
    }
}
// [/ship]

// [handler]
void add_to_total(const weir::Delivery& placed, soci::session& sql) {
    const weir::Json order = placed.record();
    const std::string customer = order.at("customer");
    const int cents = order.at("cents");
    sql << "insert into totals values (:customer, :cents) "
           "on conflict (customer) do update set cents = totals.cents + excluded.cents",
        soci::use(customer), soci::use(cents);
}
// [/handler]

int main() {
    // [open]
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "shop.db"}};
    const Shop shop = engine.scope("shop");

    soci::session sql{*soci::factory_sqlite3(), "db=shop.db timeout=10"};
    sql << "create table orders (id integer primary key, customer text not null, cents integer not null)";
    sql << "create table totals (customer text primary key, cents integer not null)";
    // [/open]

    // [orders]
    place_order(shop, sql, 1, "ann", 450);
    place_order(shop, sql, 2, "bob", 900);
    const bool shipped = ship_order(shop, 1);        // true
    const bool shipped_twice = ship_order(shop, 1);  // false
    // [/orders]

    // [read]
    for (const auto& entry : shop.entries("order-1")) {
        std::cout << entry.seq << ' ' << entry.kind << ' ' << entry.record << '\n';
    }
    // [/read]

    // [feed]
    for (const weir::Change& change : weir::Feed{shop}.changes()) {
        std::cout << change.version << ' ' << change.stream << ' ' << change.kind << '\n';
    }
    // [/feed]

    // [group]
    const auto group = weir::ConsumerGroups{shop}.create("totals", {.filter = {.kinds = {"placed"}}});
    weir::Consumer member{shop, "totals", add_to_total};
    const std::jthread worker{[&](const std::stop_token& stop) { member.run(stop); }};
    // [/group]

    // [wait]
    const weir::Receipt receipt = place_order(shop, sql, 3, "ann", 300);
    int total = 0;
    if (group.wait_for("order-1", 1, {.timeout = 30s}) && group.wait_for("order-3", receipt.seq, {.timeout = 30s})) {
        sql << "select cents from totals where customer = 'ann'", soci::into(total);
    }
    std::cout << "ann has spent " << total << '\n';
    // [/wait]

    return shipped && !shipped_twice && !ship_order(shop, 4) && total == 750 ? 0 : 1;
}
