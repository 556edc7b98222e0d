#include <map>
#include <random>
#include <span>
#include <sstream>

#include <weir/feed/detail/position.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::contract::feed {

using namespace std::chrono_literals;

/// Each page until the reader has caught up, with its cursor stored as text in between.
Names pages_of(const TestScope& scope, const FeedOptions& options, FeedCursor cursor = {}) {
    Names pages;
    for (bool more = true; more;) {
        REQUIRE(pages.size() < 2'000);
        const FeedPage page = Feed{scope}.read(cursor, options);
        pages.push_back(listed(page.changes));
        cursor = FeedCursor::parse(page.cursor.to_string());
        more = !page.caught_up;
    }
    return pages;
}

/// Removes the entries below `floor` and announces it, as retention does.
void trim(const TestScope& scope, const char* stream, std::int64_t floor) {
    const detail::Address address = detail::stream_address(stream);
    detail::Plan plan{.locks = {{detail::trims_address()}, {address}}, .decide = [&](detail::Draft& draft) {
                          draft.trim(address, floor);
                          draft.announce(address);
                      }};
    port_of(scope).commit(plan);
}

TEST_CASE("each commit is the next version of its own namespace, and a refusal takes none") {
    const Database database;
    const auto engine = database.open();
    const auto shop = engine.scope("shop");
    const FeedPage empty = Feed{shop}.read();
    CHECK((empty.changes.empty() && empty.caught_up && empty.cursor.version() == 0));
    shop.append("b", 1);
    engine.scope("other").append("b", 1);
    CHECK(!shop.batch().append("a", 1, {.expected_seq = 2}).try_commit());
    shop.release(shop.renew(shop.acquire("job", "me", 1h), 1h));
    shop.append_many("a", records(2), {.idempotency_key = "key"});
    shop.append("b", 2);
    CHECK(listed(Feed{shop}.read(empty.cursor).changes) == "1:b#1! 2:a#1 2:a#2! 3:b#2!");
    CHECK(whole_feed(engine.scope("other")) == "1:b#1!");
}

TEST_CASE("a change carries all of its entry, and is decoded only on request") {
    const Shop fixture;
    const auto raw = fixture.shop.with<BytesCodec>();
    const Receipt receipt = raw.append("s", "\xFF", {.kind = "k", .tags = {"t"}, .headers = {{"h", "v"}}});
    const Change change = Feed{raw}.read().changes.at(0);
    CHECK(Receipt{change.seq, change.id, change.created_at} == receipt);
    CHECK((change.type == ChangeType::entry && change.kind == "k" && change.encoding == "bytes"));
    CHECK((change.tags == Tags{"t"} && change.headers == Headers{{"h", "v"}}));
    CHECK(change.record<BytesCodec>() == "\xFF");
    CHECK(REFUSAL_OF(change.record()) == "codec_mismatch encoding=bytes seq=1 stream=s");
}

TEST_CASE("a document's changes show the value as it was written, not as it is now") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Uuid id = shop.create("order", "k", "first", {.tags = Tags{"t"}}).id;
    shop.update("order", "k", "second", 1);
    shop.remove("order", "k");
    shop.create("order", "k", "third");
    const auto changes = Feed{shop}.read().changes;
    REQUIRE(listed(changes) == "1:order/k@1! 2:order/k@2! 3:order/k@3! 4:order/k@1!");
    CHECK((changes[0].type == ChangeType::document && changes[0].record() == "first"));
    CHECK((changes[1].record() == "second" && changes[1].tags == Tags{"t"} && changes[1].headers.empty()));
    CHECK((changes[2].deleted && changes[2].id == id && changes[2].record().is_null()));
    CHECK((changes[3].record() == "third" && changes[3].id != id));
}

TEST_CASE("a cursor resumes inside a large version, and says when the version is complete") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.batch().append("a", 1).append("a", 2).append("a", 3).append("b", 1).append("a", 4).commit();
    shop.append("b", 2);
    CHECK(pages_of(shop, {.limit = 2}) == Names{"1:a#1 1:a#2", "1:a#3 1:b#1", "1:a#4! 2:b#2!"});
    CHECK(pages_of(shop, {.limit = 5}) == Names{"1:a#1 1:a#2 1:a#3 1:b#1 1:a#4!", "2:b#2!"});

    const Feed feed{shop};
    const auto all = feed.read().changes;
    for (auto change = all.begin(); change != all.end(); ++change) {
        CHECK(change->cursor.version() == change->version);
        CHECK(change->cursor.version_complete() == change->ends_version);
        CHECK(listed(feed.changes(change->cursor)) == listed(std::span{change + 1, all.end()}));
    }
}

