#pragma once

#include <cstdint>
#include <optional>

#include <weir/core/detail/checks.hpp>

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

}  // namespace weir
