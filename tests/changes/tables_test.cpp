#include <set>

#include <weir/changes/detail/keys.hpp>
#include <weir/storage/draft.hpp>

#include "changes/helpers.hpp"

namespace weir::test::changes::table_tests {

using detail::Decimal;

TEST_CASE("decimals are exact to 38 digits, and have one spelling") {
    const auto sum = [](const char* left, const char* right) {
        return Decimal::parse(left).plus(Decimal::parse(right)).text();
    };
    CHECK(sum("0.1", "0.2") == "0.3");
    CHECK(sum("1", "-1.000") == "0");
    CHECK(sum("-5", "2.5") == "-2.5");
    CHECK(sum("0", "-1e-3") == "-0.001");
    CHECK(sum("100", "-0.01") == "99.99");
    CHECK(sum("99999999999999999999999999999999999998", "+1") == "99999999999999999999999999999999999999");
    CHECK(exact_number("015.0E1").dump() == "150");
    CHECK(exact_number("-0").dump() == "0");
    CHECK(exact_number("0.25").dump() == "0.25");
    CHECK(exact_number("0.10000000000000000001").dump() == R"({"$N":"0.10000000000000000001"})");
    CHECK_NOTHROW(exact_number("9.9999999999999999999999999999999999999E+125"));
    CHECK_NOTHROW(exact_number("1E-130"));
    for (const char* bad : {"", "-", ".", "1e", "1.2.3", " 1", "NaN", "1e126", "9e-131", "1e99999999999999999999999",
                            "1.00000000000000000000000000000000000001"}) {
        CAPTURE(bad);
        CHECK(ERROR_OF(exact_number(bad)).code() == Errc::invalid_argument);
    }
}

TEST_CASE("base64 has one text for each string of bytes") {
    for (const std::string bytes : {"", "a", "ab", "abc", "\xFF\xFE\xFD\xFC"}) {
        CHECK(detail::from_base64(detail::to_base64(bytes)) == bytes);
    }
    CHECK(detail::to_base64("weir") == "d2Vpcg==");
    for (const char* bad : {"d2Vpcg", "d2Vpch==", "d===", "====", "d2=p", "d2V*"})
        CHECK_FALSE(detail::from_base64(bad));
}

TEST_CASE_METHOD(Shop, "an item is put, read, replaced and deleted") {
    CHECK(orders.put(item("a", 1)).version == 1);
    const ItemReceipt second = orders.put(item("a", 2), {.return_items = true});
    CHECK(second.version == 2);
    CHECK(second.old_item == item("a", 1));
    CHECK(second.new_item == item("a", 2));
    CHECK(orders.get(key("a")).value() == item("a", 2));
    CHECK(orders.remove(key("a")).changed);
    CHECK_FALSE(orders.get(key("a")).has_value());
    CHECK(orders.put(item("a", 3)).version == 1);
}

TEST_CASE_METHOD(Shop, "each view type carries its own images") {
    const auto view = static_cast<StreamView>(GENERATE(0, 1, 2, 3));
    const Table table = tables.create("viewed", {.stream = StreamOptions{view}});
    table.update(key("a"), {.set = json(R"({"v":1})")});
    table.put(item("a", 2));
    table.remove(key("a"));
    const auto seen = all_of(streams.records(table.describe().latest_stream.value()));
    REQUIRE(seen.size() == 3);
    const bool has_new = view == StreamView::new_image || view == StreamView::new_and_old_images;
    const bool has_old = view == StreamView::old_image || view == StreamView::new_and_old_images;
    for (std::size_t i = 0; i < 3; ++i) {
        CHECK(seen[i].event == std::array{ItemEvent::insert, ItemEvent::modify, ItemEvent::remove}[i]);
        CHECK(seen[i].view == view);
        CHECK(seen[i].keys == key("a"));
        CHECK(seen[i].new_image == (has_new && i < 2 ? item("a", i + 1) : Json()));
        CHECK(seen[i].old_image == (has_old && i > 0 ? item("a", i) : Json()));
    }
}

TEST_CASE_METHOD(Shop, "a record's size is counted as the service counts it") {
    orders.put(key("Fred"));
    orders.update(key("Fred"), {.set = json(R"({"name":"Fred"})")});
    CHECK(records().at(0).size_bytes == 12);
    CHECK(records().at(1).size_bytes == 26);
    CHECK(detail::item_size(json(R"({"l":[true,123],"m":{"k":null},"b":{"$B":"d2Vpcg=="},"s":{"$NS":["1","22"]}})")) ==
          (1 + 3 + 2 + 1 + 3) + (1 + 3 + 1 + 2) + (1 + 4) + (1 + 2 + 2));
}

TEST_CASE_METHOD(Shop, "a write that changes nothing records nothing") {
    orders.put(json(R"({"id":"a","n":100,"m":{"x":1,"y":2},"s":{"$NS":["2","1"]}})"));
    const Json respelled = json(R"({"s":{"$NS":["1.0","2"]},"m":{"$M":{"y":2.0,"x":1}},"n":{"$N":"1e2"},"id":"a"})");
    CHECK_FALSE(orders.put(respelled).changed);
    CHECK_FALSE(orders.update(key("a"), {.set = json(R"({"n":100.0})")}).changed);
    CHECK_FALSE(orders.update(key("a"), {.add = json(R"({"n":0,"s":{"$NS":["1"]}})"), .remove = {"other"}}).changed);
    CHECK_FALSE(orders.update(key("missing"), {.remove = {"n"}}).changed);
    CHECK_FALSE(orders.remove(key("missing")).changed);
    const auto batch = scope.batch().add(orders.putting(respelled)).add(orders.removing(key("missing"))).commit();
    CHECK(batch.members.at(0).version == 0);
    CHECK(records().size() == 1);
    CHECK_FALSE(orders.get(key("missing")).has_value());

    CHECK(orders.update(key("bare"), {}).changed);
    CHECK(records().back().new_image == key("bare"));
    // The two are one double.
    orders.put(item("big", 9'007'199'254'740'992.0));
    CHECK(orders.put(item("big", 9'007'199'254'740'993)).changed);
}

TEST_CASE_METHOD(Shop, "an update sets, adds, discards and removes") {
    orders.put(
        json(R"({"id":"a","n":0.1,"kept":1,"gone":1,"s":{"$SS":["b"]},"t":{"$SS":["x"]},"u":{"$SS":["x","y"]}})"));
    orders.update(key("a"), {.set = json(R"({"text":"hi"})"),
                             .set_if_absent = json(R"({"kept":2,"fresh":2})"),
                             .add = json(R"({"n":0.2,"count":5,"s":{"$SS":["c","a"]}})"),
                             .discard = json(R"({"t":{"$SS":["x"]},"u":{"$SS":["x"]}})"),
                             .remove = {"gone"}});
    CHECK(orders.get(key("a")).value() == json(R"({"id":"a","text":"hi","kept":1,"fresh":2,"n":0.3,"count":5,
                                                   "s":{"$SS":["a","b","c"]},"u":{"$SS":["y"]}})"));
    const auto refused = [&](const ItemUpdate& update) { return ERROR_OF(orders.update(key("a"), update)).code(); };
    CHECK(refused({.set = key("b")}) == Errc::invalid_argument);
    CHECK(refused({.set = json(R"({"n":1})"), .remove = {"n"}}) == Errc::invalid_argument);
    CHECK(refused({.add = json(R"({"text":1})")}) == Errc::invalid_argument);
    CHECK(refused({.add = json(R"({"s":{"$NS":["1"]}})")}) == Errc::invalid_argument);
    CHECK(refused({.add = json(R"({"n":1e40})")}) == Errc::invalid_argument);
    CHECK(records().size() == 2);
}

TEST_CASE_METHOD(Shop, "bad items and keys are refused") {
    for (const char* bad :
         {"[]", "{}", R"({"id":1})", R"({"id":""})", R"({"id":"a","":1})", R"({"id":"a","v":{"$N":1}})",
          R"({"id":"a","v":{"$SS":[]}})", R"({"id":"a","v":{"$NS":["1","1.0"]}})", R"({"id":"a","v":{"$B":"?"}})",
          R"({"id":"a","v":{"$M":1}})"}) {
        CAPTURE(bad);
        CHECK(ERROR_OF(orders.put(json(bad))).code() == Errc::invalid_argument);
    }
    CHECK(ERROR_OF(orders.put(item("a", "\xFF"))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(orders.get(item("a", 1))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(tables.create("ab")).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(tables.create("orders")).code() == Errc::already_exists);
    CHECK(ERROR_OF(Tables{scope.read_only()}.open("orders").put(key("a"))).code() == Errc::read_only);
    CHECK(records().empty());

    const std::size_t room = (400U << 10U) - 4;
    CHECK(ERROR_OF(orders.put(item("a", std::string(room + 1, 'x')))).details().at("limit") == "409600");
    CHECK(orders.put(item("a", std::string(room, 'x'))).changed);
    CHECK(ERROR_OF(orders.update(key("a"), {.set = json(R"({"w":true})")})).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Shop, "keys of every type and of the greatest length stay apart") {
    const Table table = tables.create("wide", {.sort_key = KeyAttribute{"at", KeyType::binary}});
    const auto wide = [](char last, char sort) {
        Json made = key(std::string(2'047, '\0') + last);
        made["at"] = binary_value(std::string(1'023, '\xFF') + sort);
        return made;
    };
    for (const Json& each : {wide('a', 'a'), wide('a', 'b'), wide('b', 'a')}) CHECK(table.put(each).version == 1);
    CHECK(table.get(wide('a', 'b')).value() == wide('a', 'b'));
    CHECK(all_of(table.items({.limit = 1})).size() == 3);
    CHECK(ERROR_OF(orders.put(key(std::string(2'049, 'x')))).details().at("limit") == "2048");

    const Table numbered = tables.create("numbered", {.partition_key = {"n", KeyType::number}});
    numbered.put(json(R"({"n":10})"));
    CHECK(numbered.get(json(R"({"n":{"$N":"1.0e1"}})")).has_value());
}

TEST_CASE_METHOD(Shop, "a batch of items and ledger members is stored whole or not at all") {
    const Table stock = tables.create("stock");
    stock.put(item("nut", 5));
    const auto order = [&](int stock_seen) {
        return scope.batch()
            .append("audit", "ordered")
            .add(orders.putting(item("a", 1), {.condition = {.absent = {"id"}}}))
            .add(stock.checking(key("nut"), {.present = {"v"}, .equals = item("nut", stock_seen)}))
            .try_commit();
    };
    const auto refused = order(4);
    CHECK(refused.error().code() == Errc::condition_failed);
    CHECK(refused.error().details().at("member") == "2");
    CHECK(records().empty());
    CHECK(scope.stat("audit").count == 0);

    CHECK(order(5)->members.size() == 3);
    CHECK(order(5).error().details().at("member") == "1");
    CHECK(records().size() == 1);
    CHECK(scope.stat("audit").count == 1);
    auto twice = scope.batch().add(orders.putting(key("b"))).add(orders.removing(key("b")));
    CHECK(ERROR_OF(twice.commit()).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Shop, "a capture in the caller's transaction stands or falls with it") {
    const auto session = db.session();
    for (const bool commits : {false, true}) {
        soci::transaction transaction{*session};
        const auto lent = scope.in(*session);
        orders.in(lent).put(item("a", 1));
        orders.in(lent).put(item("a", 2));
        CHECK(orders.in(lent).get(key("a")).has_value());
        CHECK(records().empty());
        if (commits) lent.commit(transaction);
    }
    CHECK(seqs_of(records()) == Numbers{1, 2});
    CHECK(ERROR_OF(orders.in(engine.scope("other"))).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Shop, "an item write takes an idempotency key, a fence and the screen") {
    const ItemUpdate count{.add = json(R"({"v":1})")};
    CHECK_FALSE(orders.update(key("a"), count, {.idempotency_key = "once"}).replayed);
    CHECK(orders.update(key("a"), count, {.idempotency_key = "once"}).replayed);
    CHECK(ERROR_OF(orders.update(key("b"), count, {.idempotency_key = "once"})).code() == Errc::idempotency_conflict);
    CHECK(ERROR_OF(orders.remove(key("a"), {.fence = Fence{.kind = "head", .key = "f", .version = 1}})).code() ==
          Errc::fence_conflict);

    const auto screen = [](const PendingWrite& write) {
        if (write.content.find("hunter2") != std::string::npos) throw Error{Errc::secret_detected, "a secret"};
    };
    const Table screened = Tables{db.open({.screen = screen}).scope("shop")}.open("orders");
    CHECK(ERROR_OF(screened.put(item("a", "hunter2"))).code() == Errc::secret_detected);
    CHECK(ERROR_OF(screened.update(key("hunter2"), count)).code() == Errc::secret_detected);
    CHECK(records().size() == 1);
}

TEST_CASE_METHOD(Shop, "a scan gives each live item once") {
    fill(25);
    for (const char* id : {"k1", "k10", "k11", "k9"}) orders.remove(key(id));
    tables.create("other").put(key("k1"));
    std::multiset<std::string> ids;
    for (const Json& each : orders.items({.limit = 2})) ids.insert(each["id"].get<std::string>());
    CHECK(ids.size() == 21);
    CHECK(std::set(ids.begin(), ids.end()).size() == 21);
    CHECK(ids.count("k1") == 0);
}

TEST_CASE_METHOD(Shop, "a table that is created again shares nothing with the deleted one") {
    orders.put(key("a"));
    tables.remove("orders");
    CHECK_FALSE(tables.find("orders").has_value());
    CHECK(all_of(tables.all()).empty());
    const Table again = tables.create("orders", {.metadata = "second"});
    CHECK_FALSE(again.get(key("a")).has_value());
    CHECK_FALSE(again.describe().latest_stream.has_value());
    CHECK(all_of(tables.all()).at(0).metadata == "second");
    CHECK(ERROR_OF(orders.put(key("b"))).code() == Errc::not_found);
    CHECK(ERROR_OF(orders.get(key("a"))).code() == Errc::not_found);
    CHECK(ERROR_OF(orders.scan()).code() == Errc::not_found);
    CHECK(ERROR_OF(orders.enable_stream()).code() == Errc::not_found);

    CHECK(again.enable_stream().label > stream.label);
    again.put(key("c"));
    CHECK_FALSE(streams.describe(stream).enabled);
    CHECK(records().size() == 1);
}

TEST_CASE_METHOD(Shop, "a table that another site writes takes no local write and no stream") {
    orders.disable_stream();
    const detail::Address address = detail::table_address("orders");
    detail::Plan plan{.locks = {{address}}, .decide = [&](detail::Draft& draft) { draft.edit(address).site = "far"; }};
    port().commit(plan);
    CHECK(ERROR_OF(orders.put(key("a"))).code() == Errc::foreign_writer);
    CHECK(ERROR_OF(orders.enable_stream()).code() == Errc::foreign_writer);
}

}  // namespace weir::test::changes::table_tests
