#include "sync_server.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <strings.h>

#include <optional>
#include <stdexcept>
#include <utility>

#include "http_server.hpp"

namespace weirctl {
namespace sync_serving {

using OwnedContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

constexpr std::string_view operations_path = "/v1/";

OwnedContext tls_context(const SyncServerOptions& options) {
    OwnedContext context{options.certificate.empty() ? nullptr : SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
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

void send(weir::SyncResponse reply, httplib::Response& response) {
    response.status = reply.status;
    response.body = std::move(reply.body);
    response.set_header("Content-Type", "application/octet-stream");
}

HttpServerOptions http_options(const SyncServerOptions& options, SSL_CTX* tls) {
    const auto screen = [&options](const httplib::Request& request, httplib::Response& response) {
        const std::string token = token_of(request);
        std::optional<weir::SyncResponse> refusal =
            options.knows(token) ? refusal_of(request) : options.handle(token, {}, {});
        if (!refusal) return true;
        if (refusal->status == 401) response.set_header("WWW-Authenticate", "Bearer");
        send(std::move(*refusal), response);
        return false;
    };
    const auto answer = [&options](const httplib::Request& request, httplib::Response& response) {
        send(options.handle(token_of(request), request.path.substr(operations_path.size()), request.body), response);
    };
    return {.address = options.address,
            .port = options.port,
            .tls = tls,
            .connections_max = options.connections_max,
            .requests_max = 100,  // so that clients who wait get their turn
            .body_bytes_max = weir::sync_request_bytes_max,
            .request_timeout = options.request_timeout,
            .screen = screen,
            .answer = answer};
}

}  // namespace sync_serving

class SyncServer::Http {
public:
    explicit Http(SyncServerOptions given) : options{std::move(given)} {}

    const SyncServerOptions options;
    const sync_serving::OwnedContext tls = sync_serving::tls_context(options);
    HttpServer server{sync_serving::http_options(options, tls.get())};
};

SyncServer::SyncServer(SyncServerOptions options) : http_{std::make_unique<Http>(std::move(options))} {}

SyncServer::~SyncServer() = default;

std::string SyncServer::url() const {
    const std::string& address = http_->options.address;
    const bool is_ipv6 = address.find(':') != std::string::npos;
    return fmt::format("{}://{}:{}", http_->tls ? "https" : "http", is_ipv6 ? "[" + address + "]" : address,
                       http_->server.port());
}

bool SyncServer::is_on_loopback() const {
    const std::string& address = http_->options.address;
    return address.starts_with("127.") || address == "::1" || address == "localhost";
}

void SyncServer::run(const std::stop_token& stop) { http_->server.run(stop); }

}  // namespace weirctl
