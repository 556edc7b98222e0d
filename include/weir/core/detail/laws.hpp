#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <weir/core/ownership.hpp>
#include <weir/core/pager.hpp>
#include <weir/core/sequence.hpp>

namespace weir::detail {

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

/// Drains a small stream, one of whose entries is larger than a page. Each page must be as full as its limits allow.
template <class Rule>
constexpr bool drains_exactly(PageSize limit) {
    constexpr std::array<std::size_t, 7> sizes{2, 0, 3, 9, 1, 4, 1};
    constexpr auto head = static_cast<std::int64_t>(sizes.size());
    for (std::size_t read = 0; read < sizes.size();) {
        PageSize fill;
        for (; read < sizes.size(); ++read) {
            const bool fits = fill.entries < limit.entries && fill.bytes + sizes[read] <= limit.bytes;
            if (Rule::admits(limit, fill, sizes[read]) != (fits || fill.entries == 0)) return false;
            if (!fits && fill.entries > 0) break;
            fill = {fill.entries + 1, fill.bytes + sizes[read]};
        }
        const auto last = static_cast<std::int64_t>(read);
        const std::optional<std::int64_t> next = Rule::next_after(last, head);
        if (last == head ? next.has_value() : next != last) return false;
    }
    return true;
}

template <class Rule>
constexpr bool obeys_pager_laws() {
    for (const std::size_t entries : {1U, 2U, 3U, 7U, 8U}) {
        for (const std::size_t bytes : {1U, 5U, 100U}) {
            if (!drains_exactly<Rule>({entries, bytes})) return false;
        }
    }
    return true;
}

template <class Predicate>
constexpr bool obeys_ownership_laws() {
    constexpr StreamIdentity owner{"shop", "shop", "shop"};
    for (const auto part : {&StreamIdentity::account, &StreamIdentity::table, &StreamIdentity::label}) {
        for (const std::string_view near_miss : {"", "sho", "shop2", "shoq", "Shop", "hop"}) {
            StreamIdentity other = owner;
            other.*part = near_miss;
            if (Predicate::owns(other, owner) || Predicate::owns(owner, other)) return false;
            if (!Predicate::owns(other, other)) return false;
        }
    }
    return Predicate::owns(owner, owner) && !Predicate::owns({"ab", "c", "d"}, {"a", "bc", "d"});
}

}  // namespace weir::detail
