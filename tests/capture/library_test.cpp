// What only the library shows. The rest of capture and mirrors is tested through weirctl, beside this file.

#include <soci/soci.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weir/capture.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "support/database.hpp"
#include "support/eventually.hpp"

namespace weir::test::capturing {

/// A table `orders` that is captured, and a mirror of it into `copy`.
struct Shop {
    explicit Shop(EngineOptions options = {}) : scope{db.open(std::move(options)).scope()} {
        db.execute("CREATE TABLE @orders (id bigint PRIMARY KEY, note text)");
        capture.start(name("orders"), {.stream = "rows"});
        capture.drain();
    }

    [[nodiscard]] std::string name(const std::string& table) const {
        std::string qualified = db.sql('@' + table);
        std::erase(qualified, '"');
        return qualified;
    }

    [[nodiscard]] Mirror mirror(MirrorOptions options = {}) const {
        return {scope, {{name("orders"), name("copy")}}, std::move(options)};
    }

    void insert(int first, int last) const {
        db.execute(
            fmt::format("INSERT INTO @orders WITH RECURSIVE n(id) AS (SELECT {} UNION ALL SELECT id + 1 FROM n "
                        "WHERE id < {}) SELECT id, 'new' FROM n",
                        first, last));
    }

    [[nodiscard]] std::int64_t staged() const { return db.integer("SELECT count(*) FROM @staged_1"); }
    [[nodiscard]] std::int64_t mirrored() const { return db.integer("SELECT count(*) FROM @copy"); }

