#pragma once

#include <cstdint>

namespace weir {

/// Who a hold is for.
enum class Holder : std::uint8_t { replica, group };

}  // namespace weir
