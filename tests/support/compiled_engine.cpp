// The engine for AnyBackend, compiled once for all suites, as the compiled libraries are for a user.

#include "../../tools/separate/instances.hpp"

#include "support/any_backend.hpp"

#define WEIR_BACKEND test::AnyBackend
namespace weir {
WEIR_INSTANTIATE_ENGINE
}  // namespace weir
#undef WEIR_BACKEND
