#pragma once

#include <string>
#include <vector>

#include <weir/dynamodb/detail/expressions.hpp>

// Format 1 stored the digest of a transaction's conditions and updates in their short forms. What those can say is
// still said in them, so that a ClientRequestToken which is repeated across an upgrade finds its receipt.

namespace weir::detail::dynamo {

inline ItemCondition in_short_forms(const Condition& condition) {
    std::vector<TermPtr> tests;
    if (!condition.empty()) collect_conjuncts(condition.term(), tests);
    ItemCondition forms;
    for (const TermPtr& test : tests) {
        const AttributePath& path = test->operands.front()->path;
        if (path.size() != 1) return condition;
        const std::string& name = top_name(path);
        const Term& last = *test->operands.back();
        if (test->kind == TermKind::exists || test->kind == TermKind::missing) {
            (test->kind == TermKind::exists ? forms.present : forms.absent).push_back(name);
        } else if (test->kind == TermKind::equal && last.kind == TermKind::value && !forms.equals.contains(name)) {
            forms.equals[name] = last.value;
        } else {
            return condition;
        }
    }
    return forms;
}

inline ItemUpdate in_short_forms(const Update& update) {
    using Kind = UpdateAction::Kind;
    ItemUpdate forms;
    for (const auto& [kind, path, operand] : update.actions()) {
        if (path.size() != 1) return update;
        const std::string& name = top_name(path);
        if (kind == Kind::remove) {
            forms.remove.push_back(name);
            continue;
        }
        const bool if_absent = operand->kind == TermKind::or_else && operand->operands.front()->path == path;
        const Term& given = if_absent ? *operand->operands.back() : *operand;
        if (given.kind != TermKind::value) return update;
        Json& assigned = if_absent ? forms.set_if_absent : forms.set;
        Json& combined = kind == Kind::add ? forms.add : forms.discard;
        (kind == Kind::set ? assigned : combined)[name] = given.value;
    }
    return forms;
}

}  // namespace weir::detail::dynamo
