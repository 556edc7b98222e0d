#include <boost/hana/adapt_adt.hpp>

#include <array>
#include <string>

#include <weir/codecs.hpp>

#include "core/thrown.hpp"
#include "policies/agreement.hpp"
#include "support/catch.hpp"

namespace weir::test::agreement {

/// Has more members than Hana's macros allow.
struct Wide {
    static constexpr std::string_view type_name = "wide";
    std::array<int, 65> numbers{};

    struct hana_accessors_impl {
        static constexpr auto apply() {
            return []<int... n>(std::integer_sequence<int, n...>) {
                return boost::hana::make_tuple(
                    boost::hana::make_pair(boost::hana::string_c<'0' + n / 10, '0' + n % 10>, At<n>{})...);
            }(std::make_integer_sequence<int, 65>{});
        }
    };

    template <int n>
    struct At {
        auto& operator()(auto& wide) const { return wide.numbers[n]; }
    };
};

/// Its member has no address.
struct Computed {
    static constexpr std::string_view type_name = "computed";
};

}  // namespace weir::test::agreement

BOOST_HANA_ADAPT_ADT(weir::test::agreement::Computed, (name, [](const auto&) { return std::string{"made"}; }));

namespace weir::test::agreement {

TEST_CASE("TypedCodec reads every text as the tree does, errors included") { check_all_decoding<TypedCodec<Event>>(); }

TEST_CASE("TypedCodec reads a plain event without a tree") { check_no_tree_is_needed<mapping::SaxReader>(); }

TEST_CASE("TypedCodec writes the tree's bytes without a tree, and refuses in its words") {
    Dice dice;
    CAPTURE(dice.seed);
    for (int round = 0; round < 300; ++round) {
        Event event = dice.event();
        if (round % 4 == 0) event.extra = Json::parse("[[[[[[]]]]]]");
        const std::string text = encode_by_tree(event).bytes;
        const std::size_t depth = detail::json_text_depth(text);
        Limits limits{.record_bytes = text.size(), .json_depth = depth};
        REQUIRE(mapping::TextWriter::text_of(event, limits) == text);
        REQUIRE(shown(TypedCodec<Event>::encode(event, limits)) == "json event " + text);
        do {
            const std::size_t fault = dice.below(7);
            if (fault == 0) limits.record_bytes = text.size() - 1;
            if (fault == 1) limits.json_depth = depth - 1;
            if (fault > 1 && limits.record_bytes == text.size()) limits.record_bytes *= 2;
            if (fault == 2) event.text += "\x80";
            if (fault == 3) event.bits["\xFF"];
            if (fault == 4) event.real = std::nan("");
            if (fault == 5) event.at = std::chrono::sys_days{std::chrono::year{10'000} / 1 / 1};
            if (fault == 6) event.extra = Json::binary({1});
        } while (dice.below(3) == 0);
        const std::string refusal = outcome([&] { return encode_by_tree(event, limits); });
        REQUIRE(refusal.starts_with("error"));
        REQUIRE(outcome([&] { return TypedCodec<Event>::encode(event, limits); }) == refusal);
    }
}

TEST_CASE("no limit lets TypedCodec write deeper than it reads") {
    Event event{};
    for (int level = 0; level < 255; ++level) {
        Event outer{};
        outer.below.push_back(std::move(event));
        event = std::move(outer);
    }
    CHECK(!THROWN(TypedCodec<Event>::encode(event, {.json_depth = 1'000})));
    Event outer{};
    outer.below.push_back(event);
    CHECK(THROWN(TypedCodec<Event>::encode(outer, {.json_depth = 1'000})));
}

TEST_CASE("a struct of 65 members, or with a computed one, is still an event") {
    using Unusual = TypedCodec<Wide, Computed>;
    Wide wide;
    wide.numbers[64] = 7;
    Encoded stored = Unusual::encode(wide, {});
    CHECK(std::get<Wide>(Unusual::decode(stored)).numbers == wide.numbers);
    stored.bytes.replace(stored.bytes.find(R"("00")"), 4, R"("xx")");
    CHECK(THROWN(Unusual::decode(stored)).value().details().at("field") == "$.00");

    stored = Unusual::encode(Computed{}, {});
    CHECK(stored.bytes == R"({"name":"made"})");
    CHECK(std::holds_alternative<Computed>(Unusual::decode(stored)));
}

}  // namespace weir::test::agreement
