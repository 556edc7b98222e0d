#pragma once

// Rules with the right signatures and one flaw each.

#include <weir/core/rules.hpp>

namespace weir::test::wrong {

using Expected = std::optional<std::int64_t>;
using Verdict = Allocation::Verdict;

struct WrapsAround {
    static constexpr Allocation allocate(std::int64_t head, std::int64_t count, Expected expected) {
        const Allocation right = DenseAllocator::allocate(head, count, expected);
        return right.verdict == Verdict::exhausted ? Allocation{Verdict::granted, count} : right;
    }
};

struct Overflows {
    static constexpr Allocation allocate(std::int64_t head, std::int64_t count, Expected expected) {
        const auto plus = [&](std::int64_t step) {
            return static_cast<std::int64_t>(static_cast<std::uint64_t>(head) + static_cast<std::uint64_t>(step));
        };
        if (expected && *expected != plus(1)) return {Verdict::conflict, head};
        return {Verdict::granted, plus(count)};
    }
};

struct MovesHeadOnRefusal {
    static constexpr Allocation allocate(std::int64_t head, std::int64_t count, Expected expected) {
        const Allocation right = DenseAllocator::allocate(head, count, expected);
        return right.verdict == Verdict::conflict ? Allocation{Verdict::conflict, head + count} : right;
    }
};

struct IgnoresExpected {
    static constexpr Allocation allocate(std::int64_t head, std::int64_t count, Expected /*expected*/) {
        return DenseAllocator::allocate(head, count, {});
    }
};

struct IgnoresCount {
    static constexpr Allocation allocate(std::int64_t head, std::int64_t /*count*/, Expected expected) {
        return DenseAllocator::allocate(head, 1, expected);
    }
};

template <std::int64_t Shift>
struct ShiftsCursor : BoundedPager {
    static constexpr Expected next_after(std::int64_t last, std::int64_t head) {
        return last >= head ? Expected{} : Expected{last + Shift};
    }
};
using SkipsAtEdge = ShiftsCursor<1>;
using RepeatsAtEdge = ShiftsCursor<-1>;

struct DropsLastEntry : BoundedPager {
    static constexpr Expected next_after(std::int64_t last, std::int64_t head) {
        return BoundedPager::next_after(last, head - 1);
    }
};

struct StallsOnLargeEntry : BoundedPager {
    static constexpr bool admits(PageSize limit, PageSize fill, std::size_t bytes) {
        return fill.entries < limit.entries && fill.bytes + bytes <= limit.bytes;
    }
};

struct IgnoresByteLimit : BoundedPager {
    static constexpr bool admits(PageSize limit, PageSize fill, std::size_t /*bytes*/) {
        return fill.entries < limit.entries;
    }
};

template <std::string_view StreamIdentity::* Part>
struct Ignores {
    static constexpr bool owns(StreamIdentity named, StreamIdentity of_shard) {
        named.*Part = of_shard.*Part;
        return ExactOwnership::owns(named, of_shard);
    }
};
using IgnoresAccount = Ignores<&StreamIdentity::account>;
using IgnoresTable = Ignores<&StreamIdentity::table>;
using IgnoresLabel = Ignores<&StreamIdentity::label>;

struct MatchesByPrefix {
    static constexpr bool owns(StreamIdentity named, StreamIdentity of_shard) {
        of_shard.table = of_shard.table.substr(0, named.table.size());
        return ExactOwnership::owns(named, of_shard);
    }
};

struct OwnsNothing {
    static constexpr bool owns(StreamIdentity /*named*/, StreamIdentity /*of_shard*/) { return false; }
};

/// Right, but its laws cannot be run by the compiler.
struct NotConstexpr {
    static bool owns(StreamIdentity named, StreamIdentity of_shard) { return ExactOwnership::owns(named, of_shard); }
};

}  // namespace weir::test::wrong
