#include "sync_server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <future>
#include <list>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "http_connection.hpp"

namespace weirctl {
namespace sync_serving {

using TlsContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

constexpr std::string_view operations_path = "/v1/";
constexpr std::size_t head_bytes_max = std::size_t{16} << 10U;
constexpr std::chrono::seconds head_timeout{10};
constexpr int requests_max = 100;  // on one connection, so that clients who wait get their turn

TlsContext tls_context(const SyncServerOptions& options) {
    TlsContext context{options.certificate.empty() ? nullptr : SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
    if (options.certificate.empty()) return context;
    const auto check = [](bool is_done, const std::string& otherwise) {
        if (is_done) return;
        const char* const reason = ERR_reason_error_string(ERR_get_error());
        throw std::runtime_error{fmt::format("{} ({})", otherwise, reason != nullptr ? reason : "it cannot be read")};
    };
    check(context != nullptr, "OpenSSL could not be set up");
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
    SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
    // Otherwise OpenSSL asks for a passphrase on the terminal.
    SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
    check(SSL_CTX_use_certificate_chain_file(context.get(), options.certificate.c_str()) == 1,
          fmt::format("'{}' is no PEM certificate", options.certificate));
    check(SSL_CTX_use_PrivateKey_file(context.get(), options.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(context.get()) == 1,
          fmt::format("'{}' is not the certificate's key, as PEM without a passphrase", options.key));
    return context;
}

std::string token_of(const httplib::Request& request) {
    constexpr std::string_view scheme = "Bearer ";
    const std::string value = request.get_header_value("Authorization");
    return ::strncasecmp(value.c_str(), scheme.data(), scheme.size()) == 0 ? value.substr(scheme.size()) : "";
}

std::optional<std::size_t> stated_length(const httplib::Request& request) {
    const std::string digits = request.get_header_value("Content-Length");
    std::size_t length = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), length);
    const bool is_plain =
        request.get_header_value_count("Content-Length") == 1 && !request.has_header("Transfer-Encoding");
    return is_plain && failure == std::errc{} && end == digits.data() + digits.size() ? std::optional{length}
                                                                                      : std::nullopt;
}

/// The size limit holds only for a plain body of a stated length.
std::optional<weir::SyncResponse> refusal_of(const httplib::Request& request) {
    const std::optional<std::size_t> length = stated_length(request);
    if (!request.path.starts_with(operations_path)) return {{404, "There is nothing at this path\n"}};
    if (request.method != "POST") return {{405, "The method must be POST\n"}};
    if (!length) return {{411, "The body needs a Content-Length\n"}};
    if (*length > weir::sync_request_bytes_max) return {{413, "The body is too large\n"}};
    if (request.has_header("Content-Encoding") ||
        request.get_header_value("Content-Type") != "application/octet-stream") {
        return {{415, "The body must be application/octet-stream, with no Content-Encoding\n"}};
    }
    return std::nullopt;
}

}  // namespace sync_serving

/// cpp-httplib binds the port, reads the requests and writes the responses.
class SyncServer::Http : public httplib::Server {
public:
    explicit Http(SyncServerOptions given) : options{std::move(given)}, tls{sync_serving::tls_context(options)} {
        // The default options would let a second server share the port in silence.
        set_socket_options([](int socket) {
            const int on = 1;
            ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        });
        set_keep_alive_max_count(sync_serving::requests_max);
        set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
            return screen(request, response) ? HandlerResponse::Unhandled : HandlerResponse::Handled;
        });
        Post(".*", [this](const httplib::Request& request, httplib::Response& response) { answer(request, response); });
        if (options.port == 0) {
            options.port = bind_to_any_port(options.address);
        } else if (!bind_to_port(options.address, options.port)) {
            throw std::runtime_error{fmt::format("cannot listen on {} port {}", options.address, options.port)};
        }
        if (options.port <= 0) throw std::runtime_error{"cannot listen on " + options.address};
        ::listen(listener(), SOMAXCONN);
        ::fcntl(listener(), F_SETFL, O_NONBLOCK);
    }
    Http(const Http&) = delete;
    Http& operator=(const Http&) = delete;
    ~Http() override { ::close(svr_sock_.exchange(INVALID_SOCKET)); }

    [[nodiscard]] int listener() const { return svr_sock_; }

    void serve(int socket, const std::stop_token& stop) {
        BoundedConnection connection{socket, tls.get(), stop};
        for (int count = 1; count <= sync_serving::requests_max && !stop.stop_requested(); ++count) {
            connection.allow(sync_serving::head_bytes_max,
                             std::min(sync_serving::head_timeout, options.request_timeout));
            turn_ = {&connection};
            bool is_closed = false;
            const bool is_sent = process(*this, connection, count == sync_serving::requests_max, is_closed);
            // The unread body of a refused request must not be taken for another request.
            if (!is_sent || is_closed || !turn_.is_body_read || connection.is_broken()) return;
        }
    }

    SyncServerOptions options;
    const sync_serving::TlsContext tls;

