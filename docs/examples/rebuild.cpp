// A projection is rebuilt beside the live one and takes over, with one mail for each order. Also a slow handler, and a
// change of a group's filter.

#include <soci/soci.h>

#include <atomic>
#include <chrono>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include <weir/consumers.hpp>
#include <weir/sqlite.hpp>

using namespace std::chrono_literals;
using Store = weir::Scope<weir::Sqlite>;

/// Keeps the table that is named as its group, until it is stopped or its group is retired.
std::jthread keep_orders(const Store& store, const std::string& name, std::atomic<int>& mails) {
    const auto send_mail = [&mails](const std::string&) { ++mails; };
    // [mail]
    const auto project = [=](const weir::Delivery& entry, soci::session& sql) {
        sql << "insert into " + name + " values (:id)", soci::use(entry.stream);
        if (!entry.rebuilding) send_mail(entry.stream);
    };
    return std::jthread{[=](const std::stop_token& stop) {
        try {
            weir::Consumer{store, name, project}.run(stop);
        } catch (const weir::Error& error) {
            if (error.code() != weir::Errc::not_found) throw;  // not_found: another group has taken over
        }
    }};
    // [/mail]
}

bool rebuild_orders(const Store& store, soci::session& reader) {
    const weir::ConsumerGroups groups{store};
    groups.create("orders_v1", {.filter = {.prefix = "order-"}});
    std::atomic<int> mails = 0;
    const std::jthread live = keep_orders(store, "orders_v1", mails);
    store.append("order-1", "placed");
    std::string table = "orders_v1";
    // [rebuild]
    const weir::ConsumerGroup next = groups.rebuild("orders_v1", "orders_v2");
    const std::jthread worker = keep_orders(store, "orders_v2", mails);

    if (next.take_over({.timeout = 60s}) && next.wait_until_caught_up({.timeout = 60s})) {
        table = "orders_v2";  // readers switch, and orders_v1 can be dropped
    }
    // [/rebuild]
    store.append("order-2", "placed");
    int orders = 0;
    if (next.wait_until_caught_up({.timeout = 60s})) reader << "select count(*) from " + table, soci::into(orders);
    std::cout << orders << " orders, " << mails << " mails\n";
    return orders == 2 && mails == 2;
}

/// Returns how many pages were rendered.
int render_reports(const Store& store) {
    const weir::ConsumerGroup group = weir::ConsumerGroups{store}.create("reports", {.filter = {.prefix = "report-"}});
    store.append("report-1", {{"pages", 3}});
    // [filter]
    group.change_filter({.prefix = "report-", .kinds = {"requested"}}, weir::History::keep);
    // [/filter]
    store.append("report-1", {{"pages", 100}}, {.kind = "drafted"});
    int rendered = 0;
    const auto render_page = [&](int) { ++rendered; };
    // [slow]
    const auto render = [&](const weir::Delivery& entry) {
        const int pages = entry.record().at("pages");
        for (int page = 0; page < pages; ++page) {
            if (!entry.keep_lease()) throw std::runtime_error{"the lease is lost"};
            render_page(page);
        }
    };
    weir::Consumer member{store, "reports", render, {.lease = 5s, .handler_time_max = 2min}};
    // [/slow]
    member.step();
    return rendered;
}

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "rebuild.db"}};
    soci::session sql{*soci::factory_sqlite3(), "db=rebuild.db timeout=30"};
    sql << "create table orders_v1 (id text primary key)";
    sql << "create table orders_v2 (id text primary key)";
    return rebuild_orders(engine.scope(), sql) && render_reports(engine.scope()) == 3 ? 0 : 1;
}
