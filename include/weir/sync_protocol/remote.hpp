#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include <weir/core/error.hpp>
#include <weir/core/time.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/replication/sync.hpp>
#include <weir/sync_protocol/response.hpp>

namespace weir {

/// How a client repeats a request whose failure is `retryable()`. The count starts again with each request.
struct SyncRetryOptions {
    std::int64_t attempts = 10;  ///< Of one request, the first included.
    /// The pause doubles from `delay` up to `delay_max`, and a random part of up to half is taken off.
    Duration delay = std::chrono::milliseconds{250};
    Duration delay_max = std::chrono::seconds{30};
    std::function<void(const Error&, Duration delay)> on_retry{};  ///< Called before each pause.
    std::function<void(Duration delay)> wait{};  ///< Makes the pause. By default a sleep that the scope's stop ends.
};

/// A server as its client sees it. `http_remote` makes one, and any other way to reach a SyncHandler will do.
struct SyncRemote {
    /// Carries one request there, with the token. It throws `unavailable` or `timeout` if no whole response came.
    std::function<SyncResponse(std::string_view operation, std::string body, const std::stop_token& stop)> send{};
    SyncRetryOptions retry{};
};

namespace detail {

template <class Backend>
SyncReport push_port(const Port<Backend>& from, const SyncRemote& to, const SyncOptions& options);

template <class Backend>
SyncReport pull_port(const SyncRemote& from, const Port<Backend>& to, const SyncOptions& options);

}  // namespace detail

/// Pushes what this site itself wrote in `source` to the token's namespace. It is `sync` in all else, but the token
/// says what is allowed, so it refuses `allowed_prefix` and `sites`. It throws the server's errors as its own.
template <class Backend, class Codec>
SyncReport sync(const Scope<Backend, Codec>& source, const SyncRemote& target, const SyncOptions& options = {}) {
    return detail::push_port(port_of(source), target, options);
}

/// Pulls the token's namespace into `target`: what lies under `options.prefix`, which by default is the token's. The
/// hold at the server is this site's id, a slash and that namespace, and `options.hold` can name no other.
template <class Backend, class Codec>
SyncReport sync(const SyncRemote& source, const Scope<Backend, Codec>& target, const SyncOptions& options = {}) {
    return detail::pull_port(source, port_of(target), options);
}

}  // namespace weir
