#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/options.hpp>
#include <weir/core/detail/text.hpp>
#include <weir/dynamodb/detail/attributes.hpp>

// Update and condition expressions over top-level attributes. Nothing here needs a database.

namespace weir::detail::dynamo {

/// A request's `#name` and `:value` placeholders, each of which must be used.
class Placeholders {
public:
    Placeholders() = default;

    explicit Placeholders(const Members& request) {
        if (const Json* names = request.find("ExpressionAttributeNames")) names_ = map_of(*names);
        if (const Json* values = request.find("ExpressionAttributeValues")) values_ = map_of(*values);
    }

    /// Null if it is not defined.
    const Json* use(std::string_view placeholder) {
        const Json::object_t& defined = placeholder.starts_with('#') ? names_ : values_;
        const auto found = defined.find(*used_.emplace(placeholder).first);
        return found == defined.end() ? nullptr : &found->second;
    }

    void require_all_used() const {
        require_used(names_, '#', "ExpressionAttributeNames");
        require_used(values_, ':', "ExpressionAttributeValues");
    }

private:
    void require_used(const Json::object_t& defined, char sigil, std::string_view member) const {
        for (const auto& [key, value] : defined) {
            if (key.starts_with(sigil) && used_.contains(key)) continue;
            throw validation(
                fmt::format("Value provided in {} unused in expressions: keys: {{{}}}", member, cut_text(key, 255)));
        }
    }

