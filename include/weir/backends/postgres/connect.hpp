#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include <weir/backends/postgres/connection.hpp>

namespace weir::detail::postgres {

/// libpq's connection parameters, by keyword.
using Parameters = std::map<std::string, std::string>;

/// libpq's own message for a bad string may quote the password, so it is dropped.
inline Parameters parse_parameters(const std::string& uri, bool read_only) {
    require(!uri.empty() && uri.find('\0') == std::string::npos, "the PostgreSQL URI is empty or holds U+0000");
    const Owned<PQconninfoOption> parsed{PQconninfoParse(uri.c_str(), nullptr)};
    require(parsed != nullptr, "the PostgreSQL URI or connection string is malformed");
    Parameters parameters;
    for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
        if (option->val != nullptr) parameters[option->keyword] = option->val;
    }
    parameters["client_encoding"] = "UTF8";
    parameters.emplace("fallback_application_name", "weir");
    const auto host = parameters.find("host");
    if (!read_only && host != parameters.end() && host->second.find(',') != std::string::npos) {
        parameters.emplace("target_session_attrs", "read-write");
    }
    return parameters;
}

/// SOCI rewrites other forms of connection string; this one passes through it unchanged.
inline std::string to_uri(const Parameters& parameters) {
    std::string uri = "postgresql:///?";
    for (const auto& [keyword, value] : parameters) {
        uri += keyword + '=';
        for (const char c : value) uri += '%' + to_hex({&c, 1});
        uri += '&';
    }
    uri.pop_back();
    return uri;
}

/// SOCI gives no SQLSTATE for a failed login, so a second attempt asks libpq for it.
inline Error diagnose(const std::string& uri, const Call& call) {
    const Owned<PGconn> probe{PQconnectStart(uri.c_str())};
    PQsetErrorVerbosity(probe.get(), PQERRORS_SQLSTATE);
    const auto until = std::min(call.deadline, deadline_after(std::chrono::seconds{2}));
    for (auto status = PGRES_POLLING_WRITING; status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING;) {
        pollfd socket{PQsocket(probe.get()), static_cast<short>(status == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
        if (socket.fd < 0 || poll(&socket, 1, poll_milliseconds(until - SteadyClock::now())) <= 0) break;
        status = PQconnectPoll(probe.get());
    }
    const std::string_view reason = PQerrorMessage(probe.get());
    const auto says = [&](std::string_view state) { return reason.find(state) != std::string_view::npos; };
    if (PQconnectionNeedsPassword(probe.get()) != 0)
        return Error{Errc::permission_denied, "the server wants a password, and none was given"};
    if (says("  28P01")) return Error{Errc::permission_denied, "the server refused the password (SQLSTATE 28P01)"};
    if (says("  28000") || says("  42501"))
        return Error{Errc::permission_denied, "the server does not let this role connect"};
    if (says("  3D000")) return Error{Errc::not_found, "the server has no database of that name (SQLSTATE 3D000)"};
    if (says("  53300")) return Error{Errc::unavailable, "the server has too many connections (SQLSTATE 53300)"};
    return Error{Errc::unavailable,
                 "cannot reach the PostgreSQL server, or it takes no connections: check its host and port"};
}

inline std::unique_ptr<Connection> connect(Parameters parameters, const Settings& settings, const Call& call) {
    if (call.over()) throw call.gave_up(Errc::timeout, "a connection");
    // libpq counts whole seconds, at least two, for each host.
    const std::int64_t seconds = std::chrono::floor<std::chrono::seconds>(call.remaining()).count();
    parameters.emplace("connect_timeout", std::to_string(std::clamp<std::int64_t>(seconds, 2, 10)));
    const std::string uri = to_uri(parameters);
    std::unique_ptr<soci::session> session;
    try {
        session = std::make_unique<soci::session>(*soci::factory_postgresql(), uri);
    } catch (const soci::soci_error&) {
        throw diagnose(uri, call);
    }
    PGconn* native = native_handle(*session);
    PQsetNoticeProcessor(native, [](void*, const char*) {}, nullptr);
    auto connection = std::make_unique<Connection>(std::move(session), native, settings);
    connection->serve(call);
    connection->detect_pooler();
    return connection;
}

}  // namespace weir::detail::postgres