private:
    struct Turn {
        BoundedConnection* connection;
        bool is_body_read = false;
    };

    /// Later releases of cpp-httplib want the addresses of both ends.
    template <class Self>
    static bool process(Self& self, httplib::Stream& stream, bool is_last, bool& is_closed) {
        // Each range would get a copy of the response.
        const auto whole = [](httplib::Request& request) { request.ranges.clear(); };
        if constexpr (requires { self.process_request(stream, is_last, is_closed, whole); }) {
            return self.process_request(stream, is_last, is_closed, whole);
        } else {
            return self.process_request(stream, "", 0, "", 0, is_last, is_closed, whole);
        }
    }

    /// Runs before the body is read, and says whether to read it.
    bool screen(const httplib::Request& request, httplib::Response& response) const {
        const std::string token = sync_serving::token_of(request);
        std::optional<weir::SyncResponse> refusal =
            options.knows(token) ? sync_serving::refusal_of(request) : options.handle(token, {}, {});
        if (!refusal) {
            turn_.connection->allow(weir::sync_request_bytes_max, options.request_timeout);
            return true;
        }
        if (refusal->status == 401) response.set_header("WWW-Authenticate", "Bearer");
        response.set_header("Connection", "close");
        send(std::move(*refusal), response);
        return false;
    }

    void answer(const httplib::Request& request, httplib::Response& response) const {
        turn_.is_body_read = true;
        const std::string operation = request.path.substr(sync_serving::operations_path.size());
        send(options.handle(sync_serving::token_of(request), operation, request.body), response);
    }

    void send(weir::SyncResponse reply, httplib::Response& response) const {
        response.status = reply.status;
        response.body = std::move(reply.body);
        response.set_header("Content-Type", "application/octet-stream");
        turn_.connection->allow(0, options.request_timeout);
    }

    static thread_local Turn turn_;  // cpp-httplib does not tell a handler which connection it serves
};

thread_local SyncServer::Http::Turn SyncServer::Http::turn_{};

SyncServer::SyncServer(SyncServerOptions options) : http_{std::make_unique<Http>(std::move(options))} {}

SyncServer::~SyncServer() = default;

std::string SyncServer::url() const {
    const std::string& address = http_->options.address;
    const bool is_ipv6 = address.find(':') != std::string::npos;
    return fmt::format("{}://{}:{}", http_->tls ? "https" : "http", is_ipv6 ? "[" + address + "]" : address,
                       http_->options.port);
}

bool SyncServer::is_on_loopback() const {
    const std::string& address = http_->options.address;
    return address.starts_with("127.") || address == "::1" || address == "localhost";
}

void SyncServer::run(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds slice{20};
    std::list<std::future<void>> connections;
    while (!stop.stop_requested()) {
        connections.remove_if(
            [](const auto& served) { return served.wait_for(std::chrono::seconds{0}) == std::future_status::ready; });
        pollfd waiting{http_->listener(), POLLIN, 0};
        if (::poll(&waiting, 1, slice.count()) <= 0) continue;
        const int socket =
            connections.size() < http_->options.connections_max ? ::accept(waiting.fd, nullptr, nullptr) : -1;
        if (socket < 0) {
            std::this_thread::sleep_for(slice);
            continue;
        }
        try {
            connections.push_back(std::async(std::launch::async, [this, socket, stop] { http_->serve(socket, stop); }));
        } catch (const std::system_error&) {
            // There is no thread for it now, and the client comes again.
            ::close(socket);
        }
    }
}

}  // namespace weirctl
