#pragma once

#include <httplib.h>
#include <openssl/ssl.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace weirctl {

/// A client's connection, as cpp-httplib reads and writes it. That library's own streams bound neither the size of the
/// headers nor the time of a request, only that of each read, so a client that sends slowly could stay for ever.
///
/// No function is marked `override`, because the releases of cpp-httplib differ in which they have.
// NOLINTBEGIN(modernize-use-override)
class BoundedConnection final : public httplib::Stream {
public:
    using Clock = std::chrono::steady_clock;

    /// Takes the socket. With a context it speaks TLS, and the first read makes the handshake.
    BoundedConnection(int socket, SSL_CTX* tls, std::stop_token stop);
    BoundedConnection(const BoundedConnection&) = delete;
    BoundedConnection& operator=(const BoundedConnection&) = delete;
    ~BoundedConnection();

    /// From now on it reads at most `bytes`, and fails once `time` has passed.
    void allow(std::size_t bytes, Clock::duration time);

    /// Whether a read or a write has failed.
    [[nodiscard]] bool is_broken() const { return is_broken_; }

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
    /// Moves some bytes in or out, and gives their number, or -1.
    template <class Plain, class Secure>
    ssize_t transfer(short event, const Plain& plain, const Secure& secure);
    [[nodiscard]] bool wait_for(short event) const;

    int socket_;
    std::unique_ptr<SSL, void (*)(SSL*)> tls_{nullptr, SSL_free};
    std::stop_token stop_;
    Clock::time_point deadline_{};
    std::size_t bytes_left_ = 0;
    std::vector<char> buffer_ = std::vector<char>(std::size_t{64} << 10U);
    std::size_t start_ = 0;  // of what is buffered and not yet read
    std::size_t end_ = 0;
    bool is_broken_ = false;
};
// NOLINTEND(modernize-use-override)

}  // namespace weirctl
