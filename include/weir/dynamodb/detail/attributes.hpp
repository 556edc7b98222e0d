#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include <weir/changes/detail/item.hpp>
#include <weir/dynamodb/detail/members.hpp>

// Between DynamoDB's typed attribute values and the library's items.

namespace weir::detail::dynamo {

inline constexpr std::size_t attribute_depth_max = 32;

inline Json item_from_wire(const Json& attributes, std::size_t depth = 1);

/// What is left to check, such as duplicates in a set, is checked when the value is written.
inline Json value_from_wire(const Json& typed, std::size_t depth = 1) {
    if (depth > attribute_depth_max) throw validation("Nesting Levels have exceeded supported limits");
    const Json::object_t& members = map_of(typed);
    if (members.size() != 1) throw invalid("An AttributeValue must contain exactly one of the supported datatypes");
    const auto& [type, content] = *members.begin();
    if (type == "S") return text_of(content);
    if (type == "N") return exact_number(text_of(content));
    if (type == "B" || type == "SS" || type == "NS" || type == "BS") return tagged_value("$" + type, content);
    if (type == "BOOL" || type == "NULL") {
        if (!content.is_boolean()) throw wrong_type(content, "Boolean");
        if (type == "BOOL") return content;
        if (!content.get<bool>()) throw invalid("Null attribute value types must have the value of true");
        return nullptr;
    }
    if (type == "L") {
        Json list = Json::array();
        for (const Json& element : list_of(content)) list.push_back(value_from_wire(element, depth + 1));
        return list;
    }
    if (type != "M") throw invalid("An AttributeValue must contain exactly one of the supported datatypes");
    Json map = item_from_wire(content, depth + 1);
    if (value_tag(map).empty()) return map;
    return tagged_value("$M", std::move(map));
}

inline Json item_from_wire(const Json& attributes, std::size_t depth) {
    Json item = Json::object();
    for (const auto& [name, typed] : map_of(attributes)) item[name] = value_from_wire(typed, depth);
    return item;
}

inline Json item_to_wire(const Json& item);

inline Json value_to_wire(const Json& value) {
    if (value.is_string()) return tagged_value("S", value);
    if (value.is_number()) return tagged_value("N", decimal_of(value).text());
    if (value.is_boolean()) return tagged_value("BOOL", value);
    if (value.is_null()) return tagged_value("NULL", true);
    if (value.is_array()) {
        Json list = Json::array();
        for (const Json& element : value) list.push_back(value_to_wire(element));
        return tagged_value("L", std::move(list));
    }
    const std::string_view tag = value_tag(value);
    if (tag.empty() || tag == "$M") return tagged_value("M", item_to_wire(tag.empty() ? value : value.front()));
    return tagged_value(tag.substr(1), value.front());
}

inline Json item_to_wire(const Json& item) {
    Json attributes = Json::object();
    for (const auto& [name, value] : map_of(item)) attributes[name] = value_to_wire(value);
    return attributes;
}

}  // namespace weir::detail::dynamo
