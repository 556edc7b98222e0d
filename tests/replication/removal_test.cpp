#include <cstdlib>

#include <weir/changes.hpp>
#include <weir/replication/detail/checkpoint.hpp>
#include <weir/retention.hpp>
#include <weir/storage/draft.hpp>
#include <weir/verify.hpp>

#include "nodes.hpp"

namespace weir::test::replication::removal {

void maintain(const TestScope& scope) {
    for (int round = 0; Retention{scope}.maintain().more; ++round) REQUIRE(round < 1'000);
}

/// The rows of any table whose bytes or names hold the marker.
std::int64_t copies_of(const Node& node, const std::string& marker) {
    const auto in = [&](const char* column) {
        return dbms() != Dbms::postgres ? fmt::format("instr({}, CAST('{}' AS BLOB)) > 0", column, marker)
                                        : fmt::format("position('{1}' IN {0}) > 0", column, marker);
    };
    return node.db.integer(
        fmt::format("SELECT (SELECT count(*) FROM @entries WHERE {} OR {}) + (SELECT count(*) FROM @heads WHERE {} OR "
                    "name LIKE '%{}%')",
                    in("payload"), in("attributes"), in("state"), marker));
}

TEST_CASE("a bootstrap works in capped windows after any trimming, floors first") {
    Node source;
    const Node target;
    for (int i = 0; i < 6; ++i) {
        for (const char* stream : {"part", "all", "none"}) source.write(stream, 2, 500);
    }
    Retention{source.json}.truncate("part", 8);
    Retention{source.json}.truncate("all", 13);
    if (GENERATE(false, true)) maintain(source.json);

    const auto replica = target.replica_of(source);
    CHECK_FALSE(replica.checkpoint().consistent());
    for (bool capped = true; capped;) {
        const std::vector<Chunk> chunks = source.window({.since = replica.checkpoint(), .max_window_bytes = 1});
        const Applied applied = apply_all(replica, chunks);
        capped = chunks.back().end->window_capped;
        CHECK((applied.losses.empty() && applied.checkpoint.consistent() == !capped));
        if (target.json.stat("part").head_seq > 0) CHECK(target.json.stat("part").floor_seq == 8);
    }
    for (const char* stream : {"part", "all", "none"}) CHECK(target.json.stat(stream) == source.json.stat(stream));
    CHECK(target.contents() == source.contents());
    source.write("all", 1, 10);
    sync(source.json, target.json);
    CHECK(target.bytes.read("all").entries.at(0).seq == 13);
    CHECK(verify(target.engine).ok());
}

TEST_CASE("trimming during a bootstrap is a loss only in a stream that the replica has begun") {
    Node source;
    const Node target;
    source.write("begun", 2, 10);
    source.write("later", 4, 10);
    source.write("begun", 2, 10);
    const auto replica = target.replica_of(source);
    apply_all(replica, source.window({.until = 1}));
    Retention{source.json}.truncate("later", 3);
    Retention{source.json}.truncate("begun", 4);
    CHECK(apply_all(replica, source.window({.since = replica.checkpoint(), .until = 2})).rows == 2);
    CHECK(ERROR_OF(sync(source.json, target.json)).details().at("stream") == "begun");
}

TEST_CASE("a replica that fell behind gets trimmed, and can accept the loss and keep what it holds") {
    Node source;
    const Node target;
    const Node downstream;
    source.write("s", 2, 10);
    sync(source.json, target.json);
    sync(target.json, downstream.json);
    const FeedCursor reader = Feed{target.json}.now();
    for (int i = 0; i < 4; ++i) source.write("s", 1, 10);
    Retention{source.json}.truncate("s", 6);
    if (GENERATE(false, true)) maintain(source.json);

    const auto replica = target.replica_of(source);
    const std::int64_t before = target.footprint();
    CHECK(ERROR_OF(source.window({.since = replica.checkpoint()})).code() == Errc::trimmed);
    const Error error = ERROR_OF(sync(source.json, target.json));
    CHECK((error.code() == Errc::trimmed && error.details().at("stream") == "s"));
    // Exporting from the start again does not hide it.
    CHECK(ERROR_OF(apply_all(replica, source.window())).code() == Errc::trimmed);
    CHECK(target.footprint() == before);

    CHECK(sync(source.json, target.json, {.accept_loss = true}).losses == std::vector<Loss>{{"s", 3, 5}});
    CHECK(target.bytes.read("s").entries.size() == 2);
    CHECK(ERROR_OF(target.bytes.read("s", {.after = 2})).code() == Errc::trimmed);
    CHECK(target.bytes.read("s", {.after = 2, .accept_loss = true}).entries.at(0).seq == 6);
    CHECK(ERROR_OF(Feed{target.json}.read(reader)).code() == Errc::trimmed);
    CHECK(ERROR_OF(sync(target.json, downstream.json)).code() == Errc::trimmed);
    sync(target.json, downstream.json, {.accept_loss = true});
    CHECK(downstream.contents() == target.contents());
    CHECK(verify(target.engine).ok());
}

TEST_CASE("a whole stream that a replica missed is a loss, also once its name is forgotten") {
    Node source;
    const Node target;
    sync(source.json, target.json);
    const FeedCursor reader = Feed{target.json}.now();
    source.write("job-1", 2, 10);
    source.write("kept", 1, 10);
    const bool forgets = GENERATE(false, true);
    RetentionPolicy policy{.prefix = "job-", .max_entries = 0};
    if (forgets) policy.forget_after = Duration{0};
    Retention{source.json}.set_policy(policy);
    for (int i = 0; i < 3; ++i) maintain(source.json);
    REQUIRE(source.json.stat("job-1").head_seq == (forgets ? 0 : 2));

    CHECK(ERROR_OF(sync(source.json, target.json)).code() == Errc::trimmed);
    CHECK(ERROR_OF(apply_all(target.replica_of(source), source.window())).code() == Errc::trimmed);
    CHECK(sync(source.json, target.json, {.accept_loss = true}).losses.at(0).forgotten == forgets);
    CHECK(ERROR_OF(Feed{target.json}.read(reader)).code() == Errc::trimmed);
    CHECK(Feed{target.json}.read(reader, {.filter = {.prefix = "kept"}}).changes.size() == 1);
    const Node fresh;
    CHECK(sync(source.json, fresh.json).rows == 1);
}

TEST_CASE("a replica whose filter excludes the trimmed stream is not stopped") {
    Node source;
    Node relay;
    const Node target;
    const SiteFilter own = SiteFilter::only(relay.site.id());
    sync(relay.json, target.json, {.sites = own});
    source.write("far", 2, 10);
    sync(source.json, relay.json);
    relay.write("near", 1, 10);
    Retention{relay.json}.truncate("far", 3);
    const auto replica = target.replica_of(relay);
    CHECK(apply_all(replica, relay.window({.since = replica.checkpoint(), .sites = own})).rows == 1);
}

TEST_CASE("trimming is local to a site, at the source and at the replica") {
    Node source;
    const Node target;
    source.write("s", 3, 10);
    source.write("job-1", 2, 10);
    sync(source.json, target.json);
    Retention{source.json}.truncate("s", 4);
    maintain(source.json);
    Retention{target.json}.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = Duration{0}});
    source.write("s", 1, 10);
    sync(source.json, target.json);
    for (int i = 0; i < 3; ++i) maintain(target.json);
    REQUIRE(target.json.stat("job-1").head_seq == 0);
    source.write("job-1", 1, 10);
    CHECK(sync(source.json, target.json).losses.empty());
    CHECK(target.json.stat("s").count == 4);
    CHECK(target.bytes.read("job-1").entries.at(0).seq == 3);
}

