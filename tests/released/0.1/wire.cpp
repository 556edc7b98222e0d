// The JSON forms and the DynamoDB protocol.

#include <chrono>

#include <weir/dynamodb.hpp>
#include <weir/json_forms.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

static_assert(weir::json_request_bytes_max() > weir::json_request_bytes_max(weir::Limits{.batch_bytes = 1}));
static_assert(weir::DynamoDbHandler::body_bytes_max > 0);

template <class Backend>
void json_forms(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const weir::JsonForms forms{shop};
    CHECK(forms.append(weir::parse_json_request(R"({"stream":"a","record":7})")).at("seq") == 1);
    const weir::Json write = weir::parse_json_request(R"({"ops":[{"op":"write","kind":"k","key":"b","doc":8}]})", {});
    CHECK(forms.batch(write).at("results").at(0).at("version") == 1);
    const weir::Json page = forms.read({{"stream", "a"}});
    CHECK(page == weir::json_form(shop.read("a")) && page.at("entries").at(0).at("record") == 7);
    CHECK(page.at("entries").at(0) == weir::json_form(shop.read("a").entries.at(0)));
    CHECK(forms.stat({{"stream", "a"}}) == weir::json_form(shop.stat("a")));
    CHECK(forms.get({{"key", "b"}}) == weir::json_form(shop.get("k", "b").value()));
    const weir::BatchReceipt receipt = shop.batch().append("a", 8).commit();
    CHECK(weir::json_form(receipt).at("results").at(0) == weir::json_form(receipt.members.at(0)));
    CHECK(weir::json_form(shop.batch().append("a", 9).commit_each()).at("committed") == true);
    CHECK(weir::json_form(weir::Error{weir::Errc::busy, "wait"}).at("reason") == "busy");
    REFUSED(invalid_argument, forms.stat({{"stream", "a"}, {"no_such_field", 1}}));
}

template <class Backend>
void dynamodb(const Database<Backend>& db) {
    const weir::StreamEngine<Backend> engine{db.options()};
    weir::Tables{engine.scope("shop")}.create("orders").enable_stream();
    const weir::DynamoDbHandler handler{
        engine, {.region = "eu-west-1", .partition = "aws", .shards = 1, .retention = 1h, .iterator_lifetime = 1min}};
    const weir::DynamoDbResponse listed = handler.handle("shop", "DynamoDBStreams_20120810.ListStreams", "{}");
    CHECK(listed.status == 200 && contains(listed.body, "arn:aws:dynamodb:eu-west-1:shop:table/orders/stream/"));
    const weir::DynamoDbAuthorizer may = [](std::string_view operation, std::string_view) {
        return operation != "DeleteTable";
    };
    const auto ask = [&](const std::string& operation) {
        return handler.handle("shop", "DynamoDB_20120810." + operation, R"({"TableName":"orders"})", may).status;
    };
    CHECK(ask("DeleteTable") == 400 && ask("DescribeTable") == 200);
}

void check_wire() {
    EVERYWHERE(json_forms);
    EVERYWHERE(dynamodb);
}

}  // namespace released
