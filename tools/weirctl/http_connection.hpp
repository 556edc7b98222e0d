#pragma once

#include <httplib.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

// OpenSSL's own names for SSL_CTX and SSL, so that a weirctl without OpenSSL can serve plain connections.
struct ssl_ctx_st;
struct ssl_st;

namespace weirctl {

using TlsContext = ssl_ctx_st;

/// A client's connection, as cpp-httplib reads and writes it. That library's own streams bound neither the size of the
/// headers nor the time of a request, only that of each read, so a client that sends slowly could stay for ever.
///
/// No function is marked `override`, because the releases of cpp-httplib differ in which they have.
// NOLINTBEGIN(modernize-use-override)
class BoundedConnection final : public httplib::Stream {
public:
    using Clock = std::chrono::steady_clock;

    /// Takes the socket. With a context it speaks TLS, and the first read makes the handshake.
    BoundedConnection(int socket, TlsContext* tls, std::stop_token stop);
    BoundedConnection(const BoundedConnection&) = delete;
    BoundedConnection& operator=(const BoundedConnection&) = delete;
    ~BoundedConnection();

    /// From now on it reads at most `bytes`, and fails once `time` has passed.
    void allow(std::size_t bytes, Clock::duration time);

    /// Whether a read or a write has failed.
    [[nodiscard]] bool is_broken() const { return is_broken_; }

    /// Waits for bytes on a plain connection, or for its end.
    [[nodiscard]] bool has_input(std::chrono::milliseconds patience) const;

    /// Lets it close at once, for it owes no response.
    void abandon() { is_broken_ = true; }

    /// Small writes wait for this or for a read, so that a response leaves in one piece.
    void flush();

    ssize_t read(char* target, std::size_t size);
    ssize_t write(const char* bytes, std::size_t size);

    [[nodiscard]] bool is_readable() const { return true; }
    [[nodiscard]] bool is_writable() const { return true; }
    [[nodiscard]] bool wait_readable() const { return true; }
    [[nodiscard]] bool wait_writable() const { return true; }
    void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
    void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
    [[nodiscard]] socket_t socket() const { return socket_; }
    [[nodiscard]] time_t duration() const { return 0; }

private:
    /// Moves some bytes into the buffer, or else out of `sent`, and gives their number, or -1.
    ssize_t transfer(std::string_view sent);
    /// One try. If it moves nothing, `event` becomes what to wait for, or 0 after a failure.
    ssize_t attempt(std::string_view sent, short& event);
    void send_all(std::string_view bytes);
    [[nodiscard]] bool wait_for(short event) const;

    int socket_;
    std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_{nullptr, nullptr};
    std::stop_token stop_;
    Clock::time_point deadline_{};
    std::size_t bytes_left_ = 0;
    std::vector<char> buffer_ = std::vector<char>(std::size_t{64} << 10U);
    std::size_t start_ = 0;  // of what is buffered and not yet read
    std::size_t end_ = 0;
    std::string unsent_;
    bool is_broken_ = false;
};
// NOLINTEND(modernize-use-override)

}  // namespace weirctl