TEST_CASE("a name that its source forgot and used again is not mistaken for what the replica has") {
    Node source;
    const Node target;
    source.write("job-1", 2, 10);
    source.write("kept", 1, 10);
    sync(source.json, target.json);
    Retention{source.json}.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = Duration{0}});
    for (int i = 0; i < 3; ++i) maintain(source.json);
    REQUIRE(source.bytes.append("job-1", "again").seq == 1);
    CHECK(ERROR_OF(sync(source.json, target.json)).code() == Errc::diverged);
}

TEST_CASE("compacted revisions are no loss, and the replica is consistent once it has those that replaced them") {
    const Node source;
    const Node target;
    source.json.create("k", "doc", 1);
    sync(source.json, target.json);
    source.json.batch().update("k", "doc", 2, 1).append("s", "goes with version 2").commit();
    source.json.update("k", "doc", 3, 2);
    Retention{source.json}.set_history({.superseded = Duration{0}});
    maintain(source.json);

    const auto replica = target.replica_of(source);
    const Applied partial = apply_all(replica, source.window({.since = replica.checkpoint(), .until = 2}));
    CHECK((partial.rows == 1 && !partial.checkpoint.consistent()));
    CHECK(sync(source.json, target.json).checkpoint.consistent());
    CHECK(target.json.get("k", "doc")->version == 3);
}

