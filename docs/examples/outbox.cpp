// An outbox: an event commits with the row that caused it, and a relay publishes the events in commit order.

#include <soci/soci.h>

#include <iostream>
#include <string>
#include <vector>

#include <weir/sqlite.hpp>

using Shop = weir::Scope<weir::Sqlite>;

// [write]
void pay(const Shop& shop, soci::session& sql, int order) {
    soci::transaction tx{sql};
    sql << "update orders set payments = payments + 1 where id = :id", soci::use(order);
    auto outbox = shop.in(sql);
    outbox.append("order-" + std::to_string(order), {{"paid", true}}, {.expected_seq = 1});
    outbox.commit(tx);  // both or neither
}
// [/write]

// [relay]
/// Publishes what is new, and returns the cursor to store for the next call.
std::string relay(const Shop& shop, const std::string& stored, std::vector<std::string>& broker) {
    const weir::Feed feed{shop};
    const weir::FeedFilter orders{.prefix = "order-", .types = {weir::ChangeType::entry}};
    weir::FeedCursor cursor = stored.empty() ? feed.oldest() : weir::FeedCursor::parse(stored);
    for (bool more = true; more;) {
        const weir::FeedPage page = feed.read(cursor, {.filter = orders});
        for (const weir::Change& change : page.changes) broker.push_back(change.stream + " " + change.bytes);
        cursor = page.cursor;
        more = !page.caught_up;
    }
    return cursor.to_string();
}
// [/relay]

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "app.db"}};
    const Shop shop = engine.scope("shop");
    // [session]
    soci::session sql{*soci::factory_sqlite3(), "db=app.db timeout=10"};
    // [/session]
    sql << "create table orders (id integer primary key, payments integer not null)";
    sql << "insert into orders values (7, 0), (8, 0)";

    std::vector<std::string> broker;
    pay(shop, sql, 7);
    const std::string cursor = relay(shop, "", broker);
    try {
        pay(shop, sql, 7);
    } catch (const weir::Error& error) {
        // The exception left `pay` before its commit, so the update is undone too.
        std::cout << "paying twice: " << error.what() << '\n';
    }
    pay(shop, sql, 8);
    relay(shop, cursor, broker);

    int payments = 0;
    sql << "select sum(payments) from orders", soci::into(payments);
    for (const std::string& message : broker) std::cout << message << '\n';
    const std::vector<std::string> expected{R"(order-7 {"paid":true})", R"(order-8 {"paid":true})"};
    return payments == 2 && broker == expected ? 0 : 1;
}
