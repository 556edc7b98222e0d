#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/backends/mongodb/documents.hpp>
#include <weir/backends/mongodb/transactions.hpp>

namespace weir::detail::mongodb {

inline Bson majority() { return {{"w", "majority"}, {"j", true}}; }

/// Refuses a server without transactions, and says whether this one is a `mongos`.
inline bool greet(Home& home, Client& client, const Call& call) {
    client.serve(call);
    bson_error_t native{};
    const Owned<mongoc_server_description_t, mongoc_server_description_destroy> server{
        mongoc_client_select_server(client.native(), true, nullptr, &native)};
    if (server == nullptr && call.over()) throw call.gave_up(Errc::timeout, "the server");
    const std::string_view type = server == nullptr ? "Unknown" : mongoc_server_description_type(server.get());
    const std::string remedy = "start it with --replSet and run rs.initiate() once. One member is enough";
    if (type == "Standalone")
        throw Error{Errc::unsupported_format, "the server is a standalone one, which has no transactions: " + remedy};
    if (server != nullptr) return home.routed = type == "Mongos" || type == "LoadBalancer";
    if (hears_a_server(client.native())) throw translate(native, nullptr).with("cause", std::string{cause_election});
    // The driver forgets a host that answers, but is not in the replica set that the URI names.
    throw Error{Errc::unavailable,
                "no member of the replica set can be reached. If the server is a standalone one, " + remedy};
}

/// The id that the cluster gave weir's collection, which no copy shares. None if there is no such collection.
inline std::optional<std::string> collection_id(Link& link) {
    Bson list{{"listCollections", 1}, {"filter", Bson{{"name", link.home().collection}}}};
    std::optional<std::string> id;
    Reply reply;
    link.run(list, reply);
    link.drain(reply, [&](View found) {
        const View options = found["options"].inner();
        if (found["type"].text() != "collection" || options["collation"] || options["capped"] ||
            options["clusteredIndex"]) {
            throw Error{Errc::unsupported_format,
                        "weir's collection is a view, is capped or clustered, or has a collation: let weir create it"};
        }
        id = found["info"].inner()["uuid"].text();
        return true;
    });
    return id;
}

/// Each index holds only the documents that have its last field. This also creates the collection.
inline void create_indexes(Link& link) {
    const auto index = [](const char* name, const char* field, bool unique) {
        return Bson{{"name", name},
                    {"key", Bson{{"ns", 1}, {field, 1}}},
                    {"unique", unique},
                    {"partialFilterExpression", Bson{{field, Bson{{"$exists", true}}}}}};
    };
    const Array indexes{index(heads_index, "id", true), index(expiry_index, "expires_at", false),
                        index(tickets_index, "ticket", false), index(marks_index, "mark", false)};
    link.run({{"createIndexes", link.home().collection}, {"indexes", indexes}, {"writeConcern", majority()}});
}

struct Meta {
    Format format{};
    std::string site{};
};

inline std::optional<Meta> read_meta(Link& link) {
    std::optional<Meta> meta;
    Bson filter = key_is(key_of(Sort::meta, ""));
    link.find({.filter = std::move(filter.add("ns", ""))}, [&](View found) {
        meta = {format_in(found), std::string{found["site"].text()}};
        return true;
    });
    return meta;
}

/// Makes an empty collection a new database, with a site id of its own. Safe when several race.
inline void start_anew(Link& link) {
    bool is_empty = true;
    link.find({.limit = 1, .fields = {{"_id", 1}}}, [&](View) { return is_empty = false; });
    // A rival writes `meta` before anything else.
    if (!is_empty && !read_meta(link)) {
        throw Error{Errc::corrupt,
                    "the collection has documents, but not weir's record of its format: it is another program's, or is "
                    "half emptied or half restored",
                    {{"empty_table", "meta"}}};
    }
    create_indexes(link);
    in_transaction_within(link, "", link.call().remaining(), [&] {
        if (read_meta(link)) return;
        Statements insert{link, Statements::Verb::insert};
        insert.add(meta_document(Sort::meta, "", current_format, to_string(new_uuid())));
        send_contested(insert);
    });
}

/// The collection may have been emptied under the engine, as between two tests. One that was dropped is being restored,
/// or was lost, and a new one would hide either.
inline Meta require_meta(Link& link, bool create = false) try {
    std::optional<Meta> meta = read_meta(link);
    if (!meta && !link.home().read_only && (create || collection_id(link))) {
        start_anew(link);
        meta = read_meta(link);
    }
    if (!meta) throw Error{Errc::not_found, "the database has no collection of weir's by that name, or it is empty"};
    require_admitted(meta->format, current_format.version, !link.home().read_only);
    return *meta;
} catch (const Error& error) {
    throw error.with(Disposition::not_committed);
}

/// Gives a namespace its ledger, before its first write. From then on no call needs `meta`, or its shard.
inline void found_namespace(Link& link, std::string_view ns) try {
    require_meta(link);
    in_transaction_within(link, ns, link.call().remaining(), [&] {
        bool exists = false;
        link.find({ns, key_is(key_of(Sort::ledger, ns))}, [&](View) { return exists = true; });
        const std::optional<Meta> meta = exists ? std::nullopt : read_meta(link);
        if (!meta) return;
        // A reset of the site must see this ledger, or come first.
        Statements hold{link, Statements::Verb::update};
        hold.update("", {{"_id", key_of(Sort::meta, "")}, {"ns", ""}}, Bson{{"$inc", Bson{{"namespaces", 1}}}});
        hold.send();
        Statements insert{link, Statements::Verb::insert};
        insert.add(meta_document(Sort::ledger, ns, meta->format, meta->site).add("ticket", ledger_ticket));
        send_contested(insert);
    });
} catch (const Error& error) {
    throw error.with(Disposition::not_committed);  // nothing of the caller's was being written
}

}  // namespace weir::detail::mongodb
