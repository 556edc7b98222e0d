#include "instances.hpp"

#include <weir/mongodb.hpp>

#define WEIR_BACKEND Mongo
namespace weir {
WEIR_INSTANTIATE_ENGINE
}  // namespace weir
#undef WEIR_BACKEND
