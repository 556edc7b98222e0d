// The only file of the suite that names the real backends: the others reach both through one type.

#include <soci/soci.h>

#include <chrono>
#include <range/v3/view/take.hpp>
#include <string>
#include <vector>

#include <weir/codecs.hpp>
#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "support/database.hpp"

namespace weir::test::policies {

struct Paid {
    static constexpr std::string_view type_name = "order.paid";
    BOOST_HANA_DEFINE_STRUCT(Paid, (int, total));
};

/// A program's first steps, spelled as the documentation spells them.
template <class AnyEngine>
void take_first_steps(const AnyEngine& engine, soci::session& sql) {
    sql << "create temporary table orders as select 7 as id, 0 as paid";

    auto shop = engine.scope("shop");
    auto receipt = shop.append("order-7", nlohmann::json{{"total", 42}}, {.expected_seq = 1});
    auto page = shop.read("order-7", {.after = 0, .limit = 100});
    std::vector<Uuid> viewed;
    for (const auto& entry : shop.entries("order-7") | ranges::views::take(10)) viewed.push_back(entry.id);

    soci::transaction tx{sql};
    sql << "update orders set paid = 1 where id = 7";
    auto outbox = shop.in(sql);
    outbox.append("order-7", nlohmann::json{{"paid", true}});
    outbox.commit(tx);

    CHECK((receipt.seq == 1 && page.entries.at(0).seq == 1 && page.head_seq == 1 && !page.next_after));
    CHECK((page.entries.at(0).created_at == receipt.created_at));
    CHECK(page.entries.at(0).record.dump() == R"({"total":42})");
    CHECK(viewed == std::vector{receipt.id});
    CHECK(shop.read("order-7").entries.at(1).record.dump() == R"({"paid":true})");
    int paid = 0;
    sql << "select paid from orders", soci::into(paid);
    CHECK(paid == 1);
}

template <class Backend, class Clock, class Codec>
void check_round_trip(const typename Backend::Options& options, const typename Codec::Record& record) {
    const auto shop = StreamEngine<Backend, Clock, Codec>{options}.scope("shop");
    const Receipt receipt = shop.append("s", record);
    const auto stored = shop.read("s", {.after = receipt.seq - 1}).entries.at(0);
    CHECK(Codec::encode(stored.record, {}).bytes == Codec::encode(record, {}).bytes);
    if constexpr (std::same_as<Clock, ManualClock>) {
        CHECK((stored.created_at == ManualClock{}.now()));
    } else {
        CHECK((std::chrono::abs(stored.created_at - SystemClock::now()) < std::chrono::hours{1}));
    }
}

template <class Backend, class... Clocks>
void check_each_codec(const typename Backend::Options& options) {
    const Json value = Json::parse(R"({"total": [42, null]})");
    (check_round_trip<Backend, Clocks, JsonCodec>(options, value), ...);
    (check_round_trip<Backend, Clocks, CborCodec>(options, value), ...);
    (check_round_trip<Backend, Clocks, BytesCodec>(options, "\xFF\x01"), ...);
    (check_round_trip<Backend, Clocks, TypedCodec<Paid>>(options, Paid{42}), ...);
}

TEST_CASE("the first steps work on SQLite", "[sqlite]") {
    const Database database{Dbms::sqlite};
    const std::string& path = database.options().location;
    weir::StreamEngine<weir::Sqlite, weir::DatabaseClock, weir::JsonCodec> engine{{.path = path}};
    take_first_steps(engine, *database.session());
}

TEST_CASE("the first steps work on PostgreSQL", "[postgres][direct]") {
    const Database database{Dbms::postgres};
    weir::StreamEngine<weir::Postgres> engine{
        {.uri = database.options().location, .schema = database.options().schema}};
    take_first_steps(engine, *database.session());
}

TEST_CASE("SQLite works with each clock and each codec", "[sqlite]") {
    check_each_codec<Sqlite, DatabaseClock, SystemClock, ManualClock>({.path = ":memory:"});
}

TEST_CASE("PostgreSQL works with each clock and each codec", "[postgres][direct]") {
    const Database database{Dbms::postgres};
    check_each_codec<Postgres, DatabaseClock, SystemClock, ManualClock>(
        {.uri = database.options().location, .schema = database.options().schema});
}

}  // namespace weir::test::policies
