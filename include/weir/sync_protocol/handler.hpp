#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/error.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/engine.hpp>
#include <weir/storage/operations.hpp>
#include <weir/sync_protocol/grant.hpp>
#include <weir/sync_protocol/response.hpp>

namespace weir {

/// Whom a SyncHandler serves.
struct SyncHandlerOptions {
    std::vector<SyncGrant> grants{};
    /// Told of each request that fails, on its thread, with all that the client is not told. The details name the
    /// `namespace` and the `client_site`, if they are known, and never a token.
    std::function<void(const Error&)> on_error{};
};

/// The server's side of `sync`: it takes the chunks that clients push, and exports those that they pull. It holds no
/// transport, and keeps nothing in memory between requests. Safe to share between threads.
template <class Backend>
class SyncHandler {
    static_assert(detail::demand<Backend>(detail::FeedOperations{}));

public:
    /// Touches no database. Throws `invalid_argument` for a bad grant, or for two with one token.
    template <class Clock, class Codec>
    SyncHandler(const StreamEngine<Backend, Clock, Codec>& engine, SyncHandlerOptions options)
        : port_{port_of(engine.scope())}, options_{std::move(options)} {
        check_options();
    }

    /// Whether a grant has this token. If not, `handle` refuses whatever the body is, so a transport need not read it.
    [[nodiscard]] bool knows(std::string_view token) const;

    /// Answers one request, such as the operation "push/chunk". Every failure becomes a response. Any request may be
    /// repeated.
    [[nodiscard]] SyncResponse handle(std::string_view token, std::string_view operation, std::string_view body) const;

private:
    void check_options() const;

    detail::Port<Backend> port_;
    SyncHandlerOptions options_;
};

}  // namespace weir
