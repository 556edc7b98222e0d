// An order service: its rules, their tests, a payment deadline, and a mailer.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weir/aggregates.hpp>
#include <weir/consumers.hpp>
#include <weir/schedule.hpp>
#include <weir/sqlite.hpp>

using namespace std::chrono_literals;

// [events]
struct Placed {
    static constexpr std::string_view type_name = "order.placed.v2";
    BOOST_HANA_DEFINE_STRUCT(Placed, (std::string, customer), (std::int64_t, cents));
};
struct Paid {
    static constexpr std::string_view type_name = "order.paid";
    BOOST_HANA_DEFINE_STRUCT(Paid, (std::int64_t, cents));
};
struct Expired {
    static constexpr std::string_view type_name = "order.expired";
    BOOST_HANA_DEFINE_STRUCT(Expired);
};
// [/events]

// [upcast]
struct PlacedInEuros {  // what the service wrote last year
    static constexpr std::string_view type_name = "order.placed";
    BOOST_HANA_DEFINE_STRUCT(PlacedInEuros, (std::string, customer), (std::int64_t, euros));

    [[nodiscard]] Placed upcast() const { return {customer, euros * 100}; }
};
// [/upcast]

// [aggregate]
struct Place {
    std::string customer;
    std::int64_t cents = 0;
};
struct Pay {
    std::int64_t cents = 0;
};

struct Order {
    using Codec = weir::EventCodec<Placed, Paid, Expired, PlacedInEuros>;
    enum class Stage : std::uint8_t { none, open, paid, expired };

    BOOST_HANA_DEFINE_STRUCT(Order, (Stage, stage), (std::int64_t, owed));

    void evolve(const Placed& event) { *this = {Stage::open, event.cents}; }
    void evolve(const Paid& event) { *this = {event.cents == owed ? Stage::paid : Stage::open, owed - event.cents}; }
    void evolve(const Expired& /*event*/) { stage = stage == Stage::open ? Stage::expired : stage; }

    [[nodiscard]] Codec::Events decide(const Place& command) const {
        if (stage != Stage::none) throw std::domain_error{"the order exists"};
        return {Placed{command.customer, command.cents}};
    }
    [[nodiscard]] Codec::Events decide(const Pay& command) const {
        if (stage != Stage::open) throw std::domain_error{"the order takes no payment"};
        if (command.cents > owed) throw std::domain_error{"that is more than is owed"};
        return {Paid{command.cents}};
    }

    // Optional, for snapshots:
    static constexpr std::string_view snapshot_name = "order";
    static constexpr int snapshot_version = 1;
    bool operator==(const Order&) const = default;
};
// [/aggregate]

void test_the_rules() {
    // [given]
    weir::given<Order>({Placed{"ada", 900}}).when(Pay{400}).then({Paid{400}});
    weir::given<Order>({Placed{"ada", 900}, Expired{}}).when(Pay{400}).then_throws<std::domain_error>("no payment");
    // [/given]
}

int main() {
    test_the_rules();
    const weir::ManualClock clock;
    const weir::StreamEngine<weir::Sqlite, weir::ManualClock> engine{{.path = "orders.db"}, {}, clock};
    const auto shop = engine.scope("shop");

    // [execute]
    const weir::Aggregates<Order> orders{shop};
    orders.execute("order-7", Place{"ada", 900});
    const auto done = orders.execute("order-7", Pay{400}, {.idempotency_key = "payment-41"});
    std::cout << done.state.owed << " cents are still owed\n";  // 500
    // [/execute]

    // [deadline]
    const weir::Schedule later{shop.with<Order::Codec>()};
    const weir::Timestamp deadline = clock.now() + 30min;
    orders.execute("order-8", Place{"bea", 250},
                   {.with = {later.appending("expire-8", deadline, "order-8", Expired{})}});
    orders.execute("order-9", Place{"cy", 100},
                   {.with = {later.appending("expire-9", deadline, "order-9", Expired{})}});
    orders.execute("order-9", Pay{100}, {.with = {later.cancelling("expire-9")}});
    // [/deadline]
    clock.advance(1h);
    later.land_due();

    int mails = 0;
    const auto mail = [&](const std::string& about, const std::string& text) {
        std::cout << about << ": " << text << '\n';
        ++mails;
    };
    // [handlers]
    weir::ConsumerGroups{shop}.create("mail", {.filter = {.prefix = "order-"}});
    weir::Consumer mailer{
        shop, "mail",
        weir::on_events<Order::Codec>(
            [&](const Placed& event, const weir::Delivery& entry) { mail(entry.stream, "thanks, " + event.customer); },
            [&](const Expired&, const weir::Delivery& entry) { mail(entry.stream, "the time to pay is over"); },
            [](const Paid&) {})};
    // [/handlers]
    while (mailer.step().more) {
    }
    return mails == 4 && done.state.owed == 500 && orders.load("order-8").state.stage == Order::Stage::expired ? 0 : 1;
}
