#pragma once

// Holds a codec to the mapping through a tree of JSON, on generated events and on damaged texts.

#include <bit>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include <weir/codecs.hpp>

#include "support/catch.hpp"

namespace weir::test::agreement {

namespace mapping = detail::typed;

enum class Level : std::int8_t {};

struct Empty {
    BOOST_HANA_DEFINE_STRUCT(Empty);
};

/// A read must drop what its members start with.
struct Preset {
    std::string text = "preset";
    std::vector<std::uint8_t> bytes{1, 2};
    std::optional<int> number = 5;
};

using Bits = std::unordered_map<std::string, std::vector<bool>>;
using Presets = std::map<std::string, std::optional<Preset>, std::greater<>>;

struct Event {
    static constexpr std::string_view type_name = "event";
    BOOST_HANA_DEFINE_STRUCT(Event, (std::string, text), (std::optional<std::string>, text2), (bool, flag),
                             (std::int64_t, whole), (std::uint64_t, count), (Level, level), (float, ratio),
                             (double, real), (Uuid, id), (std::optional<Timestamp>, at), (Json, extra), (Bits, bits),
                             (Presets, presets), (Empty, empty), (std::vector<Event>, below));
};

}  // namespace weir::test::agreement

BOOST_HANA_ADAPT_STRUCT(weir::test::agreement::Preset, text, bytes, number);

