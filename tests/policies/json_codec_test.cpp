#include <limits>
#include <string>

#include <weir/codecs.hpp>
#include <weir/policies/clocks.hpp>

#include "core/thrown.hpp"
#include "support/catch.hpp"

namespace weir::test::codecs {

using namespace std::string_literals;
using Catch::Matchers::ContainsSubstring;

std::string nested_text(std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }
Json nested(std::size_t depth) { return Json::parse(nested_text(depth)); }

std::string refusal(const std::optional<Error>& error, Errc code = Errc::invalid_argument) {
    REQUIRE(error);
    CHECK(error->code() == code);
    return error->what();
}

TEMPLATE_TEST_CASE("any JSON value comes back equal", "", JsonCodec, CborCodec) {
    for (const Json& value : Json::parse(R"([null, true, "", "\u0000é😀", 0.1, 1e300, -9223372036854775808,
                                             18446744073709551615, [], {}, {"a": [{"": null}]}])")) {
        const Json back = TestType::decode(TestType::encode(value, {}));
        CHECK(back.dump() == value.dump());
    }
}

TEMPLATE_TEST_CASE("what JSON cannot hold, or the limits do not admit, is refused", "", JsonCodec, CborCodec) {
    const auto refused = [](const Json& value) { return refusal(THROWN(TestType::encode(value, {}))); };
    CHECK_THAT(refused(std::numeric_limits<double>::quiet_NaN()), ContainsSubstring("NaN"));
    CHECK_THAT(refused(Json::array({std::numeric_limits<double>::infinity()})), ContainsSubstring("infinity"));
    CHECK_THAT(refused("\xFF"), ContainsSubstring("UTF-8"));
    Json object;
    object["\xFF"] = 1;
    CHECK_THAT(refused(object), ContainsSubstring("member name"));
    CHECK_THAT(refused(nested(257)), ContainsSubstring("257 is over the limit of 256"));
    CHECK_THAT(refused(nested(100'000)), ContainsSubstring("nesting"));
    CHECK(TestType::decode(TestType::encode(nested(256), {})) == nested(256));

    const std::size_t size = TestType::encode("four", {}).bytes.size();
    CHECK(!THROWN(TestType::encode("four", {.record_bytes = size})));
    CHECK(THROWN(TestType::encode("four", {.record_bytes = size - 1})));
}

TEST_CASE("JSON text is stored as typed, once it is known to be well formed") {
    const std::string typed = R"( {"b": 1.50, "a": "[[[\"["} )";
    CHECK(JsonTextCodec::decode(JsonTextCodec::encode(typed, {.json_depth = 1})) == typed);
    CHECK(JsonCodec::decode(JsonTextCodec::encode(typed, {}))["b"] == 1.5);
    for (const std::string& bad : {""s, "1 2"s, "1\0"s, "\xEF\xBB\xBF[]"s, "\"\xFF\""s, R"("\ud800")"s, "1e999"s,
                                   "{private}"s, nested_text(257)}) {
        CHECK_THAT(refusal(THROWN(JsonTextCodec::encode(bad, {}))), !ContainsSubstring("private"));
    }
}

TEST_CASE("BytesCodec reads any entry, and an unfit codec names the entry and its encoding") {
    const Encoded cbor = CborCodec::encode(7, {});
    CHECK(BytesCodec::decode(cbor) == "\x07");
    CHECK(BytesCodec::decode(BytesCodec::encode("\0\xFF"s, {})) == "\0\xFF"s);
    CHECK(THROWN(BytesCodec::encode("ab", {.record_bytes = 1})));
    const Error error = THROWN(detail::decode_entry<JsonCodec>(cbor, "s", 3)).value();
    CHECK(error.code() == Errc::codec_mismatch);
    CHECK(error.details() == Details{{"encoding", "cbor"}, {"seq", "3"}, {"stream", "s"}});
    CHECK_THAT(refusal(THROWN(CborCodec::decode({"7", "json"})), Errc::codec_mismatch), ContainsSubstring("'json'"));
}

Json from_cbor_hex(std::string_view hex) { return CborCodec::decode({detail::from_hex(hex).value(), "cbor"}); }

TEST_CASE("CBOR holds binary values, and reads other writers' indefinite lengths") {
    for (const Json& value : {Json::binary({0, 255}), Json::binary({1}, 42)}) {
        CHECK(CborCodec::decode(CborCodec::encode(value, {})) == value);
        CHECK(THROWN(JsonCodec::encode(value, {})));
    }
    CHECK(detail::to_hex(CborCodec::encode(Json::parse(R"({"a":[1,-2]})"), {}).bytes) == "a16161820121");
    CHECK(from_cbor_hex("bf61619f017f61626163ffffff") == Json::parse(R"({"a":[1,"bc"]})"));
}

TEST_CASE("malformed CBOR is a mismatch") {
    const std::string whole = "a261618201fb3fb999999999999a61626178";
    CHECK(from_cbor_hex(whole).size() == 2);
    for (std::size_t size = 0; size < whole.size(); size += 2) {
        refusal(THROWN(from_cbor_hex(whole.substr(0, size))), Errc::codec_mismatch);
    }
    for (const char* bad : {"0101", "ff", "81ff", "1c", "1f", "9bffffffffffffffff", "bb8000000000000000",
                            "7bffffffffffffffff", "3b8000000000000000", "61ff", "a10101", "f97e00", "f7"}) {
        CAPTURE(bad);
        refusal(THROWN(from_cbor_hex(bad)), Errc::codec_mismatch);
    }
}

TEST_CASE("CBOR that would exhaust the stack is refused, and what is written can be read") {
    constexpr std::size_t depth = 1'000'000;
    for (const std::string& deep : {std::string(depth, '\x81') + '\x01', std::string(depth, '\xC6') + '\x01',
                                    std::string(depth, '\x9F') + std::string(depth, '\xFF'),
                                    std::string(depth, '\x7F') + std::string(depth, '\xFF')}) {
        CHECK_THAT(refusal(THROWN(CborCodec::decode({deep, "cbor"})), Errc::codec_mismatch),
                   ContainsSubstring("nested"));
    }
    const Limits lax{.json_depth = depth};
    CHECK(CborCodec::decode(CborCodec::encode(nested(CborCodec::depth_max), lax)) == nested(CborCodec::depth_max));
    CHECK(THROWN(CborCodec::encode(nested(CborCodec::depth_max + 1), lax)));
}

TEST_CASE("copies of a manual clock share one time, which moves only when told to") {
    const ManualClock clock;
    const std::vector<ManualClock> copies{clock};
    CHECK(format_time(clock.now()) == "2030-01-01T00:00:00.000000Z");
    copies.front().advance(std::chrono::seconds{90});
    CHECK(format_time(clock.now()) == "2030-01-01T00:01:30.000000Z");
    clock.set({});
    CHECK(copies.front().now() == Timestamp{});
}

TEST_CASE("a clock must tell the calendar's time") {
    STATIC_REQUIRE(EventClock<DatabaseClock>);
    STATIC_REQUIRE(EventClock<SystemClock>);
    STATIC_REQUIRE(EventClock<ManualClock>);
    STATIC_REQUIRE(EventClock<std::chrono::system_clock>);
    STATIC_REQUIRE(!EventClock<std::chrono::steady_clock>);
    const auto before = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    CHECK(SystemClock::now() >= before);
}

}  // namespace weir::test::codecs
