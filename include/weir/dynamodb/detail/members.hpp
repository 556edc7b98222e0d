#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weir/core/detail/text.hpp>
#include <weir/dynamodb/detail/fault.hpp>
#include <weir/dynamodb/handler.hpp>
#include <weir/json_forms/detail/whole_numbers.hpp>
#include <weir/policies/detail/json_codec.hpp>

namespace weir::detail::dynamo {

/// The answer to a JSON value of another type than the model's.
inline Fault wrong_type(const Json& value, std::string_view wanted) {
    constexpr std::string_view code = "SerializationException";
    if (value.is_object()) return {code, "Start of structure or map found where not expected"};
    if (value.is_array()) return {code, ""};
    std::string_view kind = value.is_string() ? "STRING_VALUE" : "NUMBER_VALUE";
    if (value.is_null()) kind = "NULL_VALUE";
    if (value.is_boolean()) kind = value.get<bool>() ? "TRUE_VALUE" : "FALSE_VALUE";
    return {code, fmt::format("{} cannot be converted to {}", kind, wanted)};
}

inline const std::string& text_of(const Json& value) {
    if (!value.is_string()) throw wrong_type(value, "String");
    return *value.get_ptr<const std::string*>();
}

inline const Json::object_t& map_of(const Json& value) {
    if (!value.is_object()) throw wrong_type(value, "Map");
    return *value.get_ptr<const Json::object_t*>();
}

inline const Json::array_t& list_of(const Json& value) {
    if (!value.is_array()) throw wrong_type(value, "List");
    return *value.get_ptr<const Json::array_t*>();
}

/// The position of `text` among an enum's names.
inline std::optional<std::size_t> index_in(std::span<const std::string_view> names, std::string_view text) {
    const auto found = std::find(names.begin(), names.end(), text);
    if (found == names.end()) return std::nullopt;
    return static_cast<std::size_t>(found - names.begin());
}

/// One structure of a request, which must outlive it. A null member is an absent one.
class Members {
public:
    /// Refuses, by name, any member that is not `known`.
    Members(const Json& object, std::initializer_list<std::string_view> known) : members_{&map_of(object)} {
        for (const auto& [name, value] : *members_) {
            if (value.is_null() || std::find(known.begin(), known.end(), name) != known.end()) continue;
            throw unsupported(fmt::format("The request member {}", cut_text(name, 100)));
        }
    }

    [[nodiscard]] const Json* find(const std::string& name) const {
        const auto found = members_->find(name);
        return found == members_->end() || found->second.is_null() ? nullptr : &found->second;
    }

    [[nodiscard]] bool has(const std::string& name) const { return find(name) != nullptr; }

    [[nodiscard]] const Json& required(std::string name) const {
        if (const Json* value = find(name)) return *value;
        name.front() = static_cast<char>(name.front() - 'A' + 'a');
        throw missing_member(name);
    }

    [[nodiscard]] std::optional<std::string> text(const std::string& name) const {
        if (const Json* value = find(name)) return text_of(*value);
        return std::nullopt;
    }

    [[nodiscard]] std::optional<std::int64_t> integer(const std::string& name) const {
        const Json* value = find(name);
        if (value == nullptr) return std::nullopt;
        if (const auto whole = whole_number(*value)) return whole;
        if (value->is_number_unsigned()) return seq_max;
        throw wrong_type(*value, "Integer");
    }

    [[nodiscard]] std::optional<bool> boolean(const std::string& name) const {
        const Json* value = find(name);
        if (value == nullptr) return std::nullopt;
        if (!value->is_boolean()) throw wrong_type(*value, "Boolean");
        return value->get<bool>();
    }

    /// One of `allowed`, the first by default.
    [[nodiscard]] std::string choice(const std::string& name, std::initializer_list<std::string_view> allowed) const {
        std::string chosen = text(name).value_or(std::string{*allowed.begin()});
        if (std::find(allowed.begin(), allowed.end(), chosen) != allowed.end()) return chosen;
        throw unsupported(fmt::format("This value of {}", name));
    }

private:
    const Json::object_t* members_;
};

/// A request's body, bounded in size and depth before it is parsed.
inline Json parse_body(std::string_view body) {
    constexpr std::size_t depth_max = 100;
    require_within(body.size(), DynamoDbHandler::body_bytes_max, "bytes in the request");
    require_within(json_text_depth(body), depth_max, "levels of nesting in the request");
    Json request = Json::parse(body.data(), body.data() + body.size(), nullptr, false);
    if (!request.is_object() || body.find('\0') != std::string_view::npos) {
        throw Fault{"SerializationException", "The body is not a JSON object"};
    }
    static constexpr std::array<std::string_view, 3> integers{"Limit", "ReadCapacityUnits", "WriteCapacityUnits"};
    settle_integers(request, body, {integers});
    return request;
}

}  // namespace weir::detail::dynamo
