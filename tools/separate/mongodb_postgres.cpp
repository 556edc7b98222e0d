#include <weir/backends/mongodb/backend.hpp>
#include <weir/backends/postgres/backend.hpp>

#include "between.hpp"

namespace weir {
WEIR_COMPILED_ELSEWHERE(Mongo)
WEIR_COMPILED_ELSEWHERE(Postgres)
WEIR_INSTANTIATE_SYNC(Mongo, Postgres)
}  // namespace weir