TEST_CASE("sync acknowledges a registered replica's hold, so that a device can trim what it has uploaded") {
    Node device;
    const Node central;
    const Retention retention{device.json};
    retention.set_policy({.max_entries = 0});
    CHECK_FALSE(sync(device.json, central.json).acknowledged);
    CHECK(retention.holds().empty());
    const SyncReport first = sync(device.json, central.json, {.register_hold = true});
    CHECK((first.acknowledged && first.hold == to_string(central.site.id()) + "/shop"));

    for (int i = 0; i < 3; ++i) device.write("s", 2, 3'000);
    maintain(device.json);
    CHECK(device.json.stat("s").count == 6);
    const auto cut = [](const SyncReport& so_far) {
        if (so_far.chunks == 4) throw Error{Errc::cancelled, "cut"};
    };
    const SyncOptions in_steps{.chunk_bytes = 4'096, .max_window_bytes = 1, .on_progress = cut};
    CHECK(ERROR_OF(sync(device.json, central.json, in_steps)).code() == Errc::cancelled);
    CHECK(retention.holds().at(0).version == 1);
    maintain(device.json);
    CHECK(device.json.stat("s").floor_seq == 3);

    CHECK_FALSE(sync(device.json.read_only(), central.json).acknowledged);
    CHECK(sync(device.json, central.json).acknowledged);
    maintain(device.json);
    CHECK((device.json.stat("s").count == 0 && central.json.stat("s").count == 6));
}

TEST_CASE("a replica at its cap refuses a version, staged or not") {
    Node source;
    const Node target;
    Retention{target.json}.set_cap({.refuse_above = 5'000});
    source.write("s", 2, 3'000);
    for (const std::size_t chunk_bytes : {4'096U, 65'536U}) {
        CHECK(ERROR_OF(sync(source.json, target.json, {.chunk_bytes = chunk_bytes})).code() == Errc::quota_exceeded);
    }
}

TEST_CASE("staged parts expire only after inactivity") {
    Node source;
    const Database db;
    const ManualClock clock;
    const TestScope target = db.open(clock).scope("shop");
    const Replica replica{target, source.site.id(), {.staging_lifetime = std::chrono::hours{1}}};
    source.write("s", 5, 3'000);
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 4'096});
    for (std::size_t i = 0; i < 3; ++i) {
        replica.apply(chunks[i].bytes);
        clock.advance(std::chrono::minutes{59});
        maintain(target);
    }
    clock.advance(std::chrono::minutes{2});
    maintain(target);
    CHECK(db.integer("SELECT count(*) FROM @entries") == 0);
    CHECK(ERROR_OF(replica.apply(chunks[3].bytes)).code() == Errc::gap);
    CHECK(apply_all(replica, chunks).rows == 5);
}

TEST_CASE("many stale staged versions are purged in bounded steps") {
    const Database db;
    const ManualClock clock;
    const TestScope target = db.open(clock).scope("shop");
    const int sources = std::getenv("WEIR_SOAK") != nullptr ? 30'000 : 1'500;
    detail::Plan plan;
    for (int i = 0; i < sources; ++i) plan.locks.push_back({detail::StagedPart::address(std::to_string(i))});
    plan.decide = [&](detail::Draft& draft) {
        for (const detail::Lock& lock : plan.locks) {
            draft.append(lock.address, {}, draft.keep({.payload = "part"}));
            draft.set_state(lock.address, detail::StagedPart{}.pack(), draft.now());
        }
    };
    port_of(target).commit(plan);
    clock.advance(std::chrono::seconds{1});
    const Maintenance step = Retention{target}.maintain({.rows = 100});
    CHECK((step.more && step.expired > 0 && step.expired <= 200));
    maintain(target);
    CHECK(db.integer("SELECT count(*) FROM @entries") == 0);
}

TEST_CASE("an erasure replicates through a relay, and spares what was written after it") {
    const std::string marker = "MARKER";
    const Node source;
    const Node relay;
    const Node target;
    const Retention retention{source.json};
    const auto table = Tables{source.json}.create("people");
    const Json key{{"id", marker}};
    source.json.append("entry", marker, {.tags = {marker}});
    source.json.annotate("entry", 1, marker, 0);
    source.json.append("entry", "kept");
    source.json.append("stream", marker);
    source.json.append(marker, 1);
    source.json.create("k", "doc", marker);
    table.put(key);
    sync(source.json, relay.json);
    sync(relay.json, target.json);
    REQUIRE(copies_of(target, marker) >= 7);

    source.json.append("stream", marker);
    if (GENERATE(false, true)) {
        retention.erase_namespace({.forget_name = true});
    } else {
        retention.erase_entry("entry", 1);
        retention.erase_stream("stream");
        retention.erase_stream(marker, {.forget_name = true});
        retention.erase_document("k", "doc");
        retention.erase_item("people", key);
        CHECK(source.json.read("entry").entries.at(1).record == "kept");
    }
    source.json.append("stream", "later");
    source.json.create("k", "doc", "later");
    sync(source.json, relay.json);
    sync(relay.json, target.json);
    for (const Node* node : {&source, &relay, &target}) {
        CHECK(copies_of(*node, marker) == 0);
        CHECK(node->json.read("stream").entries.back().record == "later");
        CHECK(node->json.get("k", "doc")->doc == "later");
        CHECK(node->json.stat("entry").count == source.json.stat("entry").count);
    }
}

TEST_CASE("an erasure that a crash left unfinished is finished before the next version") {
    const Node source;
    const Node target;
    source.json.append("s", "MARKER");
    sync(source.json, target.json);
    Retention{source.json}.erase_stream("s", {.forget_name = true});
    source.json.append("s", "again");
    AnyBackend::Options faulty = target.db.options();
    faulty.intercept = [](std::string_view operation, const std::function<void()>& proceed) {
        proceed();
        if (operation == "commit") throw Error{Errc::unavailable, "cut", {}, Disposition::unknown};
    };
    CHECK(ERROR_OF(sync(source.json, Engine{faulty}.scope("shop"))).code() == Errc::unavailable);
    REQUIRE(copies_of(target, "MARKER") == 1);
    sync(source.json, target.json);
    CHECK(copies_of(target, "MARKER") == 0);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("a value that is removed between its fragments is abandoned, and its neighbour arrives whole") {
    Node source;
    const Node target;
    const int how = GENERATE(0, 1, 2);
    source.bytes.append("a", "MARKER" + noise(600'000, 1));
    source.write("b", 1, GENERATE(10U, 600'000U));
    const auto replica = target.replica_of(source);
    Chunk chunk = source.exporter.first({.chunk_bytes = 262'144});
    if (how == 0) Retention{source.json}.erase_entry("a", 1);
    if (how == 1) Retention{source.json}.erase_stream("a", {.forget_name = true});
    if (how == 2) Retention{source.json}.truncate("a", 2);
    for (; replica.apply(chunk.bytes), chunk.next; chunk = source.exporter.next(*chunk.next)) {
    }
    CHECK(copies_of(target, "MARKER") == 0);
    sync(source.json, target.json);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("sync sends a version again when an erasure at the replica dropped its staged parts") {
    Node source;
    const Node target;
    source.write("s", 3, 3'000);
    target.json.append("local", 1);
    const auto erase = [&](const SyncReport& so_far) {
        if (so_far.chunks == 1) Retention{target.json}.erase_stream("local");
    };
    CHECK(sync(source.json, target.json, {.chunk_bytes = 4'096, .on_progress = erase}).chunks == 4);
    CHECK(target.json.stat("s").count == 3);
}

}  // namespace weir::test::replication::removal
