// What stands between weir and PostgreSQL makes up errors and keeps clients waiting.

#include <soci/postgresql/soci-postgresql.h>

#include <chrono>
#include <filesystem>

#include <weir/postgres.hpp>

#include "faults/harness.hpp"
#include "faults/proxy.hpp"
#include "ledger/helpers.hpp"

namespace weir::test::poolers {

using namespace std::chrono_literals;

TEST_CASE("an error that a pooler makes up during a commit proves nothing", "[postgres]") {
    const std::string state = GENERATE("58000", "XX000", "08006", "08P01", "57P01", "53300", "40003", "25P04");
    const std::string call = GENERATE("plain", "plan", "lent");
    CAPTURE(state, call);
    const Database db;
    Proxy proxy{db.options().location};
    const TestScope scope = Engine{{Dbms::postgres, proxy.uri(), db.options().schema}}.scope();
    soci::session session{*soci::factory_postgresql(), proxy.uri()};
    soci::transaction transaction{session};
    const auto lent = scope.in(session);
    if (call == "lent") lent.append("s", 1);
    proxy.arm({.messages = call == "plan" ? 1 : 0, .moment = Proxy::Moment::after, .types = "QS", .answer = state});
    const Error error = error_of([&] {
        if (call == "lent") return lent.commit(transaction);
        scope.append("s", 1, {.idempotency_key = call == "plan" ? std::optional<std::string>{"k"} : std::nullopt});
    });
    REQUIRE(proxy.repair());
    CHECK(error.disposition() == Disposition::unknown);
    if (state != "40003") CHECK(error.retryable());
    CHECK(db.integer("SELECT count(*) FROM @entries") == 1);
}

TEST_CASE("a transaction that the server ended for its length is a timeout") {
    CHECK(detail::postgres::translate("25P04").code() == Errc::timeout);
}

TEST_CASE("opening a connection ends with the call, and the next call takes the attempt over", "[postgres]") {
    const Database db;
    Proxy proxy{db.options().location};
    const TestScope scope = Engine{{Dbms::postgres, proxy.uri(), db.options().schema}}.scope();
    proxy.arm({});
    REQUIRE(failure_of([&] { return scope.stat("s"); }));
    proxy.repair();
    const auto threads = [] { return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {}); };
    const auto threads_before = threads();

    // The first statement is SOCI's own.
    proxy.arm({.stall = true});
    for (int call = 0; call < 5; ++call) CHECK(ERROR_OF(scope.with_timeout(100ms).stat("s")).retryable());
    std::stop_source stop;
    std::jthread stopper{[&] { stop.request_stop(); }};
    CHECK(ERROR_OF(scope.with_stop(stop.get_token()).stat("s")).code() == Errc::cancelled);
    stopper.join();
    contract::await([&] { return threads() == threads_before + 1; });
    CHECK(proxy.repair());
    CHECK(scope.append("s", 1).seq == 1);
    contract::await([&] { return threads() == threads_before; });
}

TEST_CASE("calls that time out behind a lock leave nothing running on the server", "[postgres]") {
    const Database db;
    AnyBackend::Options options = db.options();
    options.connections = 2;
    const TestScope scope = Engine{options}.scope().with_timeout(200ms);
    scope.with_timeout(30s).append("s", 1);
    const auto holder = db.session();
    const soci::transaction held{*holder};
    *holder << db.sql("LOCK @entries, @feed");
    const std::string waiting = db.sql(
        "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation IN (CAST('@entries' AS regclass), CAST('@feed' "
        "AS regclass))");
    for (int round = 0; round < 2; ++round) {
        CHECK(ERROR_OF(scope.read("s")).retryable());
        CHECK(ERROR_OF(Feed{scope}.read()).retryable());
        CHECK(ERROR_OF(scope.append("s", 2)).retryable());
    }
    CHECK(ERROR_OF(scope.read("s")).retryable());
    contract::await([&] { return db.integer(waiting) == 0; });
}

}  // namespace weir::test::poolers
