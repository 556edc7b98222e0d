#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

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

}  // namespace weir
