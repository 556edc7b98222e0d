#include <soci/soci.h>

#include "ledger/helpers.hpp"

namespace weir::test::contract::transacting {

void commit_behind(soci::session& sql) { dbms() == Dbms::mongodb ? sql.commit() : static_cast<void>(sql << "COMMIT"); }

/// A table of the application's beside weir's, and an engine whose next transactions can be made to fail.
struct Orders {
    Orders() { database.execute("CREATE TABLE @orders (id integer PRIMARY KEY)"); }

    /// One row and one event.
    std::int64_t place(int id, const std::function<void(soci::session&)>& then = [](auto&) {}) {
        return engine.transact("shop", [&](soci::session& sql, const TestScope& shop) {
            ++runs;
            database.insert(sql, "orders", "id", id);
            const Receipt receipt = shop.append("orders", id);
            then(sql);
            return receipt.seq;
        });
    }

    void check_stored(std::int64_t count) const {
        CHECK(database.integer("SELECT count(*) FROM @orders") == count);
        CHECK(engine.scope("shop").stat("orders").head_seq == count);
    }

    Database database;
    int runs = 0;
    int effects = 0;
    AnyBackend::Intercept around = [](std::string_view, const auto& proceed) { proceed(); };
    Engine engine =
        intercepted(database, [this](std::string_view operation, const auto& proceed) { around(operation, proceed); },
                    {.on_change = [this](const std::string&, const Uuid&) { ++effects; }});
};

TEST_CASE_METHOD(Orders, "transact commits the row with the event, and gives back what the work returned") {
    CHECK(place(7) == 1);
    CHECK(place(8, [&](auto&) { CHECK(database.integer("SELECT count(*) FROM @orders") == 1); }) == 2);
    check_stored(2);
}

TEST_CASE_METHOD(Orders, "what the work throws undoes both, is passed on, and is not tried again") {
    CHECK_THROWS_AS(place(7, [](auto&) { throw std::domain_error{"mine"}; }), std::domain_error);
    const auto repeat_row = [&](soci::session& sql) { database.insert(sql, "orders", "id", 7); };
    if (dbms() == Dbms::mongodb) {
        CHECK(ERROR_OF(place(7, repeat_row)).code() == Errc::storage);
    } else {
        CHECK_THROWS_AS(place(7, repeat_row), soci::soci_error);
    }
    CHECK(runs == 2);
    check_stored(0);
}

TEST_CASE_METHOD(Orders, "transact runs again after a proven rollback, ten times at most") {
    const auto lose_until = [&](int run) {
        return [&, run](soci::session&) {
            if (runs < run) throw Error{Errc::serialization_failure, "the test lost a race"};
        };
    };
    CHECK(place(7, lose_until(10)) == 1);
    runs = 0;
    CHECK(ERROR_OF(place(8, lose_until(11))).code() == Errc::serialization_failure);
    CHECK(runs == 10);
    check_stored(1);
}

TEST_CASE_METHOD(Orders, "transact never runs again after a commit whose outcome is unknown") {
    around = [](std::string_view operation, const auto& proceed) {
        proceed();
        if (operation == "transact") throw Error{Errc::unavailable, "the answer was lost", {}, Disposition::unknown};
    };
    CHECK(ERROR_OF(place(7)).disposition() == Disposition::unknown);
    CHECK(runs == 1);
    check_stored(1);
}

TEST_CASE_METHOD(Orders, "work that ends the transaction itself is told so, and is not run again") {
    const Error error = ERROR_OF(place(7, [](soci::session& sql) { commit_behind(sql); }));
    CHECK(error.code() == Errc::no_transaction);
    CHECK(error.disposition() == Disposition::unknown);
    CHECK(runs == 1);
}

TEST_CASE_METHOD(Orders, "work that fails after it has committed by itself is not run again") {
    const bool in_sql = dbms() == Dbms::postgres && GENERATE(false, true);
    const Error error = ERROR_OF(place(7, [&](soci::session& sql) {
        commit_behind(sql);
        if (in_sql) sql << "DO 'BEGIN RAISE deadlock_detected; END'";
        throw Error{Errc::serialization_failure, "the test lost a race"};
    }));
    CHECK(error.disposition() == Disposition::unknown);
    CHECK(runs == 1);
    check_stored(1);
}

TEST_CASE_METHOD(Orders, "the effects of transact run once, after the commit, and its scope ends with it") {
    std::optional<TestScope> kept;
    engine.transact([&](soci::session&, const TestScope& local) {
        local.create("note", "a", 1);
        kept = local;
        CHECK(effects == 0);
        CHECK_INVALID("already open", local.transact([](auto&, const auto&) {}));
        if (++runs == 1) throw Error{Errc::serialization_failure, "the test lost a race"};
    });
    CHECK(effects == 1);
    CHECK(ERROR_OF(kept->append("s", 1)).code() == Errc::no_transaction);
    CHECK(ERROR_OF(engine.scope().read_only().transact([](auto&, const auto&) {})).code() == Errc::read_only);
}

TEST_CASE_METHOD(Orders, "transact outlives a conflict in the user's own SQL, and a lost connection", "[postgres]") {
    const std::string trouble =
        GENERATE("DO 'BEGIN RAISE deadlock_detected; END'", "DO 'BEGIN RAISE serialization_failure; END'",
                 "SELECT pg_terminate_backend(pg_backend_pid())");
    CAPTURE(trouble);
    CHECK(place(7, [&](soci::session& sql) {
              if (runs == 1) sql << trouble;
          }) == 1);
    CHECK(runs == 2);
    check_stored(1);
}

TEST_CASE_METHOD(Orders, "a failed statement that the work swallows does not pass for a commit", "[postgres]") {
    CHECK_THROWS_AS(place(7, [](soci::session& sql) { CHECK_THROWS(sql << "SELECT 1 / 0"); }), Error);
    check_stored(0);
}

/// A store without SQL names its own types for lending.
struct OwnSession : AnyBackend {
    struct Session {};
    struct Transaction {};
};
static_assert(requires(const Scope<OwnSession>& scope, OwnSession::Session& session, OwnSession::Transaction& tx) {
    scope.in(session).commit(tx);
});
template <class Backend>
concept TakesSoci = requires(const Scope<Backend>& scope, soci::session& sql) { scope.in(sql); };
static_assert(TakesSoci<AnyBackend> && !TakesSoci<OwnSession>);

}  // namespace weir::test::contract::transacting
