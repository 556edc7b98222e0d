#include "retention/fixture.hpp"

namespace weir::test::retention::erasure {

const std::string marker = "MARKER7Q";
const std::string bystander = "BYSTANDER";

/// Gives each text a vector whose bytes spell the start of that text.
EngineOptions with_embedder() {
    EngineOptions options;
    options.embedders["model"].embed = [](std::span<const std::string_view> texts) {
        std::vector<std::vector<float>> vectors;
        for (const std::string_view text : texts) {
            std::vector<float>& vector = vectors.emplace_back(4, 1.0F);
            std::memcpy(vector.data(), text.data(), std::min(text.size(), 4 * sizeof(float)));
        }
        return vectors;
    };
    return options;
}

/// Puts `word` in every place that an entry, a document or an item has.
void write_entry(const Node& node, const std::string& stream, const std::string& word) {
    const AppendOptions options{.kind = word,
                                .tags = {word},
                                .headers = {{"h", word}},
                                .embed = true,
                                .idempotency_key = word + to_string(detail::new_uuid())};
    node.shop.annotate(stream, node.shop.append(stream, word, options).seq, object("note", word), 0);
}

void write_document(const Node& node, const std::string& key, const std::string& word) {
    auto batch = node.shop.batch();
    batch.create("person", key, object("a", word), {.tags = Tags{word}});
    batch.idempotency_key("document" + word).commit();
    node.shop.update("person", key, object("b", word), 1);
    node.shop.remove("person", key);
    node.shop.create("person", key, object("c", word));
}

void write_item(const Node& node, const char* table, const std::string& key, const std::string& word) {
    const Tables tables{node.shop};
    const Table people = tables.find(table) ? tables.open(table) : tables.create(table, {.stream = StreamOptions{}});
    Json item = object("id", key);
    for (const char* attribute : {"a", "b"}) {
        item[attribute] = word;
        people.put(item, {.idempotency_key = word + table + attribute});
    }
}

/// A source, its replica and that replica's own.
struct Chain {
    Node source{dbms(), with_embedder()};
    Node replica;
    Node relayed;

    void replicate() const {
        sync(source.shop, replica.shop, {.register_hold = true});
        sync(replica.shop, relayed.shop);
    }