namespace weir::test::agreement {

/// Values on which parsers are known to differ, well formed or not.
inline const std::vector<std::string>& odd_values() {
    static const std::vector<std::string> all = [] {
        const std::string words =
            R"(0 -0 -0.0 0.0 -0e0 -0E+5 0e999 -0e999 -0e-999 1e-999 -1e-999 -1E-999 1e999 -1e999 1e39 1.0 1e2 -1 128 )"
            R"(256 -129 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809 )"
            R"(18446744073709551615 18446744073709551616 28446744073709551616 100000000000000000000000 4.9e-324 )"
            R"(2.4703282292062327e-324 -2.4703282292062327e-324 2.4703282292062328e-324 2.2250738585072011e-308 )"
            R"(1.7976931348623158e308 1.7976931348623159e308 9007199254740993.0 9007199254740993.00000000000000001 )"
            R"(1e00000000000000000000001 1e-99999999999999999999 -1e-99999999999999999999 1e18446744073709551617 )"
            R"(0.00000000000000000000000123 01 -01 1. .5 +1 - 1e 1e+ 0x1 NaN true false null tru truex nul [] {} )"
            R"([0,-0] [true,1] [1,] [1}  {"a":1,"a":2} {"a":{"b":1},"a":{"c":2}} {"a":[true],"a":[false]} {"a"} )"
            R"({"a":1,} {"":0} "" "x" "\u0000" "\ud83d\ude00" "\ud800" "\udc00" "\ud800\u0041" "\ud800\ud800" )"
            R"("\ud800\ue000" "\udc00\udc00" "\u12" "\u00g0" "\q" "\/" "\uffff" "2030-01-01T00:00:00Z" )"
            "\"\xC0\x80\" \"\xED\xA0\x80\" \"\xF4\x90\x80\x80\" \"\xE2\x82\" \"\x7F\" \"\t\" \xEF\xBB\xBF{} ";
        std::vector<std::string> values{"-0." + std::string(400, '0') + "1", "1" + std::string(400, '0'),
                                        "0." + std::string(400, '0') + "1e400"};
        for (std::size_t at = 0; at < words.size(); at = words.find(' ', at) + 1) {
            values.push_back(words.substr(at, words.find(' ', at) - at));
        }
        for (const char* value : {"1", "1.5", "true", "false", "null", "{}"})
            values.push_back(value + std::string(1, 0));
        for (const std::size_t depth : {511, 512, 513, 1'100}) {
            values.push_back(std::string(depth, '[') + std::string(depth, ']'));
        }
        return values;
    }();
    return all;
}

class Dice {
public:
    /// WEIR_SEED replaces the usual one.
    const std::uint64_t seed = std::getenv("WEIR_SEED") ? std::stoull(std::getenv("WEIR_SEED")) : 1;

    std::size_t below(std::size_t bound) { return random_() % bound; }

    std::string text() {
        static const std::vector<std::string> parts{"a",  "b",    "text", "\"",       "\\",
                                                    "\n", "\x1F", "\x7F", "\xC3\xA9", std::string(1, 0),
                                                    "[",  "{",    "/",    " ",        "\xF0\x9F\x98\x80"};
        std::string made;
        for (std::size_t left = below(4); left > 0; --left) made += parts[below(parts.size())];
        return below(8) == 0 ? made + std::string(below(70), 'x') : made;
    }

    std::int64_t whole() {
        const auto bits = static_cast<std::int64_t>(random_());
        return bits >> below(64);
    }

    double real() {
        const auto any = std::bit_cast<double>(random_());
        return std::isfinite(any) && below(2) == 0 ? any : static_cast<double>(whole()) / 100;
    }

    Json json(int depth = 3) {
        const std::size_t sort = below(depth > 0 ? 7 : 5);
        if (sort < 5) return Json{nullptr, below(2) == 0, whole(), real(), text()}[sort];
        Json made = sort == 5 ? Json::array() : Json::object();
        for (std::size_t left = below(4); left > 0; --left) {
            Json inner = json(depth - 1);
            (sort == 5 ? made.emplace_back() : made[text()]) = std::move(inner);
        }
        return made;
    }

    Event event(int depth = 2) {
        Event made{text(),
                   {},
                   below(2) == 0,
                   whole(),
                   random_(),
                   static_cast<Level>(whole()),
                   static_cast<float>(whole()) / 7,
                   real(),
                   {},
                   {},
                   json(),
                   {},
                   {},
                   {},
                   {}};
        if (below(2) == 0) made.text2 = text();
        if (below(2) == 0) made.at = Timestamp{std::chrono::microseconds{random_() >> 12U}};
        for (std::size_t left = below(4); left > 0; --left) made.bits[text()] = {left == 2, true};
        for (std::size_t left = below(3); left > 0; --left) {
            auto& preset = made.presets[text()];
            if (below(3) > 0) preset = Preset{text(), {255}, below(2) == 0 ? std::optional{-7} : std::nullopt};
        }
        while (depth > 0 && below(4) == 0) made.below.push_back(event(depth - 1));
        return made;
    }

    std::string damaged(std::string stored) {
        static const std::vector<std::string> keys{"text", "t\\u0065xt", "text2",  "text\\u0000", "whole",  "real",
                                                   "at",   "extra",      "bits",   "bytes",       "number", "below",
                                                   "a",    "",           "unknown"};
        static const std::string bytes = std::string(1, 0) + "{}[]\",:\\ \t\n\f\x1A-+.eE019u\x80\xFF";
        const std::size_t at = below(stored.size() + 1);
        const std::string value = below(2) == 0 ? odd_values()[below(odd_values().size())] : json().dump();
        const std::string member = '"' + keys[below(keys.size())] + "\":" + value;
        const std::size_t open = stored.rfind('{', at);
        const std::size_t close = stored.find('}', at);
        const std::size_t sort = below(8);
        if (sort < 2 && open != std::string::npos) return stored.insert(open + 1, member + ",");
        if (sort < 4 && close != std::string::npos) return stored.insert(close, "," + member);
        if (sort == 4) return stored.erase(at, below(2) == 0 ? 1 : stored.find(',', at) - at);
        const std::size_t replaced = below(2);
        return stored.replace(sort == 5 ? stored.size() : at, replaced, 1, bytes[below(bytes.size())]);
    }

private:
    std::mt19937_64 random_{seed};
};

/// Unlike `==` and `dump`, it tells a signed number from an unsigned one.
inline std::string shown(const Json& json) {
    if (!json.is_structured()) return (json.is_number_unsigned() ? "u" : "") + json.dump();
    std::string text = json.is_array() ? "[" : "{";
    for (const auto& item : json.items()) text += Json(item.key()).dump() + ":" + shown(item.value()) + ",";
    return text + ")";
}

inline std::string shown(const Encoded& stored) { return stored.encoding + " " + stored.kind + " " + stored.bytes; }

inline std::string shown(Event event) {
    // It may be deeper than an event that can be written.
    const std::string extra = shown(std::exchange(event.extra, nullptr));
    std::string below;
    for (Event& inner : std::exchange(event.below, {})) below += shown(std::move(inner));
    return mapping::write(event, {}).dump() + extra + "(" + below + ")";
}

/// What `work` gives, or all of its error.
template <class Work>
std::string outcome(const Work& work) {
    try {
        return shown(work());
    } catch (const Error& error) {
        return fmt::format("error {} {} {}", static_cast<int>(error.code()), error.what(),
                           Json(error.details()).dump());
    }
}

inline Encoded encode_by_tree(const Event& event, const Limits& limits = {}) {
    return {JsonCodec::encode(mapping::write(event, {}), limits).bytes, "json", "event"};
}

/// Says whether the text was an event.
template <class Codec>
bool check_decoding(const std::string& text) {
    const Encoded stored{text, "json", "event"};
    const std::string expected = outcome([&] {
        Json tree = JsonCodec::decode(stored);
        return mapping::read<Event>(tree, {});
    });
    CAPTURE(text);
    REQUIRE(outcome([&] { return std::get<Event>(Codec::decode(stored)); }) == expected);
    return !expected.starts_with("error");
}

/// Gives `check` each odd value as each sort of member, and then whole and damaged events.
template <class Check>
void for_each_text(const Check& check) {
    const std::string plain = encode_by_tree({}).bytes;
    for (const std::string& value : odd_values()) {
        for (const char* key : {"extra", "unknown", "text2", "whole", "count", "ratio", "real", "bits", "empty"}) {
            check(fmt::format(R"({},"{}":{}}})", plain.substr(0, plain.size() - 1), key, value));
        }
        for (const char space : {' ', '\t', '\r', '\n'}) check(space + value + space);
        for (const std::string& text : {value, plain + value, "[" + value + "]", "[" + value + ",1]"}) check(text);
    }
    check("\xEF\xBB\xBF" + plain);
    for (const int depth : {255, 256}) {
        std::string text = plain;
        const std::size_t inside = plain.find("[]") + 1;
        for (int level = 0; level < depth; ++level) text = std::string{plain}.insert(inside, text);
        check(text);
    }
    Dice dice;
    CAPTURE(dice.seed);
    for (int round = 0; round < 200; ++round) {
        const std::string whole = encode_by_tree(dice.event()).bytes;
        check(whole);
        for (int turn = 0; turn < 5; ++turn) {
            const std::string once = dice.damaged(whole);
            check(once);
            check(dice.damaged(once));
        }
    }
}

template <class Codec>
void check_all_decoding() {
    int accepted = 0;
    int refused = 0;
    for_each_text([&](const std::string& text) { ++(check_decoding<Codec>(text) ? accepted : refused); });
    CHECK(accepted > 500);
    CHECK(refused > 500);
}

/// The tree would hide a reader that always gives up.
template <class Reader>
void check_no_tree_is_needed() {
    Dice dice;
    CAPTURE(dice.seed);
    for (int round = 0; round < 100; ++round) {
        Event written = dice.event(0);
        written.extra = Json::parse(R"({"a": [0, -2, "2030-01-01", {}], "b": null})");
        Json tree = mapping::write(written, {});
        tree["unknown"] = written.extra;
        const std::string text = tree.dump(round % 2 - 1);
        CAPTURE(text);
        Event read{};
        REQUIRE(mapping::fill<Reader>(text, read));
        REQUIRE(shown(read) == shown(written));
    }
}

}  // namespace weir::test::agreement
