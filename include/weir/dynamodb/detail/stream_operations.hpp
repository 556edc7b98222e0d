#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include <weir/changes/detail/streams.hpp>
#include <weir/dynamodb/detail/context.hpp>

// ListStreams, DescribeStream and GetShardIterator. The order of the checks is the service's.

namespace weir::detail::dynamo {

inline Json list_streams(const Context& context, const Json& body) {
    const Members request{body, {"TableName", "Limit", "ExclusiveStartStreamArn"}};
    const auto start = request.text("ExclusiveStartStreamArn");
    ListChangeStreamsOptions options{.table = request.text("TableName"),
                                     .limit = request.integer("Limit").value_or(100)};
    Constraints constraints;
    check_table_name(constraints, "tableName", options.table);
    constraints.positive("limit", options.limit);
    if (options.limit >= 1) constraints.length("exclusiveStartStreamArn", start, 37, 1'024);
    constraints.check();
    if (options.limit > 100) throw invalid("Limit cannot be greater than the maximum allowed size: 100");
    if (start) {
        const auto arn = parse_stream_arn(*start);
        if (!arn) throw validation("Invalid StreamArn");
        if (options.table && arn->stream.table != *options.table) {
            throw invalid("ExclusiveStartStreamArn provided is invalid: " + *start);
        }
        options.after = arn->stream;
    }
    context.authorize(context.table_arn(options.table.value_or("*")) + "/stream/*");
    options.limit = context.page_limit(options.limit);
    const ChangeStreamList page = list_change_streams(context.port, options);
    Json response = tagged_value("Streams", Json::array());
    for (const StreamId& stream : page.streams) {
        Json line = tagged_value("StreamArn", context.arn_of(stream).text());
        line["TableName"] = stream.table;
        line["StreamLabel"] = stream.label;
        response["Streams"].push_back(std::move(line));
    }
    if (page.next_after) response["LastEvaluatedStreamArn"] = context.arn_of(*page.next_after).text();
    return response;
}

/// The request's `StreamArn`, once it is known to be well formed, the caller's, local and permitted.
inline StreamArn permitted_stream(const Context& context, const Members& request) {
    std::optional<StreamArn> arn = parse_stream_arn(request.text("StreamArn").value_or(""));
    if (arn && arn->stream.account.empty()) arn.reset();
    if (arn && arn->stream.account != context.port.ns) throw access_denied();
    if (!arn || !context.is_local(*arn)) throw validation("Invalid StreamArn");
    context.authorize(arn->text());
    return std::move(*arn);
}

inline Json shard_to_wire(const ShardInfo& shard) {
    Json line = tagged_value("ShardId", shard.id);
    if (!shard.parent.empty()) line["ParentShardId"] = shard.parent;
    Json& range = line["SequenceNumberRange"];
    range["StartingSequenceNumber"] = sequence_number(shard.id, 0);
    if (shard.last_seq) range["EndingSequenceNumber"] = sequence_number(shard.id, *shard.last_seq);
    return line;
}

/// The shard whose children are asked for.
inline std::optional<std::string> filtered_parent(const Members& request, Constraints& constraints) {
    const Json* given = request.find("ShardFilter");
    if (given == nullptr) return std::nullopt;
    const Members filter{*given, {"Type", "ShardId"}};
    constraints.present("shardFilter.type", filter.has("Type"));
    if (filter.text("Type").value_or("CHILD_SHARDS") != "CHILD_SHARDS") {
        constraints.add("shardFilter.type", "satisfy enum value set: [CHILD_SHARDS]");
    }
    constraints.present("shardFilter.shardId", filter.has("ShardId"));
    constraints.length("shardFilter.shardId", filter.text("ShardId"), 28, 65);
    return filter.text("ShardId");
}

inline Json describe_stream(const Context& context, const Json& body) {
    const Members request{body, {"StreamArn", "Limit", "ExclusiveStartShardId", "ShardFilter"}};
    const std::int64_t limit = request.integer("Limit").value_or(100);
    const auto start = request.text("ExclusiveStartShardId");
    const StreamArn arn = permitted_stream(context, request);
    Constraints constraints;
    constraints.positive("limit", limit);
    constraints.length("exclusiveStartShardId", start, 28, 65);
    const auto parent = filtered_parent(request, constraints);
    constraints.check();
    if (limit > 100) throw invalid("Limit cannot be greater than the maximum: 100");
    const auto stream = find_change_stream(context.port, arn.stream, context.port.call());
    if (!stream) throw not_found(fmt::format("Stream: {} not found", arn.text()));

    Json description = tagged_value("StreamArn", arn.text());
    description["StreamLabel"] = stream->id.label;
    description["StreamStatus"] = stream->enabled ? "ENABLED" : "DISABLED";
    description["StreamViewType"] = view_name(stream->view);
    description["CreationRequestDateTime"] = seconds_of(stream->created_at);
    description["TableName"] = stream->id.table;
    description["KeySchema"] = key_schema_to_wire(stream->keys);
    Json shards = Json::array();
    for (const ShardInfo& shard : stream->shards) {
        if ((start && shard.id <= *start) || (parent && shard.parent != *parent)) continue;
        if (std::ssize(shards) == limit) {
            description["LastEvaluatedShardId"] = shards.back()["ShardId"];
            break;
        }
        shards.push_back(shard_to_wire(shard));
    }
    description["Shards"] = std::move(shards);
    return tagged_value("StreamDescription", std::move(description));
}

/// In the order of ShardStart::Type.
inline constexpr std::array<std::string_view, 5> iterator_type_names{"TRIM_HORIZON", "LATEST", "AT_SEQUENCE_NUMBER",
                                                                     "AFTER_SEQUENCE_NUMBER", "AT_TIMESTAMP"};

inline bool takes_number(const ShardStart& start) {
    return start.type == ShardStart::Type::at_seq || start.type == ShardStart::Type::after_seq;
}

inline Fault needless_number() { return invalid("SequenceNumber should not be passed for this iterator type"); }

/// All that can be checked of a start without the database. A number that is foreign to the shard becomes -1, so
/// that it is refused only once the shard is found.
inline ShardStart checked_start(const Members& request) {
    const auto number = request.text("SequenceNumber");
    const auto type_name = request.text("ShardIteratorType");
    const auto type = index_in(iterator_type_names, type_name.value_or(""));
    const auto shard = request.text("ShardId");
    Constraints constraints;
    constraints.length("sequenceNumber", number, 21, 40);
    constraints.present("shardIteratorType", type_name.has_value());
    if (type_name && !type) {
        constraints.add("shardIteratorType",
                        "satisfy enum value set: [AFTER_SEQUENCE_NUMBER, LATEST, AT_TIMESTAMP, AT_SEQUENCE_NUMBER, "
                        "TRIM_HORIZON]");
    }
    constraints.present("shardId", shard.has_value());
    constraints.length("shardId", shard, 28, 65);
    constraints.check();

    ShardStart start{static_cast<ShardStart::Type>(type.value())};
    if (takes_number(start) && !number) throw invalid("SequenceNumber cannot be null");
    if (number) start.seq = parse_sequence_number(shard.value(), *number).value_or(-1);
    const Json* time = request.find("Timestamp");
    if (start.type != ShardStart::Type::at_time) {
        if (time != nullptr) throw invalid("Timestamp should not be passed for this iterator type");
        return start;
    }
    if (time != nullptr) start.time = time_of_seconds(*time);
    if (start.time == Timestamp{})
        throw invalid("Valid timestamp must be provided when the iterator type is AT_TIMESTAMP");
    if (number) throw needless_number();
    return start;
}

inline Fault iterator_fault(const Error& error) {
    if (detail_of(error, "missing") == "stream") return not_found("Stream does not exist");
    if (detail_of(error, "missing") == "shard") return not_found("Shard does not exist");
    if (detail_of(error, "argument") == "seq") return validation("Invalid SequenceNumber for the shard");
    if (detail_of(error, "argument") != "time") return fault_of(error);
    return invalid("Timestamp parameter cannot be greater than the current timestamp");
}

inline Json get_shard_iterator(const Context& context, const Json& body) {
    const Members request{body, {"StreamArn", "ShardId", "ShardIteratorType", "SequenceNumber", "Timestamp"}};
    const bool has_number = request.text("SequenceNumber").has_value();
    const Json* time = request.find("Timestamp");
    if (time != nullptr && !time->is_number()) throw wrong_type(*time, "Date");
    const StreamArn arn = permitted_stream(context, request);
    const ShardStart start = checked_start(request);
    try {
        const ShardIterator at =
            make_shard_iterator(context.port, arn.stream, text_of(request.required("ShardId")), start);
        if (has_number && !takes_number(start)) throw needless_number();
        return tagged_value("ShardIterator", IteratorToken{arn, at.shard, at.after, at.issued_at}.text());
    } catch (const Error& error) {
        throw iterator_fault(error);
    }
}

}  // namespace weir::detail::dynamo
