#include "http_connection.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

#ifdef WEIR_WITH_HTTP
#include <openssl/err.h>
#include <openssl/ssl.h>
#endif

namespace weirctl {

BoundedConnection::BoundedConnection(int socket, TlsContext* tls, std::stop_token stop)
    : socket_{socket}, stop_{std::move(stop)} {
    const int on = 1;
    ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    is_broken_ = ::fcntl(socket_, F_SETFL, O_NONBLOCK) != 0;
    if (tls == nullptr) return;
#ifdef WEIR_WITH_HTTP
    tls_ = {SSL_new(tls), SSL_free};
    is_broken_ = is_broken_ || !tls_ || SSL_set_fd(tls_.get(), socket_) != 1;
    if (!is_broken_) SSL_set_accept_state(tls_.get());
#else
    is_broken_ = true;
#endif
}

BoundedConnection::~BoundedConnection() {
#ifdef WEIR_WITH_HTTP
    if (tls_ && !is_broken_) SSL_shutdown(tls_.get());
#endif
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

bool BoundedConnection::has_input(std::chrono::milliseconds patience) const {
    pollfd watched{socket_, POLLIN, 0};
    return start_ < end_ || ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

ssize_t BoundedConnection::attempt(std::string_view sent, short& event) {
#ifdef WEIR_WITH_HTTP
    if (tls_) {
        ERR_clear_error();
        const int count = sent.empty() ? SSL_read(tls_.get(), buffer_.data(), static_cast<int>(buffer_.size()))
                                       : SSL_write(tls_.get(), sent.data(), static_cast<int>(sent.size()));
        const int cause = SSL_get_error(tls_.get(), count);
        event = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE) event = 0;
        return count;
    }
#endif
    const ssize_t count = sent.empty() ? ::recv(socket_, buffer_.data(), buffer_.size(), 0)
                                       : ::send(socket_, sent.data(), sent.size(), 0);
    event = sent.empty() ? POLLIN : POLLOUT;
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) event = 0;
    return count;
}

ssize_t BoundedConnection::transfer(std::string_view sent) {
    while (!is_broken_ && Clock::now() < deadline_) {
        short event = 0;
        if (const ssize_t count = attempt(sent, event); count > 0) return count;
        if (event == 0 || !wait_for(event)) break;
    }
    is_broken_ = true;
    return -1;
}

ssize_t BoundedConnection::read(char* target, std::size_t size) {
    is_broken_ = is_broken_ || bytes_left_ == 0;
    if (is_broken_) return -1;
    if (start_ == end_) {
        flush();
        const ssize_t count = transfer({});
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

void BoundedConnection::send_all(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = transfer(bytes.substr(0, INT_MAX));
        if (count < 0) return;
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
}

void BoundedConnection::flush() {
    send_all(unsent_);
    unsent_.clear();
}

ssize_t BoundedConnection::write(const char* bytes, std::size_t size) {
    if (unsent_.size() + size <= buffer_.size()) {
        unsent_.append(bytes, size);
    } else {
        flush();
        send_all({bytes, size});
    }
    return is_broken_ ? -1 : static_cast<ssize_t>(size);
}

}  // namespace weirctl
