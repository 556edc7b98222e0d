#pragma once

#include <cstddef>

#include <weir/async/options.hpp>

namespace weir {

/// The bounds of an AsioScope. A call that is past one of them completes with `busy`.
struct AsioOptions {
    AsyncOptions writer{};
    std::size_t read_threads_max = 4;       ///< For reads and `async_call`.
    std::size_t reads_queued_max = 10'000;  ///< Such calls that wait for one of those threads.
    std::size_t waits_max = 64;             ///< Follows, consumers and flushes. Each has a thread to itself.
};

}  // namespace weir
