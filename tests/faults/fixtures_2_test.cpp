// What format 2 stored must open in every later release, and go on working. fixtures_2_writer.cpp wrote the files.

#include <weir/feed/detail/cursor.hpp>

#include "faults/fixture_2.hpp"
#include "support/fixtures/mongodb.hpp"

namespace weir::test::fixtures_2 {

/// On PostgreSQL the dump gets a database of its own, since capture has stored the names of schemas.
struct Restored : Place {
    Restored() {
        notes = Json::parse(contents(2, backend_name() + ".notes.json"));
        if (dbms() == Dbms::sqlite) {
            std::ofstream{at.location, std::ios::binary} << contents(2, "sqlite.db");
        } else if (dbms() == Dbms::postgres) {
            db.execute("CREATE DATABASE " + at.schema);
            at.location += (at.location.find('?') == std::string::npos ? "?dbname=" : "&dbname=") +
                           std::exchange(at.schema, "weir");
            run_dump(at.location, contents(2, "postgres.sql"));
        } else {
            load("createIndexes", "indexes", "mongodb.indexes.jsonl");
            load("insert", "documents", "mongodb.jsonl");
        }
    }
    ~Restored() {
        if (dbms() == Dbms::postgres) CHECK_NOTHROW(db.execute("DROP DATABASE " + db.options().schema + " (FORCE)"));
    }

