#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/micros.hpp>

namespace weir::detail {

/// A refusal that a caller can tell from others, by its detail `rule`.
inline Error broken_rule(std::string_view rule, std::string_view message) {
    return Error{Errc::invalid_argument, std::string{message}, {{"rule", std::string{rule}}}};
}

inline void require_rule(bool holds, std::string_view rule, std::string_view message) {
    if (!holds) throw broken_rule(rule, message);
}

inline void require_rule_within(std::string_view rule, std::size_t size, std::size_t limit, std::string_view subject) {
    try {
        require_within(size, limit, subject);
    } catch (const Error& error) {
        throw error.with("rule", std::string{rule});
    }
}

/// An exact number: `digits` times ten to the `exponent`. Each value has one form, and zero has no digits.
struct Decimal {
    static constexpr std::size_t digits_max = 38;

    bool negative = false;
    std::string digits{};
    std::int64_t exponent = 0;

    bool operator==(const Decimal&) const = default;

    /// Reads any spelling, such as "-1.50" or "15E-1". The range is not checked.
    static Decimal parse(std::string_view text) {
        constexpr std::string_view malformed = "a value cannot be converted into a number";
        Decimal number{.negative = take_sign(text)};
        bool in_fraction = false;
        for (; !text.empty() && text.front() != 'e' && text.front() != 'E'; text.remove_prefix(1)) {
            if (text.front() == '.' && !std::exchange(in_fraction, true)) continue;
            require(is_digit(text.front()), malformed);
            number.digits.push_back(text.front());
            number.exponent -= in_fraction ? 1 : 0;
        }
        require(!number.digits.empty(), malformed);
        if (!text.empty()) {
            text.remove_prefix(1);
            const bool down = take_sign(text);
            require(!text.empty() && std::all_of(text.begin(), text.end(), is_digit), malformed);
            std::int64_t power = 0;
            for (const char digit : text) power = std::min<std::int64_t>((power * 10) + (digit - '0'), 1LL << 50U);
            number.exponent += down ? -power : power;
        }
        number.strip_zeros();
        return number;
    }

    /// How many digits stand before the point; negative when zeros follow it.
    [[nodiscard]] std::int64_t magnitude() const { return static_cast<std::int64_t>(digits.size()) + exponent; }

    /// Itself, unless it is past DynamoDB's precision or range.
    [[nodiscard]] Decimal checked() const {
        require_rule_within("number_digits", digits.size(), digits_max, "significant digits in a number");
        require_rule(magnitude() <= 126, "number_overflow",
                     "a number is too large: its magnitude must be below 1E+126");
        require_rule(magnitude() >= -129, "number_underflow",
                     "a number is too small: its magnitude must be at least 1E-130");
        return *this;
    }

    /// Without an exponent. Requires a value that was checked, or that came from a double.
    [[nodiscard]] std::string text() const {
        if (digits.empty()) return "0";
        std::string out = scaled_to(std::min<std::int64_t>(exponent, 0));
        if (exponent < 0) {
            const auto places = static_cast<std::size_t>(-exponent);
            if (out.size() <= places) out.insert(0, places + 1 - out.size(), '0');
            out.insert(out.size() - places, 1, '.');
        }
        if (negative) out.insert(0, 1, '-');
        return out;
    }

    /// By value.
    [[nodiscard]] std::strong_ordering compare(const Decimal& other) const {
        if (negative != other.negative) return other.negative <=> negative;
        if (digits.empty() || other.digits.empty()) return digits.size() <=> other.digits.size();
        const auto order =
            magnitude() != other.magnitude() ? magnitude() <=> other.magnitude() : digits <=> other.digits;
        return negative ? 0 <=> order : order;
    }

    /// The exact sum. It has the same requirement as `text`.
    [[nodiscard]] Decimal plus(const Decimal& other) const {
        const std::int64_t scale = std::min(exponent, other.exponent);
        Decimal sum{negative, scaled_to(scale), scale};
        std::string lesser = other.scaled_to(scale);
        const std::size_t width = std::max(sum.digits.size(), lesser.size()) + 1;
        sum.digits.insert(0, width - sum.digits.size(), '0');
        lesser.insert(0, width - lesser.size(), '0');
        if (sum.digits < lesser) {
            sum.digits.swap(lesser);
            sum.negative = other.negative;
        }
        const int sign = negative == other.negative ? 1 : -1;
        int carry = 0;
        for (std::size_t at = width; at-- > 0;) {
            const int raised = 10 + (sum.digits[at] - '0') + (sign * (lesser[at] - '0')) + carry;
            sum.digits[at] = static_cast<char>('0' + (raised % 10));
            carry = (raised / 10) - 1;
        }
        sum.strip_zeros();
        return sum;
    }

private:
    static bool take_sign(std::string_view& text) {
        const bool minus = text.starts_with('-');
        if (minus || text.starts_with('+')) text.remove_prefix(1);
        return minus;
    }

    [[nodiscard]] std::string scaled_to(std::int64_t scale) const {
        return digits + std::string(static_cast<std::size_t>(exponent - scale), '0');
    }

    void strip_zeros() {
        digits.erase(0, digits.find_first_not_of('0'));
        for (; digits.ends_with('0'); ++exponent) digits.pop_back();
        if (digits.empty()) *this = {};
    }
};

}  // namespace weir::detail
