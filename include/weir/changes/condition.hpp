#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <weir/policies/json_codec.hpp>

// Conditions on items, built from values: `attr("total") > 3 && attr("lines")[0]["sku"].exists()`.
// Each is immutable, cheap to copy and safe to share between threads. A step that would make one deeper than 256
// levels or larger than 4,096 terms throws `invalid_argument`, as does a value that no item could hold.

namespace weir {

struct ItemCondition;

/// From an item to one of its values: a top-level name, then names in maps and positions in lists.
using AttributePath = std::vector<std::variant<std::string, std::size_t>>;

/// What an attribute can hold.
enum class AttributeType : std::uint8_t {
    string,
    number,
    binary,
    boolean,
    null,
    list,
    map,
    string_set,
    number_set,
    binary_set
};

namespace detail {

/// The values are part of stored digests.
enum class TermKind : std::uint8_t {
    value = 0,
    path = 1,
    size = 2,
    or_else = 3,
    plus = 4,
    minus = 5,
    followed_by = 6,
    equal = 7,
    unequal = 8,
    less = 9,
    at_most = 10,
    greater = 11,
    at_least = 12,
    between = 13,
    in = 14,
    exists = 15,
    missing = 16,
    has_type = 17,
    begins_with = 18,
    contains = 19,
    all = 20,
    any = 21,
    negation = 22,
};

struct Term;
using TermPtr = std::shared_ptr<const Term>;

TermPtr value_term(const Json& value);
TermPtr make_term(TermKind kind, std::vector<TermPtr> operands);

}  // namespace detail

/// Something that is true or false of an item. A missing item has no attributes. The default is true of all.
class Condition {
public:
    Condition() = default;

    /// For the library's own use.
    explicit Condition(detail::TermPtr term) : term_{std::move(term)} {}
    [[nodiscard]] const detail::TermPtr& term() const { return term_; }

    /// Whether it is the default.
    [[nodiscard]] bool empty() const { return term_ == nullptr; }

    /// So that it can be given wherever a write takes a condition.
    operator ItemCondition() const;  // NOLINT(google-explicit-constructor)

    friend Condition operator&&(const Condition& a, const Condition& b) { return of(detail::TermKind::all, {a, b}); }
    friend Condition operator||(const Condition& a, const Condition& b) { return of(detail::TermKind::any, {a, b}); }
    friend Condition operator!(const Condition& a) { return of(detail::TermKind::negation, {a}); }

private:
    static Condition of(detail::TermKind kind, const std::vector<Condition>& parts);

    detail::TermPtr term_;
};

/// A value, an attribute, or something computed from them. Numbers compare by value, strings and binaries by byte.
/// A comparison with a missing attribute, or between two types, is false, except that `!=` is then true.
class Operand {
public:
    /// A constant: anything that an item can hold.
    template <class Value>
        requires(!std::derived_from<Value, Operand> && std::constructible_from<Json, const Value&>)
    Operand(const Value& value) : term_{detail::value_term(value)} {}  // NOLINT(google-explicit-constructor)

    /// For the library's own use.
    static Operand of(detail::TermPtr term) { return {std::in_place, std::move(term)}; }
    [[nodiscard]] const detail::TermPtr& term() const { return term_; }

    friend Condition operator==(const Operand& a, const Operand& b) { return a.test(Kind::equal, {b}); }
    friend Condition operator!=(const Operand& a, const Operand& b) { return a.test(Kind::unequal, {b}); }
    friend Condition operator<(const Operand& a, const Operand& b) { return a.test(Kind::less, {b}); }
    friend Condition operator<=(const Operand& a, const Operand& b) { return a.test(Kind::at_most, {b}); }
    friend Condition operator>(const Operand& a, const Operand& b) { return a.test(Kind::greater, {b}); }
    friend Condition operator>=(const Operand& a, const Operand& b) { return a.test(Kind::at_least, {b}); }

    /// Both ends count.
    [[nodiscard]] Condition between(const Operand& low, const Operand& high) const {
        return test(Kind::between, {low, high});
    }

    /// It equals one of these.
    [[nodiscard]] Condition in(const std::vector<Operand>& choices) const { return test(Kind::in, choices); }

    /// A string or a binary starts so.
    [[nodiscard]] Condition begins_with(const Operand& prefix) const { return test(Kind::begins_with, {prefix}); }

    /// A string or a binary has this part, or a set or a list this member.
    [[nodiscard]] Condition contains(const Operand& part) const { return test(Kind::contains, {part}); }

    /// Exact, to 38 digits. These two and `followed_by` are for updates: a condition refuses them.
    friend Operand operator+(const Operand& a, const Operand& b) { return a.with(Kind::plus, {b}); }
    friend Operand operator-(const Operand& a, const Operand& b) { return a.with(Kind::minus, {b}); }

    /// The elements of this list, then those of another.
    [[nodiscard]] Operand followed_by(const Operand& list) const { return with(Kind::followed_by, {list}); }

protected:
    using Kind = detail::TermKind;

    Operand(std::in_place_t /*tag*/, detail::TermPtr term) : term_{std::move(term)} {}

    [[nodiscard]] Operand with(Kind kind, const std::vector<Operand>& others) const;
    [[nodiscard]] Condition test(Kind kind, const std::vector<Operand>& others) const {
        return Condition{with(kind, others).term_};
    }

private:
    detail::TermPtr term_;
};

/// The value at a path in an item, if there is one.
class Attribute : public Operand {
public:
    /// The path starts with a name, and has at most 128 steps.
    explicit Attribute(AttributePath path);

    [[nodiscard]] const AttributePath& path() const;

    /// A member of this map.
    [[nodiscard]] Attribute operator[](std::string name) const;

    /// An element of this list, counted from 0.
    [[nodiscard]] Attribute operator[](std::size_t position) const;

    [[nodiscard]] Condition exists() const { return test(Kind::exists, {}); }
    [[nodiscard]] Condition missing() const { return test(Kind::missing, {}); }
    [[nodiscard]] Condition has_type(AttributeType type) const;

    /// The members of a set, list or map, the bytes of a binary, or the UTF-16 units of a string. Others have no size.
    [[nodiscard]] Operand size() const { return with(Kind::size, {}); }

    /// Its value, or the fallback where it is missing.
    [[nodiscard]] Operand or_else(const Operand& fallback) const { return with(Kind::or_else, {fallback}); }
};

/// The top-level attribute of this name. The name is never parsed: a dot in it is a dot.
inline Attribute attr(std::string name) { return Attribute{AttributePath{std::move(name)}}; }

/// What must be true of an item, all of it, for a write to happen. A `Condition` converts to it.
struct ItemCondition {
    std::vector<std::string> present{};  ///< These three are short forms for top-level attributes.
    std::vector<std::string> absent{};
    Json equals = Json::object();
    Condition where{};
};

}  // namespace weir
