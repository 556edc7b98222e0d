#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#include <weir/dynamodb/detail/meaning.hpp>
#include <weir/dynamodb/detail/older_parameters.hpp>

namespace weir::detail::dynamo {

/// All that one request says about attributes, in expressions or in the older parameters.
struct Expressions {
    Condition condition{};  ///< Of a write, or the filter of a read.
    Condition keys{};
    Update update{};
    ItemProjection projection{};
    std::size_t bytes = 0;  ///< Of the placeholders, as often as they are used.
};

inline std::string given_members(const Members& request, std::initializer_list<const char*> names) {
    std::string given;
    for (const char* name : names) {
        if (request.has(name)) given += (given.empty() ? "" : ", ") + std::string{name};
    }
    return given;
}

/// Whether the request has expressions. It may then have none of the older parameters.
inline bool uses_expressions(const Members& request) {
    const std::string older = given_members(request, {"AttributesToGet", "AttributeUpdates", "Expected", "QueryFilter",
                                                      "ScanFilter", "ConditionalOperator", "KeyConditions"});
    const std::string newer = given_members(request, {"ProjectionExpression", "UpdateExpression", "ConditionExpression",
                                                      "FilterExpression", "KeyConditionExpression"});
    if (!older.empty() && !newer.empty()) {
        throw validation(
            fmt::format("Can not use both expression and non-expression parameters in the same request: Non-expression "
                        "parameters: {{{}}} Expression parameters: {{{}}}",
                        older, newer));
    }
    return !newer.empty();
}

inline Expressions older_parameters(const Members& request) {
    if (request.has("ExpressionAttributeNames")) {
        throw validation("ExpressionAttributeNames can only be specified when using expressions");
    }
    if (request.has("ExpressionAttributeValues")) {
        std::vector<std::string_view> lacking;
        for (const char* name :
             {"UpdateExpression", "ConditionExpression", "FilterExpression", "KeyConditionExpression"}) {
            if (request.knows(name)) lacking.emplace_back(name);
        }
        throw validation(
            fmt::format("ExpressionAttributeValues can only be specified when using expressions: {} {} null",
                        fmt::join(lacking, " and "), lacking.size() > 1 ? "are" : "is"));
    }
    Expressions read{.keys = older_condition(request, "KeyConditions"),
                     .update = older_update(request.map("AttributeUpdates"))};
    for (const char* member : {"Expected", "QueryFilter", "ScanFilter"}) {
        if (request.knows(member)) read.condition = older_condition(request, member);
    }
    if (request.has("AttributesToGet")) read.projection = older_projection(request.list("AttributesToGet"));
    return read;
}

/// The request's list of known members decides which of them it can have.
inline Expressions expressions_of(const Members& request) {
    if (!uses_expressions(request)) return older_parameters(request);
    Placeholders placeholders{request};
    Expressions read;
    const auto take = [&]<class Value>(const char* member, Value (Meaning::*parse)(std::string_view), Value& value) {
        Meaning meaning{member, placeholders};
        if (const Json* text = request.find(member)) value = (meaning.*parse)(text_of(*text));
    };
    take("KeyConditionExpression", &Meaning::condition, read.keys);
    take("UpdateExpression", &Meaning::update, read.update);
    take("ConditionExpression", &Meaning::condition, read.condition);
    take("FilterExpression", &Meaning::condition, read.condition);
    take("ProjectionExpression", &Meaning::projection, read.projection);
    placeholders.require_all_used();
    read.update.nest_at_most(attribute_depth_max);
    read.bytes = placeholders.used_bytes();
    return read;
}

/// The tests that a term joins with AND, at any depth; or else the term itself.
inline void collect_conjuncts(const TermPtr& term, std::vector<TermPtr>& tests) {
    if (term->kind != TermKind::all) return tests.push_back(term);
    for (const TermPtr& part : term->operands) collect_conjuncts(part, tests);
}

}  // namespace weir::detail::dynamo
