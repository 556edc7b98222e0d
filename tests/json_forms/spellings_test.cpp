#include <string>

#include <weir/dynamodb.hpp>
#include <weir/json_forms.hpp>

#include "support/database.hpp"

namespace weir::test::spellings {

using Catch::Matchers::ContainsSubstring;

/// A request with single quotes for double ones, and `number` for each `#`.
Json request(std::string text, const std::string& number) {
    std::replace(text.begin(), text.end(), '\'', '"');
    for (auto at = text.find('#'); at != std::string::npos; at = text.find('#')) text.replace(at, 1, number);
    return parse_json_request(text);
}

struct Served {
    Database database;
    Engine engine = database.open();
    JsonForms<AnyBackend> forms{engine.scope()};

    [[nodiscard]] Json dynamo(const std::string& operation, const std::string& body) const {
        return Json::parse(DynamoDbHandler{engine}.handle("local", "DynamoDB_20120810." + operation, body).body);
    }
};

TEST_CASE_METHOD(Served, "every integer field takes a whole number in any spelling") {
    const std::string one = GENERATE("1.0", "1e0", "10E-1", "0.001e+3", "1.00000000000000000000000");
    for (const char* key : {"a", "b", "c"}) engine.scope().create("head", key, 0);
    CHECK(forms.batch(request(R"({'ops':[
        {'op':'append','stream':'s','record':{'version':#},'expected_seq':#},
        {'op':'write','kind':'head','key':'a','doc':{'limit':#},'expected_version':#,
         'fence':[{'kind':'head','key':'c','version':#}]},
        {'op':'delete','kind':'head','key':'b','expected_version':#}],
        'fence':{'kind':'head','key':'c','expected_version':#},
        'observed':[{'kind':'head','key':'c','version':#}]})",
                              one))["committed"] == true);
    CHECK(engine.scope().read("s").entries.at(0).record.dump() == R"({"version":1.0})");
    CHECK(engine.scope().get("head", "a")->doc.dump() == R"({"limit":1.0})");
    engine.scope().append_many("s", std::vector<Json>{2, 3});
    CHECK(forms.read(request("{'stream':'s','after':#,'limit':#}", one))["next_after"] == 2);
    CHECK(forms.read(Json::parse(R"({"stream":"s","after":)" + one + "}"))["entries"].size() == 2);
}

TEST_CASE_METHOD(Served, "a number is never rounded into an integer") {
    const auto append = [&](const std::string& number) {
        return ERROR_OF(forms.append(request("{'stream':'s','record':[1.5,{'a':2.5}],'expected_seq':#}", number)));
    };
    CHECK(append("9007199254740993.0").details().at("expected_seq") == "9007199254740993");
    CHECK(append("9.223372036854775807e18").details().at("expected_seq") == "9223372036854775807");
    CHECK(append(R"(1.0,"expected_seq":[1.0],"expected_seq":7.0)").details().at("expected_seq") == "7");
    for (const char* inexact : {"1.5", "1.00000000000000000001", "0.99999999999999999999", "1e-999", "1e19", "1e300",
                                "9223372036854775808.0", "9223372036854775808", "-9223372036854775809"}) {
        CAPTURE(inexact);
        CHECK_THAT(append(inexact).what(), ContainsSubstring("64-bit integer"));
    }
    // Without its text, nothing tells whether so large a double was rounded.
    CHECK(ERROR_OF(forms.read(Json::parse(R"({"stream":"s","after":9007199254740993.0})"))).code() ==
          Errc::invalid_argument);
}

TEST_CASE_METHOD(Served, "the DynamoDB protocol takes a whole number in any spelling, and rounds none") {
    const std::string creation = R"({"TableName":"one",
        "KeySchema":[{"AttributeName":"id","KeyType":"HASH"}],
        "AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}],
        "ProvisionedThroughput":{"ReadCapacityUnits":5.0,"WriteCapacityUnits":)";
    CHECK_THAT(dynamo("CreateTable", creation + "9007199254740993e0}}").dump(),
               ContainsSubstring(" 9007199254740993 "));
    CHECK(dynamo("CreateTable", creation + "7e0}}").at("TableDescription")["ProvisionedThroughput"].dump() ==
          R"({"NumberOfDecreasesToday":0,"ReadCapacityUnits":5,"WriteCapacityUnits":7})");
    Tables{engine.scope()}.create("two", {});
    CHECK(dynamo("ListTables", R"({"Limit":1.0})")["TableNames"].size() == 1);
    for (const char* body : {R"({"Limit":1.5})", R"({"Limit":1.00000000000000000001})"}) {
        CHECK(dynamo("ListTables", body)["message"] == "NUMBER_VALUE cannot be converted to Integer");
    }
}

TEST_CASE_METHOD(Served, "a message that quotes a request keeps its characters whole") {
    std::string name = "x";
    for (int count = 0; count < 200; ++count) name += "€";
    name.insert(0, "x");
    const auto message = [&](const std::string& operation, const std::string& body) {
        return dynamo(operation, body).at("message").get<std::string>();
    };
    CHECK(message(name, "{}").ends_with("€' is not supported"));
    CHECK(message("ListTables", "{\"" + name + "\":1}").ends_with("€ is not supported"));
    Tables{engine.scope()}.create("one", {});
    const std::string put = R"({"TableName":"one","Item":{"id":{"S":"a"}},"ConditionExpression":)";
    CHECK_THAT(message("PutItem", put + R"("€"})"), ContainsSubstring("\"€\""));
    CHECK_THAT(
        message("PutItem", put + R"x("attribute_exists(id)","ExpressionAttributeNames":{")x" + name + R"(":"a"}})"),
        ContainsSubstring("size of key: 602"));
}

TEST_CASE("an error's form loses only the bytes that are no characters") {
    const Json form = json_form(Error{Errc::storage, "größe \xE9 €\xE2\x82", {{"name", "é\xFF"}}});
    CHECK(form["message"] ==
          "größe ? €?"
          "?");
    CHECK(form["details"]["name"] == "é?");
}

}  // namespace weir::test::spellings
