// When maintain last ran, and when a replica and its source last met.

#include "ledger/helpers.hpp"

namespace weir::test::last_times {

using namespace std::chrono_literals;
using namespace contract;

TEST_CASE("a sync that brings nothing new is still a contact, noted once a minute") {
    const Shop source;
    const Database other;
    const TestScope copy = other.open(source.clock).scope("copy");
    source.shop.append("s", 1);
    const Timestamp start = source.clock.now();
    const auto contacts_after = [&](Duration pause) {
        source.clock.advance(pause);
        sync(source.shop, copy, {.hold = "copy", .register_hold = true});
        const Hold hold = Retention{source.shop}.holds().at(0);
        CHECK(hold.acknowledged_at == start);
        CHECK(Site{copy}.sources().at(0).contacted_at == hold.contacted_at);
        return hold.contacted_at;
    };
    CHECK(contacts_after(0s) == start);
    CHECK(contacts_after(59s) == start);
    CHECK(contacts_after(1s) == start + 1min);
    CHECK(Site{copy}.sources().at(0).ns == "shop");
    Retention{source.shop}.drop_hold(Holder::replica, "copy");
    Retention{source.shop}.register_replica("copy");
    CHECK_FALSE(Retention{source.shop}.holds().at(0).contacted_at);
}

TEST_CASE("maintain notes its run once a minute, and not in a namespace that holds nothing") {
    const Shop at;
    const Retention retention{at.shop};
    retention.maintain();
    CHECK_FALSE(retention.maintained_at());
    at.shop.append("s", 123);
    const Timestamp start = at.clock.now();
    for (const Duration pause : {0s, 59s, 1s}) {
        at.clock.advance(pause);
        retention.maintain();
        CHECK(retention.maintained_at() == (pause == 1s ? start + 1min : start));
    }
    CHECK(retention.size() == 3);
}

}  // namespace weir::test::last_times
