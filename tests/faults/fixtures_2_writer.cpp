// Writes the fixtures of format 2, in a hidden case that tests/fixtures/make runs.

#include <atomic>

#include <weir/backends/common/format.hpp>
#include <weir/backends/mongodb/bson.hpp>

#include "faults/fixture_2.hpp"
#include "support/fixtures/mongodb.hpp"

namespace weir::test::fixtures_2::writing {

/// The test opens the fixtures at this time. What must have aged by then is written earlier.
const Timestamp present = ManualClock{}.now();

void save(const std::string& name, const std::string& bytes) {
    std::ofstream file{environment("WEIR_FIXTURES") + "/" + name, std::ios::binary};
    REQUIRE((file << bytes).flush().good());
}

void write_shop(const Place& place) {
    const TestScope shop = place.open().scope("shop");
    shop.append("order-1", "paid", keyed);
    shop.append_many("log", std::vector<Json>{1, 2, 3, 4});
    shop.annotate("order-1", 1, "seen", 0);
    shop.batch().create("profile", "ann", 1, {.tags = Tags{"vip"}}).create("profile", "bob", 1).commit();
    shop.batch().update("profile", "ann", 2, 1).remove("profile", "bob").commit();
    static_cast<void>(shop.acquire("worker", "first", 1h));
    Tables{shop}.create("items", {.stream = StreamOptions{.shards = 1}}).put(Json::parse(R"({"id": "a", "n": 1})"));
    const Retention retention{shop};
    retention.truncate("log", 2);
    retention.erase_entry("log", 3);
    retention.set_policy({.prefix = "log", .max_entries = 100});
    retention.register_replica("archive");
    ConsumerGroups{shop}.create("mailer", {.partitions = 2});
    consume(shop);
    const FeedCursor cursor = Feed{shop}.now();
    shop.append("order-1", std::string(5'000, 'x'));
    const Chunk whole = Exporter{shop}.first();
    const Chunk part = Exporter{shop}.first({.chunk_bytes = chunk_bytes_min});
    save(backend_name() + ".cursors",
         fmt::format("{}\n{}\n{}\n", cursor.to_string(), whole.end.value().watermark, part.next.value()));
    if (dbms() == Dbms::sqlite) {
        save("plain.chunk", whole.bytes);
        save("zstd.chunk", Exporter{shop}.first({.compression = Compression::zstd}).bytes);
    }
    // On a server this one is left without a version.
    shop.append("order-1", "shipped");
}

/// The second window erases and forgets a stream that the first brings.
void write_prefixed_chunks() {
    const Database db;
    const TestScope source = db.open(ManualClock{}).scope("source");
    source.batch().append("in/kept", 1).append("out/other", 2).append("in/gone", 3).commit();
    const Chunk first = Exporter{source}.first({.prefix = "in/"});
    Retention{source}.erase_stream("in/gone", {.forget_name = true});
    save("prefix.chunks",
         first.bytes + Exporter{source}.first({.since = first.end.value().watermark, .prefix = "in/"}).bytes);
}

void write_contents(const Place& place) {
    const Embedder flat{[](auto texts) { return std::vector(texts.size(), std::vector{1.0F, 0.5F}); }};
    const TestScope scope = place.open({}, {.embedders = {{"flat", flat}}}).scope("contents");
    scope.append("embedded", "text", {.embed = true});
    if (dbms() == Dbms::mongodb) return;
    place.execute(R"(INSERT INTO @records (namespace, stream, kind, tags, headers, record)
                     VALUES ('contents', 'outbox', 'paid', '["card"]', '{"trace": "7"}', '{"total": 42}'))");
}

void write_housekeeping(Place& place) {
    const ManualClock clock{present - 12h};
    const TestScope scope = place.open(clock).scope("kept");
    const Retention retention{scope};
    retention.set_cap({.refuse_above = 10'000});
    retention.set_history({.superseded = 1h, .notices = 40 * 24h, .cursors = 50 * 24h});
    retention.set_policy({.prefix = "job/", .max_age = 1h, .forget_after = 1h});
    scope.append("log", 1);
    place.notes["before_swept"] = Feed{scope}.now().to_string();
    scope.append("job/1", 1);
    scope.append("job/2", 1);
    place.notes["swept"] = Feed{scope}.now().to_string();
    scope.batch().create("note", "a", 1).idempotency_key("compacted").commit();
    scope.batch().update("note", "a", 2, 1).commit();
    const Lease lease = scope.acquire("turn", "first", 1min);
    place.notes["removed_token"] = lease.token;
    scope.release(lease);
    for (; clock.now() < present; clock.advance(3h)) maintain_fully(scope);
    retention.truncate("log", 2);
    retention.erase_document("note", "none", {.forget_name = true});
    // In a lent transaction an erasure is left for `maintain` to finish.
    scope.append("private", "secret");
    const auto session = place.session();
    soci::transaction transaction{*session};
    Retention{scope.in(*session)}.erase_stream("private");
    transaction.commit();
}

void write_tags(Place& place) {
    const TestScope school = place.open().scope("school");
    const TagIndex index{school};
    school.append("before", 1, {.tags = {"course:c1"}});
    index.add("course:");
    index.add("name:");
    school.append("after", 2, {.tags = {"course:c1"}});
    school.append("trimmed", 0, {.tags = {"name:ada"}});
    school.append("erased", 0, {.tags = {"name:bea"}});
    Retention{school}.truncate("trimmed", 2);
    Retention{school}.erase_stream("erased", {.forget_name = true});
    maintain_fully(school);
    place.notes["found"] = index.read(course).condition.seen.to_string();
    school.append("after", 3, {.tags = {"course:c1"}});

    const TestScope closed = place.open().scope("closed");
    TagIndex{closed}.add("name:");
    closed.append("trimmed", 0, {.tags = {"name:ada"}});
    Retention{closed}.truncate("trimmed", 2);
    Retention{closed}.erase_namespace();
}

void write_aggregates(Place& place) {
    const TestScope scope = place.open().scope("totals");
    const Aggregates<Total> totals{scope, {.snapshot_every = 2}};
    for (const std::int64_t amount : {1, 2, 4}) totals.execute("total", Added{amount});
    Retention{scope}.truncate("total", 3);
    const Schedule later{scope};
    place.notes["scheduled"] =
        to_string(later.append("soon", present + 1min, "alarms", "ring", {.kind = "alarm", .tags = {"loud"}}));
    later.append("late", present + 48h, "alarms", "never");
}

void write_tables(Place& place) {
    const ManualEngine engine = place.open();
    const Tables tables{engine.scope("tables")};
    const KeyAttribute number{"n", KeyType::number};
    const Table orders = tables.create(
        "orders",
        {.sort_key = number,
         .stream = StreamOptions{.shards = 1},
         .indexes = {{.name = "by-state", .keys = {{"state"}, number}, .projection = IndexProjection::keys_only},
                     {.name = "by-note", .keys = {{"id"}, KeyAttribute{"note"}}, .local = true}},
         .time_to_live = "until",
         .tags = {{"team", "sales"}}});
    const auto soon = std::chrono::floor<std::chrono::seconds>(present + 1min).time_since_epoch().count();
    orders.put({{"id", "ann"}, {"n", 10}, {"state", "open"}, {"note", "a"}, {"until", soon}});
    orders.put({{"id", "ann"}, {"n", 9}, {"state", "open"}, {"note", "b"}, {"bytes", binary_value("\xff")}});
    const Json arn = ask_streams(engine, "ListStreams", Json::object()).at("Streams").at(0).at("StreamArn");
    const std::string shard =
        ChangeStreams{engine.scope("tables")}.describe(*orders.describe().latest_stream).shards.at(0).id;
    const Json start{{"StreamArn", arn}, {"ShardId", shard}, {"ShardIteratorType", "TRIM_HORIZON"}};
    Json first = ask_streams(engine, "GetShardIterator", start);
    first["Limit"] = 1;
    place.notes["iterator"] = ask_streams(engine, "GetRecords", first).at("NextShardIterator");
    orders.split_shard(shard);
    orders.put({{"id", "ann"}, {"n", -1}, {"state", "paid"}});

    // The fill of this index stops part of the way.
    const Table parts = tables.create("parts");
    for (const char* id : {"a", "b", "c"}) parts.put({{"id", id}, {"colour", "red"}});
    parts.add_index({.name = "by-colour", .keys = {{"colour"}}});
    while (tables.maintain({.rows = 1}).visited == 0) continue;
}

void write_groups(const Place& place) {
    const TestScope mail = place.open().scope("mail");
    const ConsumerGroups groups{mail};
    groups.create("old", {.filter = {.prefix = "none"}, .partitions = 1});
    REQUIRE(groups.rebuild("old", "new").take_over({.timeout = 60s}));
    mail.append("bad", 1);
    mail.append("bad", 2);
    mail.append("good", 1);
    const auto picky = [](const Delivery& entry) {
        if (entry.stream == "bad" && entry.seq == 1) throw std::runtime_error{"refused"};
    };
    for (const auto& [name, then] :
         {std::pair{"letters", OnFailure::dead_letter}, {"parked", OnFailure::park}, {"stopped", OnFailure::stop}}) {
        groups.create(name, {.partitions = 1});
        Consumer member{mail, name, picky, {.retry = {.attempts = 1, .then = then}}};
        const auto error = failure_of([&] {
            while (member.step().more) continue;
        });
        REQUIRE(error.has_value() == (then == OnFailure::stop));
    }
    groups.open("letters").retry_all();
    groups.create("changed", {.filter = {.prefix = "good"}, .partitions = 1})
        .change_filter({.prefix = "bad"}, History::keep);
    groups.rebuild("letters", "rebuilt");

    // This member loses its database, and so keeps its lease.
    std::atomic<bool> is_cut_off = false;
    AnyBackend::Options route = place.at;
    route.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        if (is_cut_off) throw Error{Errc::storage, "cut off"};
        proceed();
    };
    groups.create("crashed", {.partitions = 1});
    Consumer member{ManualEngine{route}.scope("mail"), "crashed", [](const Delivery&) {}, {.name = "gone"}};
    while (member.step().more) continue;
    is_cut_off = true;
}

/// `hub` syncs with a device by a token. `relay` has copied the device under a prefix, and has half of a version.
void write_replicas(Place& place) {
    const Database device_db{Dbms::sqlite};
    const ManualClock device_clock;
    const TestScope device = device_db.open(device_clock).scope("device");
    const ManualEngine engine = place.open();
    const SyncHandler handler{engine, tokens};
    const SyncRemote hub{
        [&](auto operation, const auto& body, auto&) { return handler.handle("first", operation, body); }};
    device.append("pump/bar", 1);
    device.append("pump/moved", 1);
    Site{device}.hand_over("pump/moved", Site{engine.scope("hub")}.id());
    sync(device, hub);
    device.append_many("pump/bar", std::vector<Json>{2, 3});
    const Retention retention{device};
    retention.truncate("pump/bar", 3);
    retention.erase_stream("pump/none");
    device_clock.advance(100 * 24h);
    maintain_fully(device);
    sync(device, hub, {.accept_loss = true});
    sync(hub, device, {.register_hold = true});
    device_clock.advance(1h);

    const Uuid site = Site{device}.id();
    sync(device, engine.scope("again"));
    Replica{engine.scope("again"), site}.forget_checkpoint();

    const Replica relay{engine.scope("relay"), site};
    relay.apply(Exporter{device}.first({.prefix = "pump/"}).bytes);
    device.append("pump/bar", std::string(4'500, 'y'));
    const Chunk half =
        Exporter{device}.first({.since = relay.checkpoint(), .chunk_bytes = chunk_bytes_min, .prefix = "pump/"});
    relay.apply(half.bytes);
    save(backend_name() + ".rest.chunk", Exporter{device}.next(half.next.value()).bytes);
    place.notes["device"] = to_string(site);
    place.notes["relayed"] = relay.checkpoint().to_string();
}

void write_capture(const Place& place) {
    const TestScope plant = place.open().scope("plant");
    place.execute("CREATE TABLE readings (id bigint PRIMARY KEY, bar bigint, tag text UNIQUE, pin text)");
    place.execute("INSERT INTO readings VALUES (1, 10, 'a', 'secret'), (2, 20, 'b', 'secret')");
    const Capture capture{plant};
    capture.start("readings", {.stream = "rows", .exclude = {"pin"}});
    capture.drain();
    mirror_of(plant).catch_up();
    place.execute("UPDATE readings SET bar = 11 WHERE id = 1");
    place.execute("DELETE FROM readings WHERE id = 2");
}

/// A head of each space, and of each kind of bookkeeping. Only `lapsed` is left out, which takes 100,000 versions.
void require_every_head(const Place& place) {
    std::vector<std::string> wanted{"name LIKE '% (missed)'", "space = 47 AND kind LIKE '%-'", "name LIKE '%/r/%'"};
    for (const auto& [space, name] : detail::space_names) {
        if (space != detail::Space::mirror || dbms() != Dbms::mongodb)
            wanted.push_back(fmt::format("space = {}", static_cast<int>(space)));
    }
    for (const char* name : {"checkpoint", "origin", "horizon", "contact", "token", "claim"})
        wanted.push_back(fmt::format("space = 3 AND name = '{}'", name));
    for (const char* kind : {"stamps", "forgiven", "erased", "contact", "maintained", "retired", "leases", "chores",
                             "unlinked", "schedule", "tags", "erasure", "handover", "cap", "history"})
        wanted.push_back(fmt::format("kind = '{}'", kind));
    for (const std::string& condition : wanted) {
        CAPTURE(condition);
        CHECK(place.integer("SELECT count(*) FROM @heads WHERE " + condition) > 0);
    }
}

/// One document a line, in canonical Extended JSON, which keeps each number's type.
void dump_mongodb(const Place& place) {
    using detail::mongodb::Owned;
    const Owned<mongoc_client_t, mongoc_client_destroy> client{mongoc_client_new(place.at.location.c_str())};
    const Owned<mongoc_collection_t, mongoc_collection_destroy> collection{mongoc_client_get_collection(
        client.get(), mongoc_uri_get_database(mongoc_client_get_uri(client.get())), place.at.schema.c_str())};
    const auto lines_of = [](mongoc_cursor_t* opened) {
        const Owned<mongoc_cursor_t, mongoc_cursor_destroy> cursor{opened};
        std::string lines;
        for (const bson_t* document = nullptr; mongoc_cursor_next(opened, &document); lines += '\n')
            lines += Owned<char, bson_free>{bson_as_canonical_extended_json(document, nullptr)}.get();
        REQUIRE(!mongoc_cursor_error(opened, nullptr));
        return lines;
    };
    const detail::mongodb::Bson all;
    save("mongodb.jsonl", lines_of(mongoc_collection_find_with_opts(collection.get(), all.native(), nullptr, nullptr)));
    save("mongodb.indexes.jsonl", lines_of(mongoc_collection_find_indexes_with_opts(collection.get(), nullptr)));
}

// Tagged for both SQL backends, so that no backend's run takes it.
TEST_CASE("write the fixtures", "[.write-fixtures][sqlite][postgres]") {
    REQUIRE(detail::current_format.version == 2);
    REQUIRE(!environment("WEIR_FIXTURES").empty());
    Place place;
    if (dbms() == Dbms::sqlite) place.at.location = environment("WEIR_FIXTURES") + "/sqlite.db";
    if (dbms() == Dbms::postgres) place.at.schema = "weir";
    write_shop(place);
    write_contents(place);
    write_housekeeping(place);
    write_tags(place);
    write_aggregates(place);
    write_tables(place);
    write_groups(place);
    write_replicas(place);
    if (dbms() != Dbms::mongodb) write_capture(place);
    require_every_head(place);
    save(backend_name() + ".notes.json", place.notes.dump(2) + '\n');
    if (dbms() == Dbms::sqlite) write_prefixed_chunks();
    if (dbms() == Dbms::mongodb) dump_mongodb(place);
}

}  // namespace weir::test::fixtures_2::writing
