#pragma once

#include <new>
#include <utility>

#include <weir/core/error.hpp>

namespace weir::detail {

/// Takes no memory after its first call, which each engine makes as it opens.
inline Error out_of_memory(Disposition disposition = Disposition::not_committed) {
    static const Error error{Errc::out_of_memory,
                             "memory ran out: use smaller batches or pages, or give the process more"};
    return error.with(disposition);
}

/// Runs `work`, and reports a failed allocation in it with that disposition.
template <class Work>
decltype(auto) within_memory(Work&& work, Disposition disposition = Disposition::not_committed) {
    try {
        return std::forward<Work>(work)();
    } catch (const std::bad_alloc&) {
        throw out_of_memory(disposition);
    }
}

}  // namespace weir::detail
