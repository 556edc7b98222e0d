#pragma once

#include <fmt/format.h>
#include <httplib.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weir/core/call.hpp>
#include <weir/sync_http/detail/url.hpp>
#include <weir/sync_http/remote.hpp>
#include <weir/sync_protocol/detail/token.hpp>

namespace weir {
namespace detail {

/// Runs `work` on a thread of its own, where writing to a connection that was cut cannot end the process.
template <class Work>
auto without_sigpipe(Work work) {
    return std::async(std::launch::async, [work = std::move(work)] {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &signals, nullptr);
        return work();
    });
}

class HttpConnection {
public:
    explicit HttpConnection(const HttpOptions& options)
        : url_{ServerUrl::parse(options.url)}, timeout_{options.request_timeout} {
        validate_token(options.token);
        require(timeout_ > Duration{0} && timeout_ <= std::chrono::days{1},
                "request_timeout must be positive, and at most a day");
        require(url_.is_tls || options.ca_file.empty(), "a CA file is given, but the URL does not start with https://");
        client_ =
            url_.is_tls ? tls_client(options.ca_file) : std::make_unique<httplib::ClientImpl>(url_.host, url_.port);
        client_->set_bearer_token_auth(options.token);
        client_->set_keep_alive(true);
        client_->set_tcp_nodelay(true);
        client_->set_decompress(false);
        client_->set_connection_timeout(std::min<Duration>(timeout_, std::chrono::seconds{10}));
        client_->set_read_timeout(timeout_);
        client_->set_write_timeout(timeout_);
    }
    HttpConnection(const HttpConnection&) = delete;
    HttpConnection& operator=(const HttpConnection&) = delete;

    /// TLS says goodbye, which is a write.
    ~HttpConnection() {
        try {
            if (url_.is_tls) without_sigpipe([this] { client_.reset(); }).wait();
        } catch (const std::system_error&) {
            // With no thread to be had, the member closes it on this one.
        }
    }

    /// The client's own timeouts start again with each byte, so this thread keeps the deadline.
    SyncResponse send(std::string_view operation, std::string body, const std::stop_token& stop) {
        const std::scoped_lock turn{mutex_};
        const Call call{std::chrono::steady_clock::now() + timeout_, stop};
        auto exchanged = without_sigpipe([&] { return exchange(operation, std::move(body), call); });
        while (exchanged.wait_for(std::chrono::milliseconds{20}) != std::future_status::ready) {
            if (call.over()) without_sigpipe([this] { client_->stop(); }).wait();
        }
        return exchanged.get();
    }

private:
    /// The releases of cpp-httplib differ in its name.
    static void* context_of(const auto& client) {
        if constexpr (requires { client.tls_context(); }) {
            return client.tls_context();
        } else {
            return client.ssl_context();
        }
    }

    std::unique_ptr<httplib::ClientImpl> tls_client([[maybe_unused]] const std::string& ca_file) {
#ifdef CPPHTTPLIB_OPENSSL_SUPPORT
        auto client = std::make_unique<httplib::SSLClient>(url_.host, url_.port);
        auto* const context = static_cast<SSL_CTX*>(context_of(*client));
        if (context == nullptr) throw Error{Errc::storage, "OpenSSL could not be set up"};
        require(ca_file.empty() || SSL_CTX_load_verify_locations(context, ca_file.c_str(), nullptr) == 1,
                fmt::format("the CA file '{}' cannot be read, or holds no PEM certificate", ca_file));
        if (!ca_file.empty()) client->set_ca_cert_path(ca_file);
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        // OpenSSL's check of the name is stricter than that of cpp-httplib, and says what is wrong.
        X509_VERIFY_PARAM* const wanted = SSL_CTX_get0_param(context);
        require(X509_VERIFY_PARAM_set1_ip_asc(wanted, url_.host.c_str()) == 1 ||
                    X509_VERIFY_PARAM_set1_host(wanted, url_.host.c_str(), 0) == 1,
                "the URL has no valid host");
        const auto verify = [](X509_STORE_CTX* chain, void* distrust) {
            const int outcome = X509_verify_cert(chain);
            if (outcome != 1)
                *static_cast<const char**>(distrust) = X509_verify_cert_error_string(X509_STORE_CTX_get_error(chain));
            return outcome;
        };
        SSL_CTX_set_cert_verify_callback(context, verify, static_cast<void*>(&distrust_));
        client->enable_server_certificate_verification(true);
        return client;
#else
        throw Error{Errc::invalid_argument, "https needs cpp-httplib with CPPHTTPLIB_OPENSSL_SUPPORT"};
#endif
    }

    SyncResponse exchange(std::string_view operation, std::string body, const Call& call) {
        httplib::Request request;
        request.method = "POST";
        request.path = fmt::format("{}/v1/{}", url_.path, operation);
        request.headers = {{"Content-Type", "application/octet-stream"}, {"Accept-Encoding", "identity"}};
        request.body = std::move(body);
        std::string received;
        bool is_too_long = false;
        request.content_receiver = [&](const char* bytes, std::size_t size, std::uint64_t /*offset*/,
                                       std::uint64_t total) {
            is_too_long = std::max<std::uint64_t>(total, received.size() + size) > sync_response_bytes_max;
            if (is_too_long) return false;
            if (received.empty()) received.reserve(total);
            received.append(bytes, size);
            return true;
        };
        distrust_ = nullptr;
        httplib::Response response;
        auto failure = httplib::Error::Success;
        if (client_->send(request, response, failure)) return {response.status, std::move(received)};
        require(!is_too_long, "the response is larger than any of weir's sync protocol: check the URL");
        throw error_of(failure, call);
    }

    [[nodiscard]] Error error_of(httplib::Error failure, const Call& call) const {
        const std::string server = fmt::format("{} port {}", url_.host, url_.port);
        if (call.over()) return call.gave_up(Errc::timeout, server).with(Disposition::unknown);
        if (distrust_ != nullptr || failure == httplib::Error::SSLServerVerification) {
            return Error{Errc::permission_denied,
                         fmt::format("the certificate of {} is not trusted: {}", server,
                                     distrust_ != nullptr ? distrust_ : "it is for another host")};
        }
        if (failure == httplib::Error::Connection || failure == httplib::Error::ConnectionTimeout)
            return Error{Errc::unavailable, "cannot connect to " + server};
        if (failure == httplib::Error::SSLConnection)
            return Error{Errc::unavailable,
                         fmt::format("the TLS handshake with {} failed: it was cut, or the server has no TLS", server)};
        return Error{
            Errc::unavailable,
            fmt::format("the connection to {} was cut{}", server, url_.is_tls ? "" : ", or the server wants https"),
            {{"cause", httplib::to_string(failure)}},
            Disposition::unknown};
    }

    ServerUrl url_;
    Duration timeout_;
    const char* distrust_ = nullptr;  // why OpenSSL refused the certificate of this exchange
    std::mutex mutex_;
    std::unique_ptr<httplib::ClientImpl> client_;
};

}  // namespace detail

inline SyncRemote http_remote(const HttpOptions& options) {
    const auto connection = std::make_shared<detail::HttpConnection>(options);
    const auto send = [connection](std::string_view operation, std::string body, const std::stop_token& stop) {
        try {
            return connection->send(operation, std::move(body), stop);
        } catch (const std::system_error&) {
            throw Error{Errc::busy, "no thread could be started for the request", {}, Disposition::unknown};
        }
    };
    return {send, options.retry};
}

}  // namespace weir
