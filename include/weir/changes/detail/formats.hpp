#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/keys.hpp>
#include <weir/changes/detail/shard_ids.hpp>
#include <weir/erasure/detail/shared_states.hpp>
#include <weir/storage/entry.hpp>
#include <weir/storage/stored_state.hpp>

// What is stored about tables, streams and shards. Each form starts with its format number.

namespace weir::detail {

inline StreamIdentity identity_of(const StreamId& id) { return {id.account, id.table, id.label}; }

inline constexpr auto view_form = stored::up_to(StreamView::new_and_old_images);

struct TableSettings;

/// A table's head, as a call last saw it. Each call goes by what its own transaction reads.
struct TableHint {
    std::mutex mutex{};
    std::string state{};     ///< Says which shard to lock early.
    std::string revision{};  ///< With `settings`, saves parsing the same text again.
    std::shared_ptr<const TableSettings> settings{};
};

/// What a table's handle keeps: all that cannot change while the table lives.
struct TableDefinition {
    std::string name{};
    Uuid id{};
    KeySchema keys{};
    std::size_t item_bytes_max = 0;
    Timestamp created_at{};
    std::shared_ptr<TableHint> hint = std::make_shared<TableHint>();
};

inline void write_keys(Json& doc, const KeySchema& keys) {
    for (const KeyAttribute& key : key_attributes(keys)) {
        doc["key_names"].push_back(key.name);
        doc["key_types"].push_back(static_cast<int>(key.type));
    }
}

inline KeySchema read_keys(const Json& doc) {
    const auto key = [&](std::size_t at) {
        return KeyAttribute{doc.at("key_names").at(at).get<std::string>(),
                            static_cast<KeyType>(doc.at("key_types").at(at).get<unsigned>() % 3)};
    };
    KeySchema keys{key(0)};
    if (doc.at("key_names").size() > 1) keys.sort = key(1);
    return keys;
}

/// What all of a table's revisions have in common.
inline Json definition_json(const TableDefinition& table) {
    Json doc = Json::object();
    doc["format"] = changes_format.number;
    write_keys(doc, table.keys);
    doc["item_bytes_max"] = table.item_bytes_max;
    doc["created_at"] = format_time(table.created_at);
    return doc;
}

/// What `read` makes of a table's revision. Throws `corrupt` or `unsupported_format`.
template <class Read>
auto read_revision(std::string_view name, std::string_view revision, Read read) {
    constexpr const char* subject = "a table's definition";
    Json doc = parse_json(revision, Errc::corrupt);
    try {
        changes_format.require(doc.at("format").get<std::int64_t>(), subject);
        return read(doc);
    } catch (const Json::exception&) {
        throw Error{Errc::corrupt, fmt::format("{} is malformed", subject), {{"table", std::string{name}}}};
    }
}

inline TableDefinition read_table_definition(std::string_view name, const StoredEntry& revision) {
    return read_revision(name, revision.content.payload, [&](const Json& doc) {
        return TableDefinition{
            std::string{name}, revision.header.id, read_keys(doc), doc.at("item_bytes_max").get<std::size_t>(),
            parse_time(doc.at("created_at").get<std::string>()).value_or(revision.header.created_at)};
    });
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

    static constexpr auto layout = stored::layout(
        changes_format, "a table's state", &TableState::streamed_table, stored::member(&TableState::view, view_form),
        stored::member(&TableState::open_shards,
                       stored::counted(stored::fields(&OpenShard::last_hash, &OpenShard::id))),
        &TableState::label_millis, &TableState::purged_seq);

    [[nodiscard]] std::string encode() const { return layout.pack(*this); }
    static TableState decode(std::string_view bytes) {
        return bytes.empty() ? TableState{} : layout.unpack<TableState>(bytes);
    }

    /// What follows it in a head's state: an `IndexedState`, or nothing.
    static std::string_view sequel(std::string_view bytes) {
        if (bytes.empty()) return {};
        ByteReader in = layout.reader(bytes);
        TableState passed;
        layout.form.read(in, passed);
        return in.rest();
    }

    /// Takes the place of the one in a head's state.
    void store_in(Head& head) const { head.state = encode().append(sequel(head.state)); }

    /// The open shard for a hash, if the table's changes are captured. Every write asks, so it copies nothing.
    static std::optional<std::string_view> route(std::string_view bytes, const Uuid& table_id, std::uint32_t hash) {
        if (bytes.empty()) return std::nullopt;
        ByteReader in = layout.reader(bytes);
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

    static constexpr auto layout =
        shard_layout(&ShardState::owner, &ShardState::parent, stored::member(&ShardState::view, view_form),
                     &ShardState::closed, &ShardState::changed_at);

    [[nodiscard]] std::string encode() const { return layout.pack(*this); }
    static ShardState decode(std::string_view bytes) { return layout.unpack<ShardState>(bytes); }
};

inline constexpr auto key_form =
    stored::fields(&KeyAttribute::name, stored::member(&KeyAttribute::type, stored::up_to(KeyType::binary)));

inline constexpr auto key_schema_form =
    stored::fields(stored::member(&KeySchema::sort, stored::presence), stored::member(&KeySchema::partition, key_form),
                   stored::member(&KeySchema::sort, stored::if_present(key_form)));

inline constexpr auto shard_info_form =
    stored::fields(&ShardInfo::id, &ShardInfo::parent, stored::member(&ShardInfo::last_seq, stored::or_minus_one),
                   &ShardInfo::first_hash, &ShardInfo::last_hash);

/// The `state` of a stream's head in the catalog.
inline constexpr auto stream_layout = stored::layout(
    changes_format, "a change stream's description", stored::member(&StreamDescription::id, identity_form<StreamId>),
    &StreamDescription::table_id, stored::member(&StreamDescription::keys, key_schema_form),
    stored::member(&StreamDescription::view, view_form), &StreamDescription::enabled, &StreamDescription::created_at,
    &StreamDescription::retention, stored::member(&StreamDescription::shards, stored::counted(shard_info_form)));

inline std::string encode_stream(const StreamDescription& stream) { return stream_layout.pack(stream); }
inline StreamDescription decode_stream(std::string_view bytes) {
    return stream_layout.unpack<StreamDescription>(bytes);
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
