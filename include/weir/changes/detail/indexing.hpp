#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/sort_keys.hpp>
#include <weir/changes/detail/table_settings.hpp>
#include <weir/erasure/detail/item_entries.hpp>

// Which indexes hold an item, where, and what they show of it.

namespace weir::detail {

/// Calls `visit(attribute, bytes_max)` for each attribute of a key.
template <class Visit>
void for_each_key(const KeySchema& keys, Visit visit) {
    if (!keys.partition.name.empty()) visit(keys.partition, partition_key_bytes_max);
    if (keys.sort) visit(*keys.sort, sort_key_bytes_max);
}

inline bool is_key_value(const Json& value, const KeyAttribute& key, std::size_t bytes_max) {
    if (!has_key_type(value, key.type)) return false;
    const std::size_t size = key.type == KeyType::number ? 1 : value_size(value);
    return size >= 1 && size <= bytes_max;
}

/// Whether a canonical item has all the attributes of a key, each as a key must be.
inline bool has_key(const Json& item, const KeySchema& keys) {
    bool has_all = true;
    for_each_key(keys, [&](const KeyAttribute& key, std::size_t bytes_max) {
        const auto found = item.find(key.name);
        has_all = has_all && found != item.end() && is_key_value(*found, key, bytes_max);
    });
    return has_all;
}

inline Error bad_index_key(const std::string& index, const KeyAttribute& key, const Json& value,
                           std::size_t bytes_max) {
    const auto refusal = [&](std::string_view rule, std::string_view flaw) {
        return broken_rule(rule, fmt::format("the attribute '{}', a key of the index '{}', {}", key.name, index, flaw))
            .with("attribute", key.name)
            .with("index", index)
            .with("expected", std::string{type_names.at(static_cast<std::size_t>(key.type))});
    };
    if (!has_key_type(value, key.type)) {
        return refusal("index_key_type", key_type_flaw(value, key.type))
            .with("actual", std::string{type_name_of(value)});
    }
    const std::size_t size = value_size(value);
    if (size == 0) return refusal("index_key_empty", "is empty");
    return refusal("index_key_size", fmt::format("has over {} bytes", bytes_max))
        .with("limit", std::to_string(bytes_max))
        .with("size", std::to_string(size));
}

/// Refuses a value that an index cannot have as its key, unless it is left as it was in the stored item `before`.
inline void check_index_keys(const TableSettings& settings, const Json& item, std::string_view before) {
    for (const StoredIndex& index : settings.indexes) {
        for_each_key(index.schema.keys, [&](const KeyAttribute& key, std::size_t bytes_max) {
            const auto found = item.find(key.name);
            if (found == item.end() || is_key_value(*found, key, bytes_max)) return;
            const Json earlier = before.empty() ? Json::object() : parse_item(before);
            if (earlier.contains(key.name) && same_value(earlier.at(key.name), *found)) return;
            throw bad_index_key(index.schema.name, key, *found, bytes_max);
        });
    }
}

/// The entries that a canonical item is to have.
inline IndexPlaces places_of(const TableSettings& settings, const Json& item, std::string_view name) {
    IndexPlaces places;
    for (const StoredIndex* index : settings.kept()) {
        const KeySchema& keys = index->schema.keys;
        if (has_key(item, keys)) places.push_back({index->number, entry_name(keys, item, name)});
    }
    std::sort(places.begin(), places.end());
    return places;
}

/// The same for a locked item. One that is damaged gets none, so that it stops nothing else.
inline Reindexing reindexing_of(const Draft& draft, const Address& item, const std::optional<TableSettings>& settings) {
    const Slot& slot = draft.at(item);
    if (!slot.has_holder() || !settings || settings->kept().empty()) return {item};
    try {
        return {item, places_of(*settings, parse_item(slot.last_content->payload), item.name)};
    } catch (const Error& error) {
        if (!is_unreadable(error)) throw;
        return {item};
    }
}

/// The attributes of the table's key and of an index's.
inline Json keys_in(const Json& item, const KeySchema& table, const KeySchema& index) {
    Json keys = Json::object();
    for (const KeySchema* schema : {&table, &index}) {
        for_each_key(*schema, [&](const KeyAttribute& key, std::size_t /*bytes_max*/) {
            if (const auto found = item.find(key.name); found != item.end()) keys[key.name] = *found;
        });
    }
    return keys;
}

/// What an index shows of an item that it holds.
inline Json shown_by(const IndexSchema& index, const KeySchema& table, Json item) {
    if (index.projection == IndexProjection::all) return item;
    Json shown = keys_in(item, table, index.keys);
    for (const std::string& name : index.included) {
        if (const auto found = item.find(name); found != item.end()) shown[name] = std::move(*found);
    }
    return shown;
}

}  // namespace weir::detail
