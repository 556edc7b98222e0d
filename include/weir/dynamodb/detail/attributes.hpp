#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <utility>

#include <weir/changes/detail/expressions.hpp>
#include <weir/changes/detail/item.hpp>
#include <weir/dynamodb/detail/members.hpp>

// Between DynamoDB's typed attribute values and the library's items.

namespace weir::detail::dynamo {

inline constexpr std::size_t attribute_depth_max = 32;

inline Json item_from_wire(const Json& attributes, std::size_t depth = 1);

inline Json number_from_wire(const Json& text) {
    try {
        return exact_number(text_of(text));
    } catch (const Error& error) {
        if (error.details().contains("rule")) throw fault_of(error);
        throw validation("The parameter cannot be converted to a numeric value");
    }
}

inline const Json& binary_from_wire(const Json& text) {
    if (!from_base64(text_of(text))) throw Fault{"SerializationException", "A binary value is not padded base64"};
    return text;
}

inline Json set_from_wire(const std::string& type, const Json::array_t& given) {
    if (given.empty() && type == "BS") throw invalid("Binary sets should not be empty");
    if (given.empty()) throw invalid(fmt::format("An {} set  may not be empty", type == "SS" ? "string" : "number"));
    std::set<std::string> members;
    for (const Json& member : given) {
        std::string text = type == "NS" ? decimal_of(number_from_wire(member)).text()
                                        : text_of(type == "BS" ? binary_from_wire(member) : member);
        if (!members.insert(std::move(text)).second) throw invalid("Input collection contains duplicates");
    }
    return tagged_value("$" + type, members);
}

/// The type and the content of an AttributeValue. A null member is an absent one.
inline const Json::object_t::value_type& typed_content(const Json& typed) {
    const auto refusal = [](std::string_view fault) {
        return validation(
            fmt::format("Supplied AttributeValue {}, must contain exactly one of the supported datatypes", fault));
    };
    const Json::object_t::value_type* only = nullptr;
    for (const auto& member : map_of(typed)) {
        if (member.second.is_null() || !index_in(type_names, member.first)) continue;
        if (std::exchange(only, &member) != nullptr) throw refusal("has more than one datatypes set");
    }
    if (only == nullptr) throw refusal("is empty");
    return *only;
}

/// In canonical form.
inline Json value_from_wire(const Json& typed, std::size_t depth = 1) {
    if (depth > attribute_depth_max) throw validation("Nesting Levels have exceeded supported limits");
    const auto& [type, content] = typed_content(typed);
    if (type == "S") return text_of(content);
    if (type == "N") return number_from_wire(content);
    if (type == "B") return tagged_value("$B", binary_from_wire(content));
    if (type == "SS" || type == "NS" || type == "BS") return set_from_wire(type, list_of(content));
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
    return container_value(item_from_wire(content, depth + 1));
}

inline TermPtr term_from_wire(const Json& typed) { return value_term(value_from_wire(typed)); }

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

/// Leaves out an item that is absent or empty.
inline Json response_with(const char* member, const Json& item) {
    return item.empty() ? Json::object() : tagged_value(member, item_to_wire(item));
}

}  // namespace weir::detail::dynamo
