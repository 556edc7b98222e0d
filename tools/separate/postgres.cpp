#include "instances.hpp"

#include <weir/postgres.hpp>

#define WEIR_BACKEND Postgres
namespace weir {
WEIR_INSTANTIATE_ENGINE
}  // namespace weir
#undef WEIR_BACKEND
