#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <weir/core/limits.hpp>

namespace weir {

/// An allocator's answer.
struct Allocation {
    enum class Verdict : std::uint8_t { granted, conflict, exhausted };

    Verdict verdict = Verdict::granted;
    std::int64_t head = 0;  ///< The head afterwards. The numbers granted end here.

    bool operator==(const Allocation&) const = default;
};

/// Hands out 1, 2, 3 and never wraps. Exhaustion is tested before `expected`, the number that the first entry must get.
struct DenseAllocator {
    static constexpr Allocation allocate(std::int64_t head, std::int64_t count, std::optional<std::int64_t> expected) {
        if (count > detail::seq_max - head) return {Allocation::Verdict::exhausted, head};
        if (expected && *expected != head + 1) return {Allocation::Verdict::conflict, head};
        return {Allocation::Verdict::granted, head + count};
    }
};

namespace detail {

using Allocate = Allocation (*)(std::int64_t head, std::int64_t count, std::optional<std::int64_t> expected);

template <class Allocator>
constexpr bool obeys_allocator_laws() {
    using enum Allocation::Verdict;
    const auto gives = [](std::int64_t head, std::int64_t count, std::optional<std::int64_t> expected,
                          Allocation answer) { return Allocator::allocate(head, count, expected) == answer; };
    for (const std::int64_t head : {std::int64_t{0}, std::int64_t{1}, std::int64_t{1} << 32U, seq_max - 3}) {
        for (const std::int64_t count : {1, 3}) {
            if (!gives(head, count, {}, {granted, head + count})) return false;
            if (!gives(head, count, head + 1, {granted, head + count})) return false;
            for (const std::int64_t wrong : {std::int64_t{-1}, std::int64_t{0}, head, head + 2}) {
                if (!gives(head, count, wrong, {conflict, head})) return false;
            }
        }
    }
    return gives(seq_max, 1, {}, {exhausted, seq_max}) && gives(seq_max, 1, 1, {exhausted, seq_max}) &&
           gives(seq_max - 2, 3, seq_max - 1, {exhausted, seq_max - 2});
}

}  // namespace detail

/// Numbers entries densely, moves no head on refusal and does not wrap. The laws are run at compile time.
template <class Allocator>
concept SequenceAllocator = requires(std::int64_t number, std::optional<std::int64_t> expected) {
    { Allocator::allocate(number, number, expected) } -> std::same_as<Allocation>;
    requires std::bool_constant<detail::obeys_allocator_laws<Allocator>()>::value;
};

}  // namespace weir
