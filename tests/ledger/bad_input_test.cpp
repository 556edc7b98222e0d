#include <cmath>
#include <limits>

#include "ledger/helpers.hpp"

namespace weir::test::contract::bad_input {

using namespace std::chrono_literals;
using namespace std::string_literals;

std::string repeated(std::string_view text, int times) {
    std::string all;
    for (int i = 0; i < times; ++i) all += text;
    return all;
}

Json nested(std::size_t depth) { return Json::parse(std::string(depth, '[') + std::string(depth, ']')); }

TEST_CASE("a bad name is refused with its cause, and nothing is written") {
    const Database database;
    const auto engine = database.open();
    const auto shop = engine.scope("shop");
    const std::vector<std::pair<std::string, std::string>> bad{{repeated("é", 257), "514 is over the limit of 512"},
                                                               {std::string(513, 'a'), "513 is over the limit of 512"},
                                                               {"a\0b"s, "U+0000"},
                                                               {"\xFF", "UTF-8"},
                                                               {"\xC0\xAF", "UTF-8"},
                                                               {"\xED\xA0\x80", "UTF-8"},
                                                               {"a\xE2\x82", "UTF-8"}};
    for (const auto& pair : bad) {
        const std::string& name = pair.first;
        CHECK_INVALID(pair.second, shop.append(name, 1));
        CHECK_INVALID(pair.second, shop.read(name));
        CHECK_INVALID(pair.second, shop.stat(name));
        CHECK_INVALID(pair.second, shop.create("head", name, 1));
        CHECK_INVALID(pair.second, shop.get("head", name));
        CHECK_INVALID(pair.second, shop.acquire(name, "me", 1s));
        CHECK_INVALID(pair.second, shop.append("s", 1, {.fence = at(name, absent)}));
        CHECK_INVALID(pair.second, shop.append("s", 1, {.idempotency_key = name}));
        CHECK_INVALID(pair.second, shop.append("s", 1, {.headers = {{name, "v"}}}));
        CHECK_INVALID("kind", shop.append("s", 1, {.kind = name}));
    }
    CHECK_INVALID("tag", shop.append("s", 1, {.tags = {"\xFF"}}));
    for (const char* name : {"", ":a", "a:", "a::b", "a b", "é"}) CHECK_INVALID("namespace", engine.scope(name));
    CHECK_INVALID("257", engine.scope(std::string(257, 'n')));
    CHECK(database.integer("SELECT count(*) FROM @heads") == 0);

    const auto longest = engine.scope(std::string(256, 'n'));
    CHECK(longest.append(repeated("é", 256), 1).seq == 1);
    CHECK(longest.create(std::string(256, 'k'), repeated("é", 256), 1).version == 1);
    CHECK(longest.annotate(repeated("é", 256), 1, "note", 0) == 1);
}

TEST_CASE("a record that JSON cannot hold, or is too deep, is refused without being quoted") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    Json bad_name = Json::object();
    bad_name["private\xFF"] = 1;
    const std::vector<std::pair<Json, std::string>> bad{{Json::array({std::nan("")}), "NaN"},
                                                        {Json(std::numeric_limits<double>::infinity()), "infinity"},
                                                        {Json("private\xC3"), "UTF-8"},
                                                        {bad_name, "UTF-8"},
                                                        {nested(257), "257 is over the limit of 256"}};
    for (const auto& pair : bad) {
        CHECK_INVALID(pair.second, shop.append("s", pair.first));
        CHECK_INVALID(pair.second, shop.append_many("s", std::vector<Json>{Json(1), pair.first}));
        CHECK_INVALID(pair.second, shop.create("head", "k", pair.first));
        CHECK(std::string{ERROR_OF(shop.append("s", pair.first)).what()}.find("private") == std::string::npos);
    }
    CHECK(whole_feed(shop).empty());
    shop.append("s", nested(256));
    CHECK(shop.read("s").entries.at(0).record.dump() == nested(256).dump());
}

TEST_CASE("a record of 16 MiB is stored, and one byte more is refused") {
    const Database database;
    const auto raw = database.open().scope("shop").with<BytesCodec>();
    std::string record(std::size_t{16} << 20U, '\x80');
    raw.append("s", record);
    CHECK((raw.read("s").entries.at(0).record == record));
    record += 'x';
    CHECK(REFUSAL_OF(raw.append("s", record)) == "invalid_argument limit=16777216 size=16777217");
}

TEST_CASE("each size limit admits its bound, and refuses one more before any lock") {
    const Database database;
    std::atomic<int> commits = 0;
    const Limits limits{.record_bytes = 100, .attribute_bytes = 20, .batch_members = 4, .batch_bytes = 250};
    const auto shop = intercepted(database, counting("commit", commits), {.limits = limits}).scope("shop");
    const auto three = [](std::size_t last) { return std::vector<Json>{sized(100), sized(100), sized(last)}; };

    CHECK(REFUSAL_OF(shop.append("s", sized(101))) == "invalid_argument limit=100 size=101");
    CHECK(REFUSAL_OF(shop.create("head", "k", sized(101))) == "invalid_argument limit=100 size=101");
    CHECK(REFUSAL_OF(shop.append("s", 1, {.tags = {std::string(18, 't')}})) == "invalid_argument limit=20 size=21");
    CHECK(REFUSAL_OF(shop.append_many("s", records(5))) == "invalid_argument limit=4 size=5");
    CHECK(REFUSAL_OF(shop.append_many("s", three(51))) == "invalid_argument limit=250 size=251");
    CHECK(REFUSAL_OF(shop.batch().append("s", sized(100)).append("t", sized(100)).append("u", sized(51)).commit()) ==
          "invalid_argument limit=250 size=251");
    CHECK_INVALID("no record", shop.append_many("s", std::vector<Json>{}));
    CHECK(commits == 0);

    shop.append("s", 1, {.tags = {std::string(17, 't')}});
    shop.append_many("s", records(4));
    shop.append_many("s", three(50));
    CHECK(shop.stat("s").head_seq == 8);
}

TEST_CASE("a read-only scope refuses every write, through every handle made from it") {
    const Shop fixture;
    fixture.shop.append("s", 1);
    fixture.shop.create("head", "k", 1);
    const Lease lease = fixture.shop.acquire("job", "me", 1h);
    const auto view = fixture.shop.read_only().with_timeout(1min);
    const std::vector<std::function<void()>> writes{[&] { view.append("s", 1); },
                                                    [&] { view.with<BytesCodec>().append("s", "1"); },
                                                    [&] { view.create("head", "new", 1); },
                                                    [&] { view.update("head", "k", 1, 1); },
                                                    [&] { view.remove("head", "k"); },
                                                    [&] { view.annotate("s", 1, 1, 0); },
                                                    [&] { view.batch().append("s", 1).commit(); },
                                                    [&] { (void)view.batch().append("s", 1).commit_each(); },
                                                    [&] { (void)view.acquire("other", "me", 1h); },
                                                    [&] { view.renew(lease, 1h); },
                                                    [&] { view.release(lease); },
                                                    [&] { Lent{fixture.database, view}.scope.append("s", 1); }};
    for (const auto& write : writes) CHECK(outcome_of(write) == "read_only");
    CHECK(whole_feed(view) == "1:s#1! 2:head/k@1!");
}

}  // namespace weir::test::contract::bad_input
