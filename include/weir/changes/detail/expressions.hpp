#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/terms.hpp>
#include <weir/changes/projection.hpp>
#include <weir/changes/update.hpp>
#include <weir/core/detail/linkage.hpp>

// How conditions, updates and projections are built. Each is checked as it grows, so none that exists is unbounded.

namespace weir {

WEIR_INLINE detail::TermPtr detail::value_term(const Json& value) {
    validate_json(value, item_depth_max);
    Term term{.kind = TermKind::value, .value = value};
    canonicalize_value(term.value);
    return shared_term(std::move(term));
}

WEIR_INLINE detail::TermPtr detail::make_term(TermKind kind, std::vector<TermPtr> operands) {
    Term term{.kind = kind, .operands = std::move(operands)};
    term.computes = kind == TermKind::plus || kind == TermKind::minus || kind == TermKind::followed_by;
    for (const TermPtr& operand : term.operands) {
        require(operand != nullptr, "an operand was moved from");
        term.depth = std::max(term.depth, operand->depth + 1);
        term.count += operand->count;
        term.computes = term.computes || operand->computes;
    }
    require(!term.computes || kind < TermKind::equal, "a condition cannot add, subtract or join lists");
    require_within(term.depth, term_depth_max, "levels in an expression");
    require_within(term.count, terms_max, "terms in an expression");
    return shared_term(std::move(term));
}

WEIR_INLINE Condition::operator ItemCondition() const { return {.where = *this}; }

WEIR_INLINE Condition Condition::of(detail::TermKind kind, const std::vector<Condition>& parts) {
    std::vector<detail::TermPtr> operands;
    for (const Condition& part : parts) {
        const detail::TermPtr term = part.empty() ? detail::shared_term({}) : part.term_;
        // A long chain of one operator stays one level deep.
        if (term->kind == kind && kind != detail::TermKind::negation) {
            operands.insert(operands.end(), term->operands.begin(), term->operands.end());
        } else {
            operands.push_back(term);
        }
    }
    return Condition{detail::make_term(kind, std::move(operands))};
}

WEIR_INLINE Operand Operand::with(Kind kind, const std::vector<Operand>& others) const {
    std::vector<detail::TermPtr> operands{term_};
    for (const Operand& other : others) operands.push_back(other.term_);
    return of(detail::make_term(kind, std::move(operands)));
}

WEIR_INLINE Attribute::Attribute(AttributePath path)
    : Operand{std::in_place, detail::shared_term({.kind = Kind::path, .path = std::move(path)})} {
    detail::validate_path(term()->path);
}

WEIR_INLINE const AttributePath& Attribute::path() const { return term()->path; }

WEIR_INLINE Attribute Attribute::operator[](std::string name) const {
    AttributePath longer = path();
    longer.emplace_back(std::move(name));
    return Attribute{std::move(longer)};
}

WEIR_INLINE Attribute Attribute::operator[](std::size_t position) const {
    AttributePath longer = path();
    longer.emplace_back(position);
    return Attribute{std::move(longer)};
}

WEIR_INLINE Condition Attribute::has_type(AttributeType type) const {
    detail::require(type <= AttributeType::binary_set, "an attribute's type is unknown");
    return test(Kind::has_type, {std::string{detail::type_names.at(static_cast<std::size_t>(type))}});
}

WEIR_INLINE Update& Update::set(const Attribute& target, const Operand& value) {
    actions_.push_back({detail::UpdateAction::Kind::set, target.path(), value.term()});
    return *this;
}

WEIR_INLINE Update& Update::remove(const Attribute& target) {
    actions_.push_back({detail::UpdateAction::Kind::remove, target.path()});
    return *this;
}

WEIR_INLINE Update& Update::add(const Attribute& target, const Json& value) {
    actions_.push_back({detail::UpdateAction::Kind::add, target.path(), detail::value_term(value)});
    return *this;
}

WEIR_INLINE Update& Update::discard(const Attribute& target, const Json& members) {
    actions_.push_back({detail::UpdateAction::Kind::discard, target.path(), detail::value_term(members)});
    return *this;
}

WEIR_INLINE Update& Update::nest_at_most(std::size_t levels) {
    levels_max_ = levels;
    return *this;
}

WEIR_INLINE Update::operator ItemUpdate() const { return {.actions = *this}; }

WEIR_INLINE ItemProjection::ItemProjection(std::vector<AttributePath> paths) : paths_{std::move(paths)} {
    for (const AttributePath& path : paths_) detail::validate_path(path);
    detail::require(!detail::find_clash(paths_), "two paths of a projection overlap or conflict");
    std::sort(paths_.begin(), paths_.end());
}

WEIR_INLINE ItemProjection::ItemProjection(std::initializer_list<Attribute> attributes) {
    std::vector<AttributePath> paths;
    for (const Attribute& attribute : attributes) paths.push_back(attribute.path());
    *this = ItemProjection(std::move(paths));
}

WEIR_INLINE Json ItemProjection::of(Json item) const {
    return empty() || !item.is_object() ? std::move(item) : detail::take_paths(item, paths_);
}

}  // namespace weir
