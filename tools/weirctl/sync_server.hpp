#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include <weir/sync_protocol/response.hpp>

namespace weirctl {

struct SyncServerOptions {
    std::string address = "127.0.0.1";
    int port = 0;               ///< 0 takes any that is free.
    std::string certificate{};  ///< A PEM file with the chain. With it, the server speaks only TLS.
    std::string key{};
    std::size_t connections_max = 64;  ///< Further clients wait to be accepted.
    /// For a request's body, and again for its response. Its headers have at most ten seconds of their own.
    std::chrono::seconds request_timeout{120};
    /// The two functions of a weir::SyncHandler.
    std::function<bool(std::string_view token)> knows{};
    std::function<weir::SyncResponse(std::string_view token, std::string_view operation, std::string_view body)>
        handle{};
};

/// The sync protocol over HTTP, with a thread for each connection. The process ignores SIGPIPE from then on.
class SyncServer {
public:
    /// Listens at once. Throws if it cannot, or if the certificate or its key will not do.
    explicit SyncServer(SyncServerOptions options);
    ~SyncServer();

    [[nodiscard]] std::string url() const;
    [[nodiscard]] bool is_on_loopback() const;

    /// Serves until a stop is requested, and then waits for the calls to the handler that are under way.
    void run(const std::stop_token& stop);

private:
    class Http;
    std::unique_ptr<Http> http_;
};

}  // namespace weirctl
