// An outbox on PostgreSQL, with a soci::session of the application's own. WEIR_TEST_POSTGRES names the server.

#include <fmt/format.h>
#include <libpq-fe.h>
#include <soci/postgresql/soci-postgresql.h>
#include <soci/soci.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weir/postgres.hpp>

using Shop = weir::Scope<weir::Postgres>;

// [uri]
/// Rewrites any libpq URI or connection string as one that SOCI passes on unchanged.
std::string for_soci(const std::string& uri) {
    const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{PQconninfoParse(uri.c_str(), nullptr),
                                                                                 PQconninfoFree};
    if (!options) throw std::invalid_argument{"the PostgreSQL URI is malformed"};
    std::string safe = "postgresql:///?client_encoding=UTF8";
    for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
        if (option->val == nullptr) continue;
        safe += fmt::format("&{}=", option->keyword);
        for (const unsigned char byte : std::string_view{option->val}) safe += fmt::format("%{:02x}", byte);
    }
    return safe;
}
// [/uri]

void pay(const Shop& shop, soci::session& sql, int order) {
    soci::transaction tx{sql};
    sql << "update orders set payments = payments + 1 where id = :id", soci::use(order);
    const auto outbox = shop.in(sql);
    outbox.append("order-" + std::to_string(order), {{"paid", true}}, {.expected_seq = 1});
    outbox.commit(tx);  // both or neither
}

int main() {
    const char* uri = std::getenv("WEIR_TEST_POSTGRES");
    if (uri == nullptr) {
        std::cerr << "set WEIR_TEST_POSTGRES to the URI of a server, or run this through tools/with-postgres\n";
        return 2;
    }
    // The schema and the table last only for this run.
    const std::string schema = fmt::format("outbox_{}", std::random_device{}());
    // [open]
    const weir::StreamEngine<weir::Postgres> engine{{.uri = uri, .schema = schema}};
    soci::session sql{*soci::factory_postgresql(), for_soci(uri)};
    // [/open]
    const Shop shop = engine.scope("shop");
    sql << "create temporary table orders (id integer primary key, payments integer not null)";
    sql << "insert into orders values (7, 0)";

    pay(shop, sql, 7);
    try {
        pay(shop, sql, 7);
    } catch (const weir::Error& error) {
        // The exception left `pay` before its commit, so the update is undone too.
        std::cout << "paying twice: " << error.what() << '\n';
    }

    int payments = 0;
    sql << "select payments from orders", soci::into(payments);
    const weir::FeedPage page = weir::Feed{shop}.read();
    for (const weir::Change& change : page.changes) std::cout << change.stream << ' ' << change.bytes << '\n';
    sql << "set client_min_messages = warning";
    sql << "drop schema " + schema + " cascade";
    return payments == 1 && page.changes.size() == 1 ? 0 : 1;
}
