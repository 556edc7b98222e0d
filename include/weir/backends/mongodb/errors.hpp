#pragma once

#include <fmt/format.h>
#include <mongoc/mongoc.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <weir/backends/mongodb/bson.hpp>
#include <weir/storage/plan.hpp>

namespace weir::detail::mongodb {

/// The `cause` of an outage in which a server answers, but none is the primary yet.
inline constexpr std::string_view cause_election = "election";

inline constexpr std::int64_t no_such_transaction = 251;

/// The server's code for a failure, wherever the reply has it. 0 if the server said nothing.
inline std::int64_t code_in(View reply) {
    if (const Element code = reply["writeErrors"].inner()["0"].inner()["code"]) return code.integer();
    if (const Element code = reply["code"]) return code.integer();
    return reply["writeConcernError"].inner()["code"].integer();
}

inline bool has_code(const Error& error, std::int64_t code) {
    const auto found = error.details().find("mongodb_code");
    return found != error.details().end() && found->second == std::to_string(code);
}

/// The one place where the server's code becomes ours. Its message may quote data, so it stays out.
inline Error translate_code(std::int64_t code, bool is_transient, std::string_view name = {}) {
    const auto is = [&](std::initializer_list<std::int64_t> codes) {
        return std::find(codes.begin(), codes.end(), code) != codes.end();
    };
    const auto error = [&](Errc ours, std::string_view text, std::string_view cause = {}) {
        const Error made{
            ours, fmt::format("{} (MongoDB error {})", text, code), {{"mongodb_code", std::to_string(code)}}};
        return cause.empty() ? made : made.with("cause", std::string{cause});
    };
    if (is({24, 112, 365}))
        return error(Errc::serialization_failure, "another transaction came first: run this one again",
                     cause_contention);
    if (is({388})) {
        return error(Errc::storage_full,
                     "the transaction does not fit in the server's cache: write smaller batches, or raise "
                     "wiredTigerCacheSizeGB",
                     cause_too_large);
    }
    if (is({6, 7, 89, 91, 133, 189, 262, 9'001, 10'107, 11'600, 11'602, 13'435, 13'436}))
        return error(Errc::unavailable, "the server is not the primary, or is shutting down", cause_election);
    if (is({50, 64})) return error(Errc::timeout, "the deadline passed while the server was working");
    if (is({13, 18, 8'000})) return error(Errc::permission_denied, "the user lacks a right that weir needs");
    if (is({14'031})) return error(Errc::storage_full, "the server's disk is full");
    if (is({100})) return error(Errc::storage, "the replica set cannot give a journalled majority");
    if (is({11'000})) return error(Errc::storage, "a unique index refused the write");
    if (is({no_such_transaction, 290})) {
        return error(Errc::serialization_failure,
                     "the server has ended the transaction, after a failed statement, an election or "
                     "transactionLifetimeLimitSeconds: run it again");
    }
    if (is({43, 175, 237, 11'601})) return error(Errc::unavailable, "the server ended the operation");
    if (is_transient)
        return error(Errc::serialization_failure, "the cluster changed under the transaction: run it again");
    return error(Errc::storage, fmt::format("the server refused a command{}{}", name.empty() ? "" : " with ", name));
}

inline Error translate(const bson_error_t& error, const bson_t* reply) {
    if (const std::int64_t code = reply == nullptr ? 0 : code_in(View{*reply}); code != 0)
        return translate_code(code, mongoc_error_has_label(reply, "TransientTransactionError"),
                              View{*reply}["codeName"].text());
    switch (error.domain) {
        case MONGOC_ERROR_SERVER:
        case MONGOC_ERROR_WRITE_CONCERN:
            return translate_code(error.code, false);
        case MONGOC_ERROR_STREAM:
        case MONGOC_ERROR_SERVER_SELECTION:
            return Error{Errc::unavailable, "no primary can be reached, or the connection was lost"};
        default:
            break;
    }
    if (error.code == MONGOC_ERROR_CLIENT_AUTHENTICATE && error.domain != MONGOC_ERROR_QUERY)
        return Error{Errc::permission_denied, "the server refused the credentials"};
    return Error{Errc::storage, fmt::format("the driver refused a command (error {}.{})", error.domain, error.code)};
}

}  // namespace weir::detail::mongodb
