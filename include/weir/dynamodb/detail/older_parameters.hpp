#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/expressions.hpp>
#include <weir/dynamodb/detail/operand_rules.hpp>

// Expected, KeyConditions, QueryFilter, ScanFilter, AttributesToGet and AttributeUpdates, as the values that
// expressions make.

namespace weir::detail::dynamo {

struct OlderOperator {
    std::string_view word;
    TermKind kind;
    std::size_t values;  ///< For IN, the fewest.
    std::string_view types = ordered_types;
};

inline const OlderOperator& older_operator(const std::string& word) {
    static constexpr auto known = std::to_array<OlderOperator>({
        {"IN", TermKind::in, 1},
        {"NULL", TermKind::missing, 0},
        {"BETWEEN", TermKind::between, 2},
        {"LT", TermKind::less, 1},
        {"NOT_CONTAINS", TermKind::contains, 1, " S N B BOOL NULL "},
        {"EQ", TermKind::equal, 1, {}},
        {"GT", TermKind::greater, 1},
        {"NOT_NULL", TermKind::exists, 0},
        {"NE", TermKind::unequal, 1, {}},
        {"LE", TermKind::at_most, 1},
        {"BEGINS_WITH", TermKind::begins_with, 1, " S B "},
        {"GE", TermKind::at_least, 1},
        {"CONTAINS", TermKind::contains, 1, " S N B BOOL NULL "},
    });
    std::vector<std::string_view> words;
    for (const OlderOperator& candidate : known) {
        if (candidate.word == word) return candidate;
        words.push_back(candidate.word);
    }
    throw not_in_enum("comparisonOperator", word, words);
}

/// One attribute against the request's `Value` or `AttributeValueList`.
inline Condition older_comparison(const std::string& name, const std::string& word, const Members& given) {
    const OlderOperator& applies = older_operator(word);
    std::vector<TermPtr> operands{attr(name).term()};
    if (const Json* value = given.find("Value")) operands.push_back(term_from_wire(*value));
    for (const Json& value : given.list("AttributeValueList")) operands.push_back(term_from_wire(value));
    const std::size_t count = operands.size() - 1;
    if (applies.kind == TermKind::in ? count == 0 : count != applies.values) {
        throw invalid(fmt::format("Invalid number of argument(s) for the {} ComparisonOperator", word));
    }
    for (std::size_t at = 1; at <= count; ++at) {
        const std::string_view type = known_type(*operands[at]);
        if (!is_among(type, applies.types)) {
            throw invalid(fmt::format("ComparisonOperator {} is not valid for {} AttributeValue type", word, type));
        }
        if (type != known_type(*operands[1])) {
            throw invalid("AttributeValues inside AttributeValueList must be of same type");
        }
    }
    if (applies.kind == TermKind::between && std::is_gt(compare_values(operands[1]->value, operands[2]->value))) {
        throw validation(
            "The BETWEEN condition was provided a range where the lower bound is greater than the upper bound");
    }
    const Condition test{make_term(applies.kind, std::move(operands))};
    return word == "NOT_CONTAINS" ? attr(name).exists() && !test : test;
}

inline Condition older_filter(const std::string& name, const Json& content) {
    const Members given{content, {"ComparisonOperator", "AttributeValueList"}};
    return older_comparison(name, text_of(given.required("ComparisonOperator")), given);
}

inline Condition older_expectation(const std::string& name, const Json& content) {
    const Members given{content, {"ComparisonOperator", "AttributeValueList", "Value", "Exists"}};
    const auto refuse_if = [&](bool is_wrong, std::string_view why) {
        if (is_wrong) throw invalid(fmt::format("{} for Attribute: {}", why, cut_text(name, 255)));
    };
    const auto word = given.text("ComparisonOperator");
    const auto exists = given.boolean("Exists");
    const bool has_value = given.has("Value");
    const bool has_list = given.has("AttributeValueList");
    refuse_if(has_value && has_list, "Value and AttributeValueList cannot be used together");
    if (word) {
        refuse_if(exists.has_value(), "Exists and ComparisonOperator cannot be used together");
        refuse_if(older_operator(*word).values > 0 && !has_value && !has_list,
                  "Value or AttributeValueList must be used with ComparisonOperator: " + *word);
        return older_comparison(name, *word, given);
    }
    refuse_if(has_list, "AttributeValueList can only be used with a ComparisonOperator");
    refuse_if(exists == false && has_value, "Value cannot be used when Exists is false");
    if (exists == false) return attr(name).missing();
    refuse_if(!has_value,
              exists ? "Value must be provided when Exists is true" : "Value must be provided when Exists is null");
    return older_comparison(name, "EQ", given);
}

/// The entries of one member. `ConditionalOperator` joins all but key conditions.
inline Condition older_condition(const Members& request, const std::string& member) {
    const bool is_joined = member != "KeyConditions" && request.has("ConditionalOperator");
    const bool wants_any = is_joined && request.choice("ConditionalOperator", {"OR", "AND"}) == "OR";
    std::vector<TermPtr> parts;
    for (const auto& [name, content] : request.map(member)) {
        parts.push_back((member == "Expected" ? older_expectation : older_filter)(name, content).term());
    }
    if (is_joined && parts.empty()) {
        throw invalid("ConditionalOperator can only be used when Filter or Expected has two or more elements");
    }
    return parts.empty() ? Condition{}
                         : Condition{make_term(wants_any ? TermKind::any : TermKind::all, std::move(parts))};
}

inline ItemProjection older_projection(const Json::array_t& names) {
    Constraints constraints;
    constraints.count("attributesToGet", names.size());
    constraints.check();
    std::set<std::string_view> seen;
    std::vector<AttributePath> paths;
    for (const Json& name : names) {
        if (!seen.insert(text_of(name)).second) {
            throw invalid(fmt::format("Duplicate value in attribute name: {}", cut_text(text_of(name), 255)));
        }
        paths.push_back({text_of(name)});
    }
    return ItemProjection(std::move(paths));
}

inline Update older_update(const Json::object_t& changes) {
    Update update;
    for (const auto& [name, content] : changes) {
        const Members change{content, {"Action", "Value"}};
        const std::string action = change.choice("Action", {"ADD", "DELETE", "PUT"}, "PUT");
        const Attribute target = attr(name);
        if (!change.has("Value")) {
            if (action != "DELETE") throw invalid("Only DELETE action is allowed when no attribute value is specified");
            update.remove(target);
            continue;
        }
        const Json value = value_from_wire(change.required("Value"));
        if (action == "PUT") {
            update.set(target, value);
        } else if (action == "ADD" && value.is_array()) {
            update.set(target, target.or_else(Json::array()).followed_by(value));
        } else if (fault_in_change(action, value).empty()) {
            action == "ADD" ? update.add(target, value) : update.discard(target, value);
        } else {
            throw invalid(fmt::format("{} is not supported for the type {}",
                                      action == "ADD" ? "ADD action" : "DELETE action with value",
                                      type_name_of(value)));
        }
    }
    return update;
}

}  // namespace weir::detail::dynamo
