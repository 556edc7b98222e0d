#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cctype>
#include <cstdint>
#include <string>
#include <string_view>

#include "harness.hpp"

namespace weir::bench {

/// One connection to a DynamoDB server on loopback. It signs and parses nothing, and a call is one write and usually
/// one read: an SDK, or even a general HTTP client, would hide much of the difference between two servers.
class DynamoDbClient {
public:
    explicit DynamoDbClient(const std::string& port) : port_{static_cast<std::uint16_t>(std::stoi(port))} {}
    DynamoDbClient(const DynamoDbClient&) = delete;
    DynamoDbClient& operator=(const DynamoDbClient&) = delete;
    ~DynamoDbClient() { disconnect(); }

    /// The body of a successful answer, which lasts until the next call.
    std::string_view call(std::string_view operation, std::string_view body) {
        // A server may close a connection that has been idle, as each is while the other server has its turn.
        if (seconds_since(last_call_) > 0.1) disconnect();
        if (socket_ < 0) connect();
        const std::string request = fmt::format(
            "POST / HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nContent-Type: application/x-amz-json-1.0\r\n"
            "X-Amz-Target: DynamoDB_20120810.{}\r\nX-Amz-Date: 20260101T000000Z\r\n"
            "Authorization: AWS4-HMAC-SHA256 Credential=bench/20260101/us-east-1/dynamodb/aws4_request, "
            "SignedHeaders=host, Signature=0\r\nContent-Length: {}\r\n\r\n{}",
            port_, operation, body.size(), body);
        check(send(socket_, request.data(), request.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(request.size()),
              "the server takes the request");
        const std::string_view answer = receive();
        last_call_ = Clock::now();
        return answer;
    }

private:
    void connect() {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_port = htons(port_);
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        socket_ = socket(AF_INET, SOCK_STREAM, 0);
        const int on = 1;
        setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        check(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
              "the server takes the connection");
    }

    void disconnect() {
        if (socket_ >= 0) close(socket_);
        socket_ = -1;
    }

    std::string_view receive() {
        std::string_view got;
        const auto read_more = [&] {
            const ssize_t size = recv(socket_, buffer_.data() + got.size(), buffer_.size() - got.size(), 0);
            check(size > 0, "the server answers");
            got = {buffer_.data(), got.size() + static_cast<std::size_t>(size)};
        };
        while (got.find("\r\n\r\n") == std::string_view::npos) read_more();
        std::string head{got.substr(0, got.find("\r\n\r\n") + 4)};
        for (char& letter : head) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        constexpr std::string_view length = "\ncontent-length:";
        check(head.find(length) != std::string::npos, "the answer states its length");
        const std::size_t size = head.size() + std::stoul(head.substr(head.find(length) + length.size()));
        while (got.size() < size) read_more();
        check(head.starts_with("http/1.1 200"), got);
        if (head.find("\nconnection: close") != std::string::npos) disconnect();
        return got.substr(head.size());
    }

    std::uint16_t port_;
    int socket_ = -1;
    Clock::time_point last_call_{};
    std::string buffer_ = std::string(std::size_t{4} << 20U, '\0');
};

}  // namespace weir::bench
