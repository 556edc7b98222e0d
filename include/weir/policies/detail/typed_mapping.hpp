#pragma once

#include <boost/hana/accessors.hpp>
#include <boost/hana/concept/struct.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/pair.hpp>
#include <boost/hana/string.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weir/core/detail/micros.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/policies/detail/json_text.hpp>

/// How Boost.Hana structs and their members map to JSON and back.
namespace weir::detail::typed {

/// A struct may hold a vector of itself, and the mapping recurses.
inline constexpr std::size_t nesting_max = 512;

constexpr bool are_distinct_names(std::initializer_list<std::string_view> names) {
    return std::all_of(names.begin(), names.end(), [&](std::string_view name) {
        return !name.empty() && std::count(names.begin(), names.end(), name) == 1;
    });
}

template <class T, class... Candidates>
concept OneOf = (std::same_as<T, Candidates> || ...);

template <class T>
concept Integer = OneOf<T, signed char, short, int, long, long long, unsigned char, unsigned short, unsigned,
                        unsigned long, unsigned long long>;

/// Only an enum with a fixed underlying type can hold every number of that type.
template <class T>
concept Enum = std::is_enum_v<T> && Integer<std::underlying_type_t<T>> && requires { T{std::underlying_type_t<T>{}}; };

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept Vector = std::same_as<T, std::vector<typename T::value_type>>;

template <class T>
concept Map = std::same_as<typename T::key_type, std::string> &&
              requires(T& map, const std::string& key) { map.try_emplace(key); };

template <class T>
concept Struct = boost::hana::Struct<T>::value && std::default_initializable<T>;

template <class Owner, class Accessor>
using MemberOf =
    std::remove_reference_t<decltype(boost::hana::second(std::declval<Accessor>())(std::declval<Owner&>()))>;

/// Whether `T` has a JSON form. `Enclosing` are the structs on the way to it, which end a type's recursion.
template <class T, class... Enclosing>
constexpr bool is_mapped() {
    if constexpr (OneOf<T, bool, float, double, std::string, Timestamp, Uuid, Json, Enclosing...> || Integer<T> ||
                  Enum<T>) {
        return true;
    } else if constexpr (Optional<T>) {
        // Both have a null of their own, which could not be told from an empty optional.
        using Value = typename T::value_type;
        return !Optional<Value> && !std::same_as<Value, Json> && is_mapped<Value, Enclosing...>();
    } else if constexpr (Vector<T>) {
        return is_mapped<typename T::value_type, Enclosing...>();
    } else if constexpr (Map<T>) {
        return is_mapped<typename T::mapped_type, Enclosing...>();
    } else if constexpr (Struct<T> && !std::is_const_v<T>) {
        return boost::hana::unpack(boost::hana::accessors<T>(), []<class... Accessors>(Accessors...) {
            return (is_mapped<MemberOf<T, Accessors>, T, Enclosing...>() && ...);
        });
    } else {
        return false;
    }
}

/// Where in an event a value is. A map's keys are part of the record, so a path shows every element as "[]".
struct Path {
    const Path* parent = nullptr;
    std::string_view name{};
    std::size_t depth = 0;

    [[nodiscard]] Path then(std::string_view member) const { return {this, member, depth + 1}; }

    [[noreturn]] void fail(Errc code, std::string_view problem) const {
        std::string text;
        for (const Path* at = this; at->parent != nullptr; at = at->parent) {
            text.insert(0, at->name.empty() ? "[]" : "." + std::string{at->name});
        }
        text.insert(0, "$");
        throw Error{code, fmt::format("{} {}", text, problem), {{"field", text}}};
    }

