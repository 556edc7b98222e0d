#pragma once

#include <string>

#include <weir/dynamodb/detail/attributes.hpp>

// The text of `item_to_wire(item)`, written at once. To build and free that tree took most of a page's time.

namespace weir::detail::dynamo {

/// Requires UTF-8.
inline void append_quoted(std::string& out, const std::string& text) {
    unsigned escapes = 0;
    for (const char c : text) escapes += (static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\') ? 1U : 0U;
    if (escapes > 0) {
        out += Json(text).dump();
    } else {
        out.append(1, '"').append(text).push_back('"');
    }
}

inline void append_item(std::string& out, const Json& item) {
    out += '{';
    for (const auto& [name, value] : map_of(item)) {
        if (out.back() != '{') out += ',';
        append_quoted(out, name);
        if (value.is_string()) {
            append_quoted(out += R"(:{"S":)", text_of(value));
        } else if (value.is_number()) {
            out.append(R"(:{"N":")").append(decimal_of(value).text()).push_back('"');
        } else if (value.is_boolean()) {
            out += value.get<bool>() ? R"(:{"BOOL":true)" : R"(:{"BOOL":false)";
        } else if (value.is_object() && value_tag(value).empty()) {
            append_item(out += R"(:{"M":)", value);
        } else {
            out.append(":").append(value_to_wire(value).dump()).pop_back();
        }
        out += '}';
    }
    out += '}';
}

}  // namespace weir::detail::dynamo
