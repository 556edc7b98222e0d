#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weir/core/detail/text.hpp>
#include <weir/dynamodb/detail/fault.hpp>
#include <weir/dynamodb/detail/reserved_words.hpp>

namespace weir::detail::dynamo {

constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

/// `#name` or `:value`, by its sigil.
inline bool is_placeholder(std::string_view word, char sigil) {
    return word.size() > 1 && word.front() == sigil && std::all_of(word.begin() + 1, word.end(), is_word_part);
}

/// A refusal of the expression in a request's member, such as "FilterExpression".
inline Fault bad_expression(std::string_view member, std::string_view why) {
    return validation(fmt::format("Invalid {}: {}", member, why));
}

/// One expression, a token at a time. The text must outlive the tokens.
class Tokens {
public:
    static constexpr std::size_t bytes_max = 4'096;

    Tokens(std::string_view member, std::string_view text) : member_{member}, text_{text}, token_{text.substr(0, 0)} {
        if (text.size() > bytes_max) {
            fail(
                fmt::format("Expression size has exceeded the maximum allowed size; expression size: {}", text.size()));
        }
        if (text.empty()) fail("The expression can not be empty;");
        token_ = after(token_);
        previous_ = token_;
    }

    /// Empty at the end.
    [[nodiscard]] std::string_view peek() const { return token_; }

    std::string_view take() { return previous_ = std::exchange(token_, after(token_)); }

    /// A keyword is given in capitals, and may stand in any case.
    [[nodiscard]] bool at(std::string_view wanted) const {
        return token_.size() == wanted.size() && in_capitals(token_) == wanted;
    }

    bool accept(std::string_view wanted) {
        if (!at(wanted)) return false;
        take();
        return true;
    }

    void expect(std::string_view wanted) {
        if (!accept(wanted)) fail_here();
    }

    [[noreturn]] void fail(std::string_view why) const { throw bad_expression(member_, why); }

    [[noreturn]] void fail_here() const {
        const std::string_view next = after(token_);
        std::string_view near = text_.substr(start_of(previous_), start_of(next) + next.size() - start_of(previous_));
        near = near.substr(0, near.find_last_not_of(blanks) + 1);
        fail(fmt::format(R"(Syntax error; token: "{}", near: "{}")", token_.empty() ? "<EOF>" : token_, near));
    }

private:
    static constexpr std::string_view blanks = " \t\r\n";

    [[nodiscard]] std::size_t start_of(std::string_view token) const {
        return static_cast<std::size_t>(token.data() - text_.data());
    }

    [[nodiscard]] std::string_view after(std::string_view token) const {
        std::string_view rest = text_.substr(start_of(token) + token.size());
        rest.remove_prefix(std::min(rest.find_first_not_of(blanks), rest.size()));
        if (rest.empty()) return rest;
        if (rest.starts_with("<>") || rest.starts_with("<=") || rest.starts_with(">=")) return rest.substr(0, 2);
        const char first = rest.front();
        if (!is_letter(first) && !is_digit(first) && first != '#' && first != ':') {
            return rest.substr(0, std::max<std::size_t>(utf8_length(rest), 1));
        }
        std::size_t size = 1;
        while (size < rest.size() && (is_digit(first) ? is_digit(rest[size]) : is_word_part(rest[size]))) ++size;
        return rest.substr(0, size);
    }

    std::string_view member_;
    std::string_view text_;
    std::string_view token_;
    std::string_view previous_;
};

}  // namespace weir::detail::dynamo
