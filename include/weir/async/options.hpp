#pragma once

#include <cstddef>

namespace weir {

/// The bounds of an AsyncWriter.
struct AsyncOptions {
    /// For the calls that have not completed: their records, and about 1 KB each. An empty queue takes any one call.
    std::size_t queue_bytes_max = std::size_t{16} << 20U;
    /// Calls that may share a transaction. The engine's `group_bytes_max` bounds their bytes.
    std::size_t group_calls_max = 4'096;
    /// After a failure, later calls to that stream or key fail too until `resume`, even those not yet submitted.
    bool hold_after_failure = false;
};

}  // namespace weir
