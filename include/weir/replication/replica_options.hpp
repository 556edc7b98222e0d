#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <weir/core/time.hpp>
#include <weir/ledger/values.hpp>
#include <weir/replication/watermark.hpp>

namespace weir {

/// What a replica takes from its source. None of it ever comes from a chunk.
struct ReplicaOptions {
    /// A chunk that writes a stream or a key outside it is refused with `permission_denied`, as is any table.
    std::string allowed_prefix{};
    /// Record what the source removed before it got here as a hole, and go on, instead of failing with `trimmed`.
    bool accept_loss = false;
    /// `maintain` may drop an incomplete version once no new part of it has come for so long.
    Duration staging_lifetime = std::chrono::hours{24};
};

/// What applying one chunk did. A repeated chunk did nothing.
struct Applied {
    Watermark checkpoint{};      ///< The `since` of the next export, and whether the replica is consistent.
    std::int64_t versions = 0;   ///< The source versions that landed.
    std::int64_t rows = 0;       ///< Their entries and revisions.
    std::vector<Loss> losses{};  ///< What `accept_loss` accepted.
    bool is_final = false;       ///< The chunk ends its window.
};

}  // namespace weir
