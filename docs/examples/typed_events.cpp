// Events as C++ structs, with no hand-written serialiser.

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <weir/codecs.hpp>
#include <weir/sqlite.hpp>

// [events]
struct Item {
    BOOST_HANA_DEFINE_STRUCT(Item, (std::string, sku), (std::int64_t, cents));
};

struct Placed {
    static constexpr std::string_view type_name = "order.placed";
    BOOST_HANA_DEFINE_STRUCT(Placed, (std::vector<Item>, items), (std::optional<std::string>, coupon));
};

struct Paid {
    static constexpr std::string_view type_name = "order.paid";
    BOOST_HANA_DEFINE_STRUCT(Paid, (std::int64_t, cents));
};

using OrderEvents = weir::TypedCodec<Placed, Paid>;
// [/events]

int main() {
    // [use]
    weir::StreamEngine<weir::Sqlite, weir::DatabaseClock, OrderEvents> engine{{.path = "orders.db"}};
    const auto shop = engine.scope("shop");
    shop.append("order-7", Placed{.items = {{"tea", 450}, {"cup", 900}}, .coupon = {}});
    shop.append("order-7", Paid{1000});

    std::int64_t owed = 0;
    for (const auto& entry : shop.entries("order-7")) {  // entry.record is a std::variant<Placed, Paid>
        if (entry.erased) continue;
        if (const auto* placed = std::get_if<Placed>(&entry.record)) {
            for (const Item& item : placed->items) owed += item.cents;
        } else {
            owed -= std::get<Paid>(entry.record).cents;
        }
    }
    // [/use]

    // A program without the structs reads the same entries as JSON, and may filter the feed by their type names.
    std::string payments;
    for (const auto& change : weir::Feed{shop}.changes({}, {.filter = {.kinds = {"order.paid"}}})) {
        payments += change.record().dump();
    }
    fmt::print("payments: {}; still owed: {} cents\n", payments, owed);
    return owed == 350 && payments == R"({"cents":1000})" ? 0 : 1;
}
