#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <weir/json_forms/detail/whole_numbers.hpp>
#include <weir/ledger/detail/losses.hpp>

namespace weir::detail::forms {

/// Reads the fields of one JSON object. A null counts as an omitted field, except to `find` and `value`.
class Fields {
public:
    /// Refuses anything but an object whose fields are all `known`.
    Fields(const Json& object, std::string_view subject, std::initializer_list<std::string_view> known)
        : object_{object}, subject_{subject} {
        if (!object.is_object()) require(false, fmt::format("{} must be an object", subject));
        for (auto field = object.begin(); field != object.end(); ++field) {
            const std::string& name = field.key();
            if (std::find(known.begin(), known.end(), name) != known.end()) continue;
            // A long name is more likely a misplaced record than a misspelt field.
            const bool is_shown = name.size() <= 18 && is_utf8(name) && name.find('\0') == std::string::npos;
            require(false, fmt::format("{} has an unknown field{}", subject, is_shown ? " '" + name + "'" : ""));
        }
    }

    [[nodiscard]] const Json* find(const char* name) const {
        const auto found = object_.find(name);
        return found == object_.end() ? nullptr : &*found;
    }

    [[nodiscard]] const Json* given(const char* name) const {
        const Json* found = find(name);
        return found == nullptr || found->is_null() ? nullptr : found;
    }

    /// Any value, null included.
    [[nodiscard]] const Json& value(const char* name) const {
        const Json* found = find(name);
        if (found == nullptr) require(false, fmt::format("{} needs the field '{}'", subject_, name));
        return *found;
    }

    [[nodiscard]] std::string text(const char* name) const { return as_text(value(name), name, "a string"); }

    [[nodiscard]] std::optional<std::string> optional_text(const char* name) const {
        if (given(name) == nullptr) return std::nullopt;
        return text(name);
    }

    [[nodiscard]] std::optional<std::int64_t> integer(const char* name) const {
        const Json* found = given(name);
        if (found == nullptr) return std::nullopt;
        const std::optional<std::int64_t> whole = whole_number(*found);
        expect(whole.has_value(), name, "a signed 64-bit integer");
        return whole;
    }

    [[nodiscard]] std::optional<bool> flag(const char* name) const {
        const Json* found = given(name);
        if (found == nullptr) return std::nullopt;
        expect(found->is_boolean(), name, "true or false");
        return found->get<bool>();
    }

    [[nodiscard]] std::optional<Tags> tags(const char* name) const {
        const Json* found = given(name);
        if (found == nullptr) return std::nullopt;
        expect(found->is_array(), name, "a list of strings");
        Tags list;
        for (const Json& tag : *found) list.push_back(as_text(tag, name, "a list of strings"));
        return list;
    }

    [[nodiscard]] Headers headers(const char* name) const {
        Headers map;
        const Json* found = given(name);
        if (found == nullptr) return map;
        expect(found->is_object(), name, "an object of strings");
        for (auto header = found->begin(); header != found->end(); ++header) {
            map.emplace(header.key(), as_text(*header, name, "an object of strings"));
        }
        return map;
    }

    void expect(bool condition, const char* name, std::string_view shape) const {
        if (!condition) require(false, fmt::format("'{}' of {} must be {}", name, subject_, shape));
    }

private:
    [[nodiscard]] std::string as_text(const Json& json, const char* name, std::string_view shape) const {
        expect(json.is_string(), name, shape);
        return *json.get_ptr<const std::string*>();
    }

    const Json& object_;
    std::string_view subject_;
};

}  // namespace weir::detail::forms
