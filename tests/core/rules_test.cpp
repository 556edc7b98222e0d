#include <weir/storage/page_gauge.hpp>

#include "core/wrong_rules.hpp"
#include "support/catch.hpp"

namespace weir::test::rules {

using namespace wrong;

TEST_CASE("the shipped rules obey their laws") {
    STATIC_REQUIRE(SequenceAllocator<DenseAllocator>);
    STATIC_REQUIRE(Pager<BoundedPager>);
    STATIC_REQUIRE(Pager<ShiftsCursor<0>>);
    STATIC_REQUIRE(OwnershipPredicate<ExactOwnership>);
}

TEST_CASE("a rule with one flaw does not satisfy its concept") {
    STATIC_REQUIRE(!SequenceAllocator<WrapsAround>);
    STATIC_REQUIRE(!SequenceAllocator<Overflows>);
    STATIC_REQUIRE(!SequenceAllocator<MovesHeadOnRefusal>);
    STATIC_REQUIRE(!SequenceAllocator<IgnoresExpected>);
    STATIC_REQUIRE(!SequenceAllocator<IgnoresCount>);
    STATIC_REQUIRE(!SequenceAllocator<BoundedPager>);
    STATIC_REQUIRE(!Pager<SkipsAtEdge>);
    STATIC_REQUIRE(!Pager<RepeatsAtEdge>);
    STATIC_REQUIRE(!Pager<DropsLastEntry>);
    STATIC_REQUIRE(!Pager<StallsOnLargeEntry>);
    STATIC_REQUIRE(!Pager<IgnoresByteLimit>);
    STATIC_REQUIRE(!OwnershipPredicate<IgnoresAccount>);
    STATIC_REQUIRE(!OwnershipPredicate<IgnoresTable>);
    STATIC_REQUIRE(!OwnershipPredicate<IgnoresLabel>);
    STATIC_REQUIRE(!OwnershipPredicate<MatchesByPrefix>);
    STATIC_REQUIRE(!OwnershipPredicate<OwnsNothing>);
    STATIC_REQUIRE(!OwnershipPredicate<NotConstexpr>);
}

TEST_CASE("the last number is given out, and exhaustion is reported ahead of a conflict") {
    constexpr std::int64_t last = detail::seq_max;
    CHECK(DenseAllocator::allocate(last - 2, 2, last - 1) == Allocation{Verdict::granted, last});
    CHECK(DenseAllocator::allocate(last - 2, 3, {}) == Allocation{Verdict::exhausted, last - 2});
    CHECK(DenseAllocator::allocate(last, 1, 5) == Allocation{Verdict::exhausted, last});
    CHECK(DenseAllocator::allocate(4, 1, 4) == Allocation{Verdict::conflict, 4});
}

TEST_CASE("a page takes its first entry whatever its size, and others up to its limits") {
    detail::PageGauge oversized{.limit = {3, 10}};
    CHECK(oversized.take(11));
    CHECK(!oversized.take(0));

    detail::PageGauge page{.limit = {3, 10}};
    CHECK(page.take(4));
    CHECK(!page.take(7));
    CHECK(page.take(6));
    CHECK(page.take(0));
    CHECK(page.is_full());
    CHECK(!page.take(0));
}

}  // namespace weir::test::rules
