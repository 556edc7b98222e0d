#pragma once

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include <algorithm>
#include <string>
#include <utility>

#include <weir/dynamodb/detail/context.hpp>
#include <weir/dynamodb/detail/expressions.hpp>

// PutItem, GetItem, UpdateItem, DeleteItem and Scan. Every read is consistent and no capacity is metered, so the
// members that ask for either are accepted and change nothing.

namespace weir::detail::dynamo {

/// Leaves out an item that is absent or empty.
inline Json response_with(const char* member, const Json& item) {
    return item.empty() ? Json::object() : tagged_value(member, item_to_wire(item));
}

inline ItemOptions options_of_whole_write(const Members& request) {
    ItemOptions options = parse_item_actions(request).options;
    options.return_items = request.choice("ReturnValues", {"NONE", "ALL_OLD"}) != "NONE";
    return options;
}

/// PutItem and DeleteItem differ in the member that holds their subject, and in the call that takes it.
inline Json write_whole(const Context& context, const Json& body, const char* member,
                        ItemReceipt (Table::*write)(const Json&, const ItemOptions&) const) {
    const Members request{body,
                          {"TableName", member, "ConditionExpression", "ExpressionAttributeNames",
                           "ExpressionAttributeValues", "ReturnValues", "ReturnValuesOnConditionCheckFailure",
                           "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}};
    const Json subject = item_from_wire(request.required(member));
    const ItemOptions options = options_of_whole_write(request);
    return response_with("Attributes", (context.table(request).*write)(subject, options).old_item);
}

inline Json put_item(const Context& context, const Json& body) {
    return write_whole(context, body, "Item", &Table::put);
}

inline Json delete_item(const Context& context, const Json& body) {
    return write_whole(context, body, "Key", &Table::remove);
}

/// The attributes of `item` that the update names.
inline Json updated_part(const Json& item, const ItemUpdate& update) {
    Json part = Json::object();
    if (item.is_null()) return part;
    for (const auto& [name, value] : map_of(item)) {
        if (update.set.contains(name) || update.set_if_absent.contains(name) || update.add.contains(name) ||
            update.discard.contains(name) || std::count(update.remove.begin(), update.remove.end(), name) > 0) {
            part[name] = value;
        }
    }
    return part;
}

inline Json update_item(const Context& context, const Json& body) {
    const Members request{
        body,
        {"TableName", "Key", "UpdateExpression", "AttributeUpdates", "ConditionExpression", "ExpressionAttributeNames",
         "ExpressionAttributeValues", "ReturnValues", "ReturnValuesOnConditionCheckFailure", "ReturnConsumedCapacity",
         "ReturnItemCollectionMetrics"}};
    const Json key = item_from_wire(request.required("Key"));
    ItemActions actions = parse_item_actions(request);
    const std::string wanted =
        request.choice("ReturnValues", {"NONE", "ALL_OLD", "ALL_NEW", "UPDATED_OLD", "UPDATED_NEW"});
    actions.options.return_items = wanted != "NONE";
    const ItemReceipt receipt = context.table(request).update(key, actions.update, actions.options);
    const Json& item = wanted.ends_with("OLD") ? receipt.old_item : receipt.new_item;
    return response_with("Attributes", wanted.starts_with("UPDATED") ? updated_part(item, actions.update) : item);
}

inline Json get_item(const Context& context, const Json& body) {
    const Members request{body, {"TableName", "Key", "ConsistentRead", "ReturnConsumedCapacity"}};
    const Json key = item_from_wire(request.required("Key"));
    const std::optional<Json> item = context.table(request).get(key);
    return item ? response_with("Item", *item) : Json::object();
}

struct ScanResult {
    std::vector<Json> items{};
    Json last_key = Json();  ///< Null at the table's end.
};

/// Reads on past deleted keys, so that pages are full. After a bounded number of reads it stops at the first place
/// that a key can name.
inline ScanResult scan_pages(const Context& context, const Table& table, ItemScanOptions options, std::int64_t limit) {
    constexpr std::size_t bytes_max = std::size_t{1} << 20U;
    constexpr int reads_max = 32;
    ScanResult result;
    std::size_t bytes = 0;
    for (int reads = 1; result.last_key.is_null(); ++reads) {
        options.limit = context.page_limit(std::min<std::int64_t>(limit - std::ssize(result.items), 1'000));
        options.max_bytes = bytes_max - bytes;
        ItemPage page = table.scan(options);
        for (Json& item : page.items) {
            bytes += item_size(item);
            result.items.push_back(std::move(item));
        }
        options.after = page.next_after;
        if (!options.after) break;
        if (std::ssize(result.items) < limit && bytes < bytes_max && reads < reads_max) continue;
        result.last_key = result.items.empty() ? key_in_name(table.keys(), *options.after)
                                               : key_of(table.keys(), result.items.back());
    }
    return result;
}

inline Json scan(const Context& context, const Json& body) {
    const Members request{
        body, {"TableName", "Limit", "ExclusiveStartKey", "Select", "ConsistentRead", "ReturnConsumedCapacity"}};
    const std::int64_t limit = request.integer("Limit").value_or(seq_max);
    const bool only_count = request.choice("Select", {"ALL_ATTRIBUTES", "COUNT"}) == "COUNT";
    Constraints constraints;
    constraints.positive("limit", limit);
    constraints.check();
    const Table table = context.table(request);
    ItemScanOptions options;
    if (const Json* start = request.find("ExclusiveStartKey")) {
        options.after =
            item_name(table.keys(), checked_key(table.keys(), item_from_wire(*start), context.port.limits()));
    }
    const ScanResult result = scan_pages(context, table, std::move(options), limit);
    Json response = response_with("LastEvaluatedKey", result.last_key);
    response["Count"] = response["ScannedCount"] = result.items.size();
    if (only_count) return response;
    response["Items"] = result.items | ranges::views::transform(item_to_wire) | ranges::to<Json::array_t>;
    return response;
}

}  // namespace weir::detail::dynamo
