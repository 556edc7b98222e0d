#include <string>
#include <thread>
#include <vector>

#include <weir/simdjson.hpp>

#include "core/thrown.hpp"
#include "policies/agreement.hpp"
#include "support/catch.hpp"

namespace weir::test::agreement::simd {

using mapping::SimdReader;

static_assert(RecordCodec<SimdJsonCodec> && RecordCodec<SimdTypedCodec<Event>>);

Encoded string_of(std::size_t text_bytes) { return {'"' + std::string(text_bytes - 2, 'x') + '"', "json"}; }

/// Decodes another record while it is being decoded.
struct Nosy {
    Json own = SimdJsonCodec::decode({R"(["a", "b", "c", "d", "e", "f", "g"])", "json"});
    BOOST_HANA_DEFINE_STRUCT(Nosy, (std::string, name));
};

struct Crowd {
    static constexpr std::string_view type_name = "crowd";
    BOOST_HANA_DEFINE_STRUCT(Crowd, (std::vector<Nosy>, all));
};

TEST_CASE("SimdTypedCodec reads every text as the tree does, errors included") {
    check_all_decoding<SimdTypedCodec<Event>>();
}

TEST_CASE("SimdTypedCodec reads a plain event without a tree") { check_no_tree_is_needed<SimdReader>(); }

TEST_CASE("SimdJsonCodec reads every text as JsonCodec does, errors included") {
    for_each_text([](const std::string& text) {
        CAPTURE(text);
        const Encoded stored{text, "json"};
        REQUIRE(outcome([&] { return SimdJsonCodec::decode(stored); }) ==
                outcome([&] { return JsonCodec::decode(stored); }));
    });
}

TEST_CASE("the simdjson codecs store the same bytes, and refuse another kind or encoding") {
    Dice dice;
    CAPTURE(dice.seed);
    const Event event = dice.event();
    const Json tree = mapping::write(event, {});
    CHECK(shown(SimdTypedCodec<Event>::encode(event, {})) == shown(encode_by_tree(event)));
    CHECK(shown(SimdJsonCodec::encode(tree, {})) == shown(JsonCodec::encode(tree, {})));
    CHECK(THROWN(SimdJsonCodec::encode(tree, {.record_bytes = 10})));
    CHECK(THROWN(SimdJsonCodec::decode({"{}", "cbor"})).value().details().at("encoding") == "cbor");
    CHECK(THROWN(SimdTypedCodec<Event>::decode({"{}", "json", "other"})).value().details().at("kind") == "other");
}

TEST_CASE("a thread keeps its parser, but not the buffers of a large record") {
    constexpr std::size_t limit = SimdReader::kept_text_bytes_max;
    for (const std::size_t size : {limit, limit + 1}) {
        CHECK(SimdJsonCodec::decode(string_of(size)) == std::string(size - 2, 'x'));
        CHECK(SimdReader::kept_parser().capacity() == limit);
    }
}

TEST_CASE("an event's constructor may decode") {
    const Encoded stored{R"({"all": [{"name": "first"}, {"name": "second"}]})", "json", "crowd"};
    const Crowd crowd = std::get<Crowd>(SimdTypedCodec<Crowd>::decode(stored));
    REQUIRE(crowd.all.size() == 2);
    CHECK(crowd.all[1].name == "second");
    Crowd filled;
    CHECK(mapping::fill<SimdReader>(stored.bytes, filled));
}

TEST_CASE("a destructor may decode while its thread ends") {
    struct Late {
        Json* result;
        ~Late() { *result = SimdJsonCodec::decode(string_of(5)); }
    };
    Json result;
    std::thread{[&] {
        thread_local const Late late{&result};
        SimdJsonCodec::decode(string_of(100));
    }}.join();
    CHECK(result == "xxx");
}

}  // namespace weir::test::agreement::simd
