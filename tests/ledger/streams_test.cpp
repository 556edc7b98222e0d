#include <soci/soci.h>

#include <limits>
#include <range/v3/view/take.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::contract::streams {

using namespace std::chrono_literals;

TEST_CASE("each stream numbers from 1, and every JSON value reads back equal") {
    const Database database;
    const auto shop = database.open().scope("shop");
    const Json values = Json::parse(R"([null, "a\u0000é", -1.5, 18446744073709551615, true, {"a": [1, {"b": null}]}])");
    std::vector<Receipt> receipts;
    for (const Json& value : values) receipts.push_back(shop.append("one", value));
    CHECK(shop.append("two", 1).seq == 1);

    const auto page = shop.read("one");
    REQUIRE(seqs(page.entries) == from_to(1, 6));
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto& entry = page.entries[i];
        CHECK(entry.record.dump() == values[i].dump());
        CHECK(Receipt{entry.seq, entry.id, entry.created_at} == receipts[i]);
        CHECK(entry.kind == "observation");
    }
    CHECK(receipts[0].id != receipts[1].id);
    CHECK(std::chrono::abs(receipts[0].created_at - SystemClock::now()) < 1h);
}

TEST_CASE("kind, tags, headers and every byte value come back as they went in") {
    const Database database;
    const auto shop = database.open().scope("shop");
    const auto raw = shop.with<BytesCodec>();
    std::string bytes;
    for (int value = 0; value < 256; ++value) bytes += static_cast<char>(value);
    const Headers headers{{"trace", "é'\";--"}, {"", ""}};
    const std::vector<std::string> payloads{bytes, "", "\\x00"};
    raw.append_many("it's \"$1\" :a @entries", payloads, {.kind = "né", .tags = {"b", "", "a"}, .headers = headers});

    const auto page = raw.read("it's \"$1\" :a @entries");
    REQUIRE(page.entries.size() == 3);
    for (std::size_t i = 0; i < 3; ++i) {
        CHECK(page.entries[i].record == payloads[i]);
        CHECK(page.entries[i].kind == "né");
        CHECK(page.entries[i].encoding == "bytes");
        CHECK(page.entries[i].tags == Tags{"b", "", "a"});
        CHECK(page.entries[i].headers == headers);
    }
}

TEST_CASE("reading with an unfit codec names the entry") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.append("s", "text");
    shop.with<BytesCodec>().append("s", "\xFF");
    CHECK(REFUSAL_OF(shop.read("s")) == "codec_mismatch encoding=bytes seq=2 stream=s");
    CHECK(shop.with<BytesCodec>().read("s").entries.at(0).record == "\"text\"");
}

TEST_CASE("a namespace sees only its own streams, documents and leases") {
    const Database database;
    const auto engine = database.open();
    const auto a = engine.scope("shop");
    const auto b = engine.scope("shop:eu");
    a.append_many("s", records(3));
    a.create("head", "k", 1);
    const Lease lease = a.acquire("job", "me", 1h);

    CHECK(b.append("s", "b").seq == 1);
    CHECK(b.read("s").entries.at(0).record == "b");
    CHECK(a.stat("s").head_seq == 3);
    CHECK(!b.get("head", "k"));
    CHECK(!b.find("k"));
    CHECK(b.list_documents("head").documents.empty());
    CHECK(b.append("s", 2, {.fence = at("k", absent)}).seq == 2);
    CHECK(ERROR_OF(b.append("s", 3, {.lease = lease})).code() == Errc::lease_lost);
    CHECK(engine.scope("Shop").list_streams().streams.empty());
    Names namespaces;
    for (const std::string& name : engine.namespaces()) namespaces.push_back(name);
    CHECK(namespaces == Names{"shop", "shop:eu"});
    CHECK(engine.scope().name() == "local");
}

TEST_CASE("expected_seq is the number that the new entry must get") {
    const Database database;
    const auto shop = database.open().scope("shop");
    CHECK(REFUSAL_OF(shop.append("s", 0, {.expected_seq = 2})) == "seq_conflict expected_seq=2 next_seq=1 stream=s");
    CHECK(shop.list_streams().streams.empty());
    shop.append("s", 1, {.expected_seq = 1});
    for (const std::int64_t wrong : {-1, 0, 1, 3}) {
        const Error error = ERROR_OF(shop.append("s", 0, {.expected_seq = wrong}));
        CHECK(spelled(error) == fmt::format("seq_conflict expected_seq={} next_seq=2 stream=s", wrong));
        CHECK(error.disposition() == Disposition::not_committed);
    }
    CHECK(shop.append("s", 2, {.expected_seq = 2}).seq == 2);
    CHECK(ERROR_OF(shop.append_many("s", records(3), {.expected_seq = 5})).code() == Errc::seq_conflict);
    CHECK(seqs(shop.append_many("s", records(3), {.expected_seq = 3})) == from_to(3, 5));
    CHECK(whole_feed(shop) == "1:s#1! 2:s#2! 3:s#3 3:s#4 3:s#5!");
}

