#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/text.hpp>
#include <weir/dynamodb/detail/library_faults.hpp>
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

/// A member as the service's messages spell it, with a small first letter.
inline std::string model_name(std::string_view member) {
    return static_cast<char>(member.front() - 'A' + 'a') + std::string{member.substr(1)};
}

/// One structure of a request, which must outlive it. A null member is an absent one.
class Members {
public:
    /// Refuses, by name, any member that is not `known`.
    Members(const Json& object, std::initializer_list<std::string_view> known)
        : members_{&map_of(object)}, known_{known} {
        for (const auto& [name, value] : *members_) {
            if (value.is_null() || knows(name)) continue;
            throw unsupported(fmt::format("The request member {}", cut_text(name, 100)));
        }
    }

    [[nodiscard]] bool knows(std::string_view name) const { return index_in(known_, name).has_value(); }

    [[nodiscard]] const Json* find(std::string_view name) const {
        const auto found = members_->find(name);
        return found == members_->end() || found->second.is_null() ? nullptr : &found->second;
    }

    [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }

    [[nodiscard]] const Json& required(std::string_view name) const {
        if (const Json* value = find(name)) return *value;
        throw missing_member(model_name(name));
    }

    /// Empty if it is absent.
    [[nodiscard]] const Json::array_t& list(std::string_view name) const {
        static const Json::array_t none;
        const Json* value = find(name);
        return value == nullptr ? none : list_of(*value);
    }

    /// Likewise.
    [[nodiscard]] const Json::object_t& map(std::string_view name) const {
        static const Json::object_t none;
        const Json* value = find(name);
        return value == nullptr ? none : map_of(*value);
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

    /// One of `allowed`, or `otherwise` if it is absent.
    [[nodiscard]] std::string choice(std::string_view name, std::initializer_list<std::string_view> allowed,
                                     std::string_view otherwise = {}) const {
        const Json* value = find(name);
        if (value == nullptr) return std::string{otherwise};
        if (index_in(allowed, text_of(*value))) return text_of(*value);
        throw not_in_enum(model_name(name), text_of(*value), allowed);
    }

private:
    const Json::object_t* members_;
    std::vector<std::string_view> known_;
};

/// The name and the content of a structure's only member.
inline std::pair<std::string_view, const Json*> only_member(const Json& element,
                                                            std::initializer_list<std::string_view> names) {
    const Members members{element, names};
    std::pair<std::string_view, const Json*> only{};
    int count = 0;
    for (const std::string_view name : names) {
        const Json* content = members.find(std::string{name});
        if (content == nullptr) continue;
        only = {name, content};
        ++count;
    }
    if (count != 1) throw invalid("Each element of the request must hold exactly one action");
    return only;
}

/// A request's body, bounded in size and depth before it is parsed.
inline Json parse_body(std::string_view body) {
    constexpr std::size_t depth_max = 100;
    require_within(body.size(), DynamoDbHandler::body_bytes_max, "bytes in the request");
    require_within(json_text_depth(body), depth_max, "levels of nesting in the request");
    Json request = Json::parse(body.data(), body.data() + body.size(), nullptr, false);
    if (!request.is_object() || body.find('\0') != std::string_view::npos) {
        throw Fault{"SerializationException", "The body is not a JSON object"};
    }
    static constexpr std::array<std::string_view, 5> integers{"Limit", "Segment", "TotalSegments", "ReadCapacityUnits",
                                                              "WriteCapacityUnits"};
    settle_integers(request, body, {integers});
    return request;
}

}  // namespace weir::detail::dynamo
