#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weir/changes/detail/comparison.hpp>
#include <weir/dynamodb/detail/attributes.hpp>
#include <weir/dynamodb/detail/context.hpp>

// The library checks every key too. These checks come first, to refuse in the service's words.

namespace weir::detail::dynamo {

inline constexpr std::string_view key_mismatch = "The provided key element does not match the schema";

inline bool has_type_of(const KeyAttribute& key, const Json& value) {
    return type_name_of(value) == type_name(key.type);
}

inline void check_key_size(const KeySchema& keys, const KeyAttribute& key, const Json& value) {
    const std::size_t size = value_size(value);
    if (size == 0) {
        throw validation(fmt::format(
            "One or more parameter values are not valid. The AttributeValue for a key attribute cannot contain an "
            "empty {} value. Key: {}",
            key.type == KeyType::string ? "string" : "binary", key.name));
    }
    if (key == keys.partition && size > partition_key_bytes_max) {
        throw invalid("Size of hashkey has exceeded the maximum size limit of2048 bytes");
    }
    if (key != keys.partition && size > sort_key_bytes_max) {
        throw invalid("Aggregated size of all range keys has exceeded the size limit of 1024 bytes");
    }
}

/// A key has the key attributes and no others.
inline void check_key(const KeySchema& keys, const Json& given) {
    if (given.size() != (keys.sort ? 2U : 1U)) throw validation(std::string{key_mismatch});
    for (const KeyAttribute& key : key_attributes(keys)) {
        if (!given.contains(key.name) || !has_type_of(key, given[key.name]))
            throw validation(std::string{key_mismatch});
        check_key_size(keys, key, given[key.name]);
    }
}

inline void check_item(const KeySchema& keys, const Json& item) {
    for (const KeyAttribute& key : key_attributes(keys)) {
        if (!item.contains(key.name)) throw invalid(fmt::format("Missing the key {} in the item", key.name));
        if (!has_type_of(key, item[key.name])) {
            throw invalid(fmt::format("Type mismatch for key {} expected: {} actual: {}", key.name, type_name(key.type),
                                      type_name_of(item[key.name])));
        }
        check_key_size(keys, key, item[key.name]);
    }
}

/// `member` is "Item" or "Key".
inline void check_subject(const KeySchema& keys, std::string_view member, const Json& subject) {
    (member == "Item" ? check_item : check_key)(keys, subject);
}

}  // namespace weir::detail::dynamo