    void expect(bool condition, std::string_view problem) const {
        if (!condition) fail(Errc::codec_mismatch, problem);
    }
};

template <class T>
Json write(const T& value, const Path& path) {
    if (path.depth > nesting_max) require_within(path.depth, nesting_max, "levels of nesting in the event");
    if constexpr (std::same_as<T, Json>) {
        validate_json(value, nesting_max);  // copying it recurses
        return value;
    } else if constexpr (std::same_as<T, Timestamp>) {
        const std::string text = format_time(value);
        if (parse_time(text) != value) path.fail(Errc::invalid_argument, "is outside the years 0 to 9999");
        return text;
    } else if constexpr (std::same_as<T, Uuid>) {
        return to_string(value);
    } else if constexpr (Enum<T>) {
        return static_cast<std::underlying_type_t<T>>(value);
    } else if constexpr (Optional<T>) {
        return value ? typed::write(*value, path) : Json();
    } else if constexpr (Vector<T>) {
        Json array = Json::array();
        for (const auto& element : value) array.push_back(typed::write<typename T::value_type>(element, path.then("")));
        return array;
    } else if constexpr (Map<T>) {
        Json object = Json::object();
        for (const auto& [key, element] : value) object[key] = typed::write(element, path.then(""));
        return object;
    } else if constexpr (Struct<T>) {
        Json object = Json::object();
        boost::hana::for_each(boost::hana::accessors<T>(), [&](auto accessor) {
            const char* name = boost::hana::first(accessor).c_str();
            Json member = typed::write(boost::hana::second(accessor)(value), path.then(name));
            if (!Optional<MemberOf<T, decltype(accessor)>> || !member.is_null()) object[name] = std::move(member);
        });
        return object;
    } else {
        return value;
    }
}

template <class T>
T read_number(const Json& json, const Path& path) {
    if constexpr (Integer<T>) {
        path.expect(json.is_number_integer(), "is not a whole number");
        path.expect(json.is_number_unsigned() ? std::in_range<T>(json.get<std::uint64_t>())
                                              : std::in_range<T>(json.get<std::int64_t>()),
                    "is out of range");
    } else {
        path.expect(json.is_number(), "is not a number");
        path.expect(std::abs(json.get<double>()) <= std::numeric_limits<T>::max(), "is out of range");
    }
    return json.get<T>();
}

inline std::string read_string(Json& json, const Path& path) {
    path.expect(json.is_string(), "is not a string");
    return std::move(*json.get_ptr<std::string*>());
}

/// Takes the strings out of `json`.
template <class T>
T read(Json& json, const Path& path) {
    path.expect(path.depth <= nesting_max, "is nested too deep");
    T value = T();
    if constexpr (std::same_as<T, Json>) {
        value = std::move(json);
    } else if constexpr (std::same_as<T, bool>) {
        path.expect(json.is_boolean(), "is not true or false");
        value = json.get<bool>();
    } else if constexpr (std::same_as<T, std::string>) {
        value = read_string(json, path);
    } else if constexpr (std::same_as<T, Timestamp>) {
        const auto time = parse_time(read_string(json, path));
        path.expect(time.has_value(), "is not an RFC 3339 time");
        value = *time;
    } else if constexpr (std::same_as<T, Uuid>) {
        const auto id = parse_uuid(read_string(json, path));
        path.expect(id.has_value(), "is not a UUID");
        value = *id;
    } else if constexpr (Enum<T>) {
        value = T{read_number<std::underlying_type_t<T>>(json, path)};
    } else if constexpr (Optional<T>) {
        if (!json.is_null()) value = typed::read<typename T::value_type>(json, path);
    } else if constexpr (Vector<T>) {
        path.expect(json.is_array(), "is not an array");
        for (Json& element : json) value.push_back(typed::read<typename T::value_type>(element, path.then("")));
    } else if constexpr (Map<T>) {
        path.expect(json.is_object(), "is not an object");
        for (auto element = json.begin(); element != json.end(); ++element) {
            value.try_emplace(element.key(), typed::read<typename T::mapped_type>(*element, path.then("")));
        }
    } else if constexpr (Struct<T>) {
        path.expect(json.is_object(), "is not an object");
        boost::hana::for_each(boost::hana::accessors<T>(), [&](auto accessor) {
            using Member = MemberOf<T, decltype(accessor)>;
            const char* name = boost::hana::first(accessor).c_str();
            const auto found = json.find(name);
            path.then(name).expect(Optional<Member> || found != json.end(), "is missing");
            boost::hana::second(accessor)(value) =
                found == json.end() ? Member() : typed::read<Member>(*found, path.then(name));
        });
    } else {
        value = read_number<T>(json, path);
    }
    return value;
}

}  // namespace weir::detail::typed
