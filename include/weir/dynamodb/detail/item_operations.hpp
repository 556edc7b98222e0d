#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/expressions.hpp>
#include <weir/dynamodb/detail/key_rules.hpp>

// PutItem, GetItem, UpdateItem and DeleteItem.

namespace weir::detail::dynamo {

/// Every read is consistent and nothing is metered, so the members that ask for either change nothing.
inline void check_idle_members(const Members& request) {
    static_cast<void>(request.boolean("ConsistentRead"));
    static_cast<void>(request.choice("ReturnConsumedCapacity", {"INDEXES", "TOTAL", "NONE"}));
    static_cast<void>(request.choice("ReturnItemCollectionMetrics", {"SIZE", "NONE"}));
}

inline bool wants_item_on_failure(const Members& request) {
    return request.choice("ReturnValuesOnConditionCheckFailure", {"ALL_OLD", "NONE"}) == "ALL_OLD";
}

inline std::string return_values(const Members& request) {
    return request.choice("ReturnValues", {"ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"}, "NONE");
}

/// Runs a write, and shows on request the item that its condition is not true of. That item is read afterwards; if
/// the condition is true of it after all, another write came between, and this one has another try.
inline ItemReceipt written(const Members& request, const Table& table, const Json& subject, const Condition& condition,
                           const std::function<ItemReceipt()>& write) {
    constexpr int tries_max = 16;
    if (!wants_item_on_failure(request)) return write();
    for (int tries = 0; tries < tries_max; ++tries) {
        try {
            return write();
        } catch (const Error& error) {
            if (error.code() != Errc::condition_failed) throw;
            const Json item = table.get(key_of(table.keys(), subject)).value_or(nullptr);
            if (!condition_holds(condition, item)) throw fault_of(error).with(response_with("Item", item));
        }
    }
    throw Fault{"TransactionConflictException", "Transaction is ongoing for the item"};
}

/// PutItem and DeleteItem differ in the member that holds their subject, and in the call that takes it.
inline Json write_whole(const Context& context, const Json& body, const char* member,
                        ItemReceipt (Table::*write)(const Json&, const ItemOptions&) const) {
    const Members request{
        body,
        {"TableName", member, "ConditionExpression", "Expected", "ConditionalOperator", "ExpressionAttributeNames",
         "ExpressionAttributeValues", "ReturnValues", "ReturnValuesOnConditionCheckFailure", "ReturnConsumedCapacity",
         "ReturnItemCollectionMetrics"}};
    const std::string name = context.table_name(request);
    check_idle_members(request);
    const std::string wanted = return_values(request);
    const Json subject = item_from_wire(request.required(member));
    if (wanted != "NONE" && wanted != "ALL_OLD") throw validation("ReturnValues can only be ALL_OLD or NONE");
    const Condition condition = expressions_of(request).condition;
    const Table table = context.recent_table(name);
    check_subject(table.keys(), member, subject);
    const ItemOptions options{.condition = condition, .return_items = wanted != "NONE"};
    const auto once = [&] { return (table.*write)(subject, options); };
    return response_with("Attributes", written(request, table, subject, condition, once).old_item);
}

inline Json put_item(const Context& context, const Json& body) {
    return write_whole(context, body, "Item", &Table::put);
}

inline Json delete_item(const Context& context, const Json& body) {
    return write_whole(context, body, "Key", &Table::remove);
}

/// What `ReturnValues` asks for.
inline Json returned_part(ItemReceipt receipt, const Update& update, std::string_view wanted) {
    const bool is_old = wanted.ends_with("OLD");
    Json& item = is_old ? receipt.old_item : receipt.new_item;
    if (!wanted.starts_with("UPDATED")) return std::move(item);
    std::vector<AttributePath> paths;
    for (const UpdateAction& action : update.actions()) {
        // Another element has moved into the place of one that was removed.
        if (is_old || action.kind != UpdateAction::Kind::remove) paths.push_back(action.path);
    }
    return paths.empty() ? Json() : ItemProjection(std::move(paths)).of(std::move(item));
}

/// An update has words of its own for two refusals.
inline Fault fault_of_update(const Error& error, bool is_older_form = false) {
    const std::string_view rule = detail_of(error, "rule");
    if (rule == "item_size") return validation("Item size to update has exceeded the maximum allowed size");
    if (rule == "operand_type" && is_older_form) return invalid("Type mismatch for attribute to update");
    return fault_of(error);
}

inline Json update_item(const Context& context, const Json& body) {
    const Members request{
        body,
        {"TableName", "Key", "UpdateExpression", "AttributeUpdates", "ConditionExpression", "Expected",
         "ConditionalOperator", "ExpressionAttributeNames", "ExpressionAttributeValues", "ReturnValues",
         "ReturnValuesOnConditionCheckFailure", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}};
    const std::string name = context.table_name(request);
    check_idle_members(request);
    const std::string wanted = return_values(request);
    const Json key = item_from_wire(request.required("Key"));
    const Expressions said = expressions_of(request);
    const Table table = context.recent_table(name);
    check_key(table.keys(), key);
    const ItemOptions options{.condition = said.condition, .return_items = wanted != "NONE"};
    const auto once = [&] { return table.update(key, said.update, options); };
    try {
        ItemReceipt receipt = written(request, table, key, said.condition, once);
        return response_with("Attributes", returned_part(std::move(receipt), said.update, wanted));
    } catch (const Error& error) {
        throw fault_of_update(error, request.has("AttributeUpdates"));
    }
}

/// An item of which the projection leaves nothing is still there.
inline Json found_item(std::optional<Json> item, const ItemProjection& projection) {
    return item ? tagged_value("Item", item_to_wire(projection.of(std::move(*item)))) : Json::object();
}

inline Json get_item(const Context& context, const Json& body) {
    const Members request{body,
                          {"TableName", "Key", "ProjectionExpression", "AttributesToGet", "ExpressionAttributeNames",
                           "ConsistentRead", "ReturnConsumedCapacity"}};
    const std::string name = context.table_name(request);
    check_idle_members(request);
    const Json key = item_from_wire(request.required("Key"));
    const ItemProjection projection = expressions_of(request).projection;
    const Table table = context.recent_table(name);
    check_key(table.keys(), key);
    return found_item(table.get(key), projection);
}

}  // namespace weir::detail::dynamo
