#pragma once

#include <httplib.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "http_connection.hpp"

namespace weirctl {

struct HttpServerOptions {
    std::string address = "127.0.0.1";
    int port = 0;                      ///< 0 takes any that is free.
    TlsContext* tls = nullptr;         ///< With it, the server speaks only TLS. It must outlive the server.
    std::size_t connections_max = 64;  ///< Further clients wait to be accepted.
    int requests_max = 100;            ///< On one connection.
    std::size_t body_bytes_max = 0;
    /// For a request's body, and again for its response. Its headers have at most ten seconds of their own.
    std::chrono::seconds request_timeout{120};
    /// How long a plain connection may rest before a request, unless another client waits for its place.
    /// Without it, the rest counts against the time of the headers.
    std::optional<std::chrono::seconds> idle_timeout{};
    /// Runs before the body is read. It returns true to have it read, or else fills in a refusal.
    std::function<bool(const httplib::Request&, httplib::Response&)> screen{};
    /// Answers a POST.
    std::function<void(const httplib::Request&, httplib::Response&)> answer{};
};

/// The length of a request's body, if it is stated once and in the plain way. Only such a body can be bounded.
std::optional<std::size_t> stated_length(const httplib::Request& request);

/// A thread for each connection. cpp-httplib binds the port, reads the requests and writes the responses.
/// The process ignores SIGPIPE from then on.
class HttpServer : private httplib::Server {
public:
    /// Listens at once. Throws if it cannot.
    explicit HttpServer(HttpServerOptions options);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer() override;

    [[nodiscard]] int port() const { return options_.port; }

    /// Serves until a stop is requested, and then waits for the answers that are under way.
    void run(const std::stop_token& stop);

private:
    struct Turn {
        BoundedConnection* connection;
        bool is_body_read = false;
    };

    void serve(int socket, const std::stop_token& stop);
    bool awaits_request(BoundedConnection& connection, const std::stop_token& stop);

    template <class Self>
    static bool process(Self& self, httplib::Stream& stream, bool is_last, bool& is_closed);

    HttpServerOptions options_;
    std::atomic<bool> needs_room_{false};  // a client waits, and no resting connection has made way for it yet
    static thread_local Turn turn_;        // cpp-httplib does not tell a handler which connection it serves
};

}  // namespace weirctl
