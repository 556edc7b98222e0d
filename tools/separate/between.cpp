// `sync` from one backend to the other. A unit of its own, so that only a program that calls it needs both libraries.

#include <weir/backends/postgres/backend.hpp>
#include <weir/backends/sqlite/backend.hpp>
#include <weir/replication/detail/sync.hpp>

namespace weir {

extern template class Exporter<Sqlite>;
extern template class Exporter<Postgres>;
extern template class Replica<Sqlite>;
extern template class Replica<Postgres>;

template SyncReport detail::sync_ports(const Port<Sqlite>&, const Port<Postgres>&, const SyncOptions&);
template SyncReport detail::sync_ports(const Port<Postgres>&, const Port<Sqlite>&, const SyncOptions&);

}  // namespace weir
