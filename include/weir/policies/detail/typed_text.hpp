#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/policies/detail/typed_mapping.hpp>
#include <weir/policies/detail/typed_members.hpp>

namespace weir::detail::typed {

/// Writes the text that JsonCodec makes of `typed::write`, without a tree of the whole.
class TextWriter {
public:
    /// Nothing, if the event is to be refused: the tree then says why.
    template <class Event>
    static std::optional<std::string> text_of(const Event& event, const Limits& limits) {
        try {
            TextWriter writer{limits};
            writer.put(event, 0);
            return std::move(writer.text_);
        } catch (const Error&) {
            return std::nullopt;
        }
    }

private:
    explicit TextWriter(const Limits& limits) : limits_{limits} {}

    void append(std::string_view part) {
        require(part.size() <= limits_.record_bytes - text_.size(), "the event is too large");
        text_ += part;
    }

    void put_string(std::string_view text) {
        // No early exit, so that the compiler can look at many bytes at once.
        unsigned char unusual = 0;
        for (const unsigned char c : text) unusual |= (c < 0x20) | (c > 0x7F) | (c == '"') | (c == '\\');
        if (unusual != 0) return append(write_json(Json(text), limits_));
        append("\"");
        append(text);
        append("\"");
    }

    /// Writes a comma, unless the array or object has only begun.
    void separate() {
        if (text_.back() != '[' && text_.back() != '{') append(",");
    }

    template <class T>
    void put_member(std::string_view name, const T& value, std::size_t depth) {
        separate();
        put_string(name);
        append(":");
        put(value, depth + 1);
    }

    template <class T, std::size_t... places>
    void put_members(const T& owner, std::size_t depth, std::index_sequence<places...> /*all*/) {
        using All = Members<T>;
        [[maybe_unused]] const auto put_unless_empty = [&]<class Member>(std::string_view name, const Member& member) {
            if constexpr (Optional<Member>) {
                if (!member) return;
            }
            put_member(name, member, depth);
        };
        (put_unless_empty(All::names[All::stored[places]], All::template get<All::stored[places]>(owner)), ...);
    }

    template <class T>
    void put_container(const T& value, std::size_t depth) {
        require(depth < std::min(limits_.json_depth, nesting_max), "the event is too deep");
        append(Vector<T> ? "[" : "{");
        if constexpr (Vector<T>) {
            for (const auto& element : value) {
                separate();
                put<typename T::value_type>(element, depth + 1);
            }
        } else if constexpr (Map<T>) {
            std::vector<std::pair<std::string_view, const typename T::mapped_type*>> sorted;
            for (const auto& [key, element] : value) sorted.emplace_back(key, std::addressof(element));
            std::sort(sorted.begin(), sorted.end());
            for (const auto& [key, element] : sorted) put_member(key, *element, depth);
        } else {
            put_members(value, depth, std::make_index_sequence<Members<T>::count>{});
        }
        append(Vector<T> ? "]" : "}");
    }

    template <class T>
    void put(const T& value, std::size_t depth) {
        if constexpr (std::same_as<T, std::string>) {
            put_string(value);
        } else if constexpr (std::same_as<T, bool>) {
            append(value ? "true" : "false");
        } else if constexpr (Integer<T>) {
            append(fmt::format_int{+value}.c_str());
        } else if constexpr (Optional<T>) {
            value ? put(*value, depth) : append("null");
        } else if constexpr (Vector<T> || Map<T> || Struct<T>) {
            put_container(value, depth);
        } else {
            Limits rest = limits_;
            rest.json_depth -= depth;
            append(write_json(typed::write(value, {}), rest));
        }
    }

    const Limits& limits_;
    std::string text_;
};

}  // namespace weir::detail::typed