    Database db;
    TestScope scope;
    Capture capture{scope};
};

TEST_CASE("a store without tables refuses capture and mirrors by name", "[ddl]") {
    const Database db;
    const TestScope scope = db.open().scope();
    const Error error = ERROR_OF(Capture{scope}.start("absent"));
    CHECK(error.code() == (dbms() == Dbms::mongodb ? Errc::invalid_argument : Errc::not_found));
    CHECK(std::string{error.what()}.find(dbms() == Dbms::mongodb ? "need SQLite or PostgreSQL" : "absent") !=
          std::string::npos);
    CHECK(verify(scope).ok());
}

TEST_CASE("capture and mirrors refuse a read-only scope, and one inside a transaction", "[sql][ddl]") {
    const Shop shop;
    CHECK(ERROR_OF(Capture{shop.scope.read_only()}.drain()).code() == Errc::read_only);
    CHECK(ERROR_OF(Mirror{shop.scope.read_only(), {{"a"}}}.step()).code() == Errc::read_only);
    CHECK(Capture{shop.scope.read_only()}.status().size() == 1);
    const auto session = shop.db.session();
    const soci::transaction transaction{*session};
    CHECK(ERROR_OF(Capture{shop.scope.in(*session)}).code() == Errc::invalid_argument);
}

TEST_CASE("an idle drain and an idle mirror start no transaction", "[sql][ddl]") {
    std::atomic<int> transactions = 0;
    const Shop shop{
        {.observer = [&](const OperationReport& report) { transactions += report.name == "transact" ? 1 : 0; }}};
    shop.insert(1, 3);
    CHECK(shop.capture.drain().entries == 3);
    CHECK(shop.mirror().catch_up().changes == 3);
    CHECK(transactions.exchange(0) > 0);
    CHECK(shop.capture.drain().entries == 0);
    CHECK(shop.mirror().step().caught_up);
    CHECK(transactions == 0);
}

TEST_CASE("no step of a mirror shows part of a transaction that fills several pages", "[sql][ddl]") {
    const Shop shop{{.limits = {.page_entries = 7}}};
    shop.insert(1, 30);
    shop.capture.drain();
    shop.insert(31, 35);
    shop.capture.drain();
    std::vector<std::int64_t> seen;
    for (MirrorReport report; !report.caught_up; seen.push_back(shop.mirrored())) report = shop.mirror().step();
    CHECK(seen.size() >= 5);
    CHECK(std::set(seen.begin(), seen.end()) == std::set<std::int64_t>{0, 30, 35});
}

TEST_CASE("a mirror does not read another table's large transaction a second time", "[sql][ddl]") {
    std::size_t bytes = 0;
    const auto count = [&](const OperationReport& report) {
        bytes += report.name == "read_entries" ? report.bytes : 0;
    };
    const Shop shop{{.limits = {.page_entries = 7}, .observer = count}};
    const Mirror other{shop.scope, {{"other", shop.name("other")}}};
    other.catch_up();
    shop.insert(1, 30);
    shop.capture.drain();
    bytes = 0;
    CHECK(other.catch_up().changes == 0);
    CHECK(bytes == 0);
    CHECK(shop.mirror().catch_up().changes == 30);
    CHECK(bytes > 0);
}

TEST_CASE("a drain that fails between its steps loses nothing, and the mirror waits for the rest", "[sql][ddl]") {
    int drains = 0;
    const Shop shop{{.limits = {.version_bytes = 16'000}}};
    shop.insert(1, 400);
    AnyBackend::Options failing = shop.db.options();
    failing.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        proceed();
        if (operation == "commit" && ++drains == 2) throw Error{Errc::unavailable, "cut"};
    };
    const Engine engine{failing, {.limits = {.version_bytes = 16'000}}};
    CHECK(ERROR_OF(Capture{engine.scope()}.drain()).code() == Errc::unavailable);
    const std::int64_t stored = shop.scope.stat("rows").count - 2;
    REQUIRE((stored > 0 && stored < 400));
    CHECK(shop.mirror().catch_up().changes == 0);
    CHECK(shop.capture.drain().entries == 400 - stored);
    CHECK(shop.mirror().catch_up().changes == 400);
    CHECK(shop.mirrored() == 400);
    CHECK(verify(shop.scope).ok());
}

TEST_CASE("a listener that throws takes the mirror's step back", "[sql][ddl]") {
    const Shop shop;
    shop.mirror().catch_up();
    shop.db.execute("INSERT INTO @copy VALUES (2, 'mine')");
    shop.insert(1, 3);
    shop.capture.drain();
    const auto refuse = [](const MirrorProblem&) { throw std::runtime_error{"no"}; };
    CHECK(ERROR_OF(shop.mirror({.on_conflict = OnConflict::keep, .on_problem = refuse}).step()).code() ==
          Errc::callback_failed);
    CHECK(shop.mirrored() == 1);
    std::vector<MirrorProblem> problems;
    const auto note = [&](const MirrorProblem& problem) { problems.push_back(problem); };
    CHECK(shop.mirror({.on_conflict = OnConflict::keep, .on_problem = note}).step().conflicts == 1);
    REQUIRE(problems.size() == 1);
    CHECK(problems[0].key == Json{{"id", 2}});
    CHECK(problems[0].other == "local");
    CHECK(shop.mirrored() == 3);
}

TEST_CASE("a record cannot reach another source's row through a key of its own", "[sql][ddl]") {
    const Shop shop;
    shop.insert(1, 1);
    shop.capture.drain();
    const Json shape = shop.scope.read("rows").entries.at(0).record;
    const auto forge = [&](int key, int id) {
        const Json row{{"table", shape["table"]}, {"key", {{"id", key}}}, {"new", {{"id", id}, {"note", "forged"}}}};
        shop.scope.append("forged", row, {.kind = "row.insert", .tags = {"ends"}});
    };
    shop.scope.append("forged", shape, {.kind = "table.shape"});
    forge(2, 2);
    shop.mirror().catch_up();
    forge(2, 1);
    CHECK(shop.mirror({.skip_unfit = true}).catch_up().unfit == 1);
    CHECK(shop.db.integer("SELECT count(*) FROM @copy WHERE id = 1 AND note = 'new'") == 1);
}

TEST_CASE("a mirror drops its own echo in another namespace, and keeps what was staged before", "[sql][ddl]") {
    const Shop shop;
    shop.mirror().catch_up();
    const Capture other{shop.db.open().scope("other")};
    other.start(shop.name("copy"));
    other.drain();
    shop.db.execute("INSERT INTO @copy VALUES (9, 'mine')");
    shop.insert(1, 3);
    shop.capture.drain();
    CHECK(shop.mirror().catch_up().changes == 3);
    CHECK(other.drain().entries == 1);
}

TEST_CASE("an erasure takes the changes that wait, in a full namespace too, and the mirror knows", "[sql][ddl]") {
    const Shop shop{{.limits = {.version_bytes = 16'000}}};
    const Retention retention{shop.scope};
    CHECK(shop.mirror().catch_up().incomplete.empty());
    retention.set_cap({.refuse_above = 1});
    shop.insert(1, 400);
    retention.erase_stream("other");
    CHECK(shop.staged() == 400);
    GENERATE(true, false) ? retention.erase_stream("rows") : retention.erase_namespace();
    CHECK(shop.staged() == 0);
    const auto entries = shop.scope.read("rows").entries;
    CHECK(std::count_if(entries.begin(), entries.end(), [](const auto& entry) { return entry.erased; }) == 402);
    CHECK(shop.mirror().catch_up().incomplete.size() == 1);
    CHECK(verify(shop.scope).ok());
}

TEST_CASE("an erasure in a lent transaction is refused while changes wait for its stream", "[sql][ddl]") {
    const Shop shop;
    const auto session = shop.db.session();
    const soci::transaction transaction{*session};
    const Retention retention{shop.scope.in(*session)};
    CHECK(retention.erase_stream("rows").found);
    *session << shop.db.sql("INSERT INTO @orders VALUES (1, 'private')");
    CHECK_THAT(ERROR_OF(retention.erase_stream("rows")).what(), Catch::Matchers::ContainsSubstring("erase afterwards"));
    CHECK_FALSE(retention.erase_stream("other").found);
}

TEST_CASE("an erasure takes the changes that wait for a stream which another site writes now", "[sql][ddl]") {
    const Shop shop;
    const Database other;
    Site{shop.scope}.hand_over("rows", Site{other.open().scope()}.id());
    shop.insert(1, 3);
    CHECK(Retention{shop.scope}.erase_namespace().finished);
    CHECK(shop.staged() == 0);
}

TEST_CASE("an erasure that fails once it has taken staged changes does not say that nothing happened", "[sql][ddl]") {
    const Shop shop;
    shop.insert(1, 3);
    AnyBackend::Options failing = shop.db.options();
    failing.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == "commit" && shop.staged() == 0) throw Error{Errc::unavailable, "cut"};
        proceed();
    };
    CHECK(ERROR_OF(Retention{Engine{failing}.scope()}.erase_stream("rows")).disposition() == Disposition::unknown);
}

TEST_CASE("a role that got its rights before the first capture can still erase and verify", "[postgres][ddl]") {
    const Database db;
    const TestScope owner = db.open().scope();
    const std::string& role = db.options().schema;
    db.execute(
        fmt::format("CREATE ROLE {0}; GRANT USAGE ON SCHEMA {0} TO {0}; "
                    "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {0} TO {0}; "
                    "GRANT USAGE ON ALL SEQUENCES IN SCHEMA {0} TO {0}",
                    role));
    db.execute("CREATE TABLE @orders (id bigint PRIMARY KEY); INSERT INTO @orders VALUES (1)");
    Capture{owner}.start(role + ".orders", {.stream = "rows"});
    Capture{owner}.drain();
    db.execute("DELETE FROM @orders");
    AnyBackend::Options as_role = db.options();
    as_role.location +=
        fmt::format("{}options=-crole%3D{}", as_role.location.find('?') == std::string::npos ? '?' : '&', role);
    const TestScope app = Engine{as_role}.scope();
    CHECK(ERROR_OF(Capture{app}.copy_again(role + ".orders")).code() == Errc::permission_denied);
    CHECK(verify(app).ok());
    CHECK(Retention{app}.erase_stream("rows").finished);
    CHECK(db.integer("SELECT count(*) FROM @staged_1") == 0);
}

TEST_CASE("verify reports staged changes that a drain would miss", "[sql][ddl]") {
    const Shop shop;
    shop.insert(1, 3);
    CHECK(verify(shop.scope).ok());
    const bool drops_table = GENERATE(true, false);
    const char* foreign = dbms() == Dbms::sqlite ? "UPDATE @staged_1 SET tag = 1" : "UPDATE @staged_1 SET shape = 0";
    shop.db.execute(drops_table ? "DROP TABLE @staged_1" : foreign);
    const Problem problem = verify(shop.scope).problems.at(0);
    CHECK(problem.damage == Damage::broken_capture);
    CHECK_THAT(problem.message, Catch::Matchers::ContainsSubstring(drops_table ? "is missing" : "no captured table"));
}

TEST_CASE("running captures and mirrors carry changes until they are stopped", "[sql][ddl]") {
    const Shop shop;
    shop.mirror().catch_up();
    shop.insert(1, 3);
    const std::jthread draining{[&](const std::stop_token& stop) { shop.capture.run(stop); }};
    const std::jthread mirroring{[&](const std::stop_token& stop) { shop.mirror().run(stop); }};
    CHECK(eventually([&] { return shop.mirrored() == 3; }));
}

}  // namespace weir::test::capturing
