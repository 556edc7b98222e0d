#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <weir/changes/detail/paths.hpp>

// What a condition can ask of canonical values.

namespace weir::detail {

/// DynamoDB's names, in the order of AttributeType.
inline constexpr std::array<std::string_view, 10> type_names{"S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS"};

inline std::string_view type_name_of(const Json& value) {
    if (value.is_string()) return "S";
    if (value.is_number()) return "N";
    if (value.is_boolean()) return "BOOL";
    if (value.is_null()) return "NULL";
    if (value.is_array()) return "L";
    const std::string_view tag = value_tag(value);
    return tag.empty() ? "M" : tag.substr(1);
}

/// For messages, in the same order.
inline constexpr std::array<std::string_view, 10> type_words{
    "a string", "a number", "a binary",         "a boolean",        "null",
    "a list",   "a map",    "a set of strings", "a set of numbers", "a set of binaries"};

inline std::string_view type_in_words(const Json& value) {
    const auto* const name = std::find(type_names.begin(), type_names.end(), type_name_of(value));
    return type_words.at(static_cast<std::size_t>(name - type_names.begin()));
}

/// Texts are compared because JSON's own equality rounds a large integer to meet a double.
inline bool same_value(const Json& a, const Json& b) { return a == b && (a.is_string() || a.dump() == b.dump()); }

/// Requires a binary.
inline std::string bytes_of(const Json& value) { return from_base64(tagged_text(value.front())).value_or(""); }

/// All of a binary's bytes, or more than `other` has: enough to compare them, at the cost of the shorter.
inline std::string bytes_against(const Json& value, const Json& other) {
    return from_base64(std::string_view{tagged_text(value.front())}.substr(0, tagged_text(other.front()).size() + 4))
        .value_or("");
}

/// Unordered unless both are strings, both numbers or both binaries.
inline std::partial_ordering compare_values(const Json& a, const Json& b) {
    const std::string_view type = type_name_of(a);
    if (type != type_name_of(b)) return std::partial_ordering::unordered;
    if (type == "S") return tagged_text(a) <=> tagged_text(b);
    if (type == "N") return decimal_of(a).compare(decimal_of(b));
    if (type == "B") return bytes_against(a, b) <=> bytes_against(b, a);
    return std::partial_ordering::unordered;
}

inline bool value_begins_with(const Json& whole, const Json& prefix) {
    if (whole.is_string() && prefix.is_string()) return tagged_text(whole).starts_with(tagged_text(prefix));
    return value_tag(whole) == "$B" && value_tag(prefix) == "$B" &&
           bytes_against(whole, prefix).starts_with(bytes_against(prefix, whole));
}

/// `find` can take the product of the two lengths, under an item's lock.
inline bool has_part(std::string_view whole, std::string_view part) {
    return part.empty() || ::memmem(whole.data(), whole.size(), part.data(), part.size()) != nullptr;
}

inline bool value_contains(const Json& whole, const Json& part) {
    if (whole.is_array()) {
        return std::any_of(whole.begin(), whole.end(), [&](const Json& element) { return same_value(element, part); });
    }
    const std::string_view outer = type_name_of(whole);
    const std::string_view inner = type_name_of(part);
    if (outer == "S" && inner == "S") return has_part(tagged_text(whole), tagged_text(part));
    if (outer == "B" && inner == "B") return has_part(bytes_of(whole), bytes_of(part));
    if (!is_set_value(whole) || outer.substr(0, 1) != inner) return false;
    const Json member = inner == "N" ? Json(decimal_of(part).text()) : (inner == "B" ? part.front() : part);
    return std::binary_search(whole.front().begin(), whole.front().end(), member);
}

inline std::optional<std::size_t> length_of(const Json& value) {
    if (value.is_string()) {
        std::size_t units = 0;
        for (const char byte : tagged_text(value)) {
            const auto bits = static_cast<unsigned char>(byte);
            if ((bits & 0xC0U) != 0x80U) units += bits >= 0xF0U ? 2 : 1;
        }
        return units;
    }
    if (value_tag(value) == "$B") return binary_size(value.front());
    if (is_set_value(value)) return value.front().size();
    if (const Json* container = container_in(value)) return container->size();
    return std::nullopt;
}

}  // namespace weir::detail
