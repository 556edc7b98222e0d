#include "fixture.hpp"

namespace weir::test::sourcing::changing {

struct PaidInEuros {
    static constexpr std::string_view type_name = "paid.v2";
    BOOST_HANA_DEFINE_STRUCT(PaidInEuros, (std::int64_t, euros));

    [[nodiscard]] std::variant<Deposited, Withdrawn> upcast() const {
        if (euros < 0) return Withdrawn{-euros * 100};
        return Deposited{euros * 100, "old"};
    }
};

struct PaidInText {
    static constexpr std::string_view type_name = "paid";
    BOOST_HANA_DEFINE_STRUCT(PaidInText, (std::string, amount));

    [[nodiscard]] PaidInEuros upcast() const { return {std::stoll(amount)}; }
};

using Today = EventCodec<Deposited, Withdrawn, PaidInText, PaidInEuros>;
using Skipping = EventCodec<Deposited, SkipUnknown>;
using Raw = EventCodec<Deposited, UnknownEntry>;

static_assert(std::same_as<Today::Record, std::variant<ErasedEntry, Deposited, Withdrawn>>);

TEST_CASE_METHOD(Shop, "an old event is read as today's, through a chain of upcasts, and stays as it was stored") {
    shop.append("a", {{"amount", "3"}}, {.kind = "paid"});
    shop.append("a", {{"euros", -2}}, {.kind = "paid.v2"});
    shop.with<Today>().append("a", Deposited{7, ""});
    const auto entries = shop.with<Today>().read("a").entries;
    REQUIRE(entries.size() == 3);
    CHECK(std::get<Deposited>(entries[0].record).cents == 300);
    CHECK(std::get<Withdrawn>(entries[1].record).cents == 200);
    CHECK(std::get<Deposited>(entries[2].record).cents == 7);
    CHECK(shop.read("a").entries[0].record == Json{{"amount", "3"}});
    CHECK(Today::kinds() == std::vector<std::string>{"deposited", "withdrawn", "paid", "paid.v2"});

    shop.append("b", {{"amount", "three"}}, {.kind = "paid"});
    CHECK(ERROR_OF(shop.with<Today>().read("b")).code() == Errc::codec_mismatch);
}

TEST_CASE_METHOD(Shop, "an unknown kind stops a reader, is skipped or comes raw, and a broken event always stops it") {
    shop.with<BytesCodec>().append("a", "\xff", {.kind = "photo"});
    shop.with<Today>().append("a", Deposited{7, ""});
    CHECK(ERROR_OF(shop.with<Today>().read("a")).code() == Errc::codec_mismatch);
    std::vector<std::int64_t> numbers;
    for (const auto& entry : shop.with<Skipping>().entries("a", {.limit = 1})) numbers.push_back(entry.seq);
    CHECK(numbers == std::vector<std::int64_t>{2});
    CHECK(std::get<UnknownEntry>(shop.with<Raw>().read("a").entries[0].record) ==
          UnknownEntry{"photo", "bytes", "\xff"});

    shop.append("a", {{"cents", "seven"}}, {.kind = "deposited"});
    CHECK(ERROR_OF(shop.with<Skipping>().read("a")).code() == Errc::codec_mismatch);
    CHECK(ERROR_OF(shop.with<Raw>().read("a")).code() == Errc::codec_mismatch);
}

TEST_CASE_METHOD(Shop, "an erased entry is no event, to a page, the feed or a typed handler") {
    shop.with<Today>().append("a", Deposited{7, ""});
    shop.with<Today>().append("a", Withdrawn{2});
    keep.erase_entry("a", 1);
    CHECK(std::holds_alternative<ErasedEntry>(shop.with<Skipping>().read("a").entries.at(0).record));
    CHECK(ERROR_OF(shop.with<Today>().append("a", ErasedEntry{})).code() == Errc::invalid_argument);
    std::string calls;
    auto deaf = on_events<Today>([&](const Deposited&) { calls += 'd'; }, [&](const Withdrawn&) { calls += 'w'; });
    auto told = on_events<Skipping>([&](const Deposited&) { calls += 'D'; },
                                    [&](ErasedEntry, const Change& change) { calls += std::to_string(change.seq); });
    for (const Change& change : feed.changes()) {
        deaf(change);
        told(change);
    }
    CHECK(calls == "1w");
}

TEST_CASE_METHOD(Shop, "a consumer calls the overload of each event, in a transaction if one of them asks for it") {
    shop.append("a", {{"amount", "3"}}, {.kind = "paid"});
    shop.with<Today>().append("a", Withdrawn{2});
    ConsumerGroups{shop}.create("plain", {.partitions = 1});
    ConsumerGroups{shop}.create("lent", {.filter = {.prefix = "a"}, .partitions = 1});
    std::int64_t cents = 0;
    Consumer plain{shop, "plain",
                   on_events<Today>([&](const Deposited& event) { cents += event.cents; },
                                    [&](const Withdrawn& event, const Delivery&) { cents -= event.cents; })};
    CHECK(plain.step().handled == 2);
    CHECK(cents == 298);
    Consumer lent{shop, "lent",
                  on_events<Today>([](const Deposited& event, const Delivery&, soci::session&,
                                      const TestScope& inside) { inside.append("copy", event.cents); },
                                   [](const Withdrawn&) {})};
    CHECK(lent.step().handled == 2);
    CHECK(shop.read("copy").entries.at(0).record == 300);
}

TEST_CASE_METHOD(Shop, "a batch mixes codecs") {
    shop.batch().append("a", 1).append<Today>("a", Withdrawn{2}).append<BytesCodec>("a", "raw").commit();
    const auto entries = shop.with<BytesCodec>().read("a").entries;
    REQUIRE(entries.size() == 3);
    CHECK(entries[1].kind == "withdrawn");
    CHECK(entries[2].encoding == "bytes");
    CHECK(feed.now().version() == 1);
}

}  // namespace weir::test::sourcing::changing
