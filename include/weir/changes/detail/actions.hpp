#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/terms.hpp>
#include <weir/changes/update.hpp>

// What an update's actions make of a canonical item.

namespace weir::detail {

/// The most that an update may make.
struct ItemBounds {
    std::size_t bytes = 0;
    std::size_t levels = item_depth_max;
};

/// `target` is the path that the action writes.
inline void require_operand_type(const Json& value, std::string_view wanted, const AttributePath& target) {
    const std::string_view found = type_in_words(value);
    if (found == wanted) return;
    throw broken_rule("operand_type",
                      fmt::format("the update of {} needs {}, and found {}", path_in_words(target), wanted, found));
}

/// The union or the difference of two sets of one type; none if it is empty.
inline std::optional<Json> combined_set(const Json& held, const Json& operand, bool unite) {
    const Json& left = held.front();
    const Json& right = operand.front();
    Json::array_t members;
    if (unite) {
        std::set_union(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(members));
    } else {
        std::set_difference(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(members));
    }
    if (members.empty()) return std::nullopt;
    return tagged_value(value_tag(held), std::move(members));
}

inline Json sum_of(const Json& left, const Json& right, bool subtract = false) {
    Decimal other = decimal_of(right);
    other.negative = other.negative != subtract;
    return number_value(decimal_of(left).plus(other).checked());
}

/// For a term that stands for nothing, which takes a path.
inline Error missing_operand(const Term& term, const AttributePath& target) {
    std::vector<AttributePath> read;
    collect_paths(term, read);
    const std::string source = (term.kind == TermKind::size ? "the size of " : "") + path_in_words(read.back());
    return broken_rule(
        "operand_missing",
        fmt::format("the update of {} reads {}, which the item does not have: give a default with or_else",
                    path_in_words(target), source));
}

inline Json computed_value(const Term& term, const Json& item, std::size_t bytes_max, const AttributePath& target) {
    if (!term.computes) {
        Json made;
        const Json* value = value_of(term, item, made);
        if (value == nullptr) throw missing_operand(term, target);
        return *value;
    }
    const Term& first = *term.operands.front();
    if (term.kind == TermKind::or_else) {
        return computed_value(value_at(item, first.path) != nullptr ? first : *term.operands.back(), item, bytes_max,
                              target);
    }
    Json left = computed_value(first, item, bytes_max, target);
    if (term.kind != TermKind::followed_by) {
        require_operand_type(left, "a number", target);
        const Json right = computed_value(*term.operands.back(), item, bytes_max, target);
        require_operand_type(right, "a number", target);
        return sum_of(left, right, term.kind == TermKind::minus);
    }
    // The second list has only the room that the first leaves, so nested joins cannot multiply an item in memory.
    require_operand_type(left, "a list", target);
    const std::size_t taken = value_size(left) - value_size(Json::array());
    require_item_size(taken, bytes_max);
    Json right = computed_value(*term.operands.back(), item, bytes_max - taken, target);
    require_operand_type(right, "a list", target);
    for (Json& element : right) left.push_back(std::move(element));
    return left;
}

/// What an action leaves at its path, where `held` is now.
inline std::optional<Json> outcome_of(const UpdateAction& action, const Json* held, const Json& item,
                                      std::size_t bytes_max) {
    using Kind = UpdateAction::Kind;
    if (action.kind == Kind::set) return computed_value(*action.operand, item, bytes_max, action.path);
    if (action.kind == Kind::remove || (action.kind == Kind::discard && held == nullptr)) return std::nullopt;
    const Json& operand = action.operand->value;
    if (held == nullptr) return operand;
    require_operand_type(*held, type_in_words(operand), action.path);
    if (is_set_value(operand)) return combined_set(*held, operand, action.kind == Kind::add);
    return sum_of(*held, operand);
}

inline std::size_t levels_in(const Json& value) {
    std::size_t below = 0;
    if (const Json* container = container_in(value)) {
        for (const Json& member : *container) below = std::max(below, levels_in(member));
    }
    return below + 1;
}

/// Stores a value, or removes the one that is there. Requires the map or list of the last step.
inline void put_at(Json& container, std::span<const PathStep> steps, std::optional<Json> value) {
    Json* child = child_of(container, steps.front());
    const auto* name = std::get_if<std::string>(&steps.front());
    if (steps.size() > 1) {
        // With a member more or less, a map may begin or cease to look like a tagged value.
        Json inner = std::move(*container_in(*child));
        put_at(inner, steps.subspan(1), std::move(value));
        *child = container_value(std::move(inner));
    } else if (value) {
        if (child == nullptr) child = name != nullptr ? &container[*name] : &container.emplace_back();
        *child = std::move(*value);
    } else if (name != nullptr) {
        container.erase(*name);
    } else {
        container.erase(std::get<std::size_t>(steps.front()));
    }
}

/// Requires actions in the order of their paths, which do not clash.
inline void apply_actions(Json& item, const std::vector<UpdateAction>& actions, const ItemBounds& bounds) {
    std::vector<std::pair<const AttributePath*, Json>> stored;
    std::vector<const AttributePath*> removed;
    std::size_t bytes = 0;
    for (const UpdateAction& action : actions) {
        const Json* held = value_at(item, action.path);
        std::optional<Json> outcome = outcome_of(action, held, item, bounds.bytes);
        if (parent_at(item, action.path) == nullptr) {
            throw broken_rule(
                "path",
                fmt::format("the update of {} leads into a map or a list that the item does not have: set that first",
                            path_in_words(action.path)));
        }
        if (outcome) {
            require_item_size(bytes += value_size(*outcome), bounds.bytes);
            require_rule(action.path.size() - 1 + levels_in(*outcome) <= bounds.levels, "nesting",
                         "an update would nest the item too deeply");
            stored.emplace_back(&action.path, std::move(*outcome));
        } else if (held != nullptr) {
            removed.push_back(&action.path);
        }
    }
    for (auto& [path, value] : stored) put_at(item, *path, std::move(value));
    // From the back, so that no removal moves an element that another names.
    for (std::size_t at = removed.size(); at-- > 0;) put_at(item, *removed[at], std::nullopt);
}

}  // namespace weir::detail
