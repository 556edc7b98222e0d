#pragma once

#include <fmt/format.h>
#include <boost/crc.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/durations.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/text.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/dynamodb/detail/batch_operations.hpp>
#include <weir/dynamodb/detail/get_records.hpp>
#include <weir/dynamodb/detail/item_operations.hpp>
#include <weir/dynamodb/detail/page_operations.hpp>
#include <weir/dynamodb/detail/settings_operations.hpp>
#include <weir/dynamodb/detail/stream_operations.hpp>
#include <weir/dynamodb/detail/table_updates.hpp>
#include <weir/dynamodb/detail/transactions.hpp>
#include <weir/dynamodb/handler.hpp>
#include <weir/ledger/detail/basic_scope.hpp>

namespace weir {
namespace detail::dynamo {

struct Operation {
    std::string_view target;
    std::string (*run)(const Context&, const Json& body);
    bool is_on_items = false;  ///< These do not say which table they have not found.
};

template <Json (*Run)(const Context&, const Json&)>
std::string as_text(const Context& context, const Json& body) {
    return Run(context, body).dump();
}

inline Fault unknown_operation(std::string_view target) {
    static constexpr auto features = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"Statement", "PartiQL"},
        {"ExecuteTransaction", "PartiQL"},
        {"Backup", "backups"},
        {"PointInTime", "backups"},
        {"Export", "backups"},
        {"Import", "backups"},
        {"GlobalTable", "global tables"},
        {"Replica", "global tables"},
        {"DescribeLimits", "metering"},
        {"ContributorInsights", "metering"},
    });
    std::string message = fmt::format("The operation '{}' is not supported", cut_text(target, 100));
    const auto is_named = [&](const auto& feature) { return target.find(feature.first) != std::string_view::npos; };
    const auto feature = std::ranges::find_if(features, is_named);
    if (feature != features.end()) message += fmt::format(": this server has no {}", feature->second);
    return {"UnknownOperationException", message};
}

inline const Operation& operation_for(std::string_view target) {
    static constexpr auto operations = std::to_array<Operation>({
        {"DynamoDBStreams_20120810.GetRecords", as_text<get_records>},
        {"DynamoDBStreams_20120810.GetShardIterator", as_text<get_shard_iterator>},
        {"DynamoDBStreams_20120810.DescribeStream", as_text<describe_stream>},
        {"DynamoDBStreams_20120810.ListStreams", as_text<list_streams>},
        {"DynamoDB_20120810.PutItem", as_text<put_item>, true},
        {"DynamoDB_20120810.GetItem", as_text<get_item>, true},
        {"DynamoDB_20120810.UpdateItem", as_text<update_item>, true},
        {"DynamoDB_20120810.DeleteItem", as_text<delete_item>, true},
        {"DynamoDB_20120810.Scan", scan, true},
        {"DynamoDB_20120810.Query", query, true},
        {"DynamoDB_20120810.BatchGetItem", as_text<batch_get_item>, true},
        {"DynamoDB_20120810.TransactGetItems", as_text<transact_get_items>, true},
        {"DynamoDB_20120810.BatchWriteItem", as_text<batch_write_item>, true},
        {"DynamoDB_20120810.TransactWriteItems", as_text<transact_write_items>, true},
        {"DynamoDB_20120810.CreateTable", as_text<create_table>},
        {"DynamoDB_20120810.DescribeTable", as_text<describe_table>},
        {"DynamoDB_20120810.ListTables", as_text<list_tables>},
        {"DynamoDB_20120810.UpdateTable", as_text<update_table>},
        {"DynamoDB_20120810.DeleteTable", as_text<delete_table>},
        {"DynamoDB_20120810.TagResource", as_text<tag_resource>},
        {"DynamoDB_20120810.UntagResource", as_text<untag_resource>},
        {"DynamoDB_20120810.ListTagsOfResource", as_text<list_tags_of_resource>},
        {"DynamoDB_20120810.UpdateTimeToLive", as_text<update_time_to_live>},
        {"DynamoDB_20120810.DescribeTimeToLive", as_text<describe_time_to_live>},
    });
    for (const Operation& operation : operations) {
        if (operation.target == target) return operation;
    }
    throw unknown_operation(target);
}

/// A request that a stale handle may have made fail has written nothing, and is judged again with fresh handles.
inline std::string answer(const Operation& operation, Context& context, const Json& body) {
    for (;; context.trusts_cache = context.used_cache = false) {
        try {
            try {
                return operation.run(context, body);
            } catch (const Error& error) {
                throw fault_of(error);
            }
        } catch (const Fault& fault) {
            const bool is_missing = fault.code() == "ResourceNotFoundException";
            if (context.used_cache && (is_missing || fault.code() == "ValidationException")) continue;
            if (is_missing && operation.is_on_items) throw Fault{fault.code(), "Requested resource not found"};
            throw;
        }
    }
}

inline DynamoDbResponse response_of(const Fault& fault) {
    return {fault.status(), fault.body().dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace detail::dynamo

WEIR_INLINE DynamoDbResponse DynamoDbHandler::handle(std::string_view account, std::string_view target,
                                                     std::string_view body, const DynamoDbAuthorizer& authorize) const {
    namespace dynamo = detail::dynamo;
    try {
        const dynamo::Operation& operation = dynamo::operation_for(target);
        detail::require(account.find(':') == std::string_view::npos, "an ARN cannot hold an account with a colon");
        dynamo::Context context{open_(account), target.substr(target.find('.') + 1), options_, authorize, *tables_};
        return {200, dynamo::answer(operation, context, dynamo::parse_body(body))};
    } catch (const dynamo::Fault& fault) {
        return dynamo::response_of(fault);
    } catch (const Error& error) {
        return dynamo::response_of(dynamo::fault_of(error));
    } catch (const Json::exception&) {
        return dynamo::response_of({"InternalServerError", "corrupt: stored text is not valid UTF-8"});
    }
}

WEIR_INLINE std::vector<std::pair<std::string, std::string>> DynamoDbResponse::headers() const {
    boost::crc_32_type checksum;
    checksum.process_bytes(body.data(), body.size());
    return {{"Content-Type", "application/x-amz-json-1.0"},
            {"x-amz-crc32", std::to_string(checksum.checksum())},
            {"x-amzn-RequestId", to_string(detail::new_uuid())}};
}

WEIR_INLINE void DynamoDbHandler::prepare() {
    for (const std::string& part : {options_.region, options_.partition}) {
        const auto allowed = [](char c) { return (c >= 'a' && c <= 'z') || detail::is_digit(c) || c == '-'; };
        detail::require(!part.empty() && part.size() <= 64 && std::all_of(part.begin(), part.end(), allowed),
                        "a region or a partition is 1 to 64 of a-z 0-9 -");
    }
    detail::validate_stream_options({.shards = options_.shards, .retention = options_.retention});
    detail::require_positive(options_.iterator_lifetime, "iterator_lifetime");
    tables_ = std::make_shared<detail::dynamo::TableCache>();
}

}  // namespace weir