TEST_CASE("a page of the feed ends at its byte limit, but always holds one change") {
    const Shop fixture{{.limits = {.page_bytes = 200}}};
    const auto& shop = fixture.shop;
    shop.append_many("a", std::vector<Json>{sized(100), sized(100), sized(100), sized(5'000)});
    shop.create("head", "k", sized(100));
    shop.append("b", sized(101));
    CHECK(pages_of(shop, {}) == Names{"1:a#1 1:a#2", "1:a#3", "1:a#4!", "2:head/k@1!", "3:b#1!"});
    CHECK(pages_of(shop, {.max_bytes = 199}).size() == 6);
    CHECK(pages_of(shop, {.max_bytes = 0}).size() == 6);
    CHECK_INVALID("limit", Feed{shop}.read({}, {.limit = 0}));
    CHECK_INVALID("10001", Feed{shop}.read({}, {.limit = 10'001}));
}

TEST_CASE("an engine whose pages hold one entry still gets through a version of several streams") {
    const Shop fixture{{.limits = {.page_entries = 1}}};
    fixture.shop.batch().append("a", 1).append("b", 1).append("a", 2).commit();
    CHECK(pages_of(fixture.shop, {.limit = 1}) == Names{"1:a#1", "1:b#1", "1:a#2!"});
}

TEST_CASE("filters select by prefix, kind and type, and mark the last change that passes in each version") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.batch().append("é1", 1, {.kind = "paid"}).append("é1", 2).append("other", 1, {.kind = "paid"}).commit();
    shop.batch().create("paid", "é2", 1).create("head", "other", 1).commit();
    shop.annotate("é1", 2, "note", 0);
    const auto filtered = [&](FeedFilter filter) {
        return listed(Feed{shop}.changes({}, {.filter = std::move(filter)}));
    };
    CHECK(filtered({}) == "1:é1#1 1:é1#2 1:other#1! 2:paid/é2@1 2:head/other@1!");
    CHECK(filtered({.prefix = "é"}) == "1:é1#1 1:é1#2! 2:paid/é2@1!");
    CHECK(filtered({.kinds = {"paid"}}) == "1:é1#1 1:other#1! 2:paid/é2@1!");
    CHECK(filtered({.prefix = "é", .kinds = {"paid"}, .types = {ChangeType::entry}}) == "1:é1#1!");
    CHECK(filtered({.prefix = "é1", .types = {ChangeType::annotation}}) == "3:é1#2!");
    CHECK(filtered({.prefix = "none"}).empty());
}

TEST_CASE("a filtered page scans a bounded number of rows, and moves its cursor even when it is empty") {
    const Shop fixture{{.limits = {.page_entries = 10}}};
    const auto& shop = fixture.shop;
    auto batch = shop.batch();
    for (int i = 0; i < 25; ++i) batch.append(std::to_string(i), i);
    batch.commit();
    shop.append("wanted", 1, {.kind = "wanted"});
    CHECK(pages_of(shop, {.limit = 10, .filter = {.prefix = "wanted"}}) == Names{"", "", "2:wanted#1!"});
    CHECK(pages_of(shop, {.limit = 10, .filter = {.kinds = {"wanted"}}}) == Names{"", "", "2:wanted#1!"});
}

TEST_CASE("pages of any size, through any filter, add up to what was written") {
    const Shop fixture{{.limits = {.page_entries = 12}}};
    const auto seed = std::random_device{}();
    CAPTURE(seed);
    std::mt19937 random{seed};
    const Names streams{"a", "ab", "b"};
    const Names kinds{"x", "y"};
    std::map<std::string, std::int64_t> heads;
    std::vector<Change> written;
    for (std::int64_t version = 1; version <= 12; ++version) {
        auto batch = fixture.shop.batch();
        for (auto left = 1 + (random() % 9); left > 0; --left) {
            const std::string& stream = streams[random() % 3];
            written.push_back(
                {.version = version, .stream = stream, .seq = ++heads[stream], .kind = kinds[random() % 2]});
            batch.append(stream, sized(2 + (random() % 60)), {.kind = written.back().kind});
        }
        batch.commit();
    }
    for (int round = 0; round < 24; ++round) {
        FeedOptions options{.limit = 1 + (round % 12), .max_bytes = random() % 300};
        if (random() % 2 == 0) options.filter.prefix = streams[random() % 3];
        if (random() % 2 == 0) options.filter.kinds = {"x"};
        std::vector<Change> expected = written;
        std::erase_if(expected, [&](const Change& change) {
            return !change.stream.starts_with(options.filter.prefix) ||
                   (!options.filter.kinds.empty() && change.kind != "x");
        });
        std::vector<Change> read;
        for (Change& change : Feed{fixture.shop}.changes({}, options)) read.push_back(std::move(change));
        for (std::size_t i = 0; i < read.size(); ++i) {
            const bool is_last = i + 1 == read.size() || read[i + 1].version > read[i].version;
            REQUIRE((is_last || !std::exchange(read[i].ends_version, false)));
            read[i].ends_version = false;
        }
        CHECK(listed(read) == listed(expected));
    }
}

TEST_CASE("now and after start a reader at a version, and count all that was committed before the call") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Feed feed{shop};
    const FeedCursor at_first = feed.now();
    for (int i = 0; i < 3; ++i) shop.append("s", i);
    const FeedCursor now = feed.now();
    CHECK((now.version() == 3 && now.version_complete()));
    CHECK(feed.read(now).cursor == now);
    shop.append("s", 3);
    CHECK(listed(feed.changes(feed.after(4))).empty());
    CHECK(listed(feed.changes(now)) == "4:s#4!");
    CHECK(listed(feed.changes(feed.after(2))) == "3:s#3! 4:s#4!");
    CHECK(seqs(feed.changes(at_first)) == from_to(1, 4));
    CHECK(REFUSAL_OF(feed.after(5)) == "invalid_argument newest_version=4 version=5");
    CHECK_INVALID("negative", feed.after(-1));
}

TEST_CASE("a backlog longer than one pass of numbering is read whole", "[servers]") {
    const Database database;
    const auto shop = database.open().scope("shop");
    const auto backlog = static_cast<std::int64_t>(detail::numbering_pass) + 48;
    const auto write_backlog = [&] {
        return race(16, [&](std::size_t) {
            for (std::int64_t i = 0; i < backlog / 16; ++i) shop.append("s", i);
        });
    };
    REQUIRE(write_backlog() == Names(16, "ok"));
    CHECK(seqs(Feed{shop}.changes({}, {.limit = 10'000})) == from_to(1, backlog));
    REQUIRE(write_backlog() == Names(16, "ok"));
    CHECK(Feed{shop}.now().version() == 2 * backlog);
}

TEST_CASE("a commit that began first and ended last lands above what was served", "[servers]") {
    const Shop fixture;
    Lent slow{fixture.database, fixture.shop};
    slow.scope.append("slow", 1);
    fixture.shop.append("fast", 1);
    const FeedPage first = Feed{fixture.shop}.read();
    CHECK(listed(first.changes) == "1:fast#1!");
    slow.commit();
    CHECK(listed(Feed{fixture.shop}.changes(first.cursor)) == "2:slow#1!");
}

TEST_CASE("a cursor that is cut short or altered is invalid") {
    const Shop fixture;
    fixture.shop.append("s", 1);
    const std::string text = Feed{fixture.shop}.now().to_string();
    for (std::size_t place = 0; place < text.size(); ++place) {
        std::string altered = text;
        altered[place] = altered[place] == '0' ? '1' : '0';
        CHECK_INVALID("cursor", FeedCursor::parse(altered));
        CHECK_INVALID("cursor", FeedCursor::parse(text.substr(0, place)));
    }
    CHECK(FeedCursor::parse(FeedCursor{}.to_string()) == FeedCursor{});
}

TEST_CASE("a cursor of another database or another namespace fails with history_changed") {
    const Shop one;
    const Shop two;
    const auto neighbour = one.database.open().scope("neighbour");
    const FeedCursor at_start = Feed{one.shop}.oldest();
    for (const TestScope& scope : {one.shop, two.shop, neighbour}) scope.append("s", 1), scope.append("s", 2);
    const FeedCursor cursor = Feed{one.shop}.after(1);
    CHECK(ERROR_OF(Feed{two.shop}.read(at_start)).code() == Errc::history_changed);
    CHECK(ERROR_OF(Feed{two.shop}.read(cursor)).code() == Errc::history_changed);
    CHECK(ERROR_OF(Feed{neighbour}.read(cursor)).code() == Errc::history_changed);
    CHECK(listed(Feed{one.database.open().scope("shop")}.changes(cursor)) == "2:s#2!");
}

TEST_CASE("against an older backup, a later cursor fails however far the backup has since been written") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Feed feed{shop};
    shop.append("s", "backed up");
    const FeedCursor shared = feed.now();
    shop.append_many("s", records(2));
    const auto lost = feed.read(shared).changes;

    // The rows as they were at the backup.
    fixture.database.drop_guards();
    fixture.database.execute("DELETE FROM @feed WHERE version > 1");
    fixture.database.execute("DELETE FROM @entries WHERE seq > 1");
    fixture.database.execute("UPDATE @heads SET seq = 1");
    for (int written = 0; written < 3; ++written) {
        for (const Change& change : lost) CHECK(ERROR_OF(feed.read(change.cursor)).code() == Errc::history_changed);
        shop.append_many("s", records(2));
    }
    CHECK(seqs(feed.changes(shared)) == from_to(2, 7));
}

TEST_CASE("a reader gets what precedes a loss, then trimmed, and goes on only by accepting it") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Feed feed{shop};
    const FeedCursor start = feed.oldest();
    shop.append("kept", 1);
    shop.append_many("cut", records(3));
    trim(shop, "cut", 3);

    const FeedPage before = feed.read(start);
    CHECK((listed(before.changes) == "1:kept#1!" && !before.caught_up));
    CHECK(REFUSAL_OF(feed.read(before.cursor)) == "trimmed first_seq=1 last_seq=2 stream=cut");
    const FeedPage accepted = feed.read(before.cursor, {.accept_loss = true});
    CHECK(listed(accepted.changes) == "2:cut#3!");
    CHECK(accepted.losses == std::vector<Loss>{{"cut", 1, 2}});
    CHECK(listed(feed.changes(start, {.filter = {.prefix = "kept"}})) == "1:kept#1!");
    CHECK(pages_of(shop, {.limit = 1}) == Names{"1:kept#1!", "2:cut#3!"});

    CHECK(REFUSAL_OF(shop.read("cut", {.after = 1})) == "trimmed first_seq=2 last_seq=2 stream=cut");
    CHECK(seqs(shop.read("cut", {.after = 0, .accept_loss = true}).entries) == Numbers{3});
    CHECK(seqs(shop.read("cut").entries) == Numbers{3});
}

TEST_CASE("entries that are removed in the middle of a read are a loss, never a silent gap") {
    const Shop fixture;
    fixture.shop.append_many("s", records(3));
    const FeedCursor start = Feed{fixture.shop}.oldest();
    const auto trim_first = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == "read_ranges") trim(fixture.shop, "s", 2);
        proceed();
    };
    const Feed feed{intercepted(fixture.database, trim_first).scope("shop")};
    CHECK(REFUSAL_OF(feed.read(start)) == "trimmed first_seq=1 last_seq=1 stream=s");
}

TEST_CASE("ids, codes and cursors print through a stream and through fmt") {
    const auto both = [](const auto& value) {
        std::ostringstream out;
        out << value;
        CHECK(fmt::format("{}", value) == out.str());
        return out.str();
    };
    CHECK(both(Uuid{}) == "00000000-0000-0000-0000-000000000000");
    CHECK(both(Errc::trimmed) == "trimmed");
    CHECK(both(Disposition::unknown) == "unknown");
    CHECK(both(ChangeType::notice) == "notice");
    CHECK(FeedCursor::parse(both(FeedCursor{})) == FeedCursor{});
    CHECK(fmt::format("{:>5}", Errc::gap) == "  gap");
}

}  // namespace weir::test::contract::feed
