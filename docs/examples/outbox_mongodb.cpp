// An outbox on MongoDB, with a session of the application's own, and a consumer whose effects happen exactly once.
// WEIR_TEST_MONGODB names the database.

#include <mongoc/mongoc.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <random>
#include <string>

#include <weir/consumers.hpp>
#include <weir/mongodb.hpp>

using Shop = weir::Scope<weir::Mongo>;

template <class Native>
using Owned = std::unique_ptr<Native, void (*)(Native*)>;

struct Document {
    explicit Document(bson_t* made) : native{made} {}
    Document(const Document&) = delete;
    Document& operator=(const Document&) = delete;
    ~Document() { bson_destroy(native); }

    bson_t* native;
};

/// Runs a command of the application's in the session, and gives the count of documents that it wrote. The command's
/// name must come first, so its members keep their order.
std::int64_t run(mongoc_client_session_t& session, const nlohmann::ordered_json& json) {
    mongoc_client_t* client = mongoc_client_session_get_client(&session);
    const char* database = mongoc_uri_get_database(mongoc_client_get_uri(client));
    bson_error_t error{};
    const Document command{bson_new_from_json(reinterpret_cast<const std::uint8_t*>(json.dump().c_str()), -1, &error)};
    const Document options{bson_new()};
    if (command.native == nullptr || !mongoc_client_session_append(&session, options.native, &error))
        throw weir::Mongo::error_from(error, nullptr);
    bson_t reply;
    const bool ran =
        mongoc_client_write_command_with_opts(client, database, command.native, options.native, &reply, &error);
    const Document filled{&reply};
    if (!ran || bson_has_field(&reply, "writeErrors")) throw weir::Mongo::error_from(error, &reply);
    bson_iter_t count;
    return bson_iter_init_find(&count, &reply, "n") ? bson_iter_as_int64(&count) : 0;
}

// [write]
void pay(const Shop& shop, mongoc_client_session_t& session, const std::string& payments, int order) {
    bson_error_t error{};
    if (!mongoc_client_session_start_transaction(&session, nullptr, &error))
        throw weir::Mongo::error_from(error, nullptr);
    try {
        run(session, {{"insert", payments}, {"documents", {{{"order", order}}}}});
        const auto outbox = shop.in(session);
        outbox.append("order-" + std::to_string(order), {{"paid", true}}, {.expected_seq = 1});
        outbox.commit(session);  // both or neither
    } catch (...) {
        mongoc_client_session_abort_transaction(&session, nullptr);
        throw;
    }
}
// [/write]

int main() {
    const char* uri = std::getenv("WEIR_TEST_MONGODB");
    if (uri == nullptr) {
        std::cerr << "set WEIR_TEST_MONGODB to the URI of a database, or run this through tools/with-mongodb\n";
        return 2;
    }
    // The collections last only for this run.
    const std::string name = "outbox_" + std::to_string(std::random_device{}());
    const std::string payments = name + "_payments";
    // [open]
    const weir::StreamEngine<weir::Mongo> engine{{.uri = uri, .collection = name}};
    const Shop shop = engine.scope("shop");
    // [/open]
    const Owned<mongoc_client_t> client{mongoc_client_new(uri), mongoc_client_destroy};
    mongoc_client_set_error_api(client.get(), MONGOC_ERROR_API_VERSION_2);
    const Owned<mongoc_client_session_t> own{mongoc_client_start_session(client.get(), nullptr, nullptr),
                                             mongoc_client_session_destroy};
    run(*own, {{"create", payments}});

    pay(shop, *own, payments, 7);
    try {
        pay(shop, *own, payments, 7);
    } catch (const weir::Error& error) {
        std::cout << "paying twice: " << error.what() << '\n';
    }

    // [consume]
    weir::ConsumerGroups{shop}.create("invoices");
    weir::Consumer member{shop, "invoices", [&](const weir::Delivery& entry, mongoc_client_session_t& session) {
                              run(session, {{"insert", payments}, {"documents", {{{"invoiced", entry.stream}}}}});
                          }};
    while (member.step().more) continue;
    // [/consume]

    const std::int64_t stored =
        run(*own, {{"delete", payments}, {"deletes", {{{"q", nlohmann::ordered_json::object()}, {"limit", 0}}}}});
    std::cout << stored << " documents: one payment and its invoice\n";
    for (const std::string& collection : {payments, name}) run(*own, {{"drop", collection}});
    return stored == 2 ? 0 : 1;
}
