#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/operand_rules.hpp>
#include <weir/dynamodb/detail/parser.hpp>
#include <weir/dynamodb/detail/placeholders.hpp>

namespace weir::detail::dynamo {

/// Turns the expression in one member of a request into the library's values. It needs no database.
class Meaning {
public:
    Meaning(std::string_view member, Placeholders& placeholders) : member_{member}, placeholders_{placeholders} {}

    Condition condition(std::string_view text) { return Condition{test(Parser{member_, text}.condition())}; }

    ItemProjection projection(std::string_view text) {
        std::vector<AttributePath> paths;
        for (const Syntax& piece : Parser{member_, text}.projection()) paths.push_back(path(piece));
        require_apart(paths);
        return ItemProjection(std::move(paths));
    }

    Update update(std::string_view text) {
        in_update_ = true;
        Update update;
        std::vector<AttributePath> paths;
        for (const Syntax& action : Parser{member_, text}.update()) {
            const Attribute target{paths.emplace_back(path(action.parts.front()))};
            if (action.word == "REMOVE") {
                update.remove(target);
            } else if (action.word == "SET") {
                update.set(target, Operand::of(operand(action.parts.back())));
            } else {
                const TermPtr given = operand(action.parts.back());
                check(fault_in_change(action.word, given->value));
                action.word == "ADD" ? update.add(target, given->value) : update.discard(target, given->value);
            }
        }
        require_apart(paths);
        return update;
    }

private:
    using Form = Syntax::Form;

    [[noreturn]] void fail(std::string_view why) const { throw bad_expression(member_, why); }

    void check(const std::string& fault) const {
        if (!fault.empty()) fail(fault);
    }

    static std::string shown(const AttributePath& path) {
        std::string text;
        for (const PathStep& step : path) {
            text += text.empty() ? "" : ", ";
            const auto* name = std::get_if<std::string>(&step);
            text +=
                name != nullptr ? std::string{cut_text(*name, 255)} : fmt::format("[{}]", std::get<std::size_t>(step));
        }
        return text;
    }

    void require_apart(const std::vector<AttributePath>& paths) const {
        const auto clash = find_clash(paths);
        if (!clash) return;
        fail(fmt::format(
            "Two document paths {} with each other; must remove or rewrite one of these paths; path one: [{}], "
            "path two: [{}]",
            clash->overlaps ? "overlap" : "conflict", shown(paths[clash->first]), shown(paths[clash->second])));
    }

    PathStep step(std::string_view word) {
        if (is_digits(word)) {
            const auto position = parse_digits(word);
            if (position && std::in_range<std::int32_t>(*position)) return static_cast<std::size_t>(*position);
            fail(fmt::format("List index is not within the allowable range; index: [{}]", word));
        }
        if (is_reserved_word(word))
            fail(fmt::format("Attribute name is a reserved keyword; reserved keyword: {}", word));
        if (!word.starts_with('#')) return std::string{word};
        if (const TermPtr name = placeholders_.use(word)) return text_of(name->value);
        fail(fmt::format("An expression attribute name used in the document path is not defined; attribute name: {}",
                         word));
    }

    AttributePath path(const Syntax& piece) {
        if (piece.steps.size() > attribute_depth_max) {
            fail(fmt::format("The document path has too many nesting levels; nesting levels: {}", piece.steps.size()));
        }
        AttributePath steps;
        for (const std::string_view word : piece.steps) steps.push_back(step(word));
        return steps;
    }

    /// The operator or function, if it may stand where a test is wanted, or else where an operand is.
    [[nodiscard]] const Operator& operator_of(const Syntax& piece, bool as_test) const {
        const Operator* found = operator_named(piece.word);
        if (found == nullptr) fail(fmt::format("Invalid function name; function: {}", piece.word));
        const bool is_for_updates = found->kind > TermKind::size && found->kind < TermKind::equal;
        if (is_for_updates != in_update_) {
            fail(fmt::format("The function is not allowed in {} expression; function: {}",
                             in_update_ ? "an update" : "a condition", piece.word));
        }
        if ((found->kind >= TermKind::equal) != as_test) {
            fail(fmt::format("The function is not allowed to be used this way in an expression; function: {}",
                             piece.word));
        }
        return *found;
    }

    TermPtr applied(const Syntax& piece, bool as_test) {
        const Operator& applies = operator_of(piece, as_test);
        std::vector<TermPtr> operands;
        for (const Syntax& part : piece.parts)
            operands.push_back(piece.form == Form::logic ? test(part) : operand(part));
        check(fault_in_operands(applies, operands));
        if (piece.form == Form::test || (as_test && piece.form == Form::call)) {
            const Term& first = *operands.front();
            const auto repeats = [&](const TermPtr& other) { return other->path == first.path; };
            if (first.kind == TermKind::path && std::any_of(operands.begin() + 1, operands.end(), repeats)) {
                fail(fmt::format(
                    "The first operand must be distinct from the remaining operands for this operator or function; "
                    "operator: {}, first operand: [{}]",
                    piece.word, shown(first.path)));
            }
        }
        return make_term(applies.kind, std::move(operands));
    }

    TermPtr test(const Syntax& piece) { return applied(piece, true); }

    TermPtr operand(const Syntax& piece) {
        if (piece.form == Form::path) return Attribute{path(piece)}.term();
        if (piece.form != Form::value) return applied(piece, false);
        if (TermPtr value = placeholders_.use(piece.word)) return value;
        fail(fmt::format("An expression attribute value used in expression is not defined; attribute value: {}",
                         piece.word));
    }

    std::string_view member_;
    Placeholders& placeholders_;
    bool in_update_ = false;
};

}  // namespace weir::detail::dynamo
