#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <libpq-fe.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "faults/tally.hpp"

namespace weir::test {

/// A loopback proxy in front of the test's server, which breaks the network at a chosen message of the client's.
class Proxy {
public:
    /// How much of the chosen message reaches the server. Nothing reaches the client any more.
    enum class Moment : std::uint8_t { before, during, after };

    struct Fault {
        int messages = 0;  ///< So many pass first.
        Moment moment = Moment::before;
        bool stall = false;              ///< Instead of closing the connection, all fall silent, new ones too.
        std::string_view types = "QES";  ///< The messages that count: by default, statements and syncs. Empty is all.
        std::string_view answer{};       ///< An SQLSTATE that the client is told instead, as by a pooler.
        bool is_delay = false;           ///< A stall then breaks nothing.
    };

    explicit Proxy(const std::string& server_uri)
        : is_mongodb_{server_uri.starts_with("mongodb")}, listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
        sockaddr_in local = loopback(0);
        socklen_t size = sizeof local;
        auto* address = reinterpret_cast<sockaddr*>(&local);
        if (bind(listener_, address, size) != 0 || listen(listener_, 64) != 0 ||
            getsockname(listener_, address, &size) != 0)
            throw std::runtime_error{"the proxy cannot listen"};
        is_mongodb_ ? aim_at_mongodb(server_uri, ntohs(local.sin_port))
                    : aim_at_postgres(server_uri, ntohs(local.sin_port));
        thread_ = std::jthread{[this](const std::stop_token& stop) {
            while (!stop.stop_requested()) turn();
        }};
    }
    Proxy(const Proxy&) = delete;
    Proxy& operator=(const Proxy&) = delete;
    ~Proxy() {
        thread_ = {};
        close(listener_);
    }

    [[nodiscard]] const std::string& uri() const { return uri_; }

    void arm(const Fault& fault) {
        const std::lock_guard lock{mutex_};
        fault_ = fault;
    }

    /// On MongoDB: the names of the commands since this was last asked.
    std::string commands() {
        const std::lock_guard lock{mutex_};
        return std::exchange(commands_, {});
    }

    /// Waits until the fault has struck, or was repaired without striking.
    bool await_strike() {
        std::unique_lock lock{mutex_};
        turned_.wait(lock, [&] { return !fault_; });
        return struck_;
    }

    /// Ends the fault, and says whether it struck. What a stall held back arrives late, as on a real network. It
    /// returns once the server has dealt with all that it got on the broken connection, so the outcome is final.
    bool repair() {
        std::unique_lock lock{mutex_};
        fault_.reset();
        stalled_ = false;
        turned_.wait(lock, [&] { return broken_links_ == 0; });
        return tallied(std::exchange(struck_, false));
    }

private:
    struct Link {
        int client = -1;
        int server = -1;
        std::string from_client{};
        bool started = false;  // the first message has no type
        bool broken = false;
        bool answered = false;  // with an error that the proxy made up
        bool ended = false;

        ~Link() {
            if (client >= 0) close(client);
            close(server);
        }
    };

    static sockaddr_in loopback(int port) {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address.sin_port = htons(static_cast<std::uint16_t>(port));
        return address;
    }

    void aim_at_postgres(const std::string& server_uri, int port) {
        const std::unique_ptr<PGconn, decltype(&PQfinish)> probe{PQconnectdb(server_uri.c_str()), &PQfinish};
        if (getpeername(PQsocket(probe.get()), reinterpret_cast<sockaddr*>(&server_), &server_size_) != 0)
            throw std::runtime_error{"the proxy cannot reach the server"};
        const std::string password = PQpass(probe.get());
        uri_ = fmt::format("postgresql://{}{}@127.0.0.1:{}/{}?sslmode=disable&gssencmode=disable", PQuser(probe.get()),
                           password.empty() ? "" : ":" + password, port, PQdb(probe.get()));
    }

    /// The client must not find the server's own address.
    void aim_at_mongodb(const std::string& server_uri, int port) {
        const std::string start = "mongodb://127.0.0.1:";
        if (!server_uri.starts_with(start)) throw std::runtime_error{"the proxy needs a MongoDB server on loopback"};
        const sockaddr_in server = loopback(std::stoi(server_uri.substr(start.size())));
        std::memcpy(&server_, &server, server_size_ = sizeof server);
        uri_ = fmt::format("{}{}{}&directConnection=true", start, port,
                           server_uri.substr(server_uri.find('/', start.size())));
    }

    static void send_all(int socket, std::string_view bytes) {
        while (!bytes.empty() && socket >= 0) {
            const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (sent <= 0) return;
            bytes.remove_prefix(static_cast<std::size_t>(sent));
        }
    }

