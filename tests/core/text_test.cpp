#include <nlohmann/json.hpp>

#include <string>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/storage/entry.hpp>

#include "core/thrown.hpp"
#include "support/catch.hpp"

namespace weir::test::text {

using namespace std::string_literals;
using Catch::Matchers::ContainsSubstring;

TEST_CASE("the check of UTF-8 agrees with the JSON parser's at every edge") {
    const std::string edges = "\x41\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0";
    int valid = 0;
    std::string disagreements;
    const auto compare = [&](const std::string& bytes) {
        const bool ours = detail::is_utf8(bytes);
        valid += ours ? 1 : 0;
        if (ours != nlohmann::json::accept('"' + bytes + '"')) disagreements += detail::to_hex(bytes) + " ";
    };
    for (int lead = 0x80; lead <= 0xFF; ++lead) {
        const std::string first(1, static_cast<char>(lead));
        compare(first);
        for (const char second : edges) {
            for (const char* rest :
                 {"", "\x80", "\xBF", "\xC0", "\x7F", "\x80\x80", "\xBF\xBF", "\x80\xC0", "\x7F\x80"}) {
                compare(first + second + rest);
            }
        }
    }
    CHECK(disagreements.empty());
    CHECK(valid > 500);
}

TEST_CASE("a name is up to 512 bytes of UTF-8 without U+0000, and its refusal does not quote it") {
    CHECK(!THROWN(detail::validate_name("", "key")));
    CHECK(!THROWN(detail::validate_name(std::string(512, 'n'), "key")));
    const Error long_name = THROWN(detail::validate_name(std::string(513, 'n'), "key")).value();
    CHECK(long_name.code() == Errc::invalid_argument);
    CHECK(long_name.details() == Details{{"limit", "512"}, {"size", "513"}});
    CHECK(THROWN(detail::validate_name("a\0b"s, "key")).value().what() == "the key holds U+0000"s);
    CHECK(THROWN(detail::validate_name("a\xC3", "key")).value().what() == "the key is not valid UTF-8"s);
    CHECK(THROWN(detail::validate_kind("")));
    CHECK(!THROWN(detail::validate_kind(std::string(256, 'k'))));
    CHECK(THROWN(detail::validate_kind(std::string(257, 'k'))));
}

TEST_CASE("a namespace is segments joined by single colons") {
    for (const std::string& good : {"a"s, "Az09-_.:b:c"s, std::string(256, 'n')}) {
        CHECK(!THROWN(detail::validate_namespace(good)));
    }
    for (const std::string& bad :
         {""s, ":a"s, "a:"s, "a::b"s, "a b"s, "a/b"s, "\xC3\xA9"s, "a\0"s, std::string(257, 'n')}) {
        CAPTURE(bad);
        CHECK(THROWN(detail::validate_namespace(bad)));
    }
}

TEST_CASE("a prefix's end sorts after exactly the names that start with it") {
    const std::vector<std::string> pieces{"", "a", "b", "~", "\x7F", "\xC2\x80", "\xC2\x81", "\xF4\x8F\xBF\xBF"};
    for (const std::string& prefix : pieces) {
        const std::string end = detail::prefix_end(prefix, 8);
        CHECK(detail::is_utf8(end));
        for (const std::string& first : pieces) {
            for (const std::string& second : pieces) {
                const std::string name = first + second;
                CHECK((name >= prefix && name < end) == name.starts_with(prefix));
            }
        }
    }
}

TEST_CASE("numbers and text survive the stored form, whose bytes never change") {
    CHECK(detail::ByteWriter{}.number(127).number(128).text("a\0"s).bytes() == "\x7F\x80\x01\x02\x61\0"s);
    for (const std::int64_t number : {std::int64_t{0}, std::int64_t{-1}, detail::seq_max, -detail::seq_max - 1}) {
        const std::string bytes = detail::ByteWriter{}.number(number).take();
        detail::ByteReader in{bytes, "it"};
        CHECK(in.number() == number);
        CHECK(in.done());
    }
}

TEST_CASE("a stored form that is cut short or lies about a size is refused") {
    const Tags tags{"", "t"};
    const Headers headers{{"name", std::string(200, 'v')}};
    const std::string packed = detail::pack_attributes(tags, headers);
    const auto unpack = [](std::string_view bytes) {
        std::pair<Tags, Headers> found;
        detail::unpack_attributes(bytes, found.first, found.second);
        return found;
    };
    CHECK(unpack(packed) == std::pair{tags, headers});
    for (std::size_t size = 1; size < packed.size(); ++size) {
        CHECK(THROWN(unpack(packed.substr(0, size))).value().code() == Errc::corrupt);
    }
    CHECK(THROWN(unpack(detail::ByteWriter{}.number(-1).take())));
    const std::string endless(11, '\x80');
    CHECK_THAT(THROWN(detail::ByteReader{endless, "the cursor"}.number()).value().what(),
               ContainsSubstring("the cursor"));
}

TEST_CASE("hexadecimal is written in lower case and read in either") {
    CHECK(detail::to_hex("\0\xAB\xFF"s) == "00abff");
    CHECK(detail::from_hex("00aBFf") == "\0\xAB\xFF"s);
    for (const char* bad : {"0", "0g", "G0", "/0", ":0", "`0", "@0"}) CHECK(!detail::from_hex(bad));
}

}  // namespace weir::test::text
