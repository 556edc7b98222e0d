#include <future>

#include <weir/changes.hpp>
#include <weir/verify.hpp>

#include "nodes.hpp"

namespace weir::test::replication::applying {

EngineOptions with_embedder() {
    EngineOptions options;
    options.embedders["length"].embed = [](std::span<const std::string_view> texts) {
        std::vector<std::vector<float>> vectors;
        for (const std::string_view text : texts) vectors.push_back({1.0F, static_cast<float>(text.size())});
        return vectors;
    };
    return options;
}

/// Some of everything that travels, and some that does not.
void fill(Node& node) {
    node.json.append("orders", 1, {.kind = "placed", .tags = {"a", "b"}, .headers = {{"trace", "7"}}, .embed = true});
    node.json.append("orders", 2, {.tags = {std::string(30'000, 't')}, .idempotency_key = "once"});
    node.write("blobs/\xC3\xA9", 3, 9'000);
    node.write("blobs/empty", 1, 0);
    node.json.create("customer", "ada", "first", {.tags = Tags{"vip"}});
    node.json.batch().update("customer", "ada", "second", 1).append("orders", 3).create("head", "gone", 0).commit();
    node.json.remove("head", "gone");
    node.json.annotate("orders", 1, "seen", 0);
    const auto table = Tables{node.json}.create("items", {.stream = StreamOptions{}});
    table.put(Json::parse(R"({"id": "x", "n": 1})"));
    table.put(Json::parse(R"({"id": "y", "n": 2})"));
    table.remove(Json::parse(R"({"id": "x"})"));
    static_cast<void>(node.json.acquire("leader", "me", std::chrono::hours{1}));
}

void check_round_trip(Dbms outer, Dbms middle) {
    Node source{with_embedder(), outer};
    const Node relay{{}, middle};
    const Node copy{with_embedder(), outer};
    fill(source);
    apply_all(relay.replica_of(source), source.window({.chunk_bytes = 4'096}));
    sync(relay.json, copy.json);

    CHECK(relay.contents() == source.contents());
    CHECK(copy.contents() == source.contents());
    CHECK(copy.version() == source.version());
    CHECK(verify(relay.engine).ok());
    CHECK(copy.json.read("orders").entries.at(0).headers.at("trace") == "7");
    CHECK(copy.json.get("customer", "ada")->version == 2);
    CHECK(copy.json.annotation("orders", 1).version == 1);
    CHECK(copy.json.similar(std::vector{1.0F, 1.0F}, 1).at(0).stream == "orders");
    CHECK(Tables{copy.json}.open("items").get(Json::parse(R"({"id": "y"})")).has_value());
    CHECK(copy.db.integer("SELECT count(*) FROM @heads WHERE space IN (2, 10, 30, 31, 40)") == 0);
    CHECK(ERROR_OF(copy.json.append("orders", 4)).code() == Errc::foreign_writer);
}

TEST_CASE("entries, documents, tables, annotations and vectors travel unchanged through a relay") {
    check_round_trip(dbms(), dbms());
}

TEST_CASE("SQLite to a server and back reproduces a namespace", "[servers]") {
    check_round_trip(Dbms::sqlite, dbms());
    if (dbms() == Dbms::mongodb) check_round_trip(Dbms::postgres, Dbms::mongodb);
}

TEST_CASE("a version that spans chunks lands whole, with its checkpoint, or not at all") {
    Node source;
    const Node target;
    source.write("a", 1, 10);
    source.bytes.batch().append("a", noise(3'000, 1)).append("b", noise(20'000, 2)).append("a", "end").commit();
    const auto replica = target.replica_of(source);
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 4'096});
    REQUIRE(chunks.size() > 5);
    for (const Chunk& chunk : chunks) {
        const Applied applied = replica.apply(chunk.bytes);
        const std::int64_t versions = chunk.end ? 2 : 1;
        CHECK(applied.is_final == chunk.end.has_value());
        CHECK((applied.checkpoint.version() == versions && replica.checkpoint() == applied.checkpoint));
        CHECK((target.version() == versions && target.json.stat("a").head_seq == (chunk.end ? 3 : 1)));
        CHECK(target.staged_heads() == (chunk.end ? 0 : 1));
    }
    CHECK(target.contents() == source.contents());
}

TEST_CASE("repeated chunks change nothing, and one that would leave a gap is refused") {
    Node source;
    const Node target;
    for (const std::size_t size : {2'000U, 3'000U, 11'000U, 10U}) source.write("s", 2, size);
    const auto replica = target.replica_of(source);
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 4'096});
    for (std::size_t next = 0; next < chunks.size(); ++next) {
        const std::int64_t before = target.footprint();
        for (std::size_t other = 0; other < chunks.size(); ++other) {
            CAPTURE(next, other);
            if (other < next) REQUIRE(replica.apply(chunks[other].bytes).rows == 0);
            if (other > next) REQUIRE(ERROR_OF(replica.apply(chunks[other].bytes)).code() == Errc::gap);
        }
        REQUIRE(target.footprint() == before);
        replica.apply(chunks[next].bytes);
    }
    const std::int64_t whole = target.footprint();
    CHECK(apply_all(replica, chunks).versions == 0);
    CHECK(target.footprint() == whole);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("a missed window is a gap, even when it wrote only what later ones do not") {
    const Node source;
    const Node target;
    source.json.create("k", "missed", 1);
    source.json.create("k", "later", 2);
    const Error error = ERROR_OF(apply_all(target.replica_of(source), source.window({.since = Watermark{1}})));
    CHECK((error.code() == Errc::gap && error.details().at("checkpoint") == "0"));
    CHECK(target.footprint() == 0);
}

TEST_CASE("chunks of different sizes may overlap inside a version and inside a value") {
    Node source;
    const Node target;
    source.bytes.batch()
        .append("s", noise(3'000, 1))
        .append("s", noise(40'000, 2))
        .append("t", noise(5'000, 3))
        .commit();
    const auto replica = target.replica_of(source);
    const std::vector<Chunk> small = source.window({.chunk_bytes = 4'096});
    const std::vector<Chunk> large = source.window({.chunk_bytes = 10'000});
    for (std::size_t i = 0; i < 5; ++i) replica.apply(small[i].bytes);
    for (std::size_t i = 0; i < 4; ++i) replica.apply(large[i].bytes);
    CHECK(apply_all(replica, small).rows == 3);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("a failure at any step of applying loses and doubles nothing") {
    Node source;
    for (const std::size_t size : {10U, 3'000U, 10U}) source.write("s", 2, size);
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 4'096});
    const bool after_the_step = GENERATE(false, true);
    const Node target;
    AnyBackend::Options faulty = target.db.options();
    int steps_left = 0;
    faulty.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        if (--steps_left != 0 || after_the_step) proceed();
        if (steps_left == 0) throw Error{Errc::unavailable, "cut", {}, Disposition::unknown};
    };
    const Replica replica{Engine{faulty}.scope("shop"), source.site.id()};
    int failures = 0;
    for (const Chunk& chunk : chunks) {
        for (int step = 1;; ++step) {
            steps_left = step;
            try {
                replica.apply(chunk.bytes);
                break;
            } catch (const Error& error) {
                REQUIRE(error.code() == Errc::unavailable);
                ++failures;
            }
            REQUIRE(target.json.stat("s").head_seq == 2 * target.replica_of(source).checkpoint().version());
        }
    }
    CHECK(failures >= 10);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("several threads may apply the same chunks at once") {
    Node source;
    const Node target;
    for (std::size_t i = 0; i < 12; ++i) source.write("s", 1 + (i % 4), 1'500);
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 4'096});
    const auto replica = target.replica_of(source);
    std::vector<std::future<Applied>> appliers;
    for (int i = 0; i < 3; ++i)
        appliers.push_back(std::async(std::launch::async, [&] { return apply_all(replica, chunks); }));
    std::int64_t versions = 0;
    for (auto& applier : appliers) versions += applier.get().versions;
    CHECK(versions == 12);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("a step whose reads went out of date is planned again") {
    Node source;
    const Node target;
    source.write("s", 4, 3'000);
    source.write("s", 1, 3'000);
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 4'096});
    const std::size_t late = GENERATE(0U, 1U);
    const std::size_t overtaken_to = GENERATE(3U, 5U);
    if (late == 1) target.replica_of(source).apply(chunks[0].bytes);
    AnyBackend::Options slow = target.db.options();
    bool is_first = true;
    slow.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == "commit" && std::exchange(is_first, false)) {
            for (std::size_t i = 0; i < overtaken_to; ++i) target.replica_of(source).apply(chunks.at(i).bytes);
        }
        proceed();
    };
    Replica{Engine{slow}.scope("shop"), source.site.id()}.apply(chunks[late].bytes);
    for (std::size_t i = overtaken_to; i < chunks.size(); ++i) target.replica_of(source).apply(chunks[i].bytes);
    CHECK(target.replica_of(source).checkpoint().version() == 2);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("what two sites both wrote is refused, with nothing overwritten") {
    const Node source;
    const Node target;
    const int sort = GENERATE(0, 1, 2);
    source.json.append("fine", 0);
    for (const Node* node : {&source, &target}) {
        if (sort == 0) node->json.append("s", 1);
        if (sort == 1) node->json.create("k", "s", 1);
        if (sort == 2) Tables{node->json}.create("sss");
    }
    const std::int64_t before = target.footprint();
    const Error error = ERROR_OF(sync(source.json, target.json));
    CHECK((error.code() == Errc::diverged && error.details().at("name").starts_with("s")));
    CHECK(target.footprint() == before);
}

TEST_CASE("a source restored from an older backup and written to again gives history_changed") {
    Node source;
    const Node target;
    for (int i = 0; i < 2; ++i) source.write("s", 1, 10);
    Node restored{CopyOf{source.db}};
    for (int i = 0; i < 3; ++i) source.write("s", 1, 10);
    sync(source.json, target.json);
    const auto replica = target.replica_of(source);
    const std::int64_t before = target.footprint();

    // The restored source is behind the replica's checkpoint, then level with it, then ahead.
    for (std::int64_t version = 3; version <= 7; ++version) {
        CAPTURE(version);
        restored.write("other", 1, 10);
        CHECK(ERROR_OF(sync(restored.json, target.json)).code() == Errc::history_changed);
        CHECK(ERROR_OF(restored.window({.since = replica.checkpoint()})).code() == Errc::history_changed);
        CHECK(ERROR_OF(apply_all(replica, restored.window())).code() == Errc::history_changed);
        if (version < 5) continue;
        CHECK(ERROR_OF(apply_all(replica, restored.window({.since = Watermark{5}}))).code() == Errc::history_changed);
    }
    CHECK(target.footprint() == before);
    replica.forget_checkpoint();
    CHECK(ERROR_OF(sync(restored.json, target.json)).code() == Errc::history_changed);
}

TEST_CASE("parts of a version from before a restore are never joined with parts from after it") {
    Node source;
    const Node target;
    Node restored{CopyOf{source.db}};
    source.write("s", 3, 3'000);
    restored.write("s", 3, 3'001);
    const auto replica = target.replica_of(source);
    const std::vector<Chunk> rewritten = restored.window({.chunk_bytes = 4'096});
    replica.apply(source.exporter.first({.chunk_bytes = 4'096}).bytes);
    CHECK(ERROR_OF(replica.apply(rewritten.at(1).bytes)).code() == Errc::history_changed);
    apply_all(replica, rewritten);
    CHECK(target.contents() == restored.contents());
}

TEST_CASE("the site, the namespace and the prefix come from the caller") {
    Node source;
    const Node target;
    const Node stranger;
    source.write("device-1/log", 1, 10);
    const Chunk chunk = source.exporter.first();
    CHECK(ERROR_OF(target.replica_of(stranger).apply(chunk.bytes)).details().contains("expected_site"));
    CHECK(ERROR_OF(source.replica_of(source).apply(chunk.bytes)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(Replica{target.json.read_only(), source.site.id()}.apply(chunk.bytes)).code() == Errc::read_only);

    const auto archive = target.engine.scope("archive");
    const Replica replica{archive, source.site.id(), {.allowed_prefix = "device-1/"}};
    replica.apply(chunk.bytes);
    CHECK((archive.stat("device-1/log").count == 1 && target.contents().empty()));

    const auto elsewhere = source.engine.scope("elsewhere");
    CHECK(ERROR_OF(replica.apply(Exporter{elsewhere}.first().bytes)).code() == Errc::invalid_argument);
    CHECK(
        ERROR_OF(replica.apply(source.exporter.first({.sites = SiteFilter::only(stranger.site.id())}).bytes)).code() ==
        Errc::invalid_argument);

    const int sort = GENERATE(0, 1, 2, 3);
    if (sort == 0) source.write("device-2/log", 1, 10);
    if (sort == 1) source.json.create("device-1/", "device-2/key", 1);
    if (sort == 2) Tables{source.json}.create("device-1");
    if (sort == 3) source.write("device-2/large", 1, 9'000);
    const std::int64_t before = target.footprint();
    const Chunk outside = source.exporter.first({.since = replica.checkpoint(), .chunk_bytes = 4'096});
    CHECK(ERROR_OF(replica.apply(outside.bytes)).code() == Errc::permission_denied);
    CHECK(target.footprint() == before);
}

TEST_CASE("staging admits a version at the limit, and refuses one past it before it fills up") {
    Node source;
    const Node target{{.limits = {.version_bytes = 40'000}}};
    const auto replica = target.replica_of(source);
    source.write("s", 400, 100);
    source.write("s", 1, 40'000);
    apply_all(replica, source.window({.chunk_bytes = 4'096}));
    CHECK(target.contents() == source.contents());

    const bool is_one_value = GENERATE(false, true);
    source.write("s", is_one_value ? 1 : 500, is_one_value ? 50'000 : 100);
    const std::vector<Chunk> chunks = source.window({.since = replica.checkpoint(), .chunk_bytes = 4'096});
    CHECK(ERROR_OF(apply_all(replica, chunks)).details().at("limit") == "40000");
    CHECK(target.staged_heads() == (is_one_value ? 0 : 1));
}

TEST_CASE("applying takes as many operations for many versions as for one") {
    std::size_t operations = 0;
    Node source;
    const Node target{{.observer = [&](const OperationReport&) { ++operations; }}};
    const auto replica = target.replica_of(source);
    for (const int versions : {1, 30}) {
        for (int i = 0; i < versions; ++i) source.write("s" + std::to_string(i), 3, 10);
        const Chunk chunk = source.exporter.first({.since = replica.checkpoint()});
        operations = 0;
        CHECK(replica.apply(chunk.bytes).versions == versions);
        CHECK(operations == 4);
    }
}

}  // namespace weir::test::replication::applying
