#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/keys.hpp>
#include <weir/changes/detail/shard_ids.hpp>
#include <weir/erasure/detail/shared_states.hpp>

// What is stored about tables, streams and shards. Each form starts with its format number.

namespace weir::detail {

inline StreamIdentity identity_of(const StreamId& id) { return {id.account, id.table, id.label}; }

inline StreamId stream_id_of(StreamIdentity names) {
    return {std::string{names.account}, std::string{names.table}, std::string{names.label}};
}

/// What a table's handle keeps: all that cannot change while the table lives.
struct TableDefinition {
    std::string name{};
    Uuid id{};
    KeySchema keys{};
    std::size_t item_bytes_max = 0;
    Timestamp created_at{};
};

/// A revision of a table's head. It is JSON, because the feed shows it.
inline Content table_revision(const TableDefinition& table, const Json& metadata, const Limits& limits) {
    Json doc = Json::object();
    doc["format"] = changes_format.number;
    for (const KeyAttribute& key : key_attributes(table.keys)) {
        doc["key_names"].push_back(key.name);
        doc["key_types"].push_back(static_cast<int>(key.type));
    }
    doc["item_bytes_max"] = table.item_bytes_max;
    doc["created_at"] = format_time(table.created_at);
    doc["metadata"] = metadata;
    return {.encoding = std::string{json_encoding}, .payload = write_json(doc, limits)};
}

inline TableDefinition read_table_revision(std::string_view name, const StoredEntry& revision, Json& metadata) {
    constexpr const char* subject = "a table's definition";
    Json doc = parse_json(revision.content.payload, Errc::corrupt);
    try {
        changes_format.require(doc.at("format").get<std::int64_t>(), subject);
        const auto key = [&](std::size_t at) {
            return KeyAttribute{doc.at("key_names").at(at).get<std::string>(),
                                static_cast<KeyType>(doc.at("key_types").at(at).get<unsigned>() % 3)};
        };
        TableDefinition table{std::string{name}, revision.header.id, {key(0)}};
        if (doc.at("key_names").size() > 1) table.keys.sort = key(1);
        table.item_bytes_max = doc.at("item_bytes_max").get<std::size_t>();
        table.created_at = parse_time(doc.at("created_at").get<std::string>()).value_or(revision.header.created_at);
        metadata = std::move(doc.at("metadata"));
        return table;
    } catch (const Json::exception&) {
        throw Error{Errc::corrupt, fmt::format("{} is malformed", subject), {{"table", std::string{name}}}};
    }
}

inline std::string stream_label(std::int64_t millis) { return format_time(from_micros(millis * 1'000)).substr(0, 23); }

/// The `state` of a table's head: what this site alone knows about it. It outlives the table, so labels never repeat.
/// Only `solo` plans change it.
struct TableState {
    struct OpenShard {
        std::uint32_t last_hash = 0;
        std::string id{};
    };

    Uuid streamed_table{};  ///< The table that the latest stream belongs to.
    StreamView view = StreamView::keys_only;
    std::vector<OpenShard> open_shards{};  ///< By rising hash. Empty unless that stream is enabled.
    std::int64_t label_millis = 0;
    std::int64_t purged_seq = 0;  ///< The tables deleted by revisions up to this one have no items left.

    [[nodiscard]] bool captures(const Uuid& table_id) const {
        return streamed_table == table_id && !open_shards.empty();
    }

    [[nodiscard]] std::string encode() const {
        ByteWriter out = changes_format.writer();
        out.text(streamed_table.view()).number(static_cast<int>(view)).count(open_shards.size());
        for (const OpenShard& shard : open_shards) out.number(shard.last_hash).text(shard.id);
        return out.number(label_millis).number(purged_seq).take();
    }

    static TableState decode(std::string_view bytes) {
        if (bytes.empty()) return {};
        ByteReader in = changes_format.reader(bytes, "a table's state");
        TableState state{uuid_from_bytes(in.text()), read_enum(in, StreamView::new_and_old_images)};
        for (std::size_t left = in.count(); left > 0; --left) {
            state.open_shards.push_back({static_cast<std::uint32_t>(in.number()), std::string{in.text()}});
        }
        state.label_millis = in.number();
        state.purged_seq = in.number();
        return state;
    }

    /// The open shard for a hash, if the table's changes are captured. Every write asks, so it copies nothing.
    static std::optional<std::string_view> route(std::string_view bytes, const Uuid& table_id, std::uint32_t hash) {
        if (bytes.empty()) return std::nullopt;
        ByteReader in = changes_format.reader(bytes, "a table's state");
        if (in.text() != table_id.view()) return std::nullopt;
        in.number();
        std::size_t left = in.count();
        if (left == 0) return std::nullopt;
        for (; left > 0; --left) {
            const std::int64_t last_hash = in.number();
            const std::string_view id = in.text();
            if (hash <= last_hash) return id;
        }
        in.fail();
    }
};

/// The `state` of a shard's head.
struct ShardState {
    StreamId owner{};
    std::string parent{};
    StreamView view = StreamView::keys_only;
    bool closed = false;
    Timestamp changed_at{};  ///< Its newest record's time, or when it was opened or closed. It never falls.

    [[nodiscard]] std::string encode() const {
        ByteWriter out = ShardStateStart{identity_of(owner)}.writer();
        return out.text(parent).number(static_cast<int>(view)).number(closed).number(to_micros(changed_at)).take();
    }

    static ShardState decode(std::string_view bytes) {
        auto [start, in] = ShardStateStart::read(bytes);
        return {stream_id_of(start.owner), std::string{in.text()}, read_enum(in, StreamView::new_and_old_images),
                in.number() != 0, from_micros(in.number())};
    }
};

/// The `state` of a stream's head in the catalog.
inline std::string encode_stream(const StreamDescription& stream) {
    ByteWriter out = changes_format.writer();
    write_identity(out, identity_of(stream.id));
    out.text(stream.table_id.view()).number(stream.keys.sort.has_value());
    for (const KeyAttribute& key : key_attributes(stream.keys)) out.text(key.name).number(static_cast<int>(key.type));
    out.number(static_cast<int>(stream.view)).number(stream.enabled).number(to_micros(stream.created_at));
    out.number(stream.retention.count()).count(stream.shards.size());
    for (const ShardInfo& shard : stream.shards) {
        out.text(shard.id).text(shard.parent).number(shard.last_seq.value_or(-1));
        out.number(shard.first_hash).number(shard.last_hash);
    }
    return out.take();
}

inline StreamDescription decode_stream(std::string_view bytes) {
    ByteReader in = changes_format.reader(bytes, "a change stream's description");
    StreamDescription stream{stream_id_of(read_identity(in)), uuid_from_bytes(in.text())};
    const auto key = [&] { return KeyAttribute{std::string{in.text()}, read_enum(in, KeyType::binary)}; };
    const bool has_sort_key = in.number() != 0;
    stream.keys.partition = key();
    if (has_sort_key) stream.keys.sort = key();
    stream.view = read_enum(in, StreamView::new_and_old_images);
    stream.enabled = in.number() != 0;
    stream.created_at = from_micros(in.number());
    stream.retention = Duration{in.number()};
    for (std::size_t left = in.count(); left > 0; --left) {
        ShardInfo shard{std::string{in.text()}, std::string{in.text()}, in.number(),
                        static_cast<std::uint32_t>(in.number()), static_cast<std::uint32_t>(in.number())};
        if (*shard.last_seq < 0) shard.last_seq.reset();
        stream.shards.push_back(std::move(shard));
    }
    return stream;
}

/// Text that sorts by byte in the reverse order of what it stands for.
inline std::string in_falling_order(std::string_view text) {
    std::string inverted{text};
    for (char& byte : inverted) byte = static_cast<char>(~byte);
    return to_hex(inverted) + '~';
}

/// Heads are listed in rising order, and DynamoDB lists streams in falling order.
inline Address catalog_address(const StreamId& stream) {
    return {Space::catalog, in_falling_order(stream.table), in_falling_order(stream.label)};
}

inline Address shard_address(std::string_view id) { return {Space::shard, {}, std::string{id}}; }

}  // namespace weir::detail
