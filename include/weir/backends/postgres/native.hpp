#pragma once

#include <fmt/format.h>
#include <libpq-fe.h>
#include <poll.h>
#include <soci/postgresql/soci-postgresql.h>
#include <soci/session.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include <weir/core/call.hpp>

namespace weir::detail::postgres {

/// SOCI's libraries do not export the backend's type, so the sanitizer cannot check this cast.
__attribute__((no_sanitize("vptr"))) inline PGconn* native_handle(soci::session& session) {
    return static_cast<soci::postgresql_session_backend*>(session.get_backend())->conn_;
}

/// Frees what libpq allocated, each with its own function.
struct Free {
    void operator()(PGresult* result) const { PQclear(result); }
    void operator()(PGconn* connection) const { PQfinish(connection); }
    void operator()(PQconninfoOption* options) const { PQconninfoFree(options); }
    void operator()(PGnotify* notification) const { PQfreemem(notification); }
};

template <class Native>
using Owned = std::unique_ptr<Native, Free>;

/// The one place where an SQLSTATE becomes our code. The server's message may quote data, so it stays out.
inline Error translate(std::string_view state) {
    const auto error = [state](Errc ours, std::string_view cause) {
        return Error{ours, fmt::format("{} (SQLSTATE {})", cause, state), {{"sqlstate", std::string{state}}}};
    };
    if (state == "40P01") return error(Errc::serialization_failure, "a deadlock was found: run the transaction again");
    if (state == "40001")
        return error(Errc::serialization_failure, "the transaction's snapshot is stale: run it again");
    if (state == "55P03") return error(Errc::busy, "a lock is held by another transaction");
    if (state == "57014") return error(Errc::timeout, "the server cancelled the statement");
    if (state == "25006") return error(Errc::read_only, "the server or the transaction is read-only");
    if (state == "25P02") return error(Errc::no_transaction, "the transaction has already failed: roll it back");
    if (state == "25P03") return error(Errc::unavailable, "the server ended a transaction that was idle for too long");
    if (state == "42501") return error(Errc::permission_denied, "the role lacks a right that weir needs");
    if (state == "53100") return error(Errc::storage_full, "the server's disk is full");
    if (state == "XX001" || state == "XX002") return error(Errc::corrupt, "the server found damaged data");
    if (state == "26000" || state == "42P05") {
        return error(Errc::storage,
                     "a prepared statement was lost: behind a transaction pooler, set transaction_pooling");
    }
    if (state == "42P01" || state == "42883" || state == "3F000")
        return error(Errc::storage, "one of weir's tables or functions is missing");
    if (state.starts_with("23")) return error(Errc::storage, "a constraint or a guard refused the write");
    if (state.starts_with("08") || state.starts_with("57P") || state.starts_with("53")) {
        return error(Errc::unavailable, "the server is unavailable");
    }
    return error(Errc::storage, "the server refused a statement");
}

/// Whether a COMMIT that the server answered with this state is proved to have rolled back.
constexpr bool proves_rollback(std::string_view state) {
    return state == "40001" || state == "40P01" || state.starts_with("23") || state.starts_with("P0");
}

inline int poll_milliseconds(SteadyClock::duration wait) {
    return static_cast<int>(
        std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(wait).count(), 0, 60'000));
}

}  // namespace weir::detail::postgres
