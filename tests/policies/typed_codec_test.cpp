#include <map>
#include <string>
#include <unordered_map>

#include <weir/codecs.hpp>

#include "core/thrown.hpp"
#include "support/catch.hpp"

namespace weir::test::typed {

enum class Size : std::uint8_t { small = 1, large = 2 };

struct Item {
    BOOST_HANA_DEFINE_STRUCT(Item, (Size, size), (std::optional<std::int8_t>, offset));
};

using Items = std::map<std::string, Item>;
using Flags = std::unordered_map<std::string, std::vector<bool>>;

struct Order {
    static constexpr std::string_view type_name = "order";
    BOOST_HANA_DEFINE_STRUCT(Order, (Uuid, id), (Timestamp, at), (std::string, who), (std::uint64_t, count),
                             (float, ratio), (Items, items), (Flags, flags),
                             (std::vector<std::optional<std::int64_t>>, steps), (Json, extra),
                             (std::optional<std::string>, note));
};

struct Tree {
    static constexpr std::string_view type_name = "tree";
    BOOST_HANA_DEFINE_STRUCT(Tree, (std::vector<Tree>, below));
};

/// Stands for another library's struct.
struct Foreign {
    double value = 0;
    std::optional<int> preset = 5;
};

}  // namespace weir::test::typed

BOOST_HANA_ADAPT_STRUCT(weir::test::typed::Foreign, value, preset);

template <>
inline constexpr std::string_view weir::event_type_name<weir::test::typed::Foreign> = "foreign";

namespace weir::test::typed {

using Codec = TypedCodec<Order, Tree, Foreign>;
static_assert(RecordCodec<Codec>);

Json order_json() {
    return Json::parse(R"({"id": "123e4567-e89b-42d3-a456-426614174000", "at": "2030-01-01T00:00:00.000001Z",
        "who": "é", "count": 18446744073709551615, "ratio": 0.5, "flags": {"f": [true, false]}, "extra": null,
        "items": {"private": {"size": 2, "offset": -128}, "b": {"size": 1}}, "steps": [null, -9223372036854775808]})");
}

Order decode_order(const Json& json) { return std::get<Order>(Codec::decode({json.dump(), "json", "order"})); }

TEST_CASE("an event is a JSON object under its declared name, and comes back equal") {
    const Order order = decode_order(order_json());
    CHECK(order.who == "\xC3\xA9");
    CHECK(order.count == 18446744073709551615U);
    CHECK(order.items.at("private").size == Size::large);
    CHECK(order.items.at("private").offset == -128);
    CHECK(!order.steps.at(0));
    const Encoded encoded = Codec::encode(order, {});
    CHECK(encoded.kind == "order");
    CHECK(JsonCodec::decode(encoded).dump() == order_json().dump());
}

TEST_CASE("an adapted struct is an event too, and its empty optional stays empty") {
    const Encoded encoded = Codec::encode(Foreign{0.1, std::nullopt}, {});
    CHECK(encoded.kind == "foreign");
    CHECK(encoded.bytes == R"({"value":0.1})");
    CHECK(!std::get<Foreign>(Codec::decode(encoded)).preset);
    CHECK(std::get<Foreign>(Codec::decode({R"({"value":3})", "json", "foreign"})).value == 3.0);
}

TEST_CASE("unknown members are ignored, and a missing optional one is empty") {
    Json newer = order_json();
    newer["added"] = 1;
    newer["items"]["b"]["added"] = 1;
    CHECK(!decode_order(newer).note);
    newer["note"] = "n";
    CHECK(decode_order(newer).note == "n");
}

TEST_CASE("a member that does not fit is named, without the record's own text") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {R"({"who": null})", "$.who is missing"},
        {R"({"who": 1})", "$.who is not a string"},
        {R"({"note": 1})", "$.note is not a string"},
        {R"({"id": "x"})", "$.id is not a UUID"},
        {R"({"at": "2030-01-01"})", "$.at is not an RFC 3339 time"},
        {R"({"count": -1})", "$.count is out of range"},
        {R"({"count": 1.5})", "$.count is not a whole number"},
        {R"({"ratio": -1e39})", "$.ratio is out of range"},
        {R"({"ratio": true})", "$.ratio is not a number"},
        {R"({"steps": [9223372036854775808]})", "$.steps[] is out of range"},
        {R"({"steps": 1})", "$.steps is not an array"},
        {R"({"flags": {"f": [1]}})", "$.flags[][] is not true or false"},
        {R"({"items": []})", "$.items is not an object"},
        {R"({"items": {"private": {"offset": 128}}})", "$.items[].offset is out of range"},
        {R"({"items": {"private": {"offset": -129}}})", "$.items[].offset is out of range"},
        {R"({"items": {"private": {"size": 256}}})", "$.items[].size is out of range"},
        {"[]", "$ is not an object"},
    };
    for (const auto& bad : cases) {
        Json json = order_json();
        json.merge_patch(Json::parse(bad.first));
        const Error error = THROWN(decode_order(json)).value();
        CHECK(error.code() == Errc::codec_mismatch);
        CHECK(error.what() == bad.second);
    }
}

TEST_CASE("an entry of another kind or encoding is a mismatch") {
    CHECK(THROWN(Codec::decode({"{}", "json", "observation"})).value().details().at("kind") == "observation");
    CHECK(THROWN(Codec::decode({"{}", "cbor", "order"})).value().details().at("encoding") == "cbor");
    CHECK(THROWN(Codec::decode({"{", "json", "order"})).value().code() == Errc::codec_mismatch);
}

TEST_CASE("an event that could not be read back is not written") {
    Order order{};
    CHECK(!THROWN(Codec::encode(order, {})));
    CHECK(THROWN(Codec::encode(order, {.record_bytes = 10})));
    order.at = std::chrono::sys_days{std::chrono::year{10'000} / 1 / 1};
    CHECK(THROWN(Codec::encode(order, {})).value().details().at("field") == "$.at");
    CHECK(THROWN(Codec::encode(Foreign{std::nan("")}, {})).value().code() == Errc::invalid_argument);
}

TEST_CASE("a struct may hold itself, to a bounded depth") {
    const auto chain = [](int length) {
        std::string text;
        for (int i = 0; i < length; ++i) text += R"({"below":[)";
        for (int i = 0; i < length; ++i) text += "]}";
        return Encoded{text, "json", "tree"};
    };
    CHECK(Codec::encode(Codec::decode(chain(128)), {}).bytes == chain(128).bytes);
    CHECK(THROWN(Codec::encode(Codec::decode(chain(129)), {})).value().code() == Errc::invalid_argument);
    CHECK(THROWN(Codec::decode(chain(50'000))).value().code() == Errc::codec_mismatch);
}

}  // namespace weir::test::typed
