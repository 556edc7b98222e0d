#pragma once

// `sync` between two backends. Each pair has a unit of its own, so that only a program that calls it needs both
// libraries.

#include <weir/replication/detail/sync.hpp>

/// These two go inside namespace weir.
#define WEIR_COMPILED_ELSEWHERE(Backend)     \
    extern template class Exporter<Backend>; \
    extern template class Replica<Backend>;

#define WEIR_INSTANTIATE_SYNC(One, Other)                                                             \
    template SyncReport detail::sync_ports(const Port<One>&, const Port<Other>&, const SyncOptions&); \
    template SyncReport detail::sync_ports(const Port<Other>&, const Port<One>&, const SyncOptions&);
