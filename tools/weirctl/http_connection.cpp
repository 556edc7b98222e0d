#include "http_connection.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

namespace weirctl {

BoundedConnection::BoundedConnection(int socket, SSL_CTX* tls, std::stop_token stop)
    : socket_{socket}, stop_{std::move(stop)} {
    const int on = 1;
    ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    is_broken_ = ::fcntl(socket_, F_SETFL, O_NONBLOCK) != 0;
    if (tls == nullptr) return;
    tls_.reset(SSL_new(tls));
    is_broken_ = is_broken_ || !tls_ || SSL_set_fd(tls_.get(), socket_) != 1;
    if (!is_broken_) SSL_set_accept_state(tls_.get());
}

BoundedConnection::~BoundedConnection() {
    if (tls_ && !is_broken_) SSL_shutdown(tls_.get());
    // Closing with bytes unread resets the connection, and the client might then miss why it was refused.
    ::shutdown(socket_, SHUT_WR);
    allow(0, std::chrono::seconds{1});
    while (!is_broken_ && wait_for(POLLIN) && ::recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) continue;
    ::close(socket_);
}

void BoundedConnection::allow(std::size_t bytes, Clock::duration time) {
    bytes_left_ = bytes;
    deadline_ = Clock::now() + time;
}

bool BoundedConnection::wait_for(short event) const {
    constexpr int slice_milliseconds = 50;
    pollfd watched{socket_, event, 0};
    while (!stop_.stop_requested() && Clock::now() < deadline_) {
        if (::poll(&watched, 1, slice_milliseconds) > 0) return true;
    }
    return false;
}

template <class Plain, class Secure>
ssize_t BoundedConnection::transfer(short event, const Plain& plain, const Secure& secure) {
    while (!is_broken_ && Clock::now() < deadline_) {
        ERR_clear_error();
        const ssize_t count = tls_ ? secure() : plain();
        if (count > 0) return count;
        if (tls_) {
            const int cause = SSL_get_error(tls_.get(), static_cast<int>(count));
            if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE) break;
            event = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            break;
        }
        if (!wait_for(event)) break;
    }
    is_broken_ = true;
    return -1;
}

ssize_t BoundedConnection::read(char* target, std::size_t size) {
    is_broken_ = is_broken_ || bytes_left_ == 0;
    if (is_broken_) return -1;
    if (start_ == end_) {
        const ssize_t count = transfer(
            POLLIN, [&] { return ::recv(socket_, buffer_.data(), buffer_.size(), 0); },
            [&] { return SSL_read(tls_.get(), buffer_.data(), static_cast<int>(buffer_.size())); });
        if (count < 0) return count;
        start_ = 0;
        end_ = static_cast<std::size_t>(count);
    }
    size = std::min({size, end_ - start_, bytes_left_});
    std::copy_n(buffer_.data() + start_, size, target);
    start_ += size;
    bytes_left_ -= size;
    return static_cast<ssize_t>(size);
}

ssize_t BoundedConnection::write(const char* bytes, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const std::size_t part = std::min<std::size_t>(size - done, INT_MAX);
        const ssize_t count = transfer(
            POLLOUT, [&] { return ::send(socket_, bytes + done, part, 0); },
            [&] { return SSL_write(tls_.get(), bytes + done, static_cast<int>(part)); });
        if (count < 0) return count;
        done += static_cast<std::size_t>(count);
    }
    return static_cast<ssize_t>(size);
}

}  // namespace weirctl
