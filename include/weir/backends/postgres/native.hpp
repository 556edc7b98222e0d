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

#include <weir/core/detail/deadline.hpp>
#include <weir/storage/plan.hpp>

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
    if (state == "25P04") return error(Errc::timeout, "the server ended a transaction that passed transaction_timeout");
    if (state == "42501") return error(Errc::permission_denied, "the role lacks a right that weir needs");
    if (state == "53100") return error(Errc::storage_full, "the server's disk is full");
    if (state == "53200") {
        return error(Errc::unavailable, "the server ran out of memory, or of room for locks")
            .with("cause", std::string{cause_too_large});
    }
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
    if (state == "58000" || state == "XX000")
        return error(Errc::unavailable, "the server failed, or a pooler lost its connection to it");
    return error(Errc::storage, "the server refused a statement");
}

/// Whether a COMMIT that the server answered with this state is proved to have rolled back.
constexpr bool proves_rollback(std::string_view state) {
    return state == "40001" || state == "40P01" || state.starts_with("23") || state.starts_with("P0");
}

/// Whether a statement that was answered with this state is proved to have failed, so that the COMMIT sent behind it
/// never ran. A pooler that loses its server makes up an error of its own, and that answers the first statement.
constexpr bool proves_failure(std::string_view state) {
    for (const std::string_view listed : {"0A", "22", "25006", "25P02", "25P03", "26", "3F", "42", "53100", "53200",
                                          "54", "55P03", "57014", "XX001", "XX002"}) {
        if (state.starts_with(listed)) return true;
    }
    return proves_rollback(state);
}

/// Whether the warning says that a COMMIT which the server reports as done did less than was asked: its wait for the
/// synchronous standby was cancelled, or it found no transaction.
inline bool casts_doubt(const PGresult* notice) {
    const auto is = [&](int field, std::string_view value) {
        const char* found = PQresultErrorField(notice, field);
        return found != nullptr && found == value;
    };
    // That warning has no SQLSTATE of its own, and its text is translated.
    return is(PG_DIAG_SOURCE_FUNCTION, "SyncRepWaitForLSN") || is(PG_DIAG_SQLSTATE, "25P01");
}

inline Error doubtful_commit() {
    return Error{Errc::unavailable,
                 "the server warned that the commit may not be durable, as when its wait for the synchronous standby "
                 "is cancelled: repeat the write with its idempotency key",
                 {},
                 Disposition::unknown};
}

/// How long past its deadline, or its stop, a call still waits for an answer that is on its way.
inline constexpr std::chrono::milliseconds answer_grace{250};

inline int poll_milliseconds(SteadyClock::duration wait) {
    return static_cast<int>(
        std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(wait).count(), 0, 60'000));
}

}  // namespace weir::detail::postgres
