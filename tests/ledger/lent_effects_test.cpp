#include <soci/soci.h>

#include "ledger/helpers.hpp"

namespace weir::test::contract::lent_effects {

/// Notes each effect, under a clock that stands still. It can fail one operation.
struct Watched {
    explicit Watched(std::size_t connections = 8) : shop{open(connections)} {}

    TestScope open(std::size_t connections) {
        EngineOptions options;
        options.kinds["head"].after_create = [this](const Uuid&, const PendingWrite& write) {
            log.push_back(write.name);
        };
        options.on_change = [this](const std::string&, const Uuid&) { ++changes; };
        AnyBackend::Options backend = database.options();
        backend.connections = connections;
        backend.intercept = [this](std::string_view, const std::function<void()>& proceed) {
            if (fail_after-- == 0) throw Error{Errc::unavailable, "injected"};
            proceed();
        };
        return ManualEngine{backend, options, ManualClock{}}.scope("shop");
    }

    Database database;
    Names log;
    int changes = 0;
    std::atomic<int> fail_after = -1;
    TestScope shop;
};

TEST_CASE("a lent commit that fails at any step keeps its effects for the next try") {
    // Four effects are looked up, the first is looked for outside, and then comes the commit.
    const int step = GENERATE(0, 1, 2, 3, 5);
    Watched app;
    Lent in{app.database, app.shop};
    in.scope.create("head", "a", 1);
    in.scope.create("head", "b", 1);
    app.fail_after = step;
    CHECK(ERROR_OF(in.commit()).code() == Errc::unavailable);
    CHECK(app.log.empty());
    in.commit();
    CHECK(app.log == Names{"a", "b"});
    CHECK(app.changes == 2);
}

TEST_CASE("a COMMIT that SQLite refuses and leaves open keeps its effects", "[sqlite]") {
    Watched app;
    const auto sql = app.database.session();
    *sql << "PRAGMA foreign_keys = ON";
    *sql << "CREATE TABLE parts (id integer PRIMARY KEY, whole REFERENCES parts DEFERRABLE INITIALLY DEFERRED)";
    soci::transaction tx{*sql};
    const auto outbox = app.shop.in(*sql);
    outbox.create("head", "a", 1);
    *sql << "INSERT INTO parts VALUES (1, 2)";
    CHECK_THROWS_AS(outbox.commit(tx), Error);
    CHECK(app.log.empty());
    *sql << "INSERT INTO parts VALUES (2, 2)";
    outbox.commit(tx);
    CHECK(app.log == Names{"a"});
}

TEST_CASE("a handle's next transaction runs no effect of one that was committed without it") {
    Watched app;
    Lent in{app.database, app.shop};
    in.scope.create("head", "old", 1);
    in.scope.create("head", "older", 1);
    in.transaction.commit();
    soci::transaction next{*in.session};
    const bool writes = GENERATE(false, true);
    if (writes) {
        in.scope.update("head", "old", 2, 1);
        in.scope.create("head", "new", 1);
    }
    in.scope.commit(next);
    CHECK(app.log == (writes ? Names{"new"} : Names{}));
    CHECK(app.changes == (writes ? 2 : 0));
}

TEST_CASE("a write that is rolled back and made again has its effects once", "[sql]") {
    Watched app;
    app.shop.create("head", "k", 1);
    Lent in{app.database, app.shop};
    *in.session << "SAVEPOINT a";
    in.scope.update("head", "k", 2, 1);
    *in.session << "ROLLBACK TO SAVEPOINT a";
    in.scope.update("head", "k", 3, 1);
    in.commit();
    CHECK(app.changes == 2);
}

TEST_CASE("a lent commit goes through while all of the engine's connections wait for it", "[postgres]") {
    Watched app{1};
    Lent in{app.database, app.shop};
    in.scope.create("head", "a", 1);
    *in.session << "SELECT pg_advisory_xact_lock(14)";
    std::promise<void> began;
    auto waiter = start([&] {
        app.shop.transact([&](soci::session& sql, const auto&) {
            began.set_value();
            sql << "SELECT pg_advisory_xact_lock(14)";
        });
    });
    began.get_future().wait();
    CHECK(outcome_of([&] { in.commit(); }) == "ok");
    CHECK(app.log == Names{"a"});
    in.session->rollback();  // frees the waiter if the commit failed
    CHECK(waiter.get() == "ok");
}

TEST_CASE("a lent commit goes through although the engine can open no connection") {
    Watched app;
    Lent in{app.database, app.shop};
    in.scope.create("head", "a", 1);
    app.fail_after = 2;  // two effects are first looked up on the lent session
    in.commit();
    CHECK(app.fail_after == -2);
    CHECK(app.log == Names{"a"});
}

}  // namespace weir::test::contract::lent_effects
