#include <weir/changes/detail/update.hpp>
#include <weir/dynamodb/detail/short_forms.hpp>

#include "changes/helpers.hpp"

// The parser, without a database. What a client sees of expressions is driven with boto3.

namespace weir::test::changes::expression_tests {

namespace dynamo = detail::dynamo;
using Catch::Matchers::ContainsSubstring;

struct Parsing {
    Json request = json(R"({"ExpressionAttributeNames": {"#n": "a.b"}, "ExpressionAttributeValues": {
        ":1": {"N": "1"}, ":2": {"N": "2"}, ":s": {"S": "x"}, ":l": {"L": []}, ":t": {"SS": ["x"]}}})");
    dynamo::Placeholders placeholders{
        dynamo::Members{request, {"ExpressionAttributeNames", "ExpressionAttributeValues"}}};

    Condition condition(const std::string& text) { return dynamo::Meaning{"X", placeholders}.condition(text); }
    Update update(const std::string& text) { return dynamo::Meaning{"X", placeholders}.update(text); }

    /// Of an update if it starts like one, and otherwise of a condition. Empty if it is accepted.
    std::string refusal(const std::string& text) try {
        text.starts_with("SET") || text.starts_with("ADD") ? void(update(text)) : void(condition(text));
        return {};
    } catch (const dynamo::Fault& fault) {
        return std::string{fault.what()}.substr(std::string_view{"Invalid X: "}.size());
    }
};

std::string repeated(const std::string& text, std::size_t times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
}

std::string shape_of(const Condition& condition) { return detail::term_json(*condition.term()).dump(); }

TEST_CASE_METHOD(Parsing, "NOT binds tighter than AND, and AND than OR") {
    CHECK(shape_of(condition("a = :1 or not b between :1 and :2 AND (size(c[0].#n)) in (:1, (d))")) ==
          shape_of(attr("a") == 1 || (!attr("b").between(1, 2) && attr("c")[0]["a.b"].size().in({1, attr("d")}))));
    CHECK(shape_of(condition("NOT ((a) <> :s OR (attribute_exists(b)))")) ==
          shape_of(!(attr("a") != "x" || attr("b").exists())));
}

TEST_CASE_METHOD(Parsing, "a bad expression is refused in the service's words") {
    const std::vector<std::pair<std::string, std::string>> refusals{
        {"a", R"(Syntax error; token: "<EOF>", near: "a")"},
        {"a == :1", R"(Syntax error; token: "=", near: "== :1")"},
        {"_a = :1", R"(Syntax error; token: "_", near: "_a")"},
        {"(a) AND b = :1", R"(Syntax error; token: "AND")"},
        {"a[-1] = :1", R"(Syntax error; token: "-")"},
        {"SET a = :1 + :1 + :1", R"(Syntax error; token: "+")"},
        {"Status = :1 AND", "Syntax error"},
        {"a.Status = :1", "reserved keyword: Status"},
        {"((a = :1))", "redundant parentheses"},
        {"SET a = ((b))", "redundant parentheses"},
        {"SIZE(a) = :1", "Invalid function name; function: SIZE"},
        {"size(a)", "not allowed to be used this way in an expression; function: size"},
        {"contains(a, :s) = :1", "not allowed to be used this way in an expression; function: contains"},
        {"if_not_exists(a, :1) = :1", "not allowed in a condition expression; function: if_not_exists"},
        {"SET a = size(b)", "not allowed in an update expression; function: size"},
        {"attribute_exists(:s)", "requires a document path; operator or function: attribute_exists"},
        {"contains(a)", "operator or function: contains, number of operands: 1"},
        {"begins_with(a, :1)", "operator or function: begins_with, operand type: N"},
        {"a < :l", "operator or function: <, operand type: L"},
        {"SET a = b + :s", "operator or function: +, operand type: S"},
        {"SET a = list_append(:t, a)", "operator or function: list_append, operand type: SS"},
        {"ADD a :l", "operator: ADD, operand type: LIST"},
        {"attribute_type(a, :s)", "Invalid attribute type name found; type: x"},
        {"a.b <> a.b", "operator: <>, first operand: [a, b]"},
        {"a BETWEEN :2 AND :1",
         "lower bound operand: AttributeValue: {N:2}, upper bound operand: AttributeValue: {N:1}"},
        {"a BETWEEN :1 AND :s", "requires same data type"},
        {"SET a[1].b = :1 REMOVE c, a[1]",
         "overlap with each other; must remove or rewrite one of these paths; path one: [a, [1], b], path two: [a, "
         "[1]]"},
        {"SET a[1] = :1, a.b = :1", "conflict with each other"},
        {"SET a = :1 REMOVE b SET c = :1", R"(The "SET" section can only be used once)"},
        {"a[99999999999999999999] = :1", "List index is not within the allowable range"}};
    for (const auto& [text, words] : refusals) {
        CAPTURE(text);
        CHECK_THAT(refusal(text), ContainsSubstring(words));
    }
}

