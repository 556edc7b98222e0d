#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/tokens.hpp>

// The grammar of every expression. What the words mean is left to meaning.hpp, so a syntax error is reported first.

namespace weir::detail::dynamo {

/// A piece of an expression. It points into the text.
struct Syntax {
    enum class Form : std::uint8_t { path, value, call, sum, test, logic, action };

    Form form = Form::path;
    std::string_view word{};  ///< The placeholder or the function; an operator or a section in capitals.
    std::vector<Syntax> parts{};
    std::vector<std::string_view> steps{};  ///< Of a path: names, placeholders, and the digits of positions.
    bool in_parentheses = false;
};

/// Reads one expression with one of its three public functions.
class Parser {
public:
    static constexpr std::size_t nesting_max = 120;
    static constexpr std::size_t operators_max = 300;

    Parser(std::string_view member, std::string_view text) : in_{member, text} {}

    /// A condition, a filter or a key condition.
    Syntax condition() { return finished(disjunction(false)); }

    /// The paths.
    std::vector<Syntax> projection() {
        std::vector<Syntax> paths{path()};
        while (in_.accept(",")) paths.push_back(path());
        return finished(std::move(paths));
    }

    /// The actions, each with its path and then any operand.
    std::vector<Syntax> update() {
        std::vector<Syntax> actions;
        do {
            const std::string_view section = accept_any({"SET", "REMOVE", "ADD", "DELETE"});
            if (section.empty()) in_.fail_here();
            const bool is_repeat =
                std::any_of(actions.begin(), actions.end(), [&](const Syntax& other) { return other.word == section; });
            do {
                actions.push_back(action(section));
            } while (in_.accept(","));
            if (is_repeat) {
                in_.fail(fmt::format("The \"{}\" section can only be used once in an update expression;", section));
            }
        } while (!in_.peek().empty());
        return finished(std::move(actions));
    }

private:
    using Form = Syntax::Form;

    template <class Result>
    Result finished(Result result) const {
        if (!in_.peek().empty()) in_.fail_here();
        if (operators_ > operators_max) {
            in_.fail(fmt::format("The expression contains too many operators; operator count: {}", operators_));
        }
        return result;
    }

    std::string_view accept_any(std::initializer_list<std::string_view> words) {
        for (const std::string_view word : words) {
            if (in_.accept(word)) return word;
        }
        return {};
    }

    /// Every recursion of the grammar passes through here.
    template <class Read>
    Syntax nested(const Read& read) {
        if (++depth_ > nesting_max) in_.fail("The expression has too many nesting levels;");
        Syntax inner = read();
        --depth_;
        return inner;
    }

    /// After an opening parenthesis.
    template <class Read>
    Syntax enclosed(const Read& read) {
        Syntax inner = nested(read);
        in_.expect(")");
        if (std::exchange(inner.in_parentheses, true)) in_.fail("The expression has redundant parentheses;");
        return inner;
    }

    Syntax applied(Form form, std::string_view word, Syntax first) {
        ++operators_;
        Syntax whole{form, word};
        whole.parts.push_back(std::move(first));
        return whole;
    }

    template <class Read>
    Syntax chain(std::string_view word, Syntax first, const Read& next) {
        if (!in_.at(word)) return first;
        Syntax whole = applied(Form::logic, word, std::move(first));
        while (in_.accept(word)) whole.parts.push_back(next());
        operators_ += whole.parts.size() - 2;
        return whole;
    }

    /// Just inside a parenthesis it is not yet known whether a condition follows, or an operand that is `alone`.
    Syntax disjunction(bool alone) {
        return chain("OR", conjunction(alone), [&] { return conjunction(false); });
    }

    Syntax conjunction(bool alone) {
        return chain("AND", negation(alone), [&] { return negation(false); });
    }

    Syntax negation(bool alone) {
        if (!in_.accept("NOT")) return test(alone);
        return applied(Form::logic, "NOT", nested([&] { return negation(false); }));
    }

    Syntax test(bool alone) {
        Syntax left = in_.accept("(") ? enclosed([&] { return disjunction(true); }) : operand();
        if (left.form == Form::test || left.form == Form::logic) return left;
        const std::string_view word = accept_any({"=", "<>", "<", "<=", ">", ">=", "BETWEEN", "IN"});
        if (word.empty() && left.form != Form::call && !(alone && in_.at(")"))) in_.fail_here();
        if (word.empty()) return left;
        Syntax whole = applied(Form::test, word, std::move(left));
        if (word == "IN") return with_arguments(std::move(whole));
        whole.parts.push_back(operand());
        if (word != "BETWEEN") return whole;
        in_.expect("AND");
        whole.parts.push_back(operand());
        return whole;
    }

    Syntax with_arguments(Syntax whole) {
        in_.expect("(");
        do {
            whole.parts.push_back(nested([&] { return operand(); }));
        } while (in_.accept(","));
        in_.expect(")");
        return whole;
    }

    Syntax action(std::string_view section) {
        Syntax whole{Form::action, section, {path()}};
        if (section == "SET") in_.expect("=");
        if (section != "REMOVE") whole.parts.push_back(section == "SET" ? sum() : value());
        return whole;
    }

    /// It has at most two terms.
    Syntax sum() {
        Syntax left = in_.accept("(") ? enclosed([&] { return sum(); }) : operand();
        const std::string_view sign = left.form == Form::sum ? "" : accept_any({"+", "-"});
        if (sign.empty()) return left;
        Syntax whole = applied(Form::sum, sign, std::move(left));
        whole.parts.push_back(operand());
        return whole;
    }

    Syntax operand() {
        if (in_.accept("(")) return enclosed([&] { return operand(); });
        if (in_.peek().starts_with(':')) return value();
        Syntax named = path();
        if (named.steps.size() > 1 || named.steps.front().starts_with('#') || !in_.at("(")) return named;
        ++operators_;
        return with_arguments({Form::call, named.steps.front()});
    }

    Syntax value() {
        if (!is_placeholder(in_.peek(), ':')) in_.fail_here();
        return {Form::value, in_.take()};
    }

    std::string_view name() {
        static constexpr std::array<std::string_view, 8> keywords{"AND", "OR",  "NOT", "BETWEEN",
                                                                  "IN",  "SET", "ADD", "DELETE"};
        const std::string_view word = in_.peek();
        const bool is_keyword = std::any_of(keywords.begin(), keywords.end(), [&](auto key) { return in_.at(key); });
        if (word.empty() || is_keyword || !(is_letter(word.front()) || is_placeholder(word, '#'))) in_.fail_here();
        return in_.take();
    }

    Syntax path() {
        Syntax whole{.steps = {name()}};
        while (in_.at(".") || in_.at("[")) {
            if (in_.take() == ".") {
                whole.steps.push_back(name());
                continue;
            }
            if (!is_digits(in_.peek())) in_.fail_here();
            whole.steps.push_back(in_.take());
            in_.expect("]");
        }
        return whole;
    }

    Tokens in_;
    std::size_t depth_ = 0;
    std::size_t operators_ = 0;
};

}  // namespace weir::detail::dynamo
