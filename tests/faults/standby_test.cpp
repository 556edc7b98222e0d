// A synchronous standby that is away. These cases change the server's settings, so they are hidden, and
// processes/connections_test.py runs them on a cluster of its own. Tagged for both backends, neither's run takes them.

#include <soci/soci.h>

#include <chrono>

#include <weir/backends/sqlite/native.hpp>
#include <weir/postgres.hpp>

#include "faults/harness.hpp"
#include "ledger/helpers.hpp"

namespace weir::test::standby {

using namespace std::chrono_literals;
using namespace contract;

/// While it lives, commits wait for a standby that never comes.
class Absence {
public:
    explicit Absence(const Database& db) : db_{db} {
        configure("nobody");
        // The checkpointer passes the setting on, so only a commit that waits shows that it holds.
        db_.execute("SET LOCAL synchronous_commit = local; CREATE TABLE @probe ()");
        await([&] {
            auto probe = std::async(std::launch::async, [&] { db_.execute("INSERT INTO @probe DEFAULT VALUES"); });
            await([&] { return waiters() > 0 || probe.wait_for(0s) == std::future_status::ready; });
            return signal("pg_cancel_backend") > 0;
        });
    }
    Absence(const Absence&) = delete;
    Absence& operator=(const Absence&) = delete;
    ~Absence() { configure(""); }

    [[nodiscard]] std::int64_t waiters() const { return signal(""); }

    /// Calls a function on each process that waits, and counts them.
    std::int64_t signal(std::string_view function) const {
        return db_.integer(
            fmt::format("SELECT count({}(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'", function));
    }

    /// Runs the write, cancels each of its waits, and gives what its caller is told.
    std::string cancel(const std::function<void()>& write) const {
        auto told = std::async(std::launch::async, [&] { return failure_of(write); });
        await([&] { return signal("pg_cancel_backend"), told.wait_for(0s) == std::future_status::ready; });
        const std::optional<Error> error = told.get();
        return error ? std::string{to_string(error->disposition())} : "acknowledged";
    }

private:
    void configure(std::string_view names) const {
        db_.execute(fmt::format("ALTER SYSTEM SET synchronous_standby_names = '{}'", names));
        db_.execute("SELECT pg_reload_conf()");
    }

    const Database& db_;
};

TEST_CASE("a replay waits for the standby as its first attempt did", "[.standby][sqlite][postgres]") {
    const Database db;
    const TestScope scope = db.open().scope();
    const auto append = [&](Duration timeout) {
        return scope.with_timeout(timeout).append("s", 1, {.idempotency_key = "k"});
    };
    {
        const Absence absence{db};
        REQUIRE(ERROR_OF(append(500ms)).disposition() == Disposition::unknown);
        absence.signal("pg_terminate_backend");
        await([&] { return scope.stat("s").count == 1; });
        CHECK(ERROR_OF(append(500ms)).disposition() == Disposition::unknown);
    }
    CHECK(append(30s).seq == 1);
}

TEST_CASE("a commit whose wait for the standby is cancelled is not acknowledged", "[.standby][sqlite][postgres]") {
    const Database db;
    db.execute(fmt::format("ALTER ROLE CURRENT_USER SET client_min_messages = {}", GENERATE("error", "notice")));
    const TestScope scope = db.open().scope();
    const auto lend = [&](bool own_receiver) {
        Lent lent{db, scope};
        int heard = 0;
        const auto count = [](void* counter, const PGresult*) { ++*static_cast<int*>(counter); };
        if (own_receiver) PQsetNoticeReceiver(detail::postgres::native_handle(*lent.session), count, &heard);
        lent.scope.append("s", 1);
        lent.commit();
    };
    const Absence absence{db};
    CHECK(absence.cancel([&] { scope.append("s", 1); }) == "unknown");
    CHECK(absence.cancel([&] { scope.create("note", "k", 1); }) == "unknown");
    CHECK(absence.cancel([&] { lend(false); }) == "unknown");
    CHECK(absence.cancel([&] { lend(true); }) == "unknown");
    CHECK(absence.cancel([&] {
        scope.transact([](soci::session& session, const auto& lent) {
            session << "SET LOCAL client_min_messages = error";
            lent.append("s", 1);
        });
    }) == "unknown");
    CHECK(scope.stat("s").count == 4);
}

TEST_CASE("calls that time out waiting for the standby do not pile up on the server", "[.standby][sqlite][postgres]") {
    const Database db;
    const TestScope scope = db.open().scope().with_timeout(300ms);
    const Absence absence{db};
    for (int call = 0; call < 5; ++call) CHECK(ERROR_OF(scope.append(std::to_string(call), 1)).retryable());
    await([&] { return absence.waiters() <= 1; });
    static_cast<void>(scope.with_timeout(30s).stat("s"));
    await([&] { return absence.waiters() == 0; });

    // Those writes are on this server alone, and the feed must not serve them.
    for (int call = 0; call < 3; ++call) CHECK(ERROR_OF(Feed{scope}.read()).retryable());
    CHECK(absence.waiters() == 1);
}

}  // namespace weir::test::standby
