#include <soci/soci.h>

#include <atomic>
#include <chrono>
#include <set>
#include <thread>

#include <weir/verify/detail/findings.hpp>

#include "faults/harness.hpp"

namespace weir::test::verifying {

using namespace std::chrono_literals;

void populate(const TestScope& scope) {
    scope.append("s", 1, {.tags = {"t"}, .idempotency_key = "k"});
    scope.append("s", 2);
    scope.batch().append("s", 3).append("t", 1).commit();
    scope.append("s", 4);
    scope.create("note", "d", 1);
    scope.update("note", "d", 2, 1);
    scope.remove("note", "d");
    scope.create("note", "d", 3);
    scope.annotate("s", 1, "seen", 0);
    static_cast<void>(scope.acquire("l", "me", 1h));
}

struct Harm {
    Damage damage;
    std::string sql;  ///< {s}, {t} and {d} are the ids of those heads, and {ns} the namespace.
};

/// `{junk}` is one byte that starts a number and never ends it.
const std::vector<Harm> harms{
    {Damage::bad_head, "UPDATE @heads SET floor = 9 WHERE id = {s}"},
    {Damage::bad_head, "UPDATE @heads SET space = 99 WHERE id = {t}"},
    {Damage::bad_head, "UPDATE @heads SET trimmed = 7 WHERE id = {s}"},
    {Damage::bad_head, "UPDATE @heads SET site = 'elsewhere' WHERE id = {s}"},
    {Damage::bad_state, "UPDATE @heads SET state = {junk} WHERE ns = '{ns}' AND space = 10"},
    {Damage::bad_state, "UPDATE @heads SET state = {junk} WHERE ns = '{ns}' AND space = 2"},
    {Damage::bad_state, "UPDATE @heads SET state = {junk} WHERE id = {s}"},
    {Damage::missing_entry, "DELETE FROM @entries WHERE head = {s} AND seq = 1"},
    {Damage::missing_entry, "DELETE FROM @entries WHERE head = {s} AND seq = 3"},
    {Damage::missing_entry, "DELETE FROM @entries WHERE head = {s} AND seq = 4"},
    {Damage::missing_entry, "UPDATE @heads SET seq = 5 WHERE id = {s}"},
    {Damage::stray_entry, "UPDATE @heads SET seq = 3 WHERE id = {s}"},
    {Damage::stray_entry, "UPDATE @heads SET floor = 2 WHERE id = {s}"},
    {Damage::bad_entry, "UPDATE @entries SET payload = {junk} WHERE head = {s} AND seq = 2"},
    {Damage::bad_entry, "UPDATE @entries SET attributes = {junk} WHERE head = {s} AND seq = 2"},
    {Damage::bad_entry, "UPDATE @entries SET vectors = {junk} WHERE head = {s} AND seq = 2"},
    {Damage::bad_entry, "UPDATE @entries SET id = {junk} WHERE head = {s} AND seq = 3"},
    {Damage::bad_entry, "UPDATE @entries SET state = 7 WHERE head = {s} AND seq = 4"},
    {Damage::bad_entry, "UPDATE @entries SET state = 1 WHERE head = {s} AND seq = 2"},
    {Damage::bad_entry, "UPDATE @entries SET state = 2 WHERE head = {s} AND seq = 2"},
    {Damage::broken_revisions, "UPDATE @entries SET version = 5 WHERE head = {d} AND seq = 2"},
    {Damage::broken_revisions, "UPDATE @entries SET version = 0 WHERE head = {d} AND seq = 4"},
    {Damage::wrong_size, "UPDATE @heads SET bytes = bytes + 1 WHERE id = {s}"},
    {Damage::wrong_size, "UPDATE @heads SET largest = largest - 1 WHERE id = {s}"},
    {Damage::unpublished_entry, "DELETE FROM @feed WHERE ns = '{ns}' AND version = 1"},
    {Damage::unpublished_entry, "DELETE FROM @feed WHERE ns = '{ns}' AND version = 4"},
    {Damage::unpublished_entry, "DELETE FROM @feed WHERE head = {t}"},
    {Damage::feed_order, "UPDATE @feed SET first_seq = 1 WHERE ns = '{ns}' AND version = 2"},
    {Damage::feed_order, "UPDATE @feed SET version = 99 WHERE ns = '{ns}' AND version = 2"},
    {Damage::bad_feed_row, "UPDATE @feed SET last_seq = 2 WHERE head = {t}"},
    {Damage::bad_feed_row, "UPDATE @feed SET last_seq = 0 WHERE head = {t}"},
    {Damage::bad_feed_row, "UPDATE @feed SET stamp = 1 WHERE head = {t}"},
    {Damage::bad_feed_row, "UPDATE @heads SET ns = '{ns}.other' WHERE id = {t}"},
};

/// Stores a head of each remaining type. The member's stays as long as the member does.
Consumer populate_more(const TestScope& scope, const TestScope& elsewhere) {
    const Table table = Tables{scope}.create("orders", {.stream = StreamOptions{.shards = 1}});
    table.put(Json::parse(R"({"id": "a"})"));
    table.roll_over(ChangeStreams{scope}.describe(*table.describe().latest_stream).shards.at(0).id);
    const Retention retention{scope};
    retention.set_cap({.refuse_above = 1'000'000});
    retention.set_policy({.max_entries = 10});
    retention.register_replica("archive");
    scope.append("erased", 1);
    retention.erase_stream("erased", {.forget_name = true});
    ConsumerGroups{scope}.create("mailer", {.partitions = 1});
    scope.append("poison", 1);
    Consumer member{scope,
                    "mailer",
                    [](const Delivery&) { throw std::runtime_error{"no"}; },
                    {.retry = {.attempts = 1, .then = OnFailure::dead_letter}}};
    while (member.step().more) continue;

    elsewhere.append("theirs", 1);
    sync(elsewhere, scope);
    elsewhere.append("theirs", std::string(9'000, 'x'));
    const Replica replica{scope, Site{elsewhere}.id()};
    replica.apply(Exporter{elsewhere}.first({.since = replica.checkpoint(), .chunk_bytes = chunk_bytes_min}).bytes);
    return member;
}

bool reports(const VerifyReport& report, Damage damage) {
    return std::any_of(report.problems.begin(), report.problems.end(),
                       [&](const Problem& problem) { return problem.damage == damage; });
}

TEST_CASE("verify counts what a sound database holds") {
    const Database db;
    const Engine engine = db.open();
    CHECK(verify(engine).ok());
    populate(engine.scope("a"));
    populate(engine.scope("b"));
    int pages = 0;
    const VerifyReport report = verify(engine, {.heads_per_pass = 1, .on_progress = [&](const auto&) { ++pages; }});
    CHECK(describe(report) == "");
    CHECK(report.namespaces == 2);
    CHECK(report.heads == 12);
    CHECK(report.entries == 20);
    CHECK(report.feed_rows == 20);
    CHECK(pages >= 8);
    CHECK(verify(engine.scope("a").read_only()).entries == 10);
    CHECK(ERROR_OF(verify(engine, {.heads_per_pass = 0})).code() == Errc::invalid_argument);
}

TEST_CASE("verify names each kind of damage") {
    const Database db;
    const Engine engine = db.open({.limits = {.page_entries = 3}});
    db.drop_guards();
    int count = 0;
    for (const Harm& harm : harms) {
        // There a row can only name a head of its own namespace.
        if (dbms() == Dbms::mongodb && harm.sql.starts_with("UPDATE @heads SET ns")) continue;
        const TestScope scope = engine.scope(fmt::format("n{}", ++count));
        populate(scope);
        REQUIRE(damage_in(scope) == "");
        const auto id = [&](const char* name) {
            return fmt::format("(SELECT id FROM @heads WHERE ns = '{}' AND name = '{}')", scope.name(), name);
        };
        db.execute(fmt::format(fmt::runtime(harm.sql), fmt::arg("ns", scope.name()), fmt::arg("s", id("s")),
                               fmt::arg("t", id("t")), fmt::arg("d", id("d")),
                               fmt::arg("junk", dbms() != Dbms::postgres ? "x'ff'" : "decode('ff', 'hex')")));
        for (const std::size_t heads_per_pass : {1U, 100U}) {
            const VerifyReport report = verify(scope, {.heads_per_pass = heads_per_pass});
            INFO(harm.sql << "\n" << describe(report));
            CHECK(reports(report, harm.damage));
        }
    }
}

TEST_CASE("verify names damage to tables, replicas, consumers and retention") {
    using enum detail::Space;
    const Database db;
    const Database elsewhere{Dbms::sqlite};
    const TestScope scope = db.open().scope();
    const Consumer alive = populate_more(scope, elsewhere.open().scope());
    db.drop_guards();
    const std::string junk = dbms() != Dbms::postgres ? "x'ff'" : "decode('ff', 'hex')";
    const auto found_after = [&](const std::string& relation, const std::string& change, const std::string& rows) {
        REQUIRE(damage_in(scope) == "");
        REQUIRE(db.integer(fmt::format("SELECT count(*) FROM @{} WHERE {}", relation, rows)) > 0);
        db.execute(fmt::format("CREATE TABLE @saved AS SELECT * FROM @{}", relation));
        db.execute(fmt::format("UPDATE @{} SET {} WHERE {}", relation, change, rows));
        const VerifyReport report = verify(scope);
        db.execute(fmt::format("DELETE FROM @{}", relation));
        db.execute(fmt::format("INSERT INTO @{} SELECT * FROM @saved", relation));
        db.execute("DROP TABLE @saved");
        return report;
    };
    for (const detail::Space space :
         {quota, source, table, catalog, shard, staging, hold, policy, group, member, partition, failure}) {
        INFO(detail::space_name(space));
        CHECK(
            reports(found_after("heads", "state = " + junk, fmt::format("space = {}", int(space))), Damage::bad_state));
    }
    for (const detail::Space space : {table, item, notice, shard}) {
        INFO(detail::space_name(space));
        const std::string rows = fmt::format("head IN (SELECT id FROM @heads WHERE space = {})", int(space));
        CHECK(reports(found_after("entries", "payload = " + junk, rows), Damage::bad_entry));
    }
    CHECK(reports(found_after("heads", "bytes = bytes - 1", "space = 1"), Damage::wrong_quota));
    CHECK(reports(found_after("heads", "ns = 'moved'", "space = 31 AND seq = 0"), Damage::broken_shard));
    CHECK(reports(found_after("heads", "seq = 2", "space = 31 AND seq = 1"), Damage::broken_shard));
}

TEST_CASE("verify says where the damage is, and bounds its report") {
    const Database db;
    const Engine engine = db.open();
    engine.scope("shop").append_many("s", std::vector<Json>(20, "hunter2"));
    engine.scope("shop").append("gone", 1);
    db.drop_guards();
    db.execute("UPDATE @entries SET state = 2 WHERE seq > 10");
    db.execute("DELETE FROM @heads WHERE name = 'gone'");
    const VerifyReport report = verify(engine, {.problems_max = 3});
    CHECK(report.problem_count == 11);
    REQUIRE(report.problems.size() == 3);
    CHECK(report.problems[0].ns == "shop");
    CHECK(describe(report).starts_with("bad_entry in stream 's' at 11: it is erased, and still has content\n"));
    CHECK(verify(engine).problems.back().damage == Damage::orphan_entries);
}

TEST_CASE("verify finds nothing wrong while writers and retention run") {
    const Database db;
    const Engine engine = db.open({.limits = {.page_entries = 16}});
    const TestScope scope = db.open().scope();
    Retention{scope}.set_policy({.max_entries = 20});
    Retention{scope}.set_history({.superseded = 0s, .delete_markers = 0s});
    std::atomic<int> running = 3;
    std::array<std::optional<Error>, 3> errors;
    std::vector<std::jthread> threads;
    for (std::size_t writer = 0; writer < errors.size(); ++writer) {
        threads.emplace_back([&, writer] {
            errors[writer] = failure_of([&] {
                const std::string key = std::to_string(writer);
                scope.create("note", key, 0);
                for (int i = 1; i <= (soaking() ? 1'000 : 100); ++i) {
                    scope.batch().append("s", i).append(std::to_string(i % 7), i).update("note", key, i, i).commit();
                    if (i % 10 == 0) Retention{scope}.maintain({.rows = 50});
                    if (i % 30 == 0) Retention{scope}.erase_stream(std::to_string(i % 7), {.forget_name = i % 60 == 0});
                }
            });
            --running;
        });
    }
    for (bool last = false; !last;) {
        last = running == 0;
        REQUIRE(describe(verify(engine, {.heads_per_pass = 4})) == "");
    }
    for (const std::optional<Error>& error : errors) CHECK(describe(error) == "success");
}

}  // namespace weir::test::verifying
