#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/terms.hpp>
#include <weir/dynamodb/detail/attributes.hpp>

// The operators and functions of expressions, and what the service refuses before it has seen an item.
// Each `fault_in` function gives the service's words, or nothing.

namespace weir::detail::dynamo {

struct Operator {
    std::string_view word;
    TermKind kind;
    std::size_t operands = 0;     ///< 0 where the grammar settles it.
    std::string_view types = {};  ///< Those that an operand may have, each between spaces. Empty for any.
    bool starts_with_path = false;
};

inline constexpr std::string_view ordered_types = " S N B ";

inline constexpr auto operators = std::to_array<Operator>({
    {"=", TermKind::equal},
    {"<>", TermKind::unequal},
    {"<", TermKind::less, 0, ordered_types},
    {"<=", TermKind::at_most, 0, ordered_types},
    {">", TermKind::greater, 0, ordered_types},
    {">=", TermKind::at_least, 0, ordered_types},
    {"BETWEEN", TermKind::between, 0, ordered_types},
    {"IN", TermKind::in},
    {"AND", TermKind::all},
    {"OR", TermKind::any},
    {"NOT", TermKind::negation},
    {"+", TermKind::plus, 0, " N "},
    {"-", TermKind::minus, 0, " N "},
    {"attribute_exists", TermKind::exists, 1, {}, true},
    {"attribute_not_exists", TermKind::missing, 1, {}, true},
    {"attribute_type", TermKind::has_type, 2},
    {"begins_with", TermKind::begins_with, 2, " S B "},
    {"contains", TermKind::contains, 2},
    {"size", TermKind::size, 1, " S B L M SS NS BS "},
    {"if_not_exists", TermKind::or_else, 2, {}, true},
    {"list_append", TermKind::followed_by, 2, " L "},
});

inline const Operator* operator_named(std::string_view word) {
    for (const Operator& candidate : operators) {
        if (candidate.word == word) return &candidate;
    }
    return nullptr;
}

inline std::string_view word_for(TermKind kind) {
    for (const Operator& candidate : operators) {
        if (candidate.kind == kind) return candidate.word;
    }
    return {};
}

inline bool is_among(std::string_view type, std::string_view types) {
    return types.empty() || types.find(fmt::format(" {} ", type)) != std::string_view::npos;
}

/// Empty if only an item can tell.
inline std::string_view known_type(const Term& term) {
    if (term.kind == TermKind::value) return type_name_of(term.value);
    if (term.kind == TermKind::followed_by) return "L";
    return term.kind == TermKind::size ? "N" : "";
}

inline std::string wrong_operand(std::string_view word, std::string_view type) {
    return fmt::format("Incorrect operand type for operator or function; operator or function: {}, operand type: {}",
                       word, type);
}

/// Requires strings, numbers or binaries.
inline std::string fault_in_bounds(const Json& low, const Json& high) {
    const auto order = compare_values(low, high);
    if (std::is_lteq(order)) return {};
    const auto shown = [](const Json& bound) {
        return fmt::format("AttributeValue: {{{}:{}}}", type_name_of(bound),
                           cut_text(text_of(value_to_wire(bound).front()), 255));
    };
    return fmt::format("The BETWEEN operator requires {}; lower bound operand: {}, upper bound operand: {}",
                       std::is_gt(order) ? "upper bound to be greater than or equal to lower bound"
                                         : "same data type for lower and upper bounds",
                       shown(low), shown(high));
}

inline std::string fault_in_type_name(const Term& name) {
    const std::string_view type = known_type(name);
    if (type != "S") return wrong_operand("attribute_type", type.empty() ? "{NS,SS,L,BS,N,M,B,BOOL,NULL,S}" : type);
    if (index_in(type_names, text_of(name.value))) return {};
    return fmt::format("Invalid attribute type name found; type: {}, valid types: {{B,NULL,SS,BOOL,L,BS,N,NS,S,M}}",
                       cut_text(text_of(name.value), 255));
}

inline std::string fault_in_operands(const Operator& applies, const std::vector<TermPtr>& operands) {
    constexpr std::size_t choices_max = 100;
    if (applies.operands != 0 && operands.size() != applies.operands) {
        return fmt::format(
            "Incorrect number of operands for operator or function; operator or function: {}, number of operands: {}",
            applies.word, operands.size());
    }
    if (applies.kind == TermKind::in && operands.size() - 1 > choices_max) {
        return fmt::format("The IN operator is provided with too many operands; number of operands: {}",
                           operands.size() - 1);
    }
    if (applies.starts_with_path && operands.front()->kind != TermKind::path) {
        return fmt::format("Operator or function requires a document path; operator or function: {}", applies.word);
    }
    for (const TermPtr& operand : operands) {
        const std::string_view type = known_type(*operand);
        if (!type.empty() && !is_among(type, applies.types)) return wrong_operand(applies.word, type);
    }
    if (applies.kind == TermKind::has_type) return fault_in_type_name(*operands.back());
    const bool has_bounds = applies.kind == TermKind::between && operands[1]->kind == TermKind::value &&
                            operands[2]->kind == TermKind::value;
    return has_bounds ? fault_in_bounds(operands[1]->value, operands[2]->value) : "";
}

/// For the value of an ADD or a DELETE.
inline std::string fault_in_change(std::string_view section, const Json& value) {
    constexpr std::array<std::string_view, 7> spelled{"STRING", "NUMBER", "BINARY", "BOOLEAN", "NULL", "LIST", "MAP"};
    if (is_set_value(value) || (section == "ADD" && is_number_value(value))) return {};
    return fmt::format("Incorrect operand type for operator or function; operator: {}, operand type: {}", section,
                       spelled.at(index_in(type_names, type_name_of(value)).value_or(0)));
}

}  // namespace weir::detail::dynamo
