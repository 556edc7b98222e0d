#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/detail/base64.hpp>
#include <weir/changes/detail/decimal.hpp>
#include <weir/changes/item.hpp>
#include <weir/policies/detail/json_codec.hpp>

namespace weir::detail {

/// Bounds the recursion of everything that walks an item.
inline constexpr std::size_t item_depth_max = 128;

/// The name of a tagged value's one member; empty for any other value.
inline std::string_view value_tag(const Json& value) {
    if (!value.is_object() || value.size() != 1) return {};
    const std::string& name = value.get_ptr<const Json::object_t*>()->begin()->first;
    for (const std::string_view tag : {"$N", "$B", "$SS", "$NS", "$BS", "$M"}) {
        if (name == tag) return tag;
    }
    return {};
}

inline Json tagged_value(std::string_view tag, Json content) {
    Json value = Json::object();
    value[std::string{tag}] = std::move(content);
    return value;
}

inline bool is_set_value(const Json& value) { return value_tag(value).size() == 3; }
inline bool is_number_value(const Json& value) { return value.is_number() || value_tag(value) == "$N"; }

inline const std::string& tagged_text(const Json& content) {
    require(content.is_string(), "a $N or $B value, and each member of a set, must be a string");
    return *content.get_ptr<const std::string*>();
}

/// Requires `is_number_value`.
inline Decimal decimal_of(const Json& value) {
    if (value.is_number_unsigned()) return Decimal::parse(std::to_string(value.get<std::uint64_t>()));
    if (value.is_number_integer()) return Decimal::parse(std::to_string(value.get<std::int64_t>()));
    return value.is_number() ? Decimal::parse(value.dump()) : Decimal::parse(tagged_text(value.front())).checked();
}

/// A JSON number where that loses nothing, and "$N" otherwise.
inline Json number_value(const Decimal& number) {
    std::string text = number.text();
    Json plain = Json::parse(text);
    if (plain.is_number_integer() || decimal_of(plain) == number) return plain;
    return tagged_value("$N", std::move(text));
}

inline std::size_t binary_size(const Json& content) {
    const auto bytes = from_base64(tagged_text(content));
    require(bytes.has_value(), "a binary value is not standard, padded base64");
    return bytes->size();
}

inline void canonicalize_set(std::string_view tag, Json& members) {
    require(members.is_array() && !members.empty(), "a set must be a list with at least one member");
    for (Json& member : members) {
        const std::string& text = tagged_text(member);
        if (tag == "$BS") binary_size(member);
        if (tag == "$NS") member = Decimal::parse(text).checked().text();
    }
    auto& list = *members.get_ptr<Json::array_t*>();
    std::sort(list.begin(), list.end());
    require(std::adjacent_find(list.begin(), list.end()) == list.end(), "a set contains duplicates");
}

inline void canonicalize_value(Json& value) {
    const std::string_view tag = value_tag(value);
    if (tag.empty() && value.is_structured()) {
        for (Json& member : value) canonicalize_value(member);
    } else if (tag == "$M") {
        require(value.front().is_object(), "a $M value must be an object");
        for (Json& member : value.front()) canonicalize_value(member);
        if (value_tag(value.front()).empty()) value = Json(std::move(value.front()));
    } else if (tag == "$N") {
        value = number_value(decimal_of(value));
    } else if (tag == "$B") {
        binary_size(value.front());
    } else if (!tag.empty()) {
        canonicalize_set(tag, value.front());
    } else if (value.is_number_float()) {
        const double number = *value.get_ptr<const double*>();
        if (std::trunc(number) == number && std::abs(number) < 2e19) value = number_value(decimal_of(value));
    }
}

/// A copy of named attributes, such as an item or a key, in canonical form. Throws for a bad shape.
inline Json canonical_attributes(const Json& attributes, std::string_view subject, const Limits& limits) {
    if (!attributes.is_object()) require(false, fmt::format("{} must be a JSON object", subject));
    if (validate_json(attributes, std::min(limits.json_depth, item_depth_max)) > limits.record_bytes) {
        require_within(json_text_size(attributes), limits.record_bytes, "bytes in the record");
    }
    require(!attributes.contains(""), "an attribute's name is empty");
    Json canonical = attributes;
    for (Json& value : canonical) canonicalize_value(value);
    return canonical;
}

inline std::size_t number_size(const Decimal& number) { return ((number.digits.size() + 1) / 2) + 1; }

inline std::size_t item_size(const Json& attributes);

inline std::size_t value_size(const Json& value) {
    if (value.is_string()) return tagged_text(value).size();
    if (is_number_value(value)) return number_size(decimal_of(value));
    if (!value.is_structured()) return 1;
    const std::string_view tag = value_tag(value);
    if (tag == "$B") return binary_size(value.front());
    const Json& content = tag.empty() ? value : value.front();
    if (content.is_object()) return 3 + content.size() + item_size(content);
    std::size_t size = tag.empty() ? 3 + content.size() : 0;
    for (const Json& member : content) {
        if (tag == "$NS") {
            size += number_size(Decimal::parse(tagged_text(member)));
        } else {
            size += tag == "$BS" ? binary_size(member) : value_size(member);
        }
    }
    return size;
}

/// The size of an item or a key as DynamoDB counts it; 0 for null.
inline std::size_t item_size(const Json& attributes) {
    if (!attributes.is_object()) return 0;
    std::size_t size = 0;
    for (const auto& [name, value] : *attributes.get_ptr<const Json::object_t*>()) {
        size += name.size() + value_size(value);
    }
    return size;
}

inline void require_item_size(std::size_t size, std::size_t bytes_max) {
    require_rule_within("item_size", size, bytes_max, "bytes in the item");
}

/// Reads a stored item or key.
inline Json parse_item(std::string_view text) {
    if (nests_deeper_than(text, item_depth_max)) throw Error{Errc::corrupt, "a stored item is nested too deeply"};
    Json item = parse_json(text, Errc::corrupt);
    if (!item.is_object()) throw Error{Errc::corrupt, "a stored item is not a JSON object"};
    return item;
}

}  // namespace weir::detail
