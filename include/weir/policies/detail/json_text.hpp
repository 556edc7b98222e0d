#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <ostream>
#include <streambuf>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/names.hpp>
#include <weir/policies/detail/decoding.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir::detail {

inline constexpr std::string_view json_encoding = "json";

/// Refuses what JSON text cannot hold, and gives a lower bound on the size of that text. It walks without recursion,
/// because the writer that follows does recurse.
inline std::size_t validate_json(const Json& root, std::size_t depth_max, bool allow_binary = false) {
    std::vector<std::pair<Json::const_iterator, const Json*>> open;
    std::size_t size = 0;
    for (const Json* value = &root;;) {
        ++size;
        if (value->is_structured()) {
            require_within(open.size() + 1, depth_max, "levels of nesting in the JSON value");
            open.emplace_back(value->begin(), value);
        } else if (const auto* text = value->get_ptr<const std::string*>()) {
            require(is_utf8(*text), "a string in the JSON value is not valid UTF-8");
            size += text->size();
        } else if (value->is_number_float()) {
            require(std::isfinite(*value->get_ptr<const double*>()), "the JSON value holds NaN or an infinity");
        } else {
            require(!value->is_discarded(), "the JSON value is the result of a failed parse");
            require(allow_binary || !value->is_binary(), "the JSON value holds binary data");
        }
        while (!open.empty() && open.back().first == open.back().second->end()) open.pop_back();
        if (open.empty()) return size;
        auto& [member, parent] = open.back();
        if (parent->is_object()) {
            require(is_utf8(member.key()), "a member name in the JSON value is not valid UTF-8");
            size += member.key().size();
        }
        value = &*member;
        ++member;
    }
}

/// The size of a value's text, without keeping it.
inline std::size_t json_text_size(const Json& value) {
    struct Counter : std::streambuf {
        std::size_t size = 0;
        int_type overflow(int_type c) override {
            ++size;
            return c;
        }
        std::streamsize xsputn(const char* /*text*/, std::streamsize count) override {
            size += static_cast<std::size_t>(count);
            return count;
        }
    } counter;
    std::ostream out{&counter};
    out << value;
    return counter.size;
}

inline std::string write_json(const Json& value, const Limits& limits) {
    // What is plainly too large is measured, not written.
    const bool may_fit = validate_json(value, limits.json_depth) <= limits.record_bytes;
    std::string text = may_fit ? value.dump() : std::string{};
    require_within(may_fit ? text.size() : json_text_size(value), limits.record_bytes, "bytes in the record");
    return text;
}

/// How deep JSON text nests, without parsing it.
inline std::size_t json_text_depth(std::string_view text) {
    std::size_t depth = 0;
    std::size_t deepest = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        if (c == '"') {
            in_string = !in_string;
        } else if (in_string) {
            at += c == '\\' ? 1 : 0;
        } else if (c == '[' || c == '{') {
            deepest = std::max(deepest, ++depth);
        } else if ((c == ']' || c == '}') && depth > 0) {
            --depth;
        }
    }
    return deepest;
}

/// Most texts have too few brackets for that, which is quicker to find out.
inline bool nests_deeper_than(std::string_view text, std::size_t depth) {
    std::size_t brackets = 0;
    for (const char bracket : {'[', '{'}) {
        for (auto at = text.find(bracket); at != std::string_view::npos && brackets <= depth;
             at = text.find(bracket, at + 1))
            ++brackets;
    }
    return brackets > depth && json_text_depth(text) > depth;
}

/// Throws `code`, with the position and without the text.
inline Json parse_json(std::string_view text, Errc code) {
    try {
        return Json::parse(text.data(), text.data() + text.size());
    } catch (const Json::parse_error& error) {
        throw Error{code, fmt::format("malformed JSON at byte {}", error.byte), {{"byte", std::to_string(error.byte)}}};
    } catch (const Json::exception&) {
        throw Error{code, "malformed JSON: a number is out of range"};
    }
}

inline void validate_json_text(std::string_view text, const Limits& limits) {
    require_within(text.size(), limits.record_bytes, "bytes in the record");
    require_within(json_text_depth(text), limits.json_depth, "levels of nesting in the JSON value");
    // The parser takes a NUL for the end of its input and skips a byte order mark; other readers do neither.
    require(text.find('\0') == std::string_view::npos, "malformed JSON: it holds a NUL byte");
    require(!text.starts_with("\xEF\xBB\xBF"), "malformed JSON: it starts with a byte order mark");
    if (!Json::accept(text.data(), text.data() + text.size())) parse_json(text, Errc::invalid_argument);
}

}  // namespace weir::detail
