#include "instances.hpp"

#include <weir/sqlite.hpp>

#define WEIR_BACKEND Sqlite
namespace weir {
WEIR_INSTANTIATE_ENGINE
}  // namespace weir
#undef WEIR_BACKEND
