#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/backends/common/format.hpp>
#include <weir/backends/mongodb/keys.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/storage/feed_reads.hpp>

// The fields of each sort of document. One that is 0 or empty may be left out.

namespace weir::detail::mongodb {

/// Above every ticket, so that one look at the tickets also finds a namespace's count of removals, and its ledger.
inline constexpr Tick trims_ticket{UINT32_MAX, 0};
inline constexpr Tick ledger_ticket{UINT32_MAX, 1};

inline Head head_in(View head) {
    const Element expiry = head["expires_at"];
    return {head["id"].integer(),
            head["seq"].integer(),
            head["floor"].integer(),
            head["bytes"].integer(),
            head["trimmed"].integer(),
            std::string{head["site"].text()},
            std::string{head["state"].text()},
            expiry ? std::optional{from_micros(expiry.integer())} : std::nullopt,
            head["largest"].integer()};
}

inline ListedHead listed_head_in(View head) { return {address_in(head["_id"].text()), head_in(head)}; }

/// Adds the fields in which a head differs from what it was.
inline Bson& add_changes(Bson& fields, const Head& was, const Head& head) {
    fields.add_if(head.seq != was.seq, "seq", head.seq).add_if(head.floor != was.floor, "floor", head.floor);
    fields.add_if(head.bytes != was.bytes, "bytes", head.bytes).add_if(head.trim != was.trim, "trimmed", head.trim);
    fields.add_if(head.largest != was.largest, "largest", head.largest)
        .add_if(head.site != was.site, "site", head.site);
    if (head.expires_at && head.expires_at != was.expires_at) fields.add("expires_at", to_micros(*head.expires_at));
    return fields.add_if(head.state != was.state, "state", Bytes{head.state});
}

inline Bson head_document(std::string_view ns, const Address& address, const Head& head) {
    Bson fields{{"_id", head_key(ns, address)}, {"ns", ns}, {"id", head.id}};
    add_changes(fields, {.floor = 0}, head).add_if(address == trims_address(), "ticket", trims_ticket);
    return fields;
}

/// An entry with more bytes keeps them in parts of this size.
inline constexpr std::size_t part_bytes = std::size_t{4} << 20U;

/// Gives `store` the entry's document, and then its parts. Those hold its attributes, payload and vectors in a row.
template <class Store>
void entry_documents(std::string_view ns, std::int64_t head_id, const EntryHeader& header, const Content& content,
                     std::optional<std::int64_t> receipt, Store store) {
    const bool is_split = content.size() > part_bytes;
    Bson entry{{"_id", key_of(Sort::entry, ns, head_id, header.seq)},
               {"ns", ns},
               {"uuid", Bytes{header.id.view()}},
               {"at", to_micros(header.created_at)},
               {"size", content.size()}};
    entry.add_if(header.version != 0, "version", header.version);
    entry.add_if(header.state != EntryState::live, "status", static_cast<int>(header.state));
    entry.add_if(!content.kind.empty(), "kind", content.kind)
        .add_if(!content.encoding.empty(), "encoding", content.encoding);
    entry.add_if(receipt.has_value(), "receipt", receipt.value_or(0));
    entry.add_if(!content.vectors.empty(), "vector_size", content.vectors.size());
    if (!is_split) {
        entry.add_if(!content.attributes.empty(), "attributes", Bytes{content.attributes});
        return store(entry.add("payload", Bytes{content.payload})
                         .add_if(!content.vectors.empty(), "vectors", Bytes{content.vectors}));
    }
    store(entry.add("split_at", content.attributes.size()));
    const std::string whole = content.attributes + content.payload + content.vectors;
    for (std::size_t at = 0; at < whole.size(); at += part_bytes) {
        store(Bson{{"_id", key_of(Sort::part, ns, head_id, header.seq, static_cast<std::int64_t>(at))},
                   {"ns", ns},
                   {"payload", Bytes{std::string_view{whole}.substr(at, part_bytes)}}});
    }
}

/// An entry as its own document has it, which may be without its bytes.
struct FoundEntry {
    std::int64_t head_id = 0;
    StoredEntry entry{};
    std::size_t size = 0;  ///< With its vectors.
    std::size_t vector_size = 0;
    std::optional<std::size_t> split_at{};  ///< If its bytes are in parts: where its attributes end.

    [[nodiscard]] std::size_t bytes(bool with_vectors) const { return size - (with_vectors ? 0 : vector_size); }
};

/// In one pass, since pages are made of these.
inline FoundEntry entry_in(View document) {
    FoundEntry found;
    EntryHeader& header = found.entry.header;
    Content& content = found.entry.content;
    std::string_view id;
    std::int64_t state = 0;
    document.each([&](std::string_view name, const Element& value) {
        if (name == "_id") {
            found.head_id = number_in(value.text(), 0);
            header.seq = number_in(value.text(), 1);
        }
        if (name == "uuid") id = value.text();
        if (name == "at") header.created_at = from_micros(value.integer());
        if (name == "version") header.version = value.integer();
        if (name == "status") state = value.integer();
        if (name == "kind") content.kind = value.text();
        if (name == "encoding") content.encoding = value.text();
        if (name == "attributes") content.attributes = value.text();
        if (name == "payload") content.payload = value.text();
        if (name == "vectors") content.vectors = value.text();
        if (name == "size") found.size = static_cast<std::size_t>(value.integer());
        if (name == "vector_size") found.vector_size = static_cast<std::size_t>(value.integer());
        if (name == "split_at") found.split_at = static_cast<std::size_t>(value.integer());
        return true;
    });
    if (state < 0 || state > static_cast<std::int64_t>(EntryState::erased))
        throw Error{Errc::corrupt, "an entry has an unknown state"};
    header.state = static_cast<EntryState>(state);
    header.id = uuid_from_bytes(id);
    return found;
}

/// A row of the feed, with only its head's id.
inline FeedRun run_in(View row) {
    const std::string_view key = row["_id"].text();
    return {.version = number_in(key, 0),
            .run = number_in(key, 1),
            .stamp = row["stamp"].integer(),
            .origin = {std::string{row["origin_site"].text()}, row["origin_version"].integer()},
            .range = {row["first"].integer(), row["last"].integer()},
            .head = {.id = row["head"].integer()}};
}

inline Bson run_document(std::string_view ns, const FeedRun& run) {
    Bson row{{"_id", key_of(Sort::feed, ns, run.version, run.run)},
             {"ns", ns},
             {"stamp", run.stamp},
             {"head", run.head.id},
             {"first", run.range.first},
             {"last", run.range.last}};
    row.add_if(run.head.id == mark_head_id, "mark", run.range.last);
    if (!run.origin.site.empty()) row.add("origin_site", run.origin.site).add("origin_version", run.origin.version);
    return row;
}

/// Of `meta`, or of a ledger.
inline Format format_in(View document) {
    return {document["format"].integer(), document["oldest_reader"].integer(), document["oldest_writer"].integer()};
}

inline Bson meta_document(Sort sort, std::string_view ns, const Format& format, std::string_view site) {
    return {{"_id", key_of(sort, ns)},
            {"ns", ns},
            {"format", format.version},
            {"oldest_reader", format.oldest_reader},
            {"oldest_writer", format.oldest_writer},
            {"site", site}};
}

}  // namespace weir::detail::mongodb