TEST_CASE("pages end at their limit, and each has the true head") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.append_many("s", records(25));
    for (const std::int64_t after : {0, 10, 15, 20}) {
        const auto page = shop.read("s", {.after = after, .limit = 10});
        CHECK(seqs(page.entries) == from_to(after + 1, std::min<std::int64_t>(after + 10, 25)));
        CHECK(page.head_seq == 25);
        CHECK(page.next_after.value_or(-1) == (after < 15 ? after + 10 : -1));
    }
    for (const std::int64_t after : Numbers{25, 100, std::numeric_limits<std::int64_t>::max()}) {
        const auto page = shop.read("s", {.after = after});
        CHECK((page.entries.empty() && page.head_seq == 25 && !page.next_after));
    }
    const auto unknown = shop.read("unknown");
    CHECK((unknown.entries.empty() && unknown.head_seq == 0 && !unknown.next_after));
    CHECK(shop.stat("unknown") == StreamStat{});
    CHECK(shop.stat("s") == StreamStat{25, 25, 1, 41});
    CHECK(shop.stat("s", {.recount = true}) == shop.stat("s"));
    CHECK_INVALID("after", shop.read("s", {.after = -1}));
    CHECK_INVALID("limit", shop.read("s", {.limit = 0}));
    CHECK(shop.read("s", {.limit = 10'000}).entries.size() == 25);
    CHECK(REFUSAL_OF(shop.read("s", {.limit = 10'001})) == "invalid_argument limit=10000 size=10001");
}

TEST_CASE("a page ends at its byte limit, but always holds one entry") {
    const Shop fixture{{.limits = {.page_bytes = 300}}};
    const auto& shop = fixture.shop;
    for (const std::size_t bytes : {100U, 100U, 100U, 5'000U, 100U, 100U}) shop.append("s", sized(bytes));
    CHECK(seqs(shop.read("s").entries) == Numbers{1, 2, 3});
    CHECK(seqs(shop.read("s", {.max_bytes = 299}).entries) == Numbers{1, 2});
    CHECK(seqs(shop.read("s", {.max_bytes = 1'000'000}).entries) == Numbers{1, 2, 3});
    CHECK(seqs(shop.read("s", {.max_bytes = 0}).entries) == Numbers{1});
    CHECK(seqs(shop.read("s", {.after = 2}).entries) == Numbers{3});
    CHECK(seqs(shop.read("s", {.after = 3}).entries) == Numbers{4});
    CHECK(seqs(shop.read_backwards("s").entries) == Numbers{6, 5});
    CHECK(seqs(shop.entries("s")) == from_to(1, 6));
    CHECK(seqs(shop.entries_backwards("s")) == Numbers{6, 5, 4, 3, 2, 1});
}

TEST_CASE("reading backwards pages from the head down to the first entry") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.append_many("s", records(6));
    const auto newest = shop.read_backwards("s", {.limit = 3});
    CHECK(seqs(newest.entries) == Numbers{6, 5, 4});
    CHECK(newest.entries.at(0).record == 6);
    CHECK(newest.head_seq == 6);
    const auto oldest = shop.read_backwards("s", {.before = newest.next_before, .limit = 3});
    CHECK(seqs(oldest.entries) == Numbers{3, 2, 1});
    CHECK(!oldest.next_before);
    CHECK(seqs(shop.read_backwards("s", {.before = 100, .limit = 1}).entries) == Numbers{6});
    CHECK(shop.read_backwards("s", {.before = 1}).entries.empty());
    CHECK(shop.read_backwards("unknown").entries.empty());
    CHECK_INVALID("before", shop.read_backwards("s", {.before = 0}));
}

TEST_CASE("a view fetches a page when an element is asked for, and no sooner") {
    const Database database;
    std::atomic<int> reads = 0;
    const auto shop = intercepted(database, counting("read_entries", reads)).scope("shop");
    shop.append_many("s", records(25));

    const auto view = shop.entries("s", {.limit = 10});
    auto position = view.begin();
    CHECK(reads == 0);
    for (std::int64_t seq = 1; seq <= 10; ++seq, ++position) CHECK(position->seq == seq);
    CHECK(reads == 1);
    CHECK(position->seq == 11);
    CHECK(reads == 2);

    reads = 0;
    Numbers taken;
    for (const auto& entry : shop.entries("s", {.limit = 10}) | ranges::views::take(10)) taken.push_back(entry.seq);
    CHECK(taken == from_to(1, 10));
    CHECK(reads.exchange(0) == 1);
    CHECK(seqs(view) == from_to(1, 25));
    CHECK(reads == 3);
}

TEST_CASE("a view whose fetch failed goes on where it was") {
    const Database database;
    bool failing = false;
    const auto shop = intercepted(database, [&](std::string_view, const std::function<void()>& proceed) {
                          if (failing) throw Error{Errc::unavailable, "lost"};
                          proceed();
                      }).scope("shop");
    shop.append_many("s", records(3));
    auto position = shop.entries("s", {.limit = 1}).begin();
    CHECK(position->seq == 1);
    ++position;
    failing = true;
    CHECK(ERROR_OF(position->seq).code() == Errc::unavailable);
    failing = false;
    CHECK(position->seq == 2);
}

TEST_CASE("streams are listed by prefix in byte order, whatever their script") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Names names{"",  "B", "a",  "a%", "a_b", "aa", "a~",   "a\x7F",     "a\x7Fz", "aé", "a\U0010FFFFz",
                      "b", "é", "éa", "éé", "ê",   "日", "日本", "\U0010FFFF"};
    auto batch = shop.batch();
    for (auto name = names.rbegin(); name != names.rend(); ++name) batch.append(*name, 1);
    batch.create("head", "a-document", 1).commit();

    for (const std::string& prefix : names) {
        Names expected;
        for (const std::string& name : names) {
            if (name.starts_with(prefix)) expected.push_back(name);
        }
        for (const std::int64_t limit : {1, 1'000}) {
            Names found;
            for (const auto& info : shop.streams({.prefix = prefix, .limit = limit})) found.push_back(info.stream);
            CHECK(found == expected);
        }
    }
    const StreamList page = shop.list_streams({.prefix = "é", .after = "a", .limit = 2});
    CHECK(page.streams.at(0).stream == "é");
    CHECK(page.streams.at(0).head_seq == 1);
    CHECK(page.next_after.value() == "éa");
    CHECK(shop.list_streams({.prefix = "a", .after = "b"}).streams.empty());
    CHECK_INVALID("UTF-8", shop.list_streams({.prefix = "\xC3"}));
}

TEST_CASE("a stream never wraps: at its last number an append is exhausted, ahead of expected_seq") {
    const Database database;
    const auto shop = database.open().scope("shop");
    shop.append("s", 1);
    database.drop_guards();
    database.execute("UPDATE @heads SET seq = 9223372036854775806, floor = 9223372036854775807 WHERE name = 's'");
    constexpr std::int64_t last = std::numeric_limits<std::int64_t>::max();

    CHECK(REFUSAL_OF(shop.append_many("s", records(2))) == "exhausted stream=s");
    CHECK(shop.append("s", "last").seq == last);
    CHECK(REFUSAL_OF(shop.append("s", 1)) == "exhausted stream=s");
    CHECK(REFUSAL_OF(shop.append("s", 1, {.expected_seq = 5})) == "exhausted stream=s");
    CHECK(shop.stat("s").head_seq == last);
    CHECK(seqs(shop.entries("s", {.after = last - 1})) == Numbers{last});
    CHECK(seqs(shop.entries_backwards("s")) == Numbers{last});
    CHECK(listed(Feed{shop}.changes(Feed{shop}.after(1))) == "2:s#9223372036854775807!");
}

TEST_CASE("direct SQL cannot add, change or delete an entry, nor move a head", "[sql]") {
    const Database database;
    const auto shop = database.open().scope("shop");
    shop.append_many("s", records(2), {.tags = {"t"}});
    const auto copy_to = [](int seq) {
        return fmt::format(
            "INSERT INTO @entries (head, seq, id, created_at, version, state, kind, encoding, attributes, vectors, "
            "payload) SELECT head, {}, id, created_at, version, state, kind, encoding, attributes, vectors, payload "
            "FROM @entries WHERE seq = 1",
            seq);
    };
    for (const int seq : {0, 2, 3, 5}) CHECK_THROWS_AS(database.execute(copy_to(seq)), soci::soci_error);
    CHECK_THROWS_WITH(database.execute(copy_to(5)), Catch::Matchers::ContainsSubstring("stream_gap"));
    Names changes{"UPDATE @entries SET payload = payload",
                  "UPDATE @entries SET attributes = vectors",
                  "UPDATE @entries SET kind = 'other'",
                  "UPDATE @entries SET seq = seq + 5",
                  "DELETE FROM @entries",
                  "DELETE FROM @entries WHERE seq = 2",
                  "UPDATE @heads SET seq = 1",
                  "UPDATE @heads SET ns = 'other'",
                  "DELETE FROM @heads"};
    if (dbms() == Dbms::postgres) changes.emplace_back("TRUNCATE @entries");
    for (const std::string& change : changes) {
        CAPTURE(change);
        CHECK_THROWS_WITH(database.execute(change), Catch::Matchers::ContainsSubstring("stream_member"));
    }
    CHECK(shop.stat("s", {.recount = true}).count == 2);
    CHECK(shop.read("s").entries.at(1).tags == Tags{"t"});
}

TEST_CASE("a lost row shows in a recount, and no read passes over it") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.append_many("s", records(3));
    fixture.database.drop_guards();
    fixture.database.execute("DELETE FROM @entries WHERE seq = 2");
    const StreamStat counted = shop.stat("s", {.recount = true});
    CHECK((counted.head_seq == 3 && counted.count == 2));
    CHECK(REFUSAL_OF(seqs(shop.entries("s"))) == "corrupt seq=2 stream=s");
    CHECK(REFUSAL_OF(seqs(shop.entries_backwards("s"))) == "corrupt seq=2 stream=s");
    CHECK(REFUSAL_OF(whole_feed(shop)) == "corrupt seq=2 stream=s");
}

TEST_CASE("an annotation changes under a version check, and leaves its entry alone") {
    const Shop fixture{{.limits = {.attribute_bytes = 50}}};
    const auto& shop = fixture.shop;
    shop.append_many("s", records(2));
    CHECK(shop.annotation("s", 1).version == 0);
    CHECK(shop.annotate("s", 1, "first", 0) == 1);
    CHECK(shop.annotate("s", 1, sized(50), 1) == 2);
    CHECK(REFUSAL_OF(shop.annotate("s", 1, "stale", 1)) == "version_conflict current_version=2 expected_version=1");
    CHECK(REFUSAL_OF(shop.annotate("s", 1, sized(51), 2)) == "invalid_argument limit=50 size=51");
    CHECK(REFUSAL_OF(shop.annotate("s", 3, "none", 0)) == "not_found seq=3 stream=s");
    CHECK(REFUSAL_OF(shop.annotate("unknown", 1, "none", 0)) == "not_found seq=1 stream=unknown");
    CHECK_INVALID("seq", shop.annotate("s", 0, "none", 0));
    CHECK(shop.annotation("s", 1).value == sized(50));
    CHECK(shop.annotation("s", 2).version == 0);
    CHECK(shop.read("s").entries.at(0).record == 1);
    CHECK(shop.stat("s").head_seq == 2);
}

TEST_CASE("only the site that writes a stream may annotate its entries") {
    const Shop fixture;
    fixture.shop.append("s", 1);
    fixture.shop.annotate("s", 1, "first", 0);
    fixture.database.drop_guards();
    fixture.database.execute("UPDATE @heads SET site = 'device'");
    CHECK(REFUSAL_OF(fixture.shop.annotate("s", 1, "note", 1)) == "foreign_writer name=s site=device");
    fixture.database.execute("UPDATE @heads SET site = '' WHERE name = 's'");  // as a handover leaves it
    CHECK(fixture.shop.annotate("s", 1, "note", 1) == 2);
}

TEST_CASE("an in-memory database serves many threads on its one connection", "[sqlite]") {
    const auto shop = Engine{{.location = ":memory:"}}.scope("shop");
    const Names outcomes = race(4, [&](std::size_t) {
        for (int i = 0; i < 25; ++i) {
            const Receipt receipt = shop.append("s", i);
            if (shop.stat("s").head_seq < receipt.seq) throw Error{Errc::corrupt, "the write is not visible"};
        }
    });
    CHECK(outcomes == Names(4, "ok"));
    CHECK(seqs(Feed{shop}.changes()) == from_to(1, 100));
    CHECK(Engine{{.location = ":memory:"}}.scope("shop").stat("s").head_seq == 0);
}

}  // namespace weir::test::contract::streams
