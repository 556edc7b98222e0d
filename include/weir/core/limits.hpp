#pragma once

#include <cstddef>

namespace weir {

/// The bounds that an engine puts on its calls. Input past one is `invalid_argument`, with `limit` and `size`.
struct Limits {
    std::size_t record_bytes = std::size_t{16} << 20U;     ///< One record or document.
    std::size_t attribute_bytes = std::size_t{64} << 10U;  ///< The tags and headers of one entry, or one annotation.
    std::size_t batch_members = 1'000;                     ///< Members of a batch, or records of `append_many`.
    std::size_t batch_bytes = std::size_t{64} << 20U;      ///< All that one call writes.
    std::size_t version_bytes = std::size_t{256} << 20U;   ///< One version, across the calls of a lent transaction.
    std::size_t json_depth = 256;                          ///< Nested arrays and objects.
    std::size_t page_entries = 10'000;                     ///< The largest `limit` of a read.
    std::size_t page_bytes = std::size_t{16} << 20U;       ///< A page ends here, but holds at least one entry.
};

}  // namespace weir