    /// Empty at the end of the stream.
    std::string_view receive(int socket) {
        const ssize_t size = recv(socket, buffer_.data(), buffer_.size(), 0);
        return {buffer_.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
    }

    /// The server still gets what was sent, and then the end of the stream.
    static void hang_up(Link& link) {
        close(std::exchange(link.client, -1));
        if (!link.answered) return static_cast<void>(shutdown(link.server, SHUT_WR));
        // A server that watches its client would drop a slow statement at the end of the stream, but not at a goodbye.
        send_all(link.server, {"X\0\0\0\4", 5});
    }

    void accept_client() {
        Link& link = links_.emplace_back();
        link.client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
        link.server = socket(server_.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const int on = 1;
        for (const int end : {link.client, link.server}) setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        link.ended = connect(link.server, reinterpret_cast<sockaddr*>(&server_), server_size_) != 0;
    }

    /// The size of the whole message that `bytes` start with, or 0.
    [[nodiscard]] std::size_t message_size(std::string_view bytes, bool typed) const {
        const std::size_t at = typed && !is_mongodb_ ? 1 : 0;
        if (bytes.size() < at + 4) return 0;
        std::uint32_t length = 0;
        std::memcpy(&length, bytes.data() + at, 4);
        const std::size_t size = at + (is_mongodb_ ? le32toh(length) : ntohl(length));
        return size <= bytes.size() ? size : 0;
    }

    /// PostgreSQL's letter for a message. On MongoDB a command counts as a sync, unless it only greets or takes leave.
    char type_of(Link& link, std::string_view message) {
        const bool started = std::exchange(link.started, true);
        if (!is_mongodb_) return started ? message[0] : '\0';
        constexpr std::size_t name_at = 26;
        const std::string_view name = message.substr(name_at, message.find('\0', name_at) - name_at);
        if (!started || name == "isMaster" || name == "hello" || name == "ping" || name == "endSessions") return 'X';
        commands_ += (commands_.empty() ? "" : " ") + std::string{name};
        return 'S';
    }

    static std::string fatal_error(std::string_view state) {
        const std::string fields = fmt::format("SFATAL{0}VFATAL{0}C{1}{0}Mthe server is gone{0}{0}", '\0', state);
        return std::string{'E', '\0', '\0', '\0', static_cast<char>(fields.size() + 4)} + fields;
    }

    void forward_messages(Link& link) {
        const std::string_view bytes = link.from_client;
        std::size_t passed = 0;
        while (const std::size_t size = message_size(bytes.substr(passed), link.started)) {
            const char type = type_of(link, bytes.substr(passed, size));
            const bool counts = fault_ && (fault_->types.empty() || fault_->types.find(type) != std::string_view::npos);
            if (counts && type != 'X' && fault_->messages-- == 0) {
                passed += size * static_cast<std::size_t>(fault_->moment) / 2;
                stalled_ = fault_->stall;
                struck_ = true;
                link.broken = !fault_->is_delay;
                broken_links_ += link.broken ? 1 : 0;
                link.answered = !fault_->answer.empty();
                if (link.answered) send_all(link.client, fatal_error(fault_->answer));
                fault_.reset();
                break;
            }
            passed += size;
        }
        send_all(link.server, bytes.substr(0, passed));
        link.from_client.erase(0, passed);
        if (link.broken && !stalled_) hang_up(link);
    }

    void serve(Link& link, bool client_ready, bool server_ready) {
        if (link.broken && link.client >= 0) {
            send_all(link.server, link.from_client);
            hang_up(link);
        } else if (client_ready) {
            const std::string_view bytes = receive(link.client);
            link.from_client += bytes;
            bytes.empty() ? hang_up(link) : forward_messages(link);
        } else if (!link.broken && !link.from_client.empty()) {
            forward_messages(link);
        }
        if (!server_ready || stalled_) return;
        const std::string_view bytes = receive(link.server);
        send_all(link.client, bytes);
        link.ended = bytes.empty();
        if (link.ended && link.broken) --broken_links_;
    }

    void turn() {
        std::vector<pollfd> sockets{{listener_, POLLIN, 0}};
        for (const Link& link : links_)
            sockets.insert(sockets.end(), {{link.client, POLLIN, 0}, {link.server, POLLIN, 0}});
        std::unique_lock lock{mutex_};
        const bool asleep = stalled_;
        lock.unlock();
        poll(sockets.data(), asleep ? 0 : sockets.size(), 2);
        lock.lock();
        auto socket = sockets.begin() + 1;
        for (auto link = links_.begin(); link != links_.end() && !stalled_; ++link, socket += 2) {
            serve(*link, socket[0].revents != 0, socket[1].revents != 0);
        }
        links_.remove_if([](const Link& link) { return link.ended; });
        if (sockets[0].revents != 0) accept_client();
        turned_.notify_all();
    }

    bool is_mongodb_;
    int listener_;
    sockaddr_storage server_{};
    socklen_t server_size_ = sizeof server_;
    std::string uri_;
    std::string commands_;
    std::list<Link> links_;
    std::array<char, 65'536> buffer_{};
    std::mutex mutex_;
    std::condition_variable turned_;
    std::optional<Fault> fault_;
    bool stalled_ = false;
    bool struck_ = false;
    int broken_links_ = 0;
    std::jthread thread_;
};

}  // namespace weir::test
