#pragma once

#include <cstdint>

namespace weir {

/// What an acknowledged write survives.
enum class Durability : std::uint8_t {
    full,     ///< A power loss.
    relaxed,  ///< A crash of the program. A power loss, or a crash of the server, may take the newest commits.
};

}  // namespace weir
