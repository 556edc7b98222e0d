#include <weir/backends/mongodb/backend.hpp>
#include <weir/backends/sqlite/backend.hpp>

#include "between.hpp"

namespace weir {
WEIR_COMPILED_ELSEWHERE(Mongo)
WEIR_COMPILED_ELSEWHERE(Sqlite)
WEIR_INSTANTIATE_SYNC(Mongo, Sqlite)
}  // namespace weir