    [[nodiscard]] std::string note(const char* name) const { return notes.at(name); }

private:
    void load(const char* command, const char* list, const char* file) const {
        std::string documents = replaced(replaced(contents(2, file), "\n", ","), "@", "\\u0040");
        documents.pop_back();
        const Json reply = mongo::command(
            db,
            fmt::format(R"({{"{}": "@", "{}": [{}], "writeConcern": {{"w": "majority"}}}})", command, list, documents));
        REQUIRE((reply.at("ok") == 1 && !reply.contains("writeErrors")));
    }
};

void use_contents(const Restored& place, const TestScope& scope) {
    CHECK(scope.similar(std::vector{2.0F, 1.0F}, 1, {.model = "flat"}).at(0).similarity > 0.999);
    if (dbms() == Dbms::mongodb) return;
    const Entry<Json> paid = scope.read("outbox").entries.at(0);
    CHECK((paid.record.at("total") == 42 && paid.kind == "paid" && paid.tags == keyed.tags &&
           paid.headers == keyed.headers));
    place.execute("INSERT INTO @records (namespace, stream, seq, record) VALUES ('contents', 'outbox', 2, '2')");
    CHECK(scope.append("outbox", 3).seq == 3);
    CHECK(Feed{scope}.read().changes.size() == 4);
    CHECK(place.integer("SELECT count(*) FROM @records WHERE namespace = 'contents' AND stream = 'outbox'") == 3);
    CHECK(place.integer("SELECT head_seq FROM @streams WHERE namespace = 'contents' AND stream = 'outbox'") == 3);
    CHECK(place.integer("SELECT version FROM @documents WHERE namespace = 'shop'") == 2);
}

void use_housekeeping(const Restored& place, const TestScope& scope) {
    const Retention retention{scope};
    CHECK(retention.history() == HistoryPolicy{.superseded = 1h, .notices = 40 * 24h, .cursors = 50 * 24h});
    CHECK(retention.maintained_at() == ManualClock{}.now() - 3h);
    CHECK(ERROR_OF(scope.append("large", std::string(10'000, 'x'))).code() == Errc::quota_exceeded);
    CHECK(scope.acquire("turn", "second", 1min).token > place.notes.at("removed_token").get<std::int64_t>());
    CHECK(ERROR_OF(Feed{scope}.read(FeedCursor::parse(place.note("before_swept")))).code() == Errc::trimmed);

    // Only the kept stamp tells this cursor from one of another history.
    const FeedCursor swept = FeedCursor::parse(place.note("swept"));
    CHECK(Feed{scope}.read(swept).changes.at(0).key == "a");
    detail::Position other = detail::CursorGate::position(swept);
    ++other.stamp;
    CHECK(ERROR_OF(Feed{scope}.read(detail::CursorGate::cursor(other))).code() == Errc::history_changed);

    CHECK(retention.maintain().erasure_steps > 0);
    CHECK(scope.read("private").entries.at(0).erased);
    CHECK(scope.append("job/1", 1).seq == 1);
    CHECK(scope.batch().create("note", "a", 1).idempotency_key("compacted").commit().replayed);
}

void use_tags(const Restored& place, const ManualEngine& engine) {
    const TagIndex index{engine.scope("school")};
    const auto found = [&](const FindCursor& cursor) {
        std::string records;
        for (const Change& entry : index.entries(course, {.cursor = cursor})) records += entry.record().dump();
        return records;
    };
    const FindCursor seen = FindCursor::parse(place.note("found"));
    CHECK(found({}) == "123");
    CHECK(ERROR_OF(index.append("after", 0, {course, seen})).code() == Errc::condition_failed);
    index.append("after", 4, index.read(course).condition, {.tags = {"course:c1"}});
    CHECK(found(seen) == "34");
    const Patterns ada{{.tags = {"name:ada"}}};
    CHECK(ERROR_OF(index.read(ada)).code() == Errc::trimmed);
    CHECK(index.read({{.tags = {"name:bea"}}}).changes.empty());
    CHECK(TagIndex{engine.scope("closed")}.read(ada).changes.empty());
}

void use_aggregates(const Restored& place, const TestScope& scope) {
    // The first two events are gone, so only the snapshot has their sum.
    CHECK(Aggregates<Total>{scope}.execute("total", Added{8}).state.sum == 15);
    const Schedule later{scope};
    CHECK(later.land_due() == 1);
    const Entry<Json> alarm = scope.read("alarms").entries.at(0);
    CHECK((alarm.record == "ring" && alarm.kind == "alarm" && alarm.tags == Tags{"loud"}));
    CHECK(to_string(alarm.id) == place.note("scheduled"));
    CHECK(later.cancel("late"));
}

void use_tables(const Restored& place, const ManualEngine& engine) {
    const Tables tables{engine.scope("tables")};
    const Table orders = tables.open("orders");
    const auto numbers = [&](const ItemQuery& query) {
        std::string text;
        for (const Json& order : orders.query_all(query)) text += order.at("n").dump() + ' ';
        return text;
    };
    CHECK(orders.describe().tags == TableTags{{"team", "sales"}});
    CHECK(orders.get({{"id", "ann"}, {"n", 9}}).value().at("bytes") == binary_value("\xff"));
    CHECK(numbers({.partition = "ann"}) == "-1 9 10 ");
    CHECK(numbers({.partition = "open", .index = "by-state"}) == "9 10 ");
    CHECK(numbers({.partition = "ann", .index = "by-note"}) == "10 9 ");
    orders.update({{"id", "ann"}, {"n", 9}}, {.set = {{"state", "paid"}}});
    CHECK(!tables.open("parts").describe().indexes.at(0).ready);
    CHECK(tables.maintain().expired == 1);
    CHECK(numbers({.partition = "open", .index = "by-state"}) == "");
    CHECK(numbers({.partition = "paid", .index = "by-state"}) == "-1 9 ");
    CHECK(tables.open("parts").query({.partition = "red", .index = "by-colour"}).count == 3);

    const Json rest = ask_streams(engine, "GetRecords", {{"ShardIterator", place.note("iterator")}}).at("Records");
    CHECK((rest.size() == 1 && rest.at(0).at("dynamodb").at("Keys").at("n").at("N") == "9"));
    std::string changes;
    for (const ChangeRecord& record : ChangeStreams{engine.scope("tables")}.records(*orders.describe().latest_stream))
        changes += fmt::format("{} {}, ", record.event, record.keys.at("n").dump());
    CHECK(changes == "insert 10, insert 9, insert -1, modify 9, remove 10, ");
}

void use_groups(const TestScope& mail) {
    const ConsumerGroups groups{mail};
    const auto delivered = [&](const char* group) {
        std::string got;
        Consumer member{mail, group, [&](const Delivery& entry) {
                            got += fmt::format("{}:{}{} ", entry.stream, entry.seq, entry.rebuilding ? "r" : "");
                        }};
        while (member.step().more) continue;
        return got;
    };
    CHECK(delivered("rebuilt") == "bad:1r bad:2r good:1r ");
    CHECK(groups.open("letters").status().dead_letters == 1);
    CHECK(delivered("letters") == "bad:1 ");
    CHECK(delivered("parked") == "");
    CHECK(groups.open("parked").retry_all() == 1);
    CHECK(delivered("parked") == "bad:1 bad:2 ");
    CHECK(ERROR_OF(delivered("stopped")).code() == Errc::callback_failed);
    CHECK(groups.open("stopped").retry_all() == 1);
    CHECK(delivered("stopped") == "bad:1 bad:2 good:1 ");
    mail.append("bad", 3);
    CHECK(delivered("changed") == "good:1 bad:3 ");
    CHECK(delivered("crashed") == "bad:3 ");
    CHECK(ERROR_OF(groups.create("old")).code() == Errc::not_found);
}

void use_replicas(const Restored& place, const ManualEngine& engine) {
    const TestScope hub = engine.scope("hub");
    const SourceStatus device = Site{hub}.sources().at(0);
    CHECK((to_string(device.site) == place.note("device") && device.contacted_at == ManualClock{}.now()));
    CHECK(Retention{hub}.holds().at(0).contacted_at == ManualClock{}.now());
    CHECK(ERROR_OF(hub.read("pump/bar", {.after = 1})).code() == Errc::trimmed);
    CHECK(ERROR_OF(hub.append("pump/bar", 0)).code() == Errc::foreign_writer);
    CHECK(hub.append("pump/moved", 2).seq == 2);

    const SyncHandler handler{engine, tokens};
    const auto begin = [&](const char* token, const std::string& site) {
        return handler.handle(token, "push/begin", Json{{"site", site}}.dump() + '\n');
    };
    CHECK(begin("first", "00000000-0000-4000-8000-000000000001").status == 403);
    CHECK(begin("second", place.note("device")).status == 403);
    CHECK(Json::parse(begin("first", place.note("device")).body).at("checkpoint") == device.checkpoint.to_string());

    const Replica relay{engine.scope("relay"), device.site};
    CHECK(relay.checkpoint() == Watermark::parse(place.note("relayed")));
    CHECK(relay.apply(contents(2, backend_name() + ".rest.chunk")).checkpoint.export_prefix() == "pump/");
    CHECK(engine.scope("relay").read("pump/bar", {.after = 3}).entries.at(0).record == std::string(4'500, 'y'));
}

void use_capture(const Restored& place, const TestScope& plant) {
    place.execute("INSERT INTO readings VALUES (3, 30, 'c', 'secret')");
    CHECK(Capture{plant}.drain().gaps.size() == (dbms() == Dbms::postgres ? 1 : 0));
    std::string changes;
    for (const Entry<Json>& entry : plant.entries("rows")) {
        CHECK(entry.record.dump().find("secret") == std::string::npos);
        if (entry.kind.starts_with("row.") && entry.kind != "row.copy") changes += entry.kind + ' ';
    }
    CHECK(changes == "row.update row.delete row.insert ");
    const MirrorReport report = mirror_of(plant).catch_up();
    CHECK((report.conflicts == 0 && report.incomplete.empty()));
    CHECK(place.integer("SELECT sum(bar) FROM copied") == 41);
}

TEST_CASE("a database of format 2 opens, and all that it holds goes on", "[format-2]") {
    const Restored place;
    const ManualClock clock;
    const ManualEngine engine = place.open(clock);
    // On PostgreSQL a restore is a gap in capture, until the next drain.
    const VerifyReport restored = verify(engine);
    CHECK(restored.problem_count == (dbms() == Dbms::postgres ? 1 : 0));
    for (const Problem& problem : restored.problems) CHECK(problem.damage == Damage::broken_capture);
    check_data(engine.scope("shop"));
    check_goes_on(engine.scope("shop"), contents(2, backend_name() + ".cursors"));
    CHECK(Schedule{engine.scope("totals")}.land_due() == 0);
    CHECK(ConsumerGroups{engine.scope("mail")}.open("crashed").status().members == std::vector<std::string>{"gone"});
    clock.advance(2min);
    use_contents(place, engine.scope("contents"));
    use_housekeeping(place, engine.scope("kept"));
    use_tags(place, engine);
    use_aggregates(place, engine.scope("totals"));
    use_tables(place, engine);
    use_groups(engine.scope("mail"));
    use_replicas(place, engine);
    if (dbms() != Dbms::mongodb) use_capture(place, engine.scope("plant"));
    CHECK(describe(verify(engine)) == "");
}

TEST_CASE("a chunk from format 2 applies", "[format-2]") {
    const bool is_compressed = GENERATE(false, true) && has_zstd;
    const std::string chunk = contents(2, is_compressed ? "zstd.chunk" : "plain.chunk");
    const Database db;
    const TestScope shop = db.open().scope("shop");
    CHECK(Replica{shop, inspect_chunk(chunk).site}.apply(chunk).checkpoint.consistent());
    check_data(shop);
}

TEST_CASE("chunks from format 2 under a prefix apply, and erase a name that they do not spell", "[format-2]") {
    const std::string chunks = contents(2, "prefix.chunks");
    const std::string first = chunks.substr(0, chunk_size(chunks));
    const std::string second = chunks.substr(first.size());
    const Database db;
    const TestScope copy = db.open().scope();
    const Replica replica{copy, inspect_chunk(first).site, {.allowed_prefix = "in/"}};
    CHECK(replica.apply(first).rows == 2);
    CHECK(copy.read("in/gone").entries.at(0).record == 3);
    CHECK(second.find("in/gone") == std::string::npos);
    CHECK(replica.apply(second).checkpoint.export_prefix() == "in/");
    CHECK((copy.read("in/gone").entries.empty() && copy.read("in/kept").entries.at(0).record == 1));
    CHECK(damage_in(copy) == "");
}

}  // namespace weir::test::fixtures_2
