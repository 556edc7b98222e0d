#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/durations.hpp>
#include <weir/core/detail/text.hpp>
#include <weir/ledger/engine.hpp>
#include <weir/dynamodb/detail/batch_operations.hpp>
#include <weir/dynamodb/detail/get_records.hpp>
#include <weir/dynamodb/detail/item_operations.hpp>
#include <weir/dynamodb/detail/stream_operations.hpp>
#include <weir/dynamodb/detail/table_operations.hpp>

namespace weir {

/// What to send back, as `application/x-amz-json-1.0`.
struct DynamoDbResponse {
    int status = 200;  ///< 200, 400 or 500.
    std::string body{};
};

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

/// Speaks the DynamoDB Streams protocol, and as much of DynamoDB's own as a stream's clients need. It holds no
/// transport and checks no signature: the caller says who is calling. Safe to share between threads.
class DynamoDbHandler {
public:
    /// The largest body that `handle` takes.
    static constexpr std::size_t body_bytes_max = detail::dynamo::body_bytes_max;

    /// Serves each namespace of the engine as the account of that name.
    template <class Backend, class Clock, class Codec>
    explicit DynamoDbHandler(const StreamEngine<Backend, Clock, Codec>& engine, DynamoDbOptions options = {})
        : open_{[engine](std::string_view account) {
              return detail::TableAccess{detail::Gate::access(engine.scope(account))};
          }},
          options_{std::move(options)} {
        for (const std::string& part : {options_.region, options_.partition}) {
            const auto allowed = [](char c) { return (c >= 'a' && c <= 'z') || detail::is_digit(c) || c == '-'; };
            detail::require(!part.empty() && part.size() <= 64 && std::all_of(part.begin(), part.end(), allowed),
                            "a region or a partition is 1 to 64 of a-z 0-9 -");
        }
        detail::validate_stream_options({.shards = options_.shards, .retention = options_.retention});
        detail::require_positive(options_.iterator_lifetime, "iterator_lifetime");
    }

    /// Answers one request; `target` is its `X-Amz-Target`. Every failure becomes a response. `authorize`, if given,
    /// is asked before a resource is touched; for GetRecords that is the stream named inside the iterator.
    [[nodiscard]] DynamoDbResponse handle(std::string_view account, std::string_view target, std::string_view body,
                                          const DynamoDbAuthorizer& authorize = {}) const {
        namespace dynamo = detail::dynamo;
        try {
            const dynamo::Operation& operation = dynamo::operation_for(target);
            detail::require(account.find(':') == std::string_view::npos, "an ARN cannot hold an account with a colon");
            const dynamo::Context context{open_(account), target.substr(target.find('.') + 1), options_, authorize};
            return {200, operation.run(context, dynamo::parse_body(body)).dump()};
        } catch (const dynamo::Cancellation& cancellation) {
            return dynamo::response_of(cancellation,
                                       detail::tagged_value("CancellationReasons", cancellation.reasons()));
        } catch (const dynamo::Fault& fault) {
            return dynamo::response_of(fault);
        } catch (const Error& error) {
            return dynamo::response_of(dynamo::fault_of(error));
        } catch (const Json::exception&) {
            return dynamo::response_of({"InternalServerError", "corrupt: stored text is not valid UTF-8"});
        }
    }

private:
    std::function<detail::TableAccess(std::string_view account)> open_;
    DynamoDbOptions options_;
};

}  // namespace weir
