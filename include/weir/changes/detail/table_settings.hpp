#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/formats.hpp>
#include <weir/storage/draft.hpp>

// What can change about a table. It is part of the table's revision, which every write loads under its lock.

namespace weir::detail {

/// The number of the index that keeps a table in the order of its own sort key.
inline constexpr std::int64_t order_index = 0;

struct StoredIndex {
    std::int64_t number = order_index;  ///< Never used again in its table.
    std::int64_t since = 1;             ///< The version of the table that added it.
    IndexSchema schema{};
};

/// The index of the items that can expire. All lie in one partition, by their time.
inline IndexSchema expiry_schema(const std::string& attribute) {
    return {.keys = {.sort = KeyAttribute{attribute, KeyType::number}}};
}

struct TableSettings {
    KeySchema keys{};
    Json metadata = Json();
    TableTags tags{};
    std::optional<StoredIndex> order{};
    std::vector<StoredIndex> indexes{};
    std::optional<StoredIndex> expiry{};
    std::int64_t last_number = order_index;
    std::int64_t reindexed_in = 0;  ///< The last version that added or dropped an index of any sort.

    [[nodiscard]] const StoredIndex* find(std::string_view name) const {
        const auto is_it = [&](const StoredIndex& index) { return index.schema.name == name; };
        const auto found = std::find_if(indexes.begin(), indexes.end(), is_it);
        return found == indexes.end() ? nullptr : &*found;
    }

    /// Whether an item's entries depend on more than its key.
    [[nodiscard]] bool looks_into_items() const { return !indexes.empty() || expiry; }

    /// The indexes of all three sorts.
    [[nodiscard]] std::vector<const StoredIndex*> kept() const {
        std::vector<const StoredIndex*> all;
        if (order) all.push_back(&*order);
        for (const StoredIndex& index : indexes) all.push_back(&index);
        if (expiry) all.push_back(&*expiry);
        return all;
    }

    [[nodiscard]] std::optional<std::string> time_to_live() const {
        if (!expiry || !expiry->schema.keys.sort) return std::nullopt;
        return expiry->schema.keys.sort->name;
    }

    /// Those of a table that has only its keys, as every table of format 1 does.
    static TableSettings of(const KeySchema& keys) {
        if (!keys.sort) return {keys};
        return {.keys = keys, .order = StoredIndex{.schema = {.keys = keys}}, .reindexed_in = 1};
    }
};

inline Json index_json(const StoredIndex& index) {
    Json doc = Json::object();
    doc["number"] = index.number;
    doc["since"] = index.since;
    const IndexSchema& schema = index.schema;
    doc["name"] = schema.name;
    write_keys(doc, schema.keys);
    doc["projection"] = static_cast<int>(schema.projection);
    doc["included"] = schema.included;
    doc["local"] = schema.local;
    return doc;
}

inline StoredIndex index_from(const Json& doc) {
    return {doc.at("number").get<std::int64_t>(),
            doc.at("since").get<std::int64_t>(),
            {doc.at("name").get<std::string>(), read_keys(doc),
             static_cast<IndexProjection>(doc.at("projection").get<unsigned>() % 3),
             doc.at("included").get<std::vector<std::string>>(), doc.at("local").get<bool>()}};
}

/// A revision of a table's head. It is JSON, because the feed shows it.
inline Content table_revision(const TableDefinition& table, const TableSettings& settings, const Limits& limits) {
    Json doc = definition_json(table);
    doc["metadata"] = settings.metadata;
    if (!settings.tags.empty()) doc["tags"] = settings.tags;
    for (const StoredIndex& index : settings.indexes) doc["indexes"].push_back(index_json(index));
    if (settings.expiry) doc["expiry"] = index_json(*settings.expiry);
    if (settings.last_number != order_index) {
        doc["last_index"] = settings.last_number;
        doc["reindexed_in"] = settings.reindexed_in;
    }
    return {.encoding = std::string{json_encoding}, .payload = write_json(doc, limits)};
}

/// Throws `corrupt`.
inline TableSettings read_table_settings(std::string_view name, std::string_view revision) {
    return read_revision(name, revision, [](Json& doc) {
        TableSettings settings = TableSettings::of(read_keys(doc));
        settings.metadata = std::move(doc.at("metadata"));
        settings.tags = doc.value("tags", TableTags{});
        for (const Json& index : doc.value("indexes", Json::array())) settings.indexes.push_back(index_from(index));
        if (doc.contains("expiry")) settings.expiry = index_from(doc.at("expiry"));
        settings.last_number = doc.value("last_index", order_index);
        settings.reindexed_in = doc.value("reindexed_in", settings.reindexed_in);
        return settings;
    });
}

/// Whether something stored could not be read as a table or an item. A replica stores what its source sends.
inline bool is_unreadable(const Error& error) {
    return error.code() == Errc::corrupt || error.code() == Errc::unsupported_format ||
           error.code() == Errc::invalid_argument;
}

/// Null for a revision that is no live and readable item, so that one damaged item stops no work on the others.
inline Json item_if_sound(const std::optional<StoredEntry>& revision, const KeySchema& keys) try {
    if (!revision || revision->header.state != EntryState::live) return nullptr;
    Json item = parse_item(revision->content.payload);
    static_cast<void>(key_of(keys, item));
    return item;
} catch (const Error& error) {
    if (!is_unreadable(error)) throw;
    return nullptr;
}

/// For work that one damaged table must not stop. `verify` reports it.
inline std::optional<TableSettings> settings_if_sound(std::string_view name, std::string_view revision) {
    try {
        return read_table_settings(name, revision);
    } catch (const Error& error) {
        if (!is_unreadable(error)) throw;
        return std::nullopt;
    }
}

/// The settings in a revision that was just read. The handle keeps only their parsed form.
inline std::shared_ptr<const TableSettings> settings_in(const TableDefinition& table, const Content& revision) {
    const std::lock_guard lock{table.hint->mutex};
    if (!table.hint->settings || table.hint->revision != revision.payload) {
        std::string text = revision.payload;
        table.hint->settings = std::make_shared<const TableSettings>(read_table_settings(table.name, text));
        table.hint->revision = std::move(text);
    }
    return table.hint->settings;
}

/// The indexes of that version of that table are complete at this site.
struct IndexedState {
    Uuid table{};
    std::int64_t version = 0;

    static constexpr auto layout =
        stored::layout(changes_format, "the state of a table's indexes", &IndexedState::table, &IndexedState::version);
};

/// 0 if no version's are.
inline std::int64_t indexed_version(const Head& table, const Uuid& id) {
    const std::string_view bytes = TableState::sequel(table.state);
    const IndexedState indexed = bytes.empty() ? IndexedState{} : IndexedState::layout.unpack<IndexedState>(bytes);
    return indexed.table == id ? indexed.version : 0;
}

/// For a `solo` plan that has locked a live table's head exclusively.
inline void note_indexed(Draft& draft, const Address& table, std::int64_t version) {
    const Slot& slot = draft.at(table);
    if (version <= indexed_version(slot.head, slot.last.id)) return;
    draft.edit(table).state =
        TableState::decode(slot.head.state).encode() + IndexedState::layout.pack(IndexedState{slot.last.id, version});
}

}  // namespace weir::detail