    Json::object_t names_;
    Json::object_t values_;
    std::set<std::string> used_;
};

/// Reads one expression, a token at a time.
class ExpressionReader {
public:
    ExpressionReader(std::string_view member, std::string_view text, Placeholders& placeholders)
        : member_{member}, rest_{text}, placeholders_{placeholders} {
        if (text.size() > 4'096) fail("Expression size has exceeded the maximum allowed size");
        advance();
        if (done()) fail("The expression can not be empty;");
    }

    [[nodiscard]] bool done() const { return token_.empty(); }
    [[nodiscard]] bool at_value() const { return token_.starts_with(':'); }

    /// Takes the token if it is this one. A keyword, which is given in capitals, may be in any case.
    bool accept(std::string_view wanted) {
        const auto same = [](char given, char want) {
            return given == want || (want >= 'A' && want <= 'Z' && given == want - 'A' + 'a');
        };
        if (!std::equal(token_.begin(), token_.end(), wanted.begin(), wanted.end(), same)) return false;
        advance();
        return true;
    }

    void expect(std::string_view wanted) {
        if (!accept(wanted)) fail_here();
    }

    std::string attribute() {
        if (done() || is_digit(token_.front()) || !(token_.front() == '#' || is_word(token_.front()))) fail_here();
        const std::string_view word = advance();
        if (token_ == "." || token_ == "[") fail("A nested document path is not supported");
        if (token_ == "(") fail(fmt::format("The function {} is not supported here", word));
        if (word.front() != '#') return std::string{word};
        if (const Json* name = placeholders_.use(word)) return text_of(*name);
        fail(fmt::format("An expression attribute name used in the document path is not defined; attribute name: {}",
                         word));
    }

    Json value() {
        if (!at_value()) {
            attribute();
            fail("An attribute as an operand is not supported; use a :value, or ADD for a sum");
        }
        const std::string_view word = advance();
        if (const Json* typed = placeholders_.use(word)) return value_from_wire(*typed);
        fail(fmt::format("An expression attribute value used in expression is not defined; attribute value: {}", word));
    }

    [[noreturn]] void fail(std::string_view why) const {
        throw validation(fmt::format("Invalid {}: {}", member_, why));
    }

    [[noreturn]] void fail_here() const {
        fail(fmt::format("Syntax error, or syntax that is not supported; token: \"{}\"", done() ? "<EOF>" : token_));
    }

private:
    static bool is_word(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

    /// Returns the token that it leaves.
    std::string_view advance() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        std::size_t size = rest_.empty() ? 0 : std::max<std::size_t>(utf8_length(rest_), 1);
        if (size == 1 && (is_word(rest_.front()) || rest_.front() == '#' || rest_.front() == ':')) {
            while (size < rest_.size() && is_word(rest_[size])) ++size;
        }
        const std::string_view left = std::exchange(token_, rest_.substr(0, size));
        rest_.remove_prefix(size);
        return left;
    }

    std::string_view member_;
    std::string_view rest_;
    std::string_view token_;
    Placeholders& placeholders_;
};

inline void read_assignment(ExpressionReader& in, const std::string& name, ItemUpdate& update) {
    in.expect("=");
    if (!in.accept("if_not_exists")) {
        update.set[name] = in.value();
        return;
    }
    in.expect("(");
    if (in.attribute() != name) in.fail("if_not_exists of another attribute is not supported");
    in.expect(",");
    update.set_if_absent[name] = in.value();
    in.expect(")");
}

/// `SET a = :v, b = if_not_exists(b, :v)`, `REMOVE a`, `ADD a :v` and `DELETE a :v`, each section at most once.
inline ItemUpdate parse_update_expression(std::string_view text, Placeholders& placeholders) {
    ExpressionReader in{"UpdateExpression", text, placeholders};
    ItemUpdate update;
    std::set<std::string_view> sections;
    std::set<std::string> named;
    while (!in.done()) {
        std::string_view section;
        for (const std::string_view keyword : {"SET", "REMOVE", "ADD", "DELETE"}) {
            if (section.empty() && in.accept(keyword)) section = keyword;
        }
        if (section.empty()) in.fail_here();
        if (!sections.insert(section).second) {
            in.fail(fmt::format("The \"{}\" section can only be used once in an update expression;", section));
        }
        do {
            const std::string name = in.attribute();
            if (!named.insert(name).second) in.fail("Two document paths overlap with each other");
            if (section == "SET") {
                read_assignment(in, name, update);
            } else if (section == "REMOVE") {
                update.remove.push_back(name);
            } else {
                (section == "ADD" ? update.add : update.discard)[name] = in.value();
            }
        } while (in.accept(","));
    }
    return update;
}

inline void read_test(ExpressionReader& in, ItemCondition& condition) {
    const bool wants_present = in.accept("attribute_exists");
    if (wants_present || in.accept("attribute_not_exists")) {
        in.expect("(");
        (wants_present ? condition.present : condition.absent).push_back(in.attribute());
        in.expect(")");
        return;
    }
    if (in.accept("NOT")) in.fail("NOT is not supported");
    const std::string name = in.attribute();
    in.expect("=");
    if (condition.equals.contains(name)) in.fail("Comparing one attribute twice is not supported");
    condition.equals[name] = in.value();
}

/// `attribute_exists(a)`, `attribute_not_exists(a)` and `a = :v`, joined by AND. Parentheses then change nothing.
inline ItemCondition parse_condition_expression(std::string_view text, Placeholders& placeholders) {
    ExpressionReader in{"ConditionExpression", text, placeholders};
    ItemCondition condition;
    int open = 0;
    do {
        while (in.accept("(")) ++open;
        read_test(in, condition);
        while (open > 0 && in.accept(")")) --open;
    } while (in.accept("AND"));
    if (open > 0 || !in.done()) in.fail_here();
    return condition;
}

/// The older form of an update.
inline ItemUpdate parse_attribute_updates(const Json& updates) {
    ItemUpdate update;
    for (const auto& [name, given] : map_of(updates)) {
        const Members change{given, {"Action", "Value"}};
        const std::string action = change.choice("Action", {"PUT", "ADD", "DELETE"});
        if (const Json* value = change.find("Value")) {
            Json& target = action == "DELETE" ? update.discard : (action == "ADD" ? update.add : update.set);
            target[name] = value_from_wire(*value);
        } else if (action == "DELETE") {
            update.remove.push_back(name);
        } else {
            throw invalid("Only DELETE action is allowed when no attribute value is specified");
        }
    }
    return update;
}

/// What a write request says about an item's attributes.
struct ItemActions {
    ItemUpdate update{};
    ItemOptions options{};
};

inline ItemActions parse_item_actions(const Members& request) {
    static_cast<void>(request.choice("ReturnValuesOnConditionCheckFailure", {"NONE"}));
    Placeholders placeholders{request};
    ItemActions actions;
    if (const Json* updates = request.find("AttributeUpdates")) {
        if (request.has("UpdateExpression") || request.has("ConditionExpression")) {
            throw validation("Can not use both expression and non-expression parameters in the same request");
        }
        actions.update = parse_attribute_updates(*updates);
    }
    if (const auto text = request.text("UpdateExpression"))
        actions.update = parse_update_expression(*text, placeholders);
    if (const auto text = request.text("ConditionExpression")) {
        actions.options.condition = parse_condition_expression(*text, placeholders);
    }
    placeholders.require_all_used();
    return actions;
}

}  // namespace weir::detail::dynamo
