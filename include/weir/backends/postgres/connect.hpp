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

inline std::unique_ptr<Connection> connect(Parameters parameters, const Settings& settings, const Call& call) {
    if (call.over()) throw call.gave_up(Errc::timeout, "a connection");
    // libpq counts whole seconds, at least two, for each host.
    const std::int64_t seconds = std::chrono::floor<std::chrono::seconds>(call.remaining()).count();
    parameters.emplace("connect_timeout", std::to_string(std::clamp<std::int64_t>(seconds, 2, 10)));
    std::unique_ptr<soci::session> session = settings.opener->open(to_uri(parameters), call);
    PGconn* native = native_handle(*session);
    auto connection = std::make_unique<Connection>(std::move(session), native, settings);
    connection->serve(call);
    connection->meet_server();
    return connection;
}

}  // namespace weir::detail::postgres
