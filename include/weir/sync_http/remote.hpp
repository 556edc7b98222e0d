#pragma once

#include <chrono>
#include <string>

#include <weir/core/time.hpp>
#include <weir/sync_protocol/remote.hpp>

namespace weir {

/// How to reach a server, such as `weirctl serve-sync`.
struct HttpOptions {
    std::string url{};  ///< `http://HOST[:PORT][/PATH]`, or `https://`. The path is for a proxy in between.
    std::string token{};
    /// A PEM file of the authorities to trust, in place of the system's. The server's certificate is always checked,
    /// with its host name, and before the token is sent.
    std::string ca_file{};
    Duration request_timeout = std::chrono::minutes{2};  ///< For one attempt, from its first byte to its last.
    SyncRetryOptions retry{};
};

/// A remote for `sync`. It connects at its first request, and keeps the connection. Each request runs on a thread that
/// ends with it, and copies take turns. It follows no redirect. Throws `invalid_argument` for a bad option.
[[nodiscard]] inline SyncRemote http_remote(const HttpOptions& options);

}  // namespace weir
