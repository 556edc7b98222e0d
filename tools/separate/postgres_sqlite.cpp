#include <weir/backends/postgres/backend.hpp>
#include <weir/backends/sqlite/backend.hpp>

#include "between.hpp"

namespace weir {
WEIR_COMPILED_ELSEWHERE(Postgres)
WEIR_COMPILED_ELSEWHERE(Sqlite)
WEIR_INSTANTIATE_SYNC(Postgres, Sqlite)
}  // namespace weir
