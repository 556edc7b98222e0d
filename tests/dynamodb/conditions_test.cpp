#include <weir/changes/detail/update.hpp>
#include <weir/secret_gate.hpp>

#include "changes/helpers.hpp"

// Conditions, updates and projections as a C++ program builds them.

namespace weir::test::changes::condition_tests {

Json sample() {
    return detail::canonical_attributes(json(R"({"id":"a","n":10,"big":{"$N":"12345678901234567890123456789012345678"},
        "s":"é𝄞","b":{"$B":"/wA="},"z":null,"l":[1,"x",{"k":[5]}],"m":{"$M":{"$N":"text"}},
        "ss":{"$SS":["p","q"]},"ns":{"$NS":["9","10"]},"bs":{"$BS":["YQ=="]},"a.b":true})"),
                                        "the sample", {});
}

bool holds(const Condition& condition) { return detail::condition_holds(condition, sample()); }

Json after(const char* before, const Update& update, std::size_t bytes_max = 1'000) {
    return detail::CheckedUpdate{update, key("a"), {}, bytes_max}.applied_to(json(before), key("a"));
}

std::string rule_of(const char* before, const Update& update) {
    return ERROR_OF(after(before, update)).details().at("rule");
}

TEST_CASE("numbers compare by value, strings and binaries by byte, and two types not at all") {
    CHECK(holds(attr("n") > 9.5 && attr("n") == 10.0 && attr("n") <= 10 && 11 > attr("n") && attr("n") > -20));
    CHECK(holds(Operand{-2} < -1.5 && Operand{-1} < 0 && Operand{0} < 1e-130 && Operand{0.12} < 0.2));
    CHECK(holds(attr("big") > exact_number("12345678901234567890123456789012345677")));
    CHECK(holds(Operand{9'007'199'254'740'993} != 9'007'199'254'740'992.0));
    // As base64, "/" would come first.
    CHECK(holds(attr("s") > "z" && attr("b") > binary_value("a") && attr("n").between(10, 10)));
    for (const Attribute& other : {attr("s"), attr("none"), attr("ns")}) {
        CHECK_FALSE(holds(other < 1 || other >= 1 || other == 1 || other.between(0, 2) || other.in({1, 2})));
        CHECK(holds(other != 1));
    }
    CHECK_FALSE(holds(attr("none") == attr("neither") || attr("l") <= attr("l")));
    CHECK(holds(attr("ss") == string_set({"q", "p"}) && attr("z") == nullptr && attr("l")[1].in({1, "x"})));
}

TEST_CASE("binaries that share a start compare by their lengths, whatever their padding") {
    for (std::size_t one = 0; one < 9; ++one) {
        for (std::size_t other = 0; other < 9; ++other) {
            const Json a = binary_value(std::string(one, '\0'));
            const Json b = binary_value(std::string(other, '\0'));
            CHECK((detail::compare_values(a, b) == (one <=> other)));
            CHECK(detail::value_begins_with(a, b) == (one >= other));
        }
    }
}

TEST_CASE("a condition's functions see through the tags of values") {
    CHECK(holds(attr("l")[2]["k"][0] == 5 && attr("m")["$N"] == "text" && attr("a.b") == true && attr("z").exists()));
    CHECK(holds(attr("l")[3].missing() && attr("l")["k"].missing() && attr("ss")["$SS"].missing()));
    CHECK(holds(attr("m").has_type(AttributeType::map) && attr("big").has_type(AttributeType::number)));
    CHECK(holds(attr("s").size() == 3 && attr("b").size() == 2 && attr("m").size() == 1 && attr("ss").size() == 2));
    CHECK_FALSE(holds(attr("n").size() >= 0 || attr("big").size() >= 0 || attr("z").has_type(AttributeType::boolean)));
    CHECK(holds(attr("b").begins_with(binary_value("\xFF")) && attr("s").begins_with("é") && attr("s").contains("𝄞")));
    CHECK(holds(attr("ns").contains(9.0) && attr("bs").contains(binary_value("a")) && attr("l").contains("x")));
    CHECK_FALSE(holds(attr("ns").contains("9") || attr("bs").contains("YQ==") || attr("m").contains("text")));
    CHECK(holds(attr("none").or_else(attr("n")) == 10 && Condition{} && (Condition{} || attr("n") == 1)));
    CHECK_FALSE(holds(!Condition{}));
}

TEST_CASE("an update reads the item as it was, and positions name the old list") {
    const Attribute l = attr("l");
    CHECK(after(R"({"x":1,"y":2})", Update{}.set(attr("x"), attr("y")).set(attr("y"), attr("x") - 0.1)) ==
          json(R"({"x":2,"y":0.9})"));
    CHECK(after(R"({"l":[0,1,2]})", Update{}.remove(l[0]).set(l[9], "b").set(l[1], "a").remove(l[2]).remove(l[3]).set(
                                        l[7], 7)) == json(R"({"l":["a",7,"b"]})"));
    CHECK(after(R"({"l":[{"$SS":["p"]},{"n":1}]})", Update{}.discard(l[0], string_set({"p"})).add(l[1]["n"], 2)) ==
          json(R"({"l":[{"n":3}]})"));
    CHECK(after("null", Update{}.set(l, l.or_else(Json::array({1})).followed_by(Json::array({2})))) ==
          json(R"({"id":"a","l":[1,2]})"));
    CHECK(after("null", Update{}.remove(l)).is_null());
}

TEST_CASE("a map that comes to look like a tagged value stays a map") {
    const Attribute m = attr("m");
    CHECK(after(R"({"m":{}})", Update{}.set(m["$N"], "1")) == json(R"({"m":{"$M":{"$N":"1"}}})"));
    CHECK(after(R"({"m":{"$B":1,"x":2}})", Update{}.remove(m["x"])) == json(R"({"m":{"$M":{"$B":1}}})"));
    CHECK(after(R"({"m":{"$M":{"$B":1}}})", Update{}.set(m["x"], 2)) == json(R"({"m":{"$B":1,"x":2}})"));
    CHECK(ItemProjection{m["$B"]}.of(json(R"({"m":{"$B":1,"x":2}})")) == json(R"({"m":{"$M":{"$B":1}}})"));
}

TEST_CASE("an update that cannot be made says which rule it broke") {
    const Attribute x = attr("x");
    CHECK(rule_of("{}", Update{}.set(x, x + 1)) == "operand_missing");
    CHECK(rule_of(R"({"x":"1"})", Update{}.set(x, x + 1)) == "operand_type");
    CHECK(rule_of(R"({"x":[]})", Update{}.set(x, x.followed_by(1))) == "operand_type");
    CHECK(rule_of(R"({"x":[]})", Update{}.set(x["k"], 1)) == "path");
    CHECK(rule_of(R"({"x":{"$SS":["p"]}})", Update{}.remove(x["$SS"])) == "path");
    CHECK(rule_of("{}", Update{}.set(attr("id")["k"], 1)) == "key_update");
    CHECK(rule_of(R"({"x":1e38})", Update{}.set(x, x + 0.1)) == "number_digits");
    CHECK(rule_of(R"({"x":[[]]})", Update{}.set(x[0], x).nest_at_most(2)) == "nesting");
    CHECK(after(R"({"x":[[]]})", Update{}.set(x[0], x).nest_at_most(3)) == json(R"({"x":[[[]]]})"));
    for (const Attribute& other : {x, x["k"][0], x[0]}) {
        CHECK_THAT(ERROR_OF(after("{}", Update{}.remove(x["k"]).remove(attr("y")).remove(other))).what(),
                   Catch::Matchers::ContainsSubstring("overlap or conflict"));
    }
}

TEST_CASE("an update stops at the item's size, before it has made all its copies") {
    const std::string item = fmt::format(R"({{"l":["{}"]}})", std::string(600, 'x'));
    // The last operand is missing, which an update that went on would report.
    CHECK(rule_of(item.c_str(),
                  Update{}.set(attr("a"), attr("l")).set(attr("b"), attr("l")).set(attr("c"), attr("no"))) ==
          "item_size");
    CHECK(rule_of(item.c_str(), Update{}.set(attr("a"), attr("l").followed_by(attr("l").followed_by(attr("no"))))) ==
          "item_size");
}

TEST_CASE("a projection closes the gaps of lists and leaves out what is not there") {
    const Attribute l = attr("l");
    CHECK(ItemProjection{l[2]["k"][0], l[0], l[7], attr("n")["x"], attr("m")["no"], attr("z")}.of(sample()) ==
          json(R"({"l":[1,{"k":[5]}],"z":null})"));
    CHECK(ItemProjection{}.of(sample()) == sample());
    CHECK(ERROR_OF((ItemProjection{l[0], l})).code() == Errc::invalid_argument);
}

TEST_CASE("a tree is refused at the step that takes it past a limit") {
    Condition deep = attr("n") == 10;
    for (int level = 2; level < 256; ++level) deep = !deep;
    CHECK(holds(deep));
    CHECK(ERROR_OF(!deep).details().at("limit") == "256");
    Condition wide = attr("n") == 0;
    for (int value = 1; value < 1'365; ++value) wide = wide || attr("n") == value;
    CHECK(holds(wide));
    CHECK(ERROR_OF(!wide).details().at("limit") == "4096");
    CHECK(ERROR_OF(Attribute{AttributePath(129, std::string{"a"})}).details().at("limit") == "128");
    CHECK(ERROR_OF(Attribute{AttributePath{std::size_t{0}}}).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(attr("n") + 1 > 2).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(attr("n") == "\xFF").code() == Errc::invalid_argument);
}

TEST_CASE("the short forms have the texts that format 1 put into its digests") {
    const ItemUpdate update{json(R"({"s":1.0})"), json(R"({"i":2})"), json(R"({"n":3})"), Json::object(), {"r"}};
    CHECK(detail::CheckedUpdate{update, key("a"), {}, 100}.text() == R"([{"s":1},{"i":2},{"n":3},{},["r"]])");
    detail::ByteWriter described;
    detail::CheckedCondition{{{"p"}, {}, json(R"({"e":1})")}, {}}.describe(described);
    detail::ByteWriter expected;
    expected.count(1).text("p").count(0).text(R"({"e":1})");
    CHECK(described.bytes() == expected.bytes());
}

TEST_CASE_METHOD(Shop, "a write takes a built condition and update, and its idempotency key stands for both") {
    orders.put(item("a", Json::array({1})), {.condition = attr("id").missing()});
    const auto add = [&](int amount, int below) {
        const Attribute first = attr("v")[0];
        return orders.update(key("a"), Update{}.set(first, first + amount),
                             {.condition = first < below, .idempotency_key = "once"});
    };
    CHECK(ERROR_OF(add(2, 1)).code() == Errc::condition_failed);
    CHECK(add(2, 2).changed);
    CHECK(add(2, 2).replayed);
    CHECK(ERROR_OF(add(3, 2)).code() == Errc::idempotency_conflict);
    CHECK(ERROR_OF(add(2, 3)).code() == Errc::idempotency_conflict);
    CHECK(ERROR_OF(scope.batch().add(orders.checking(key("a"), attr("v").size() > 1)).commit()).code() ==
          Errc::condition_failed);
    CHECK(records().back().new_image == item("a", Json::array({3})));
}

TEST_CASE_METHOD(Shop, "an update cannot nest an item deeper than it can be read") {
    Json deep = Json::array();
    for (std::size_t level = 2; level < std::min(Limits{}.json_depth, detail::item_depth_max); ++level)
        deep = Json::array({deep});
    orders.put(item("a", deep));
    CHECK(ERROR_OF(orders.update(key("a"), Update{}.set(attr("v")[0], attr("v")))).code() == Errc::invalid_argument);
    CHECK(orders.get(key("a")).value() == item("a", deep));
}

TEST_CASE("the secret gate sees every value and name of a built update") {
    Database db;
    const Table users = Tables{db.open({.screen = secret_gate}).scope("shop")}.create("users");
    users.put(item("a", Json::object()));
    const std::string secret = "AKIA" + std::string(16, 'Q');
    const auto set = [&](const std::string& name, const std::string& value) {
        return users.update(key("a"), Update{}.set(attr("v")[name], attr("none").or_else(value)));
    };
    CHECK(set("label", "harmless").changed);
    CHECK(ERROR_OF(set("label", secret)).code() == Errc::secret_detected);
    CHECK(ERROR_OF(set(secret, "harmless")).code() == Errc::secret_detected);
}

}  // namespace weir::test::changes::condition_tests
