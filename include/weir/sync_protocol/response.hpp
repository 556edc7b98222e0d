#pragma once

#include <cstddef>
#include <string>

#include <weir/replication/chunks.hpp>

namespace weir {

/// The largest body of a request: a chunk, and the line before it.
inline constexpr std::size_t sync_request_bytes_max = chunk_bytes_max + (std::size_t{16} << 10U);

/// The largest body of a response, which may list a loss for each row of a chunk.
inline constexpr std::size_t sync_response_bytes_max = 2 * chunk_bytes_max;

/// The answer to one request, to be sent as `application/octet-stream`.
struct SyncResponse {
    int status = 200;  ///< As in HTTP.
    std::string body{};
};

}  // namespace weir
