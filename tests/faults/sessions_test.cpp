// Sessions that are idle, slow or unable to write. The listener and the notifications are watched from the server's
// side, through functions that stand in front of PostgreSQL's own on the search path.

#include <soci/soci.h>

#include <chrono>
#include <stop_token>
#include <thread>

#include <weir/feed/detail/follow.hpp>
#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "faults/harness.hpp"

namespace weir::test::sessions {

using namespace std::chrono_literals;

/// An engine whose sessions note in `@pings` each idle timeout that they ask for, and are given `granted` instead.
Engine open_with_idle_timeout(const Database& db, std::string_view granted) {
    static_cast<void>(db.open());
    db.execute("CREATE TABLE @pings (pid integer, asked interval)");
    db.execute(fmt::format(
        "CREATE FUNCTION @set_config(text, text, boolean) RETURNS text LANGUAGE sql AS $$ "
        "INSERT INTO @pings SELECT pg_backend_pid(), CAST($2 AS interval) WHERE $1 = 'idle_session_timeout'; "
        "SELECT pg_catalog.set_config($1, CASE $1 WHEN 'idle_session_timeout' THEN {} ELSE $2 END, $3) $$",
        granted));
    AnyBackend::Options route = db.options();
    route.location += fmt::format("{}options=-csearch_path%3D{},pg_catalog",
                                  route.location.find('?') == std::string::npos ? '?' : '&', route.schema);
    return Engine{route};
}

/// Whether the query gives a row within 30 s.
bool comes_true(const Database& db, const std::string& query) {
    for (const auto until = detail::deadline_after(30s); detail::SteadyClock::now() < until;) {
        if (db.integer("SELECT count(*) FROM (" + query + ") found") > 0) return true;
    }
    return false;
}

TEST_CASE("the server ends a listener that nobody reads, and the next wait listens anew", "[postgres][direct]") {
    const Database db;
    const TestScope scope = open_with_idle_timeout(db, "'200ms'").scope();
    detail::CommitWaiter waiter{port_of(scope)};
    waiter.arm({});
    REQUIRE(db.integer("SELECT count(*) FROM @pings WHERE asked BETWEEN '1s' AND '1min'") == 1);
    REQUIRE(comes_true(db, "SELECT FROM @pings WHERE pid NOT IN (SELECT pid FROM pg_stat_activity)"));

    // Commits may have gone unheard, so the wait ends as soon as there is a listener again.
    const auto until = detail::deadline_after(30s);
    waiter.sleep(until, {});
    CHECK(detail::SteadyClock::now() < until);
    CHECK(db.integer("SELECT count(DISTINCT pid) FROM @pings") == 2);
}

TEST_CASE("a follower that waits keeps its listener from being ended", "[postgres][direct]") {
    const Database db;
    const TestScope scope = open_with_idle_timeout(db, "$2").scope();
    detail::CommitWaiter waiter{port_of(scope)};
    waiter.arm({});
    const std::jthread follower{[&](const std::stop_token& stop) { waiter.sleep(detail::deadline_after(60s), stop); }};
    // The same session speaks again, so it did so before the server gave up on it.
    CHECK(comes_true(db, "SELECT FROM @pings GROUP BY pid HAVING count(*) > 1"));
}

TEST_CASE("a slow notification after a lent commit does not cost the application its session", "[postgres][direct]") {
    const Database db;
    const TestScope scope = db.open().scope();
    detail::CommitWaiter listener{port_of(scope)};
    listener.arm({});
    // It takes longer than a connection of the engine's own would be given.
    db.execute("CREATE TABLE @notified (channel text)");
    db.execute(
        "CREATE FUNCTION @pg_notify(text, text) RETURNS void LANGUAGE sql AS "
        "'INSERT INTO @notified VALUES ($1); SELECT pg_sleep(0.5)'");
    const auto session = db.session();
    *session << fmt::format("SET search_path = {}, pg_catalog", db.options().schema);
    soci::transaction transaction{*session};
    auto lent = scope.in(*session);
    lent.append("s", 1);
    lent.commit(transaction);
    long long notified = 0;
    REQUIRE_NOTHROW((*session << db.sql("SELECT count(*) FROM @notified"), soci::into(notified)));
    CHECK(notified == 1);
}

/// `wait_for` on an entry that the group has handled and on one that it has not, through a read-only engine.
template <class Backend>
std::pair<bool, bool> wait_read_only(const Database& db, const typename Backend::Options& options) {
    const TestScope scope = db.open().scope();
    ConsumerGroups{scope}.create("g");
    scope.append("s", 1);
    Consumer member{scope, "g", [](const Delivery&) {}};
    while (member.step().more) continue;
    scope.append("s", 2);
    const ConsumerGroup group = ConsumerGroups{StreamEngine<Backend>{options}.scope()}.open("g");
    return {group.wait_for("s", 1, {.timeout = 0s}), group.wait_for("s", 2, {.timeout = 0s})};
}

TEST_CASE("a read-only engine refuses wait_for where an entry may lack its version", "[postgres][direct]") {
    const Database db;
    const Error error = ERROR_OF(
        wait_read_only<Postgres>(db, {.uri = db.options().location, .schema = db.options().schema, .read_only = true}));
    CHECK(error.code() == Errc::invalid_argument);
    CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("wait_for"));
}

TEST_CASE("a read-only engine answers wait_for where commits are numbered at once", "[sqlite]") {
    const Database db;
    CHECK(wait_read_only<Sqlite>(db, {.path = db.options().location, .read_only = true}) == std::pair{true, false});
}

}  // namespace weir::test::sessions
