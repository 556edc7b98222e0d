#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/comparison.hpp>

// The tree behind every condition and operand, and what it says of an item.

namespace weir::detail {

inline constexpr std::size_t term_depth_max = 256;
inline constexpr std::size_t terms_max = 4'096;

struct Term {
    TermKind kind = TermKind::all;
    std::vector<TermPtr> operands{};
    AttributePath path{};
    Json value = Json();  ///< Canonical.
    std::size_t depth = 1;
    std::size_t count = 1;  ///< Of the terms that a walk visits, itself included.
    bool computes = false;  ///< It makes a new number or list somewhere, which can fail.
};

inline TermPtr shared_term(Term term) { return std::make_shared<const Term>(std::move(term)); }

/// What a term that does not compute stands for in an item; null for nothing. A size is put into `made`.
inline const Json* value_of(const Term& term, const Json& item, Json& made) {
    if (term.kind == TermKind::value) return &term.value;
    if (term.kind == TermKind::path) return value_at(item, term.path);
    const Json* first = value_of(*term.operands.front(), item, made);
    if (term.kind == TermKind::or_else) return first != nullptr ? first : value_of(*term.operands.back(), item, made);
    const auto length = first == nullptr ? std::nullopt : length_of(*first);
    if (!length) return nullptr;
    made = *length;
    return &made;
}

inline bool relation_holds(TermKind kind, const Json& left, const Json& right) {
    switch (kind) {
        case TermKind::less:
            return std::is_lt(compare_values(left, right));
        case TermKind::at_most:
            return std::is_lteq(compare_values(left, right));
        case TermKind::greater:
            return std::is_gt(compare_values(left, right));
        case TermKind::at_least:
            return std::is_gteq(compare_values(left, right));
        case TermKind::has_type:
            return right.is_string() && tagged_text(right) == type_name_of(left);
        case TermKind::begins_with:
            return value_begins_with(left, right);
        case TermKind::contains:
            return value_contains(left, right);
        default:
            return same_value(left, right);
    }
}

inline bool test_holds(const Term& test, const Json& item) {
    Json made;
    const Json* subject = value_of(*test.operands.front(), item, made);
    const auto is = [&](TermKind relation, const TermPtr& other) {
        Json other_made;
        const Json* value = value_of(*other, item, other_made);
        return subject != nullptr && value != nullptr && relation_holds(relation, *subject, *value);
    };
    const auto equals = [&](const TermPtr& other) { return is(TermKind::equal, other); };
    switch (test.kind) {
        case TermKind::exists:
            return subject != nullptr;
        case TermKind::missing:
            return subject == nullptr;
        case TermKind::unequal:
            return !equals(test.operands[1]);
        case TermKind::between:
            return is(TermKind::at_least, test.operands[1]) && is(TermKind::at_most, test.operands[2]);
        case TermKind::in:
            return std::any_of(test.operands.begin() + 1, test.operands.end(), equals);
        default:
            return is(test.kind, test.operands[1]);
    }
}

inline bool term_holds(const Term& term, const Json& item) {
    const auto part_holds = [&](const TermPtr& part) { return term_holds(*part, item); };
    if (term.kind == TermKind::all) return std::all_of(term.operands.begin(), term.operands.end(), part_holds);
    if (term.kind == TermKind::any) return std::any_of(term.operands.begin(), term.operands.end(), part_holds);
    return term.kind == TermKind::negation ? !part_holds(term.operands.front()) : test_holds(term, item);
}

/// `item` is canonical, or null when there is none.
inline bool condition_holds(const Condition& condition, const Json& item) {
    return condition.empty() || term_holds(*condition.term(), item);
}

/// Adds every path that the term reads.
inline void collect_paths(const Term& term, std::vector<AttributePath>& paths) {
    if (term.kind == TermKind::path) paths.push_back(term.path);
    for (const TermPtr& operand : term.operands) collect_paths(*operand, paths);
}

inline Json path_json(const AttributePath& path) {
    Json steps = Json::array();
    for (const PathStep& step : path) std::visit([&](const auto& part) { steps.push_back(part); }, step);
    return steps;
}

/// For digests and for the screen.
inline Json term_json(const Term& term) {
    Json parts = Json::array({static_cast<int>(term.kind)});
    if (term.kind == TermKind::value) parts.push_back(term.value);
    if (term.kind == TermKind::path) parts.push_back(path_json(term.path));
    for (const TermPtr& operand : term.operands) parts.push_back(term_json(*operand));
    return parts;
}

}  // namespace weir::detail
