#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/decimal.hpp>
#include <weir/policies/detail/json_codec.hpp>

// JSON has one type of number, and many writers spell the integer 1 as 1.0 or 1e0.

namespace weir::detail {

/// The value as a signed 64-bit integer, if it is one. A double from 2^53 on may have been rounded, so it is none.
inline std::optional<std::int64_t> whole_number(const Json& value) {
    if (value.is_number_float()) {
        const double number = value.get<double>();
        if (std::abs(number) >= 0x1p53 || std::trunc(number) != number) return std::nullopt;
        return static_cast<std::int64_t>(number);
    }
    if (value.is_number_unsigned() && !std::in_range<std::int64_t>(value.get<std::uint64_t>())) return std::nullopt;
    if (!value.is_number_integer()) return std::nullopt;
    return value.get<std::int64_t>();
}

/// Where a request has integers.
struct IntegerFields {
    std::span<const std::string_view> names{};
    std::span<const std::string_view> opaque{};  ///< Fields that hold the user's own JSON, which is left alone.
};

/// Finds how the doubles in a parsed request's integer fields were spelled, by reading its text again.
class SpellingReader {
public:
    SpellingReader(Json& request, const IntegerFields& fields) : next_{&request} { find_doubles(request, fields); }

    /// By the value in the request.
    std::map<Json*, std::string> read(std::string_view text) && {
        if (!spellings_.empty()) Json::sax_parse(text.data(), text.data() + text.size(), this);
        return std::move(spellings_);
    }

    // The parser's events.
    bool null() { return pass(); }
    bool boolean(bool /*value*/) { return pass(); }
    bool number_integer(std::int64_t /*value*/) { return pass(); }
    bool number_unsigned(std::uint64_t /*value*/) { return pass(); }
    bool string(std::string& /*value*/) { return pass(); }
    bool binary(Json::binary_t& /*value*/) { return pass(); }
    bool start_object(std::size_t /*size*/) { return enter(); }
    bool start_array(std::size_t /*size*/) { return enter(); }
    bool end_object() { return leave(); }
    bool end_array() { return leave(); }
    static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) {
        return false;
    }

    bool key(const std::string& name) {
        Json* object = open_.back().value;
        next_ = object != nullptr && object->contains(name) ? &object->at(name) : nullptr;
        return true;
    }

    bool number_float(double /*value*/, const std::string& spelling) {
        if (const auto found = spellings_.find(take()); found != spellings_.end()) found->second = spelling;
        return true;
    }

private:
    struct Level {
        Json* value = nullptr;  ///< Null inside a member that a later one of the same name replaced.
        std::size_t elements = 0;
    };

    void find_doubles(Json& request, const IntegerFields& fields) {
        const auto has = [](std::span<const std::string_view> names, const std::string& name) {
            return std::find(names.begin(), names.end(), name) != names.end();
        };
        for (std::vector<Json*> waiting{&request}; !waiting.empty();) {
            Json& parent = *waiting.back();
            waiting.pop_back();
            for (auto child = parent.begin(); parent.is_structured() && child != parent.end(); ++child) {
                if (parent.is_object() && has(fields.opaque, child.key())) continue;
                if (child->is_structured()) waiting.push_back(&*child);
                if (parent.is_object() && child->is_number_float() && has(fields.names, child.key())) {
                    spellings_.emplace(&*child, "");
                }
            }
        }
    }

    /// The request's value for the one that the parser has reached.
    Json* take() {
        Json* named = std::exchange(next_, nullptr);
        if (open_.empty() || open_.back().value == nullptr || !open_.back().value->is_array()) return named;
        auto& [array, elements] = open_.back();
        return elements < array->size() ? &array->at(elements++) : nullptr;
    }

    bool pass() {
        take();
        return true;
    }

    bool enter() {
        open_.push_back({take()});
        return true;
    }

    bool leave() {
        open_.pop_back();
        return true;
    }

    Json* next_;
    std::vector<Level> open_;
    std::map<Json*, std::string> spellings_;
};

/// Parsing rounds: 1.00000000000000000001 becomes whole, and 9007199254740993.0 another number. So each double in an
/// integer field becomes the integer that its text spells, or else a number that `whole_number` refuses.
inline void settle_integers(Json& request, std::string_view text, const IntegerFields& fields) {
    for (auto& [value, spelling] : SpellingReader{request, fields}.read(text)) {
        // The parser has put in the locale's decimal point.
        if (const auto point = spelling.find_first_not_of("0123456789+-eE"); point != std::string::npos) {
            spelling[point] = '.';
        }
        const Decimal number = Decimal::parse(spelling);
        const std::string digits = number.exponent >= 0 && number.magnitude() <= 19 ? number.text() : "";
        std::int64_t whole = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), whole).ec == std::errc{}) {
            *value = whole;
        } else if (whole_number(*value)) {
            *value = 0.5;
        }
    }
}

}  // namespace weir::detail
