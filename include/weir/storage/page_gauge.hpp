#pragma once

#include <cstddef>

#include <weir/core/pager.hpp>

namespace weir::detail {

/// Fills one page under a backend's Pager.
struct PageGauge {
    PageSize limit{};
    bool (*admits)(PageSize, PageSize, std::size_t) = &BoundedPager::admits;  ///< A port gives the backend's.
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

}  // namespace weir::detail
