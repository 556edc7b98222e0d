#pragma once

#include <array>
#include <chrono>
#include <string>
#include <utility>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/dynamodb/detail/attributes.hpp>
#include <weir/dynamodb/detail/context.hpp>

namespace weir::detail::dynamo {

inline constexpr std::int64_t records_max = 1'000;
inline constexpr std::size_t page_bytes_max = std::size_t{1} << 20U;

inline Json record_to_wire(const ChangeRecord& record, const std::string& region) {
    constexpr std::array<const char*, 3> event_names{"INSERT", "MODIFY", "REMOVE"};
    Json line = tagged_value("eventID", to_hex(record.id.view()));
    line["eventName"] = event_names.at(static_cast<std::size_t>(record.event));
    line["eventVersion"] = "1.1";
    line["eventSource"] = "aws:dynamodb";
    line["awsRegion"] = region;
    if (record.expired) {
        line["userIdentity"]["Type"] = "Service";
        line["userIdentity"]["PrincipalId"] = "dynamodb.amazonaws.com";
    }
    Json& change = line["dynamodb"];
    change["ApproximateCreationDateTime"] =
        std::chrono::floor<std::chrono::seconds>(record.created_at).time_since_epoch().count();
    change["Keys"] = item_to_wire(record.keys);
    if (!record.new_image.is_null()) change["NewImage"] = item_to_wire(record.new_image);
    if (!record.old_image.is_null()) change["OldImage"] = item_to_wire(record.old_image);
    change["SequenceNumber"] = sequence_number(record.shard, record.seq);
    change["SizeBytes"] = record.size_bytes;
    change["StreamViewType"] = view_name(record.view);
    return line;
}

/// Adds the records that fit and are not erased, and moves the page's position back to before the first left out.
inline void take_records(ShardPage& page, PageGauge gauge, const std::string& region, Json& out) {
    for (const ChangeRecord& record : page.records) {
        if (record.erased) continue;
        if (!gauge.take(record.size_bytes)) {
            page.after = record.seq - 1;
            return;
        }
        out.push_back(record_to_wire(record, region));
    }
}

/// Clients stop at an empty page, so a stretch of erased records is passed over here, up to a bound.
inline Json read_records(const Context& context, IteratorToken token, std::int64_t limit) {
    constexpr int erased_pages_max = 100;
    Json records = Json::array();
    bool finished = false;
    for (int round = 0; round < erased_pages_max; ++round) {
        const RecordOptions size{context.page_limit(round == 0 ? limit : records_max), page_bytes_max};
        // A token keeps whole seconds, so its age is counted from the end of the second in which it was issued.
        const Timestamp issued_at = std::min(token.issued_at, Timestamp::max() - std::chrono::seconds{1});
        const ShardIterator at{token.arn.stream, token.shard, token.after, issued_at + Duration{999'999}};
        auto [page, now] = read_with_iterator(context.port, at, size, context.options.iterator_lifetime);
        take_records(page, {{static_cast<std::size_t>(limit), page_bytes_max}, context.port.core->rules.admits},
                     context.options.region, records);
        token.after = page.after;
        token.issued_at = now;
        finished = page.finished();
        if (!records.empty() || page.after == page.head_seq) break;
    }
    Json response = tagged_value("Records", std::move(records));
    if (!finished) response["NextShardIterator"] = token.text();
    return response;
}

inline Json get_records(const Context& context, const Json& body) {
    const Members request{body, {"ShardIterator", "Limit"}};
    const auto text = request.text("ShardIterator");
    const std::int64_t limit = request.integer("Limit").value_or(records_max);
    Constraints constraints;
    constraints.positive("limit", limit);
    constraints.present("shardIterator", text.has_value());
    constraints.length("shardIterator", text, 1, 2'048);
    constraints.check();
    if (limit > records_max) throw invalid("Limit should be less than or equal to 1000");
    std::optional<IteratorToken> token = parse_iterator_token(text.value());
    if (!token) throw validation("Invalid ShardIterator");
    context.authorize(token->arn.text());
    // Ownership covers the rest of the ARN. Without this, a permission in another region would open this stream.
    if (!context.is_local(token->arn)) throw not_found("Stream does not exist");
    try {
        return read_records(context, std::move(*token), limit);
    } catch (const Error& error) {
        throw error.code() == Errc::not_found ? not_found("Stream does not exist") : fault_of(error);
    }
}

}  // namespace weir::detail::dynamo
