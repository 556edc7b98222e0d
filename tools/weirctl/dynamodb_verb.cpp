// serve-dynamodb: the DynamoDB protocol over HTTP, for this machine only. It checks no signatures, so it must be out
// of reach of other machines, and of the web pages that a browser on this one shows.

#include <condition_variable>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <weir/dynamodb.hpp>
#include <weir/retention.hpp>

#include "http_server.hpp"
#include "verb.hpp"

namespace weirctl::serving {

constexpr const char* loopback = "127.0.0.1";
constexpr const char* content_type = "application/x-amz-json-1.0";

void send(weir::DynamoDbResponse reply, httplib::Response& response) {
    for (const auto& [name, value] : reply.headers()) response.set_header(name, value);
    response.status = reply.status;
    response.body = std::move(reply.body);
}

void refuse(httplib::Response& response, int status, const std::string& message) {
    weir::Json body;
    body["__type"] = "com.amazon.coral.validate#ValidationException";
    body["message"] = message;
    send({status, body.dump()}, response);
}

/// A page can point a name of its own at this machine, but it then sends that name as the host.
bool names_this_machine(const httplib::Request& request) {
    const std::string host = request.get_header_value("Host");
    const std::string name = host.substr(0, host.find_last_not_of("0123456789") + 1);
    return request.get_header_value_count("Host") == 1 &&
           (host == loopback || host == "localhost" || name == "127.0.0.1:" || name == "localhost:");
}

bool screen(const httplib::Request& request, httplib::Response& response) {
    const std::optional<std::size_t> length = stated_length(request);
    const std::string type = request.get_header_value("Content-Type");
    if (request.method != "POST") {
        refuse(response, 405, "The method must be POST");
    } else if (!length) {
        refuse(response, 411, "The body needs a Content-Length");
    } else if (request.has_header("Content-Encoding")) {
        refuse(response, 415, "The body must not be compressed");
    } else if (*length > weir::DynamoDbHandler::body_bytes_max) {
        refuse(response, 413, "The body is too large");
    } else if (request.path != "/") {
        refuse(response, 404, "There is nothing at this path");
    } else if (!names_this_machine(request)) {
        refuse(response, 403, "The Host must be 127.0.0.1 or localhost");
    } else if (type.substr(0, type.find(';')) != content_type) {
        refuse(response, 415, fmt::format("The Content-Type must be {}", content_type));
    } else {
        return true;
    }
    return false;
}

/// Expires items, fills indexes and trims streams. A failure is told once, and tried again after the pause.
void keep_house(const Scope& scope, std::chrono::milliseconds pause, const std::stop_token& stop) {
    const weir::Retention retention{scope.with_stop(stop)};
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock{mutex};
    std::string told;
    for (bool more = false;;) {
        // Even with more to do, it leaves the requests a turn at the database.
        never.wait_for(lock, stop, more ? std::min(pause, std::chrono::milliseconds{10}) : pause, [] { return false; });
        if (stop.stop_requested()) return;
        try {
            more = retention.maintain().more;
            told.clear();
        } catch (const std::exception& failure) {
            more = false;
            if (stop.stop_requested() || std::exchange(told, failure.what()) == failure.what()) continue;
            print_error("housekeeping failed, and will be tried again: " + told);
        }
    }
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

    const auto answer = [&](const httplib::Request& request, httplib::Response& response) {
        send(handler.handle(account, request.get_header_value("X-Amz-Target"), request.body), response);
    };
    HttpServer server{{.address = loopback,
                       .port = static_cast<int>(port),
                       .connections_max = 256,
                       .requests_max = std::numeric_limits<int>::max(),
                       .body_bytes_max = weir::DynamoDbHandler::body_bytes_max,
                       .idle_timeout = std::chrono::minutes{2},
                       .screen = screen,
                       .answer = answer}};
    const std::chrono::milliseconds pause{
        std::min<std::int64_t>(call.integer("--housekeeping-ms").value_or(1'000), 86'400'000)};
    std::jthread housekeeper;
    if (pause.count() > 0) {
        housekeeper =
            std::jthread{[&](const std::stop_token& done) { keep_house(engine.scope(account), pause, done); }};
    }
    Line{}
        .add("endpoint", fmt::format("http://{}:{}", loopback, server.port()))
        .add("account", account)
        .add("region", options.region)
        .print();
    flush();
    server.run(stop);
}

const Registration verbs{
    {.name = "serve-dynamodb",
     .help = "Serves DynamoDB's tables and streams on 127.0.0.1, without checking signatures",
     .access = Access::create,
     .parameters = {required(integer("--port", "The port; 0 takes any that is free")),
                    text("--account", "The account, which is the namespace (default: 123456789012)"),
                    text("--region", "The region in ARNs (default: us-east-1)"),
                    integer("--shards", "Shards of each stream that is enabled (default: 4)", 1),
                    integer("--retention", "Seconds for which such a stream keeps its records (default: 86400)", 1),
                    integer("--housekeeping-ms",
                            "The pause between rounds of housekeeping; 0 for none (default: 1000)")},
     .run = serve},
};

}  // namespace weirctl::serving
