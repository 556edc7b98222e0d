#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/expressions.hpp>
#include <weir/dynamodb/detail/key_rules.hpp>

// A key condition is parsed as any condition is, and then held to the few shapes that name a range of keys.

namespace weir::detail::dynamo {

/// What is asked of each key attribute, the partition key too.
using KeyTests = std::map<std::string, SortKeys>;

/// `is_mirrored` for a value on the left: `:v < key` says `key > :v`.
inline SortKeys::Test key_test_of(TermKind kind, bool is_mirrored) {
    using enum SortKeys::Test;
    switch (kind) {
        case TermKind::equal:
            return equal;
        case TermKind::less:
            return is_mirrored ? above : below;
        case TermKind::at_most:
            return is_mirrored ? at_least : at_most;
        case TermKind::greater:
            return is_mirrored ? below : above;
        case TermKind::at_least:
            return is_mirrored ? at_most : at_least;
        case TermKind::between:
            return between;
        case TermKind::begins_with:
            return begins_with;
        default:
            return any;
    }
}

inline std::pair<std::string, SortKeys> key_test(const Term& test, bool is_older_form) {
    const bool is_mirrored = test.operands.front()->kind == TermKind::value;
    SortKeys found{key_test_of(test.kind, is_mirrored)};
    const auto bad = [](std::string_view why) {
        return validation(fmt::format("Invalid condition in KeyConditionExpression: {}", why));
    };
    if (found.test == SortKeys::Test::any) {
        if (is_older_form) throw validation("Attempted conditional constraint is not an indexable operation");
        throw validation(fmt::format("Invalid operator used in KeyConditionExpression: {}", word_for(test.kind)));
    }
    const AttributePath* path = nullptr;
    for (const TermPtr& operand : test.operands) {
        if (operand->kind == TermKind::value) {
            (&operand == &test.operands.back() && test.kind == TermKind::between ? found.upper : found.value) =
                operand->value;
        } else if (operand->kind != TermKind::path) {
            throw validation("KeyConditionExpressions cannot contain nested operations");
        } else if (std::exchange(path, &operand->path) != nullptr) {
            throw bad("Multiple attribute names used in one condition");
        }
    }
    if (path == nullptr) throw bad("No key attribute specified");
    if (path->size() > 1) throw validation("KeyConditionExpressions cannot have conditions on nested attributes");
    if (is_mirrored && (test.kind == TermKind::between || test.kind == TermKind::begins_with)) {
        throw bad(fmt::format("{} operator must have the key attribute as its first operand", word_for(test.kind)));
    }
    return {top_name(*path), std::move(found)};
}

inline KeyTests key_tests(const Members& request, const Condition& condition) {
    const bool is_older_form = request.has("KeyConditions");
    if (condition.empty() && !is_older_form) {
        throw validation(
            "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request.");
    }
    std::vector<TermPtr> terms;
    if (!condition.empty()) collect_conjuncts(condition.term(), terms);
    std::vector<std::pair<std::string, SortKeys>> listed;
    listed.reserve(terms.size());
    for (const TermPtr& term : terms) listed.push_back(key_test(*term, is_older_form));
    KeyTests tests{listed.begin(), listed.end()};
    if (tests.size() < listed.size())
        throw validation("KeyConditionExpressions must only contain one condition per key");
    if (tests.empty() || tests.size() > 2) throw validation("Conditions can be of length 1 or 2 only");
    return tests;
}

/// `keys` are those of the table or of the index that is read.
inline void check_key_tests(const KeyTests& tests, const KeySchema& keys) {
    const std::vector<KeyAttribute> attributes = key_attributes(keys);
    if (tests.size() > attributes.size()) throw validation("Query key condition not supported");
    for (std::size_t at = 0; at < tests.size(); ++at) {
        const KeyAttribute& key = attributes[at];
        const auto found = tests.find(key.name);
        if (found == tests.end()) throw validation("Query condition missed key schema element: " + key.name);
        const SortKeys& asked = found->second;
        for (const Json& value : {asked.value, asked.test == SortKeys::Test::between ? asked.upper : asked.value}) {
            if (!has_type_of(key, value)) throw invalid("Condition parameter type does not match schema type");
            check_key_size(keys, key, value);
        }
        if (at == 0 && asked.test != SortKeys::Test::equal) throw validation("Query key condition not supported");
    }
}

inline void check_filter_spares_keys(const Members& request, const Condition& filter, const KeySchema& keys) {
    std::vector<AttributePath> paths;
    if (!filter.empty()) collect_paths(*filter.term(), paths);
    for (const KeyAttribute& key : key_attributes(keys)) {
        if (std::none_of(paths.begin(), paths.end(), [&](const auto& path) { return top_name(path) == key.name; }))
            continue;
        throw validation(fmt::format("{} can only contain non-primary key attributes: Primary key attribute: {}",
                                     request.has("QueryFilter") ? "QueryFilter" : "Filter Expression", key.name));
    }
}

}  // namespace weir::detail::dynamo
