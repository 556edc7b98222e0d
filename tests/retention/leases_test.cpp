#include "fixture.hpp"

namespace weir::test::retention::leases {

struct Leases : Node {
    [[nodiscard]] std::int64_t lease_rows() const { return db.integer("SELECT count(*) FROM @heads WHERE space = 10"); }

    /// Acquires and releases, and returns the lease.
    Lease use(std::string_view name) const {
        Lease lease = shop.acquire(name, "worker", 1min);
        shop.release(lease);
        return lease;
    }
};

TEST_CASE_METHOD(Leases, "maintain removes released and abandoned leases, and leaves live ones") {
    const Budget budget{.rows = GENERATE(3, 10'000)};
    for (int job = 0; job < 110; ++job) use("job-" + std::to_string(job));
    for (int job = 0; job < 5; ++job) static_cast<void>(shop.acquire("held-" + std::to_string(job), "worker", day));
    const Lease live = shop.acquire("live", "worker", day);
    const Lease late = shop.acquire("late", "worker", 1min);
    clock.advance(1min + 1h - 1us);
    CHECK(tidy(budget).expired == 110);
    CHECK(ERROR_OF(shop.renew(late, 1min)).code() == Errc::expired);
    clock.advance(1us);
    CHECK(tidy(budget).expired == 1);
    CHECK(lease_rows() == 6);
    CHECK(ERROR_OF(shop.renew(late, 1min)).code() == Errc::lease_lost);
    CHECK(shop.append("s", 1, {.lease = live}).seq == 1);
    check_sound();
}

TEST_CASE_METHOD(Leases, "a token rises across the removal of its row, so a stale lease fences nothing") {
    std::vector<Lease> stale;
    for (int round = 0; round < 3; ++round) stale.push_back(use("job"));
    const Lease low = shop.acquire("low", "worker", 1min);
    tidy();
    shop.release(low);
    tidy();
    REQUIRE(lease_rows() == 0);
    CHECK(ERROR_OF(shop.append("s", 1, {.lease = Lease{.name = "job"}})).code() == Errc::lease_lost);

    const Lease next = shop.acquire("job", "worker", 1min);
    CHECK(next.token == 4);
    for (const Lease& lease : stale) {
        CHECK(ERROR_OF(shop.append("s", 1, {.lease = lease})).code() == Errc::lease_lost);
        CHECK_FALSE(shop.release(lease));
    }
    CHECK(shop.append("s", 1, {.lease = next}).seq == 1);
}

TEST_CASE_METHOD(Leases, "a lease that is acquired after maintain listed it stays") {
    use("job");
    std::optional<Lease> taken;
    const ManualEngine other = db.open(clock);
    intercept = [&](std::string_view operation, const auto& proceed) {
        if (operation == "commit" && !taken) taken = other.scope("shop").acquire("job", "worker", 1min);
        proceed();
    };
    CHECK(tidy().expired == 0);
    CHECK(shop.append("s", 1, {.lease = taken.value()}).seq == 1);
}

TEST_CASE_METHOD(Leases, "an acquisition that the first removal overtakes still gets a higher token") {
    use("job");
    const ManualEngine other = db.open(clock);
    intercept = [&](std::string_view operation, const auto& proceed) {
        if (operation == "commit") REQUIRE(Retention{other.scope("shop")}.maintain().expired == 1);
        proceed();
    };
    CHECK(shop.acquire("job", "worker", 1min).token == 2);
}

TEST_CASE_METHOD(Leases, "a snapshot from before a lease came and went cannot repeat its token", "[servers]") {
    if (GENERATE(false, true)) {
        use("earlier");
        tidy();
    }
    const auto sql = db.session();
    soci::transaction open{*sql};
    if (dbms() == Dbms::postgres) *sql << "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    static_cast<void>(shop.in(*sql).stat("any"));
    use("job");
    tidy();
    CHECK(ERROR_OF(shop.in(*sql).acquire("job", "worker", 1min)).code() == Errc::serialization_failure);
}

TEST_CASE_METHOD(Leases, "an open transaction's acquisition keeps nobody from another name", "[postgres]") {
    const auto first = db.session();
    const auto second = db.session();
    {
        soci::transaction open{*first};
        static_cast<void>(shop.in(*first).acquire("a", "worker", 1min));
        CHECK(shop.acquire("b", "worker", 1min).token == 1);
        open.commit();
    }
    const soci::transaction one{*first};
    const soci::transaction two{*second};
    CHECK_NOTHROW(shop.in(*first).acquire("c", "worker", 1min));
    CHECK_NOTHROW(shop.in(*second).acquire("d", "worker", 1min));
    CHECK(shop.acquire("e", "worker", 1min).token == 1);
}

}  // namespace weir::test::retention::leases
