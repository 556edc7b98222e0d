#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/comparison.hpp>
#include <weir/changes/detail/item.hpp>
#include <weir/changes/values.hpp>
#include <weir/core/detail/digest.hpp>
#include <weir/storage/head.hpp>

namespace weir::detail {

inline constexpr std::size_t partition_key_bytes_max = 2'048;
inline constexpr std::size_t sort_key_bytes_max = 1'024;

constexpr bool is_table_name(std::string_view name) {
    const auto allowed = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '.' || c == '-';
    };
    return name.size() >= 3 && name.size() <= 255 && std::all_of(name.begin(), name.end(), allowed);
}

inline Address table_address(std::string_view name) {
    require(is_table_name(name), "a table's name is 3 to 255 of A-Z a-z 0-9 _ . -");
    return {Space::table, {}, std::string{name}};
}

/// The partition key, then the sort key if there is one.
inline std::vector<KeyAttribute> key_attributes(const KeySchema& keys) {
    if (keys.sort) return {keys.partition, *keys.sort};
    return {keys.partition};
}

inline void validate_key_schema(const KeySchema& keys) {
    for (const KeyAttribute& key : key_attributes(keys)) {
        require(!key.name.empty(), "a key attribute's name is empty");
        validate_name(key.name, "key attribute's name", 255);
        require(key.type <= KeyType::binary, "a key attribute's type is unknown");
    }
    require(!keys.sort || keys.sort->name != keys.partition.name, "the partition key and the sort key have one name");
}

inline bool has_key_type(const Json& value, KeyType type) {
    if (type == KeyType::string) return value.is_string();
    return type == KeyType::number ? is_number_value(value) : value_tag(value) == "$B";
}

inline std::string_view type_in_words(KeyType type) { return type_words.at(static_cast<std::size_t>(type)); }

/// What to say of a value that has not the key's type.
inline std::string key_type_flaw(const Json& value, KeyType type) {
    return fmt::format("must be {}, not {}", type_in_words(type), type_in_words(value));
}

inline const Json& key_value(const Json& item, const KeyAttribute& key, std::size_t bytes_max) {
    const auto found = item.find(key.name);
    if (found == item.end()) require(false, fmt::format("the key attribute '{}' is missing", key.name));
    if (!has_key_type(*found, key.type))
        require(false, fmt::format("the key attribute '{}' {}", key.name, key_type_flaw(*found, key.type)));
    const std::size_t size = value_size(*found);
    if (size == 0) require(false, fmt::format("the key attribute '{}' is empty", key.name));
    require_within(size, bytes_max, "bytes in a key attribute");
    return *found;
}

/// The key attributes of a canonical item, checked against the schema.
inline Json key_of(const KeySchema& keys, const Json& item) {
    Json key = Json::object();
    key[keys.partition.name] = key_value(item, keys.partition, partition_key_bytes_max);
    if (keys.sort) key[keys.sort->name] = key_value(item, *keys.sort, sort_key_bytes_max);
    return key;
}

/// A caller's key in canonical form. It must hold the key attributes and no others.
inline Json checked_key(const KeySchema& keys, const Json& given, const Limits& limits) {
    Json key = key_of(keys, canonical_attributes(given, "a key", limits));
    if (key.size() == given.size()) return key;
    const std::string sort = keys.sort ? fmt::format(" and '{}'", keys.sort->name) : "";
    throw Error{Errc::invalid_argument,
                fmt::format("the key holds an attribute that is not part of the table's key: give only '{}'{}",
                            keys.partition.name, sort)};
}

/// A key's value as JSON, or as '#' and a digest when it is long.
inline std::string name_part(const Json& value) {
    constexpr std::size_t plain_bytes_max = 250;
    std::string text = value.dump();
    return text.size() <= plain_bytes_max ? text : '#' + to_hex(digest(text));
}

/// The name of an item's head: a part for each key value, with a tab between.
inline std::string item_name(const KeySchema& keys, const Json& key) {
    const auto part = [&](const KeyAttribute& attribute) { return name_part(key[attribute.name]); };
    return keys.sort ? part(keys.partition) + '\t' + part(*keys.sort) : part(keys.partition);
}

/// Where the item with this checked key is stored.
inline Address item_address(const Uuid& table_id, const KeySchema& keys, const Json& key) {
    return {Space::item, to_string(table_id), item_name(keys, key)};
}

/// The key that an item's name spells out, or null if part of it was shortened.
inline Json key_in_name(const KeySchema& keys, std::string_view name) {
    Json key = Json::object();
    for (const KeyAttribute& attribute : key_attributes(keys)) {
        if (name.starts_with('#')) return nullptr;
        const std::string_view part = name.substr(0, name.find('\t'));
        key[attribute.name] = parse_json(part, Errc::corrupt);
        name.remove_prefix(std::min(name.size(), part.size() + 1));
    }
    return key;
}

/// Chooses an item's shard, from its partition key alone.
inline std::uint32_t partition_hash(std::string_view name) {
    std::uint32_t hash = 0;
    for (const char byte : digest(name.substr(0, name.find('\t'))).substr(0, 4)) {
        hash = (hash << 8U) | static_cast<unsigned char>(byte);
    }
    return hash;
}

/// The `kind` of each shard record about this item, so that an erasure finds them without decoding any.
inline std::string item_fingerprint(std::string_view name) { return to_hex(digest(name).substr(0, 12)); }

}  // namespace weir::detail
