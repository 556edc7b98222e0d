#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace weir {

/// The size of a page: what it holds so far, or the most that it may hold.
struct PageSize {
    std::size_t entries = 0;
    std::size_t bytes = 0;
};

/// Ends a page at its row limit or before its byte limit, but never before its first entry.
struct BoundedPager {
    /// Whether a page that holds `fill` takes one more entry of `bytes`.
    static constexpr bool admits(PageSize limit, PageSize fill, std::size_t bytes) {
        return fill.entries == 0 || (fill.entries < limit.entries && fill.bytes + bytes <= limit.bytes);
    }

    /// The `after` of the next page, when this one ended at `last` and the stream ends at `head`.
    static constexpr std::optional<std::int64_t> next_after(std::int64_t last, std::int64_t head) {
        if (last >= head) return std::nullopt;
        return last;
    }
};

namespace detail {

/// Fills one page under a backend's Pager.
struct PageGauge {
    PageSize limit{};
    bool (*admits)(PageSize, PageSize, std::size_t) = &BoundedPager::admits;
    PageSize fill{};

    /// Counts the entry in, unless the page is full.
    constexpr bool take(std::size_t bytes) {
        if (!admits(limit, fill, bytes)) return false;
        ++fill.entries;
        fill.bytes += bytes;
        return true;
    }

    /// Whether no further entry can fit, so that a backend need not send one to show that more follow.
    [[nodiscard]] constexpr bool is_full() const { return fill.entries >= limit.entries || fill.bytes > limit.bytes; }
};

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

}  // namespace detail

/// Cuts a stream into bounded pages that neither skip nor repeat at an edge. The laws are run at compile time.
template <class Rule>
concept Pager = requires(PageSize size, std::size_t bytes, std::int64_t seq) {
    { Rule::admits(size, size, bytes) } -> std::same_as<bool>;
    { Rule::next_after(seq, seq) } -> std::same_as<std::optional<std::int64_t>>;
    requires std::bool_constant<detail::obeys_pager_laws<Rule>()>::value;
};

}  // namespace weir
