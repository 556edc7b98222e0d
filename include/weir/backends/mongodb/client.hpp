#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weir/backends/mongodb/driver_log.hpp>
#include <weir/backends/mongodb/errors.hpp>
#include <weir/backends/mongodb/wire.hpp>
#include <weir/core/detail/checks.hpp>

namespace weir::detail::mongodb {

using Uri = Owned<mongoc_uri_t, mongoc_uri_destroy>;

/// Ends the application's name of weir's own clients, which tells their transactions from all others.
inline constexpr std::string_view client_mark = "(weir)";

/// The driver's message would quote the password, so it stays out.
inline Uri parse_uri(const std::string& text) {
    mongoc_init();
    bson_error_t error{};
    Uri uri{text.find('\0') == std::string::npos ? mongoc_uri_new_with_error(text.c_str(), &error) : nullptr};
    require(uri != nullptr, "the URI is not of the form mongodb://HOST:PORT/DATABASE?OPTIONS");
    require(mongoc_uri_get_database(uri.get()) != nullptr, "the URI names no database: end its hosts with /DATABASE");
    const char* given = mongoc_uri_get_appname(uri.get());
    const std::string name = (given == nullptr ? "" : given + std::string{" "}) + std::string{client_mark};
    require(mongoc_uri_set_appname(uri.get(), name.c_str()), "the URI's appname is too long");
    // The driver then never sleeps: weir does the waiting.
    mongoc_uri_set_option_as_bool(uri.get(), MONGOC_URI_SERVERSELECTIONTRYONCE, false);
    mongoc_uri_set_option_as_int32(uri.get(), MONGOC_URI_SERVERSELECTIONTIMEOUTMS, 1);
    // A look at the members waits for each that is silent, in the caller's time. A failure brings one about anyway.
    for (const auto& [option, ms] :
         {std::pair{MONGOC_URI_CONNECTTIMEOUTMS, 2'000}, {MONGOC_URI_HEARTBEATFREQUENCYMS, 3'600'000}}) {
        if (!mongoc_uri_has_option(uri.get(), option)) mongoc_uri_set_option_as_int32(uri.get(), option, ms);
    }
    // The driver would keep to a lone host, also once that is a secondary.
    if (!mongoc_uri_has_option(uri.get(), MONGOC_URI_DIRECTCONNECTION))
        mongoc_uri_set_option_as_bool(uri.get(), MONGOC_URI_DIRECTCONNECTION, false);
    const Owned<mongoc_read_prefs_t, mongoc_read_prefs_destroy> primary{mongoc_read_prefs_new(MONGOC_READ_PRIMARY)};
    mongoc_uri_set_read_prefs_t(uri.get(), primary.get());
    return uri;
}

/// Whether any server answered the client's last look.
inline bool hears_a_server(mongoc_client_t* client) {
    std::size_t count = 0;
    mongoc_server_description_t** servers = mongoc_client_get_server_descriptions(client, &count);
    bool heard = false;
    for (const mongoc_server_description_t* server : std::span{servers, count})
        heard = heard || std::string_view{mongoc_server_description_type(server)}.starts_with("RS");
    mongoc_server_descriptions_destroy_all(servers, count);
    return heard;
}

/// A client of the driver's that starts no thread, and whose every wait ends with the call that it serves.
class Client {
public:
    explicit Client(const Uri& uri, Duration stop_grace = Patience::grace) {
        const Quiet quiet;
        source_.patience.stop_grace = stop_grace;
        bson_error_t error{};
        source_.client = mongoc_client_new_from_uri_with_error(uri.get(), &error);
        if (source_.client == nullptr)
            throw Error{Errc::unavailable, "the driver cannot use the URI, or find its hosts"};
        mongoc_client_set_error_api(source_.client, MONGOC_ERROR_API_VERSION_2);
        mongoc_client_set_stream_initiator(source_.client, &BoundedStream::connect, &source_);
    }
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client() {
        const Quiet quiet;
        // It says goodbye to its sessions, unless that would wait.
        serve({.deadline = reusable_ ? SteadyClock::now() : SteadyClock::time_point{}});
        mongoc_client_destroy(source_.client);
    }

    [[nodiscard]] mongoc_client_t* native() const { return source_.client; }
    [[nodiscard]] const Call& call() const { return source_.patience.call; }
    void serve(const Call& call) {
        source_.patience.call = {call.deadline, call.stop};
        source_.patience.stopped_at.reset();
    }

    /// Whether the call and its grace are over, so that a wait may have been cut.
    [[nodiscard]] bool ran_out() const { return source_.patience.milliseconds(0) == 0; }

    /// The driver looks for a primary twice a second at most. A new client looks at once.
    void retire() { reusable_ = false; }
    [[nodiscard]] bool reusable() const { return reusable_; }

private:
    BoundedStream::Source source_;
    bool reusable_ = true;
};

}  // namespace weir::detail::mongodb
