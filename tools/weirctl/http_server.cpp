#include "http_server.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <future>
#include <list>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

namespace weirctl {

thread_local HttpServer::Turn HttpServer::turn_{};

std::optional<std::size_t> stated_length(const httplib::Request& request) {
    const std::string digits = request.get_header_value("Content-Length");
    std::size_t length = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), length);
    const bool is_plain =
        request.get_header_value_count("Content-Length") == 1 && !request.has_header("Transfer-Encoding");
    return is_plain && failure == std::errc{} && end == digits.data() + digits.size() ? std::optional{length}
                                                                                      : std::nullopt;
}

HttpServer::HttpServer(HttpServerOptions options) : options_{std::move(options)} {
    // The default options would let a second server share the port in silence.
    set_socket_options([](int socket) {
        const int on = 1;
        ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    set_keep_alive_max_count(static_cast<std::size_t>(options_.requests_max));
    if (options_.idle_timeout) set_keep_alive_timeout(options_.idle_timeout->count());
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
        const bool is_wanted = options_.screen(request, response);
        turn_.connection->allow(is_wanted ? options_.body_bytes_max : 0, options_.request_timeout);
        if (!is_wanted) response.set_header("Connection", "close");
        return is_wanted ? HandlerResponse::Unhandled : HandlerResponse::Handled;
    });
    Post(".*", [this](const httplib::Request& request, httplib::Response& response) {
        turn_.is_body_read = true;
        options_.answer(request, response);
        turn_.connection->allow(0, options_.request_timeout);
    });
    if (options_.port == 0) {
        options_.port = bind_to_any_port(options_.address);
    } else if (!bind_to_port(options_.address, options_.port)) {
        throw std::runtime_error{fmt::format("cannot listen on {} port {}", options_.address, options_.port)};
    }
    if (options_.port <= 0) throw std::runtime_error{"cannot listen on " + options_.address};
    // The default backlog of 5 makes a sixth client wait a second.
    ::listen(svr_sock_, SOMAXCONN);
    ::fcntl(svr_sock_, F_SETFL, O_NONBLOCK);
}

HttpServer::~HttpServer() { ::close(svr_sock_.exchange(INVALID_SOCKET)); }

/// Later releases of cpp-httplib want the addresses of both ends.
template <class Self>
bool HttpServer::process(Self& self, httplib::Stream& stream, bool is_last, bool& is_closed) {
    // Each range would get a copy of the response.
    const auto whole = [](httplib::Request& request) { request.ranges.clear(); };
    if constexpr (requires { self.process_request(stream, is_last, is_closed, whole); }) {
        return self.process_request(stream, is_last, is_closed, whole);
    } else {
        return self.process_request(stream, "", 0, "", 0, is_last, is_closed, whole);
    }
}

bool HttpServer::awaits_request(BoundedConnection& connection, const std::stop_token& stop) {
    if (!options_.idle_timeout) return !stop.stop_requested();
    const auto deadline = BoundedConnection::Clock::now() + *options_.idle_timeout;
    while (!stop.stop_requested() && BoundedConnection::Clock::now() < deadline) {
        if (connection.has_input(std::chrono::milliseconds{200})) return true;
        if (needs_room_.exchange(false)) break;
    }
    connection.abandon();
    return false;
}

void HttpServer::serve(int socket, const std::stop_token& stop) {
    constexpr std::size_t head_bytes_max = std::size_t{16} << 10U;
    constexpr std::chrono::seconds head_timeout{10};
    BoundedConnection connection{socket, options_.tls, stop};
    for (int left = options_.requests_max; left > 0 && awaits_request(connection, stop); --left) {
        connection.allow(head_bytes_max, std::min(head_timeout, options_.request_timeout));
        turn_ = {&connection};
        const bool is_last = left == 1 || needs_room_.exchange(false);
        bool is_closed = false;
        const bool is_sent = process(*this, connection, is_last, is_closed);
        connection.flush();
        // The unread body of a refused request must not be taken for another request.
        if (!is_sent || is_last || is_closed || !turn_.is_body_read || connection.is_broken()) return;
    }
}

void HttpServer::run(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds slice{20};
    std::list<std::future<void>> connections;
    while (!stop.stop_requested()) {
        connections.remove_if(
            [](const auto& served) { return served.wait_for(std::chrono::seconds{0}) == std::future_status::ready; });
        pollfd waiting{svr_sock_, POLLIN, 0};
        const bool is_waiting = ::poll(&waiting, 1, slice.count()) > 0;
        const bool has_room = connections.size() < options_.connections_max;
        const int socket = is_waiting && has_room ? ::accept(waiting.fd, nullptr, nullptr) : -1;
        needs_room_ = is_waiting && socket < 0 && options_.idle_timeout;
        if (socket < 0) {
            if (is_waiting) std::this_thread::sleep_for(slice);
            continue;
        }
        try {
            connections.push_back(std::async(std::launch::async, [this, socket, stop] { serve(socket, stop); }));
        } catch (const std::system_error&) {
            // There is no thread for it now, and the client comes again.
            ::close(socket);
        }
    }
}

}  // namespace weirctl
