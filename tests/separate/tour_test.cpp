// Each use once, so that a function that the compiled library lacks fails the link.

#include <weir/async.hpp>
#include <weir/codecs.hpp>
#include <weir/consumers.hpp>
#include <weir/dynamodb.hpp>
#include <weir/json_forms.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/schedule.hpp>
#include <weir/secret_gate.hpp>
#include <weir/tags.hpp>
#include <weir/verify.hpp>

#include "separate/real.hpp"

namespace weir::test::tour {

using namespace std::chrono_literals;

TEMPLATE_TEST_CASE("the ledger and the feed work from the compiled library", "", Sqlite, Postgres) {
    const Real<TestType> db;
    const BasicScope<TestType>& basic = db.shop;
    CHECK(db.shop.batch().append("s", 1).create("note", "a", 1).commit().members.size() == 2);
    CHECK(db.shop.batch().append("s", 2).commit_each().size() == 1);
    CHECK(db.shop.template with<CborCodec>().append("s", 3).seq == 3);
    CHECK(basic.acquire("job", "me", 1h).token == 1);
    CHECK(basic.stat("s").head_seq == 3);
    CHECK(follow(db.shop, "s", {.limit = 2}).entries.size() == 2);
    CHECK(follow(Feed{db.shop}, {}).changes.size() == 4);
    CHECK(JsonForms{db.shop}.stat({{"stream", "s"}}).at("head_seq") == 3);
    const AsyncWriter writer{db.shop};
    CHECK(writer.append("s", 4).get().seq == 4);
    writer.flush();
    writer.resume();
    CHECK(find_secret("AKIA" + std::string(16, 'A')).has_value());
}

TEMPLATE_TEST_CASE("tags and the schedule work from the compiled library", "", Sqlite, Postgres) {
    const Real<TestType> db;
    const TagIndex index{db.shop};
    index.add("t");
    Schedule{db.shop}.append("k", Timestamp{}, "s", 1, {.tags = {"t"}});
    CHECK(Schedule{db.shop}.land_due() == 1);
    CHECK(index.append("s", 2, index.read({{.tags = {"t"}}}).condition).seq == 2);
    CHECK(Feed{db.shop}.at(Timestamp{}).version() == db.shop.seq_before("s", Timestamp{}));
}

TEMPLATE_TEST_CASE("tables, consumers and retention work from the compiled library", "", Sqlite, Postgres) {
    const Real<TestType> db;
    Tables{db.shop}.create("items").put({{"id", "a"}});
    CHECK(DynamoDbHandler{db.engine}.handle("shop", "DynamoDB_20120810.ListTables", "{}").body ==
          R"({"TableNames":["items"]})");
    db.shop.append("s", 1);
    ConsumerGroups{db.shop}.create("g", {.filter = {.prefix = "s"}});
    Consumer member{db.shop, "g", [](const Delivery& entry, soci::session&, const Scope<TestType>& shop) {
                        shop.append("copy", entry.seq);
                    }};
    while (member.step().more) continue;
    CHECK(db.shop.stat("copy").head_seq == 1);
    Retention{db.shop}.erase_entry("s", 1);
    CHECK(db.shop.read("s").entries.at(0).erased);
    CHECK(verify(db.shop).ok());
    CHECK(verify(db.engine).ok());
}

TEMPLATE_TEST_CASE("sync works from the compiled libraries, to either backend", "", Sqlite, Postgres) {
    const Real<TestType> source;
    source.shop.append("s", 1);
    const auto check = [&](const auto& target) {
        CHECK(sync(source.shop, target.shop).rows == 1);
        CHECK((Replica{target.shop, Site{source.shop}.id()}.checkpoint().version() == 1));
    };
    check(Real<Sqlite>{});
    check(Real<Postgres>{});
}

}  // namespace weir::test::tour