    /// Runs `erase`, and checks that it took every marker and nothing else from all three.
    void check_erases(const std::function<Erased()>& erase) const {
        replicate();
        Numbers bystanders;
        for (const Node* node : {&source, &replica, &relayed}) {
            REQUIRE(node->copies_of(marker) > 0);
            bystanders.push_back(node->copies_of(bystander));
        }
        const Erased erased = erase();
        CHECK((erased.found && erased.finished));
        replicate();
        auto expected = bystanders.begin();
        for (const Node* node : {&source, &replica, &relayed}) {
            CHECK(node->copies_of(marker) == 0);
            CHECK(node->copies_of(bystander) == *expected++);
            node->check_sound();
        }
    }
};

TEST_CASE_METHOD(Chain, "an erased entry leaves no copy, and keeps its place") {
    for (const std::string& word : {bystander, marker, bystander}) write_entry(source, "s", word);
    const auto before = source.shop.read("s").entries.at(1);
    check_erases([&] { return source.keep.erase_entry("s", 2); });
    for (const Node* node : {&source, &relayed}) {
        const auto entry = node->shop.read("s").entries.at(1);
        CHECK((entry.erased && entry.seq == 2 && entry.id == before.id && entry.created_at == before.created_at));
        CHECK(node->shop.stat("s").count == 3);
    }
    CHECK(ERROR_OF(source.shop.annotate("s", 2, Json::object(), 0)).code() == Errc::not_found);
    CHECK(ERROR_OF(source.keep.erase_entry("s", 4)).code() == Errc::not_found);
    CHECK(ERROR_OF(source.keep.erase_entry("s", 0)).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Chain, "an erased stream leaves no copy, and goes on at its next number") {
    for (int i = 0; i < 2; ++i) write_entry(source, "s", marker);
    write_entry(source, "s2", bystander);
    check_erases([&] { return source.keep.erase_stream("s"); });
    CHECK(source.shop.append("s", 1).seq == 3);
    replicate();
    CHECK(numbers(relayed, "s", true) == Numbers{1, 2});
    CHECK(numbers(relayed, "s") == Numbers{3});
}

TEST_CASE_METHOD(Chain, "a forgotten name leaves no copy, in earlier notices, handovers and dead letters either") {
    const std::string stream = "customer-" + marker;
    for (int i = 0; i < 2; ++i) write_entry(source, stream, marker);
    write_entry(source, "other", bystander);
    ConsumerGroups{source.shop}.create("g", {.filter = {.prefix = "customer"}, .partitions = 1});
    Consumer member{source.shop, "g", [](const Delivery&) { throw std::runtime_error{"no"}; },
                    ConsumerOptions{.retry = {.attempts = 1, .then = OnFailure::dead_letter}}};
    while (member.step().more) {
    }
    REQUIRE(ConsumerGroups{source.shop}.open("g").status().dead_letters == 2);
    source.keep.erase_entry(stream, 1);
    Site{source.shop}.hand_over(stream, Site{replica.shop}.id());
    check_erases([&] { return source.keep.erase_stream(stream, {.forget_name = true}); });
    CHECK(relayed.shop.list_streams().streams.size() == 1);
    for (const Failure& failure : ConsumerGroups{source.shop}.open("g").failures()) CHECK(failure.stream.empty());
}

TEST_CASE_METHOD(Chain, "an erased document leaves no copy of any revision, and frees its key") {
    const bool forgets = GENERATE(false, true);
    const std::string key = forgets ? marker : "key";
    write_document(source, key, marker);
    write_document(source, "other", bystander);
    check_erases([&] { return source.keep.erase_document("person", key, {.forget_name = forgets}); });
    CHECK_FALSE(relayed.shop.get("person", key));
    source.shop.create("person", key, object("again", true));
    replicate();
    CHECK(relayed.shop.get("person", key)->doc == object("again", true));
}

TEST_CASE_METHOD(Chain, "an erased item leaves neither its key nor an image") {
    write_item(source, "people", marker, marker);
    write_item(source, "people", "other", bystander);
    check_erases([&] { return source.keep.erase_item("people", object("id", marker)); });
    int erased = 0;
    const StreamId stream = *Tables{source.shop}.open("people").describe().latest_stream;
    for (const ChangeRecord& record : ChangeStreams{source.shop}.records(stream)) erased += record.erased ? 1 : 0;
    CHECK(erased == 2);
    CHECK(ERROR_OF(source.keep.erase_item("absent", object("id", "x"))).code() == Errc::not_found);
    CHECK(ERROR_OF(source.keep.erase_item("people", object("no", "x"))).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Chain, "an item with the same key in another table is not erased") {
    write_item(source, "people", "key", marker);
    write_item(source, "orders", "key", bystander);
    check_erases([&] { return source.keep.erase_item("people", object("id", "key")); });
}

TEST_CASE_METHOD(Chain, "an erased namespace leaves no copy, and other namespaces and writers keep theirs") {
    const bool forgets = GENERATE(false, true);
    write_entry(source, forgets ? marker : "s", marker);
    write_document(source, forgets ? marker : "key", marker);
    write_item(source, "people", marker, marker);
    source.engine.scope("other").append("s", bystander, {.idempotency_key = bystander});
    replica.shop.append("own", bystander, {.idempotency_key = bystander});
    check_erases([&] { return source.keep.erase_namespace({.forget_name = forgets}); });
    CHECK(source.shop.stat("s").head_seq == (forgets ? 0 : 1));
}

TEST_CASE_METHOD(Chain, "a relay's erasure of its namespace takes what it had passed on from others") {
    write_entry(source, "s", marker);
    replicate();
    replica.keep.erase_namespace();
    source.shop.append("s", "later");
    replicate();
    CHECK(replica.copies_of(marker) + relayed.copies_of(marker) == 0);
    CHECK(numbers(relayed, "s") == Numbers{2});
    CHECK(source.copies_of(marker) > 0);
}

TEST_CASE_METHOD(Chain, "an erasure reaches what only a replica still has") {
    source.shop.append("job-1", marker);
    replicate();
    source.keep.set_policy({.max_entries = 0, .forget_after = 0s});
    REQUIRE(source.tidy().names_forgotten == 1);
    CHECK_FALSE(source.keep.erase_stream("job-1").found);
    replicate();
    CHECK(relayed.copies_of(marker) == 0);
    CHECK(numbers(relayed, "job-1", true) == Numbers{1});
}

TEST_CASE_METHOD(Chain, "a replica that lags through an erasure and a new use of the key ends with the new use") {
    write_document(source, "key", marker);
    replicate();
    source.shop.update("person", "key", object("d", marker), 1);
    source.keep.erase_document("person", "key", {.forget_name = GENERATE(false, true)});
    source.shop.create("person", "key", object("again", true));
    replicate();
    CHECK(relayed.copies_of(marker) == 0);
    CHECK(relayed.shop.get("person", "key")->doc == object("again", true));
}

TEST_CASE("a source's erasure stays inside the prefix that it is allowed, also beyond a relay") {
    const Node device;
    const Node central;
    central.shop.append("b/own", bystander);
    device.shop.append("a/s", marker);
    const SyncOptions options{.allowed_prefix = "a/"};
    sync(device.shop, central.shop, options);
    const Node backup;
    sync(central.shop, backup.shop);
    device.clock.advance(1s);
    device.keep.erase_stream("b/own");
    sync(device.shop, central.shop, options);
    device.keep.erase_stream("b/own", {.forget_name = true});
    device.keep.erase_namespace();
    sync(device.shop, central.shop, options);
    CHECK(central.copies_of(marker) == 0);
    CHECK(central.copies_of(bystander) == 1);
    sync(central.shop, backup.shop);
    CHECK(backup.copies_of(marker) == 0);
    CHECK(backup.copies_of(bystander) == 1);
}

TEST_CASE_METHOD(Node, "an erased key is forgotten even if housekeeping had passed it while it was live") {
    shop.create("person", marker, 1);
    tidy();
    keep.erase_document("person", marker);
    clock.advance(31 * day);
    CHECK(tidy().names_forgotten == 1);
    CHECK(db.integer("SELECT count(*) FROM @heads WHERE kind = 'person'") == 0);
}

TEST_CASE("an erasure takes the staged part of a version, and the copy goes on") {
    const Node source;
    const Node target;
    source.shop.append_many("s", std::vector<Json>(10, marker + std::string(2'000, 'x')));
    Replica{target.shop, Site{source.shop}.id()}.apply(Exporter{source.shop}.first({.chunk_bytes = 4'096}).bytes);
    REQUIRE(target.copies_of(marker) > 0);
    target.keep.erase_stream("s");
    CHECK(target.copies_of(marker) == 0);
    source.keep.erase_stream("s");
    sync(source.shop, target.shop);
    CHECK(target.copies_of(marker) == 0);
    CHECK(target.shop.stat("s").count == 10);
}

TEST_CASE_METHOD(Node, "an erasure overrides holds, and the feed shows it with no content") {
    keep.register_replica("r");
    ConsumerGroups{shop}.create("g");
    shop.append("s", marker);
    keep.erase_stream("s");
    CHECK(copies_of(marker) == 0);
    const std::vector<Change> changes = feed.read().changes;
    REQUIRE(changes.size() == 2);
    CHECK(changes[0].erased);
    CHECK((changes[1].type == ChangeType::notice && changes[1].kind == "erasure"));
    const ErasureNotice notice = ErasureNotice::parse(changes[1].bytes);
    CHECK((notice.target == ErasureTarget::stream && notice.seq == 1));
    CHECK((notice.is_about("s") && !notice.is_about("t")));
}

TEST_CASE("a malformed notice is refused by name") {
    for (const char* text : {"", "[]", "{}", R"({"format":1})", R"({"format":1,"target":7})", "[[[[[[]]]]]]"}) {
        CHECK(ERROR_OF(ErasureNotice::parse(text)).code() == Errc::invalid_argument);
    }
    CHECK(ERROR_OF(ErasureNotice::parse(ErasureNotice{.seq = 0}.to_string())).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(ErasureNotice::parse(R"({"format":2})")).code() == Errc::unsupported_format);
}

TEST_CASE("an erasure that dies at any step is finished by maintain, and spares what was written after it") {
    const ErasureTarget target = GENERATE(ErasureTarget::stream, ErasureTarget::item, ErasureTarget::everything);
    for (int allowed = 1;; ++allowed) {
        CAPTURE(target, allowed);
        Node node{dbms(), with_embedder()};
        if (target != ErasureTarget::item) {
            node.shop.append_many("s", std::vector<Json>(520, marker));
            write_entry(node, "s", marker);
        }
        if (target != ErasureTarget::stream) write_item(node, "people", "key", marker);
        node.die_after(allowed);
        try {
            if (target == ErasureTarget::stream) node.keep.erase_stream("s");
            if (target == ErasureTarget::item) node.keep.erase_item("people", object("id", "key"));
            if (target == ErasureTarget::everything) node.keep.erase_namespace();
            CHECK(allowed > 3);
            break;
        } catch (const Error& error) {
            CHECK(error.details().at("erasure") == "pending");
            CHECK(error.disposition() == Disposition::unknown);
        }
        node.intercept = {};
        node.clock.advance(1us);
        write_entry(node, "s", bystander);
        write_item(node, "people", target == ErasureTarget::item ? "key" : "later", bystander);
        const std::int64_t later = node.copies_of(bystander);
        CHECK(node.tidy({.rows = 200}).erasure_steps > 0);
        CHECK(node.copies_of(marker) == 0);
        CHECK(node.copies_of(bystander) == later);
    }
}

TEST_CASE_METHOD(Node, "a name that is written to while it is being erased is not forgotten") {
    fill("s", 2);
    die_after(1);
    CHECK_THROWS_AS(keep.erase_stream("s", {.forget_name = true}), Error);
    bool written = false;
    int reads = 0;
    const int nth = GENERATE(1, 2);
    intercept = [&](std::string_view operation, const auto& proceed) {
        // The second commit is the one that would remove the head, chosen from a read that is now stale.
        if (operation == "commit" && !written && ++reads == nth) {
            written = true;
            db.open().scope("shop").append("s", bystander);
        }
        proceed();
    };
    tidy();
    CHECK(numbers(*this, "s") == Numbers{3});
}

TEST_CASE_METHOD(Node, "an erasure in a lent transaction stands or falls with it") {
    shop.append_many("s", std::vector<Json>(3, marker));
    const bool commits = GENERATE(false, true);
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    CHECK_FALSE(Retention{shop.in(*sql)}.erase_stream("s").finished);
    CHECK(ERROR_OF(Retention{shop.in(*sql)}.maintain()).code() == Errc::invalid_argument);
    commits ? transaction.commit() : transaction.rollback();
    tidy();
    CHECK(copies_of(marker) == (commits ? 0 : 3));
}

}  // namespace weir::test::retention::erasure
