#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <weir/core/detail/durations.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/text.hpp>
#include <weir/dynamodb/detail/batch_operations.hpp>
#include <weir/dynamodb/detail/get_records.hpp>
#include <weir/dynamodb/detail/item_operations.hpp>
#include <weir/dynamodb/detail/stream_operations.hpp>
#include <weir/dynamodb/detail/table_operations.hpp>
#include <weir/dynamodb/handler.hpp>
#include <weir/ledger/detail/basic_scope.hpp>

namespace weir {
namespace detail::dynamo {

struct Operation {
    std::string_view target;
    Json (*run)(const Context&, const Json& body);
};

inline const Operation& operation_for(std::string_view target) {
    static constexpr auto operations = std::to_array<Operation>({
        {"DynamoDBStreams_20120810.GetRecords", get_records},
        {"DynamoDBStreams_20120810.GetShardIterator", get_shard_iterator},
        {"DynamoDBStreams_20120810.DescribeStream", describe_stream},
        {"DynamoDBStreams_20120810.ListStreams", list_streams},
        {"DynamoDB_20120810.PutItem", put_item},
        {"DynamoDB_20120810.GetItem", get_item},
        {"DynamoDB_20120810.UpdateItem", update_item},
        {"DynamoDB_20120810.DeleteItem", delete_item},
        {"DynamoDB_20120810.Scan", scan},
        {"DynamoDB_20120810.BatchWriteItem", batch_write_item},
        {"DynamoDB_20120810.TransactWriteItems", transact_write_items},
        {"DynamoDB_20120810.CreateTable", create_table},
        {"DynamoDB_20120810.DescribeTable", describe_table},
        {"DynamoDB_20120810.ListTables", list_tables},
        {"DynamoDB_20120810.UpdateTable", update_table},
        {"DynamoDB_20120810.DeleteTable", delete_table},
    });
    for (const Operation& operation : operations) {
        if (operation.target == target) return operation;
    }
    throw Fault{"UnknownOperationException", fmt::format("The operation '{}' is not supported", cut_text(target, 100))};
}

inline DynamoDbResponse response_of(const Fault& fault, Json body = Json::object()) {
    body["__type"] = fault.type();
    if (*fault.what() != '\0') body["message"] = fault.what();
    return {fault.status(), body.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace detail::dynamo

WEIR_INLINE DynamoDbResponse DynamoDbHandler::handle(std::string_view account, std::string_view target,
                                                     std::string_view body, const DynamoDbAuthorizer& authorize) const {
    namespace dynamo = detail::dynamo;
    try {
        const dynamo::Operation& operation = dynamo::operation_for(target);
        detail::require(account.find(':') == std::string_view::npos, "an ARN cannot hold an account with a colon");
        const dynamo::Context context{open_(account), target.substr(target.find('.') + 1), options_, authorize};
        return {200, operation.run(context, dynamo::parse_body(body)).dump()};
    } catch (const dynamo::Cancellation& cancellation) {
        return dynamo::response_of(cancellation, detail::tagged_value("CancellationReasons", cancellation.reasons()));
    } catch (const dynamo::Fault& fault) {
        return dynamo::response_of(fault);
    } catch (const Error& error) {
        return dynamo::response_of(dynamo::fault_of(error));
    } catch (const Json::exception&) {
        return dynamo::response_of({"InternalServerError", "corrupt: stored text is not valid UTF-8"});
    }
}

WEIR_INLINE void DynamoDbHandler::check_options() const {
    for (const std::string& part : {options_.region, options_.partition}) {
        const auto allowed = [](char c) { return (c >= 'a' && c <= 'z') || detail::is_digit(c) || c == '-'; };
        detail::require(!part.empty() && part.size() <= 64 && std::all_of(part.begin(), part.end(), allowed),
                        "a region or a partition is 1 to 64 of a-z 0-9 -");
    }
    detail::validate_stream_options({.shards = options_.shards, .retention = options_.retention});
    detail::require_positive(options_.iterator_lifetime, "iterator_lifetime");
}

}  // namespace weir
