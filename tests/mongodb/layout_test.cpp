// Documents, keys and the collection.

#include "mongodb/helpers.hpp"

namespace weir::test::on_mongodb::layout {

constexpr std::size_t mib = std::size_t{1} << 20U;

TEST_CASE("names are data, whatever the server would make of them") {
    const Shop at;
    const Names names{"", " ", "$$NOW", "$seq", "A", "a", "a.b", "aa", "b", R"({"$gt": ""})", "\xF4\x8F\xBF\xBF"};
    for (const std::string& name : names) {
        at.shop.append(name, name, {.kind = "$kind"});
        at.shop.create("$" + name, name, name);
    }
    Names listed;
    for (const StreamInfo& stream : at.shop.streams()) listed.push_back(stream.stream);
    CHECK(listed == names);
    for (const std::string& name : names) {
        CHECK(at.shop.read(name).entries.at(0).record == name);
        CHECK(at.shop.get("$" + name, name)->doc == name);
    }
    const FeedFilter of_kind{.kinds = {"$kind"}, .types = {ChangeType::entry}};
    CHECK(Feed{at.shop}.read({}, {.filter = of_kind}).changes.size() == names.size());
}

TEST_CASE("the largest record is split, comes back whole, and leaves no part when it goes") {
    const Database db;
    const Engine engine = db.open();
    const auto shop = engine.scope().with<BytesCodec>();
    std::string record(16 * mib, 'x');
    for (std::size_t at = 100; at < record.size(); at += mib)
        record.replace(at, 7, std::to_string(1'000'000 + (at / mib)));
    for (int copy = 0; copy < 2; ++copy) shop.append("s", record, {.tags = {"large"}});
    const auto page = shop.read("s");
    REQUIRE(page.entries.size() == 1);
    CHECK((page.entries[0].record == record && page.entries[0].tags == Tags{"large"}));
    CHECK((Feed{shop}.read().changes.at(0).bytes == record));
    CHECK(mongo::copies_of(db, "1000015") == 2);
    Retention{shop}.erase_entry("s", 2);
    CHECK(mongo::copies_of(db, "1000015") == 1);
    Retention{shop}.truncate("s", 2);
    CHECK(mongo::copies_of(db, "xxxxxxxx") == 0);
    CHECK(verify(engine).ok());
}

TEST_CASE("a page may be larger than a reply") {
    const Database db;
    const auto shop = db.open({.limits = {.page_bytes = 48 * mib}}).scope().with<BytesCodec>();
    shop.append_many("s", std::vector(40, std::string(mib, 'x')));
    CHECK(shop.read("s").entries.size() == 40);
    CHECK(Feed{shop}.read().changes.size() == 40);
}

TEST_CASE("a commit that takes several passes to number is never served in part") {
    const Shop at;
    at.shop.append("before", 0);
    Lent in{at.database, at.shop};
    for (int call = 0; call < 3; ++call) {
        auto batch = in.scope.batch();
        for (int entry = 0; entry < 700; ++entry) batch.append(std::to_string(entry % 2), entry);
        batch.commit();
    }
    in.commit();
    at.shop.append("after", 0);
    Numbers versions;
    for (detail::FeedState state{.drained = false}; !state.drained; versions.push_back(state.version)) {
        state = port_of(at.shop).perform(detail::NumberFeed{"shop", 600});
        AnyBackend::Options route = at.database.options();
        route.read_only = true;
        CHECK(verify(Engine{route}).ok());
    }
    CHECK(versions == Numbers{1, 1, 2, 3});
    const auto changes = Feed{at.shop}.read({}, {.limit = 10'000}).changes;
    REQUIRE(changes.size() == 2'102);
    CHECK(listed(std::span{changes}.last(3)) == "2:0#1050 2:1#1050! 3:after#1!");
}

TEST_CASE("maintain keeps the feed's order after a restore from a cluster whose clock was ahead") {
    const Shop at;
    at.shop.append("s", 1);
    const Json moved = mongo::command(at.database, R"({"update": "@", "updates": [{
        "q": {"ns": "shop", "ticket": {"$lt": {"$timestamp": {"t": 4000000000, "i": 1}}}},
        "u": {"$set": {"ticket": {"$timestamp": {"t": 4000000000, "i": 1}}}}}]})");
    REQUIRE(moved.at("nModified") == 1);
    Retention{at.shop}.maintain();
    at.shop.append("s", 2);
    CHECK(listed(Feed{at.shop}.read({}).changes) == "1:s#1! 2:s#2!");
}

TEST_CASE_METHOD(Proxied, "a page is whole when a trim comes between its head and its entries") {
    shop.append_many("s", records(4));
    const TestScope other = db.open().scope("shop");
    proxy.arm({.messages = 1, .stall = true, .is_delay = true});
    auto page = std::async(std::launch::async, [&] { return shop.read_backwards("s"); });
    REQUIRE(proxy.await_strike());
    Retention{other}.truncate("s", 4);
    proxy.repair();
    const auto read = page.get();
    CHECK(seqs(read.entries) == Numbers{5, 4});
    CHECK_FALSE(read.next_before);
}

TEST_CASE("a collection that weir did not make, or has lost its format, is refused") {
    const Database db;
    SECTION("a collation") {
        mongo::command(db, R"({"create": "@", "collation": {"locale": "en", "strength": 1}})");
        CHECK(ERROR_OF(db.open()).code() == Errc::unsupported_format);
    }
    SECTION("other documents") {
        mongo::command(db, R"({"insert": "@", "documents": [{"theirs": 1}]})");
        CHECK(ERROR_OF(db.open()).code() == Errc::corrupt);
        CHECK(mongo::command(db, R"({"listIndexes": "@"})")["cursor"]["firstBatch"].size() == 1);
    }
}

TEST_CASE("an emptied collection is a new database, and a newer format stops an engine that is open") {
    const Shop at;
    at.shop.append("s", 1);
    const FeedCursor old = Feed{at.shop}.now();
    mongo::command(at.database, R"({"delete": "@", "deletes": [{"q": {}, "limit": 0}]})");
    CHECK(at.shop.append("s", 1).seq == 1);
    CHECK(ERROR_OF(Feed{at.shop}.read(old)).code() == Errc::history_changed);
    mongo::command(
        at.database,
        R"({"update": "@", "updates": [{"q": {"format": 2}, "u": {"$set": {"oldest_writer": 3}}, "multi": true}]})");
    CHECK(ERROR_OF(at.shop.append("s", 2)).code() == Errc::unsupported_format);
    CHECK(ERROR_OF(at.database.open()).code() == Errc::unsupported_format);
    AnyBackend::Options route = at.database.options();
    route.read_only = true;
    CHECK(Engine{route}.scope("shop").stat("s").count == 1);
}

TEST_CASE("bad options are refused by name, without the password") {
    const Database db;
    const auto open = [](const MongoOptions& options) { return EitherBackend{options}.traits(); };
    const std::string uri = db.options().location;
    const std::string server = uri.substr(10, uri.find('/', 10) - 10);
    CHECK_INVALID("names no database", open({.uri = "mongodb://" + server}));
    CHECK_INVALID("collection", open({.uri = uri, .collection = "system.views"}));
    CHECK_THROWS_WITH(open({.uri = "mongo://user:hunter2@" + server}), !Catch::Matchers::ContainsSubstring("hunter2"));
    CHECK(ERROR_OF(open({.uri = "mongodb://user:hunter2@" + uri.substr(10)})).code() == Errc::permission_denied);
    CHECK(ERROR_OF(open({.uri = uri, .collection = db.options().schema, .create = false})).code() == Errc::not_found);
}

}  // namespace weir::test::on_mongodb::layout