TEST_CASE_METHOD(Parsing, "each limit of an expression is met exactly") {
    const auto limit = [&](std::size_t most, const std::string& words, const auto& text_of) {
        CHECK(refusal(text_of(most)) == "");
        CHECK_THAT(refusal(text_of(most + 1)), ContainsSubstring(words));
    };
    limit(4'092, "expression size: 4097", [](std::size_t n) { return repeated("q", n) + "= :1"; });
    limit(120, "too many nesting levels", [](std::size_t n) { return repeated("NOT ", n) + "a = :1"; });
    limit(120, "too many nesting levels", [](std::size_t n) {
        return repeated("(NOT ", n / 2) + repeated("NOT ", n % 2) + "a = :1" + repeated(")", n / 2);
    });
    limit(31, "nesting levels: 33", [](std::size_t n) { return "a" + repeated(".b", n) + " = :1"; });
    limit(99, "number of operands: 101", [](std::size_t n) { return "a IN (:1" + repeated(",:1", n) + ")"; });
    limit(1, "operator count: 301",
          [](std::size_t n) { return repeated("NOT ", n) + "a=:1" + repeated(" OR a=:1", 149); });
    CHECK_THAT(refusal(repeated("(", 4'096)), ContainsSubstring("too many nesting levels"));
    CHECK_THAT(refusal("SET a = " + repeated("f(", 2'000)), ContainsSubstring("too many nesting levels"));
}

TEST_CASE_METHOD(Parsing, "a large value counts each time that an expression uses it") {
    request["ExpressionAttributeValues"][":s"]["S"] = std::string(std::size_t{1} << 20U, 'x');
    placeholders =
        dynamo::Placeholders{dynamo::Members{request, {"ExpressionAttributeNames", "ExpressionAttributeValues"}}};
    CHECK(refusal("a IN (:s, :s, :s, :s)") == "");
    CHECK_THAT(refusal("a = :s"), ContainsSubstring("with its placeholders filled in"));
}

TEST_CASE_METHOD(Parsing, "what format 1 could say in a transaction keeps its digest, and nothing else is shortened") {
    const auto text_of = [&](const std::string& text) {
        return detail::CheckedUpdate{dynamo::in_short_forms(update(text)), key("a"), {}, 100}.text();
    };
    CHECK(text_of("SET a = :1, b = if_not_exists(b, :2) REMOVE z, y ADD c :1 DELETE d :t") ==
          R"([{"a":1},{"b":2},{"c":1},{"d":{"$SS":["x"]}},["z","y"]])");
    const ItemCondition forms =
        dynamo::in_short_forms(condition("attribute_exists(p) AND (a = :1 AND attribute_not_exists(q))"));
    CHECK(Json::array({forms.present, forms.absent, forms.equals, forms.where.empty()}) ==
          json(R"([["p"],["q"],{"a":1},true])"));
    for (const char* text : {"a = :1 AND a = :2", "a = b", "a.b = :1", ":1 = a", "a = :1 OR b = :1", "size(a) = :1"}) {
        CHECK_FALSE(dynamo::in_short_forms(condition(text)).where.empty());
    }
    for (const char* text : {"SET a = if_not_exists(b, :1)", "SET a = b", "REMOVE a[0]", "SET a = :1 + :1"}) {
        CHECK(dynamo::in_short_forms(update(text)).actions.actions().size() == 1);
    }
}

}  // namespace weir::test::changes::expression_tests
