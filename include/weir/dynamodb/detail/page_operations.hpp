#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/item_operations.hpp>
#include <weir/dynamodb/detail/item_text.hpp>
#include <weir/dynamodb/detail/key_conditions.hpp>

// Query and Scan.

namespace weir::detail::dynamo {

inline constexpr std::size_t page_size_max = std::size_t{1} << 20U;

/// What Query and Scan have in common, before any table is opened.
struct PageRequest {
    std::string table{};
    std::optional<std::string> index{};
    std::int64_t limit = 0;
    Json after_key = Json();
    bool is_consistent = false;
    Condition keys{};
    ItemSelection select{};
};

inline ItemSelection selection_of(const Members& request, Expressions said) {
    const std::string select =
        request.choice("Select", {"SPECIFIC_ATTRIBUTES", "COUNT", "ALL_ATTRIBUTES", "ALL_PROJECTED_ATTRIBUTES"});
    if (select == "SPECIFIC_ATTRIBUTES" && said.projection.empty()) {
        throw invalid(
            "Must specify the AttributesToGet or ProjectionExpression when choosing to get SPECIFIC_ATTRIBUTES");
    }
    if (!select.empty() && select != "SPECIFIC_ATTRIBUTES" && !said.projection.empty()) {
        throw invalid(fmt::format("Cannot specify the {} when choosing to get {}",
                                  request.has("AttributesToGet") ? "AttributesToGet" : "ProjectionExpression",
                                  select == "COUNT" ? "only the Count" : select));
    }
    if (select == "ALL_PROJECTED_ATTRIBUTES" && !request.has("IndexName")) {
        throw invalid("ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName");
    }
    return {std::move(said.condition), std::move(said.projection), select == "COUNT", select == "ALL_ATTRIBUTES"};
}

inline PageRequest page_request(const Context& context, const Members& request) {
    PageRequest page{context.table_name(request), request.text("IndexName")};
    const auto limit = request.integer("Limit");
    Constraints constraints;
    check_table_name(constraints, "indexName", page.index);
    constraints.positive("limit", limit);
    constraints.check();
    if (page.index && context.authorizer) context.authorize(context.index_arn(page.table, *page.index));
    check_idle_members(request);
    page.limit = context.page_limit(limit.value_or(seq_max));
    page.is_consistent = request.boolean("ConsistentRead").value_or(false);
    if (const Json* start = request.find("ExclusiveStartKey")) page.after_key = item_from_wire(*start);
    Expressions said = expressions_of(request);
    page.keys = said.keys;
    page.select = selection_of(request, std::move(said));
    return page;
}

inline void check_global_read(const PageRequest& page, const IndexSchema& index, const KeySchema& table_keys) {
    if (page.is_consistent) throw validation("Consistent reads are not supported on global secondary indexes");
    if (index.projection == IndexProjection::all) return;
    if (page.select.whole_items) {
        throw invalid(fmt::format(
            "Select type ALL_ATTRIBUTES is not supported for global secondary index {} because its projection type is "
            "not ALL",
            index.name));
    }
    std::set<std::string> lacking;
    for (const AttributePath& path : page.select.projection.paths()) lacking.insert(top_name(path));
    for (const std::string& name : index.included) lacking.erase(name);
    for (const KeySchema& keys : {table_keys, index.keys}) {
        for (const KeyAttribute& key : key_attributes(keys)) lacking.erase(key.name);
    }
    if (lacking.empty()) return;
    throw invalid(fmt::format("Global secondary index {} does not project [{}]", index.name, fmt::join(lacking, ", ")));
}

/// The keys of the table or the index that is read, once the request is known to suit it.
inline KeySchema keys_to_read(const Table& table, const PageRequest& page) {
    if (!page.index) return table.keys();
    const TableDescription described = table.describe();
    const IndexSchema* index = index_named(described, *page.index);
    if (index == nullptr) throw no_index(*page.index);
    if (!index->local) check_global_read(page, *index, table.keys());
    return index->keys;
}

inline std::string page_to_wire(const ItemPage& page, const PageRequest& request) {
    Json response = response_with("LastEvaluatedKey", page.last_key);
    response["Count"] = page.count;
    response["ScannedCount"] = page.scanned;
    std::string text = response.dump();
    if (request.select.count_only) return text;
    text.back() = ',';
    text += R"("Items":[)";
    for (const Json& item : page.items) append_item(text += text.back() == '[' ? "" : ",", item);
    text += "]}";
    return text;
}

inline std::string query(const Context& context, const Json& body) {
    const Members request{body,
                          {"TableName", "IndexName", "KeyConditionExpression", "KeyConditions", "FilterExpression",
                           "QueryFilter", "ConditionalOperator", "ProjectionExpression", "AttributesToGet", "Select",
                           "ExpressionAttributeNames", "ExpressionAttributeValues", "Limit", "ExclusiveStartKey",
                           "ScanIndexForward", "ConsistentRead", "ReturnConsumedCapacity"}};
    const PageRequest page = page_request(context, request);
    const KeyTests tests = key_tests(request, page.keys);
    const bool backwards = request.boolean("ScanIndexForward") == false;
    const Table table = context.recent_table(page.table);
    const KeySchema keys = keys_to_read(table, page);
    check_key_tests(tests, keys);
    check_filter_spares_keys(request, page.select.filter, keys);
    return page_to_wire(table.query({.partition = tests.at(keys.partition.name).value,
                                     .sort = tests.size() == 2 ? tests.at(keys.sort.value().name) : SortKeys{},
                                     .index = page.index,
                                     .backwards = backwards,
                                     .after_key = page.after_key,
                                     .limit = page.limit,
                                     .size_max = page_size_max,
                                     .select = page.select}),
                        page);
}

/// The segment, and how many there are.
inline std::pair<std::int64_t, std::int64_t> segment_of(const Members& request) {
    constexpr std::int64_t segments_max = 1'000'000;
    const auto segment = request.integer("Segment");
    const auto segments = request.integer("TotalSegments");
    Constraints constraints;
    constraints.range("totalSegments", segments, 1, segments_max);
    constraints.range("segment", segment, 0, segments_max - 1);
    constraints.check();
    if (segment.has_value() != segments.has_value()) {
        throw validation(fmt::format(
            "The {} parameter is required but was not present in the request when {} is present",
            segment ? "TotalSegments" : "Segment", segment ? "Segment parameter" : "parameter TotalSegments"));
    }
    const std::pair chosen{segment.value_or(0), segments.value_or(1)};
    if (chosen.first < chosen.second) return chosen;
    throw validation(fmt::format(
        "The Segment parameter is zero-based and must be less than parameter TotalSegments: Segment: {} is not less "
        "than TotalSegments: {}",
        chosen.first, chosen.second));
}

inline std::string scan(const Context& context, const Json& body) {
    const Members request{
        body,
        {"TableName", "IndexName", "FilterExpression", "ScanFilter", "ConditionalOperator", "ProjectionExpression",
         "AttributesToGet", "Select", "ExpressionAttributeNames", "ExpressionAttributeValues", "Limit",
         "ExclusiveStartKey", "Segment", "TotalSegments", "ConsistentRead", "ReturnConsumedCapacity"}};
    const PageRequest page = page_request(context, request);
    const auto [segment, segments] = segment_of(request);
    const Table table = context.recent_table(page.table);
    keys_to_read(table, page);
    // Deleted keys and those of other segments are passed over, up to a bound, so that pages are full.
    return page_to_wire(table.scan({.limit = page.limit,
                                    .index = page.index,
                                    .after_key = page.after_key,
                                    .size_max = page_size_max,
                                    .select = page.select,
                                    .segment = segment,
                                    .segments = segments,
                                    .passed_max = 10'000}),
                        page);
}

}  // namespace weir::detail::dynamo
