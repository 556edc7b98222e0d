#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/names.hpp>
#include <weir/policies/codec.hpp>

namespace weir {

/// The type of JSON records and of documents.
using Json = nlohmann::json;

namespace detail {

inline constexpr std::string_view json_encoding = "json";

/// Refuses what JSON text cannot hold. It walks without recursion, because the writer that follows does recurse.
inline void validate_json(const Json& root, std::size_t depth_max, bool allow_binary = false) {
    std::vector<std::pair<const Json*, std::size_t>> pending{{&root, 1}};
    while (!pending.empty()) {
        const auto [value, depth] = pending.back();
        pending.pop_back();
        if (value->is_structured()) {
            require_within(depth, depth_max, "levels of nesting in the JSON value");
            for (auto member = value->begin(); member != value->end(); ++member) {
                require(value->is_array() || is_utf8(member.key()),
                        "a member name in the JSON value is not valid UTF-8");
                pending.emplace_back(&*member, depth + 1);
            }
        } else if (value->is_string()) {
            require(is_utf8(*value->get_ptr<const std::string*>()), "a string in the JSON value is not valid UTF-8");
        } else if (value->is_number_float()) {
            require(std::isfinite(*value->get_ptr<const double*>()), "the JSON value holds NaN or an infinity");
        } else {
            require(!value->is_discarded(), "the JSON value is the result of a failed parse");
            require(allow_binary || !value->is_binary(), "the JSON value holds binary data");
        }
    }
}

inline std::string write_json(const Json& value, const Limits& limits) {
    validate_json(value, limits.json_depth);
    std::string text = value.dump();
    require_within(text.size(), limits.record_bytes, "bytes in the record");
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

}  // namespace detail

/// Stores any JSON value, `null` included, as compact text.
struct JsonCodec {
    using Record = Json;

    static Encoded encode(const Record& record, const Limits& limits) {
        return {detail::write_json(record, limits), std::string{detail::json_encoding}};
    }
    static Record decode(const Encoded& stored) {
        detail::require_encoding(stored, detail::json_encoding);
        return detail::parse_json(stored.bytes, Errc::codec_mismatch);
    }
};

/// Stores JSON text as it was typed, once it is known to be well formed. JsonCodec reads what this writes.
struct JsonTextCodec {
    using Record = std::string;

    static Encoded encode(const Record& record, const Limits& limits) {
        detail::validate_json_text(record, limits);
        return {record, std::string{detail::json_encoding}};
    }
    static Record decode(Encoded stored) {
        detail::require_encoding(stored, detail::json_encoding);
        return std::move(stored.bytes);
    }
};

}  // namespace weir
