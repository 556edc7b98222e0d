#include <weir/ledger.hpp>

#include <weir/sqlite.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::contract::durations {

using namespace std::chrono_literals;
using std::chrono::hours, std::chrono::milliseconds, std::chrono::seconds;

// A constant expression admits no overflow.
static_assert(detail::saturated(seconds::max()) == Duration::max());
static_assert(detail::saturated(hours::min()) == Duration::min());
static_assert(detail::saturated(std::chrono::duration<std::uint64_t>::max()) == Duration::max());
static_assert(detail::saturated(std::chrono::duration<int>::max()) == seconds{std::numeric_limits<int>::max()});
static_assert(detail::saturated(seconds{9'223'372'036'854}) == seconds{9'223'372'036'854});
static_assert(detail::saturated(seconds{9'223'372'036'855}) == Duration::max());
static_assert(detail::saturated(-5ms) == -5ms);

/// What a field holds after it was given the unit's `max()`, worked out without a signed overflow.
template <class Unit>
Duration overflowed() {
    const auto scale = static_cast<std::uint64_t>(Duration{Unit{1}}.count());
    return Duration{static_cast<std::int64_t>(static_cast<std::uint64_t>(Unit::max().count()) * scale)};
}

TEST_CASE("the longest timeout of any unit is for ever") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    for (const TestScope& patient : {shop.with_timeout(Duration::max()), shop.with_timeout(milliseconds::max()),
                                     shop.with_timeout(seconds::max()), shop.with_timeout(hours::max())}) {
        CHECK(port_of(patient).timeout == Duration::max());
        const std::int64_t seq = patient.append("s", 1).seq;
        CHECK(follow(patient, "s", {.after = seq - 1}).entries.size() == 1);
    }
    Lent in{fixture.database, shop};
    const auto patient = in.scope.with_timeout(seconds::max());
    CHECK(port_of(patient).timeout == Duration::max());
    patient.create("head", "k", 1);
    patient.commit(in.transaction);
    CHECK(shop.get("head", "k"));
}

TEST_CASE("an engine works with Duration::max() for all its times") {
    constexpr Duration ever = Duration::max();
    const Shop fixture{{.timeout = ever, .receipt_lifetime = ever, .group_lock_wait = ever}};
    CHECK(race(4, [&](std::size_t) { fixture.shop.append("s", 1, {.idempotency_key = "k"}); }) == Names(4, "ok"));
    fixture.clock.advance(std::chrono::years{50});
    CHECK(fixture.shop.append("s", 1, {.idempotency_key = "k"}).seq == 1);
    CHECK(follow(fixture.shop, "s", {.after = 1}, {.timeout = 1ms, .poll_interval = ever}).entries.empty());
}

TEST_CASE("a duration that overflowed on its way into a field is refused, with the remedy") {
    const Duration wrapped = GENERATE(overflowed<seconds>(), overflowed<hours>());
    const Shop fixture;
    constexpr const char* remedy = "weir::Duration::max()";
    CHECK_INVALID(remedy, fixture.database.open({.timeout = wrapped}));
    CHECK_INVALID(remedy, fixture.database.open({.receipt_lifetime = wrapped}));
    CHECK_INVALID(remedy, fixture.database.open({.group_lock_wait = wrapped}));
    CHECK_INVALID(remedy, Sqlite{{.path = ":memory:", .open_timeout = wrapped}}.traits());
    CHECK_INVALID(remedy, fixture.shop.with_timeout(wrapped));
    CHECK(follow(fixture.shop, "s", {}, {.timeout = milliseconds{-1}}).entries.empty());
    CHECK_INVALID(remedy, follow(fixture.shop, "s", {}, {.timeout = wrapped}));
    CHECK_INVALID(remedy, follow(fixture.shop, "s", {}, {.poll_interval = wrapped}));
}

TEST_CASE("the time left until a deadline that has passed is still a wait that looks once") {
    const Shop fixture;
    CHECK(follow(fixture.shop, "s", {}, {.timeout = -1'234us}).entries.empty());
    CHECK_NOTHROW(fixture.shop.with_timeout(-1s));
}

TEST_CASE("a lease's term that is too long is refused, and never wraps into a short one") {
    const Shop fixture;
    constexpr seconds wraps_to_a_moment{18'446'744'073'710};
    CHECK_INVALID("100 years", fixture.shop.acquire("job", "me", wraps_to_a_moment));
    const Lease lease = fixture.shop.acquire("job", "me", 1h);
    CHECK_INVALID("100 years", fixture.shop.renew(lease, wraps_to_a_moment));
    CHECK_INVALID("100 years", fixture.shop.renew(lease, seconds::max()));
}

}  // namespace weir::test::contract::durations
