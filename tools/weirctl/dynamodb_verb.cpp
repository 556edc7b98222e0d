// serve-dynamodb: the DynamoDB protocol over HTTP, for this machine only. It checks no signatures, so it must be out
// of reach of other machines, and of the web pages that a browser on this one shows.

#include <httplib.h>
#include <sys/socket.h>

#include <future>
#include <stdexcept>
#include <weir/dynamodb.hpp>

#include "verb.hpp"

namespace weirctl::serving {

constexpr const char* loopback = "127.0.0.1";
constexpr const char* content_type = "application/x-amz-json-1.0";

void refuse(httplib::Response& response, int status, const std::string& message) {
    weir::Json body;
    body["__type"] = "com.amazon.coral.validate#ValidationException";
    body["message"] = message;
    response.status = status;
    response.set_content(body.dump(), content_type);
}

/// Runs before the body is read. The size limit holds only for a plain body of a stated length.
httplib::Server::HandlerResponse screen_framing(const httplib::Request& request, httplib::Response& response) {
    if (request.method != "POST") {
        refuse(response, 405, "The method must be POST");
    } else if (!request.has_header("Content-Length") || request.has_header("Transfer-Encoding")) {
        refuse(response, 411, "The body needs a Content-Length");
    } else if (request.has_header("Content-Encoding")) {
        refuse(response, 415, "The body must not be compressed");
    } else {
        return httplib::Server::HandlerResponse::Unhandled;
    }
    return httplib::Server::HandlerResponse::Handled;
}

/// A page can point a name of its own at this machine, but it then sends that name as the host.
bool names_this_machine(const httplib::Request& request) {
    const std::string host = request.get_header_value("Host");
    const std::string name = host.substr(0, host.find_last_not_of("0123456789") + 1);
    return request.get_header_value_count("Host") == 1 &&
           (host == loopback || host == "localhost" || name == "127.0.0.1:" || name == "localhost:");
}

void answer(const weir::DynamoDbHandler& handler, const std::string& account, const httplib::Request& request,
            httplib::Response& response) {
    const std::string type = request.get_header_value("Content-Type");
    if (!names_this_machine(request)) {
        refuse(response, 403, "The Host must be 127.0.0.1 or localhost");
    } else if (type.substr(0, type.find(';')) != content_type) {
        refuse(response, 415, fmt::format("The Content-Type must be {}", content_type));
    } else {
        const auto reply = handler.handle(account, request.get_header_value("X-Amz-Target"), request.body);
        response.status = reply.status;
        response.set_content(reply.body, content_type);
    }
}

/// Returns the port that it got.
int bind_loopback(httplib::Server& server, int port) {
    // The default options would let a second server share the port in silence.
    const auto listener = std::make_shared<int>(-1);
    server.set_socket_options([listener](int socket) {
        const int on = 1;
        setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        *listener = socket;
    });
    const int bound = port == 0 ? server.bind_to_any_port(loopback) : (server.bind_to_port(loopback, port) ? port : -1);
    if (bound <= 0) throw std::runtime_error{fmt::format("cannot listen on {}:{}", loopback, port)};
    // The default backlog of 5 makes a sixth client wait a second.
    ::listen(*listener, SOMAXCONN);
    return bound;
}

void run_until(httplib::Server& server, const std::stop_token& stop) {
    auto listening = std::async(std::launch::async, [&] { return server.listen_after_bind(); });
    bool stopped = false;
    while (listening.wait_for(std::chrono::milliseconds{50}) != std::future_status::ready) {
        if (stopped || !stop.stop_requested() || !server.is_running()) continue;
        server.stop();
        stopped = true;
    }
    if (!listening.get() && !stopped) throw std::runtime_error{"the server could no longer accept connections"};
}

std::string account_of(const Invocation& call) {
    if (call.has("--account") && call.has("--namespace") && call.text("--account") != call.ns()) {
        throw std::invalid_argument{"an account is a namespace, so --account and --namespace must agree"};
    }
    std::string account = call.has("--namespace") ? call.ns() : "123456789012";
    if (call.has("--account")) account = call.text("--account");
    if (account.find(':') != std::string::npos) throw std::invalid_argument{"an account cannot hold a colon"};
    return account;
}

weir::DynamoDbOptions options_of(const Invocation& call) {
    constexpr std::int64_t century_seconds = 100LL * 365 * 24 * 3'600;
    weir::DynamoDbOptions options;
    if (call.has("--region")) options.region = call.text("--region");
    if (const auto shards = call.integer("--shards")) options.shards = static_cast<std::size_t>(*shards);
    if (const auto seconds = call.integer("--retention")) {
        options.retention = std::chrono::seconds{std::min(*seconds, century_seconds)};
    }
    return options;
}

void serve(const Invocation& call) {
    const std::int64_t port = call.integer("--port").value_or(0);
    if (port > 65'535) throw std::invalid_argument{"--port must be at most 65535"};
    const std::stop_token stop = stop_on_signal();
    const Engine engine = call.engine();
    const std::string account = engine.scope(account_of(call)).name();
    const weir::DynamoDbOptions options = options_of(call);
    const weir::DynamoDbHandler handler{engine, options};

    httplib::Server server;
    server.set_payload_max_length(weir::DynamoDbHandler::body_bytes_max);
    // One request to a connection, so the unread body of a refused request is never taken for another request.
    server.set_keep_alive_max_count(1);
    server.set_tcp_nodelay(true);
    server.set_pre_routing_handler(screen_framing);
    server.Post("/", [&](const httplib::Request& request, httplib::Response& response) {
        answer(handler, account, request, response);
    });
    const int bound = bind_loopback(server, static_cast<int>(port));
    Line{}
        .add("endpoint", fmt::format("http://{}:{}", loopback, bound))
        .add("account", account)
        .add("region", options.region)
        .print();
    flush();
    run_until(server, stop);
}

const Registration verbs{
    {.name = "serve-dynamodb",
     .help = "Serves the DynamoDB Streams protocol on 127.0.0.1, without checking signatures",
     .access = Access::create,
     .parameters = {required(integer("--port", "The port; 0 takes any that is free")),
                    text("--account", "The account, which is the namespace (default: 123456789012)"),
                    text("--region", "The region in ARNs (default: us-east-1)"),
                    integer("--shards", "Shards of each stream that is enabled (default: 4)", 1),
                    integer("--retention", "Seconds for which such a stream keeps its records (default: 86400)", 1)},
     .run = serve},
};

}  // namespace weirctl::serving
