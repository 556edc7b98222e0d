// sync, to a database or a server, and serve-sync.

#include <algorithm>
#include <chrono>
#include <mutex>
#include <stdexcept>

#include <weir/sync_protocol.hpp>
#ifdef WEIR_WITH_HTTP
#include <weir/sync_http.hpp>
#endif

#include "capture_verbs.hpp"
#include "replication_options.hpp"
#include "sync_server.hpp"
#include "sync_tokens.hpp"
#include "verb.hpp"

namespace weirctl::syncing {

using namespace replication;

bool is_url(const std::string& place) { return place.starts_with("http://") || place.starts_with("https://"); }

#ifdef WEIR_WITH_HTTP
std::chrono::seconds request_timeout(const Invocation& call) {
    const std::int64_t seconds = call.integer("--request-timeout").value_or(120);
    if (seconds > 86'400) throw std::invalid_argument{"--request-timeout must be at most 86400"};
    return std::chrono::seconds{seconds};
}

weir::SyncRemote remote_at(const Invocation& call, const std::string& url) {
    if (!call.has("--token-file")) throw std::invalid_argument{"a URL needs --token-file"};
    if (call.has("--to-schema")) throw std::invalid_argument{"--to-schema is for a database, not for a URL"};
    weir::HttpOptions options{url, read_token(call.text("--token-file")), call.text("--ca-file"),
                              request_timeout(call)};
    weir::SyncRetryOptions& retry = options.retry;
    retry.attempts = call.integer("--attempts").value_or(retry.attempts);
    if (const auto most = call.integer("--max-delay-ms")) {
        retry.delay_max = std::chrono::milliseconds{std::min<std::int64_t>(*most, 86'400'000)};
        retry.delay = std::min(retry.delay, retry.delay_max);
    }
    retry.on_retry = [](const weir::Error& error, weir::Duration delay) {
        print_error(
            fmt::format("{}; trying again in {:.1f} s", error.what(), std::chrono::duration<double>{delay}.count()));
    };
    return weir::http_remote(options);
}

void log_failure(const weir::Error& error) {
    static std::mutex mutex;
    std::string who;
    for (const char* name : {"namespace", "client_site"}) {
        if (const auto found = error.details().find(name); found != error.details().end())
            who += fmt::format("{} {}: ", name, found->second);
    }
    const std::scoped_lock lock{mutex};
    print_error(fmt::format("{}{}: {}", who, weir::to_string(error.code()), error.what()));
}

void serve(const Invocation& call) {
    const std::int64_t port = call.integer("--port").value_or(0);
    if (port > 65'535) throw std::invalid_argument{"--port must be at most 65535"};
    if (call.has("--namespace")) throw std::invalid_argument{"serve-sync takes no --namespace: each token has its own"};
    if (call.has("--cert") != call.has("--key")) throw std::invalid_argument{"give both --cert and --key, or neither"};
    for (const std::string name : {"--bind", "--cert", "--key"}) {
        // An unset variable in a script must not open the server to all, or turn TLS off.
        if (call.has(name) && call.text(name).empty()) throw std::invalid_argument{name + " is empty"};
    }
    SyncServerOptions options{.port = static_cast<int>(port),
                              .certificate = call.text("--cert"),
                              .key = call.text("--key"),
                              .request_timeout = request_timeout(call)};
    if (call.has("--bind")) options.address = call.text("--bind");
    options.connections_max = size_option(call, "--max-connections").value_or(options.connections_max);
    const weir::SyncHandlerOptions served{read_grants(call.text("--tokens")), log_failure};
    const std::stop_token stop = stop_on_signal();
    const Engine engine = call.engine();
    const weir::SyncHandler handler{engine, served};
    options.knows = [&](std::string_view token) { return handler.knows(token); };
    options.handle = [&](auto... request) { return handler.handle(request...); };
    SyncServer server{options};
    if (!server.is_on_loopback() && !call.has("--cert"))
        print_error("without --cert, tokens and data cross the network in the clear");
    Line{}
        .add("endpoint", server.url())
        .add("site", weir::to_string(weir::Site{engine.scope()}.id()))
        .add("tokens", served.grants.size())
        .print();
    flush();
    server.run(stop);
}
#else
[[noreturn]] void serve(const Invocation& /*call*/) {
    throw std::runtime_error{"this weirctl was built without sync over HTTP, which needs OpenSSL"};
}

weir::SyncRemote remote_at(const Invocation& call, const std::string& /*url*/) { serve(call); }
#endif

void print_report(const Invocation& call, const weir::SyncReport& report) {
    Line line;
    add_watermark(line, report.checkpoint).add("consistent", report.checkpoint.consistent());
    line.add("rows", report.rows).add("versions", report.versions).add("chunks", report.chunks);
    line.add("hold", report.acknowledged ? weir::Json(report.hold) : weir::Json());
    if (call.has("--prefix") && call.has("--to")) line.add("left_out", report.left_out);
    line.print();
}

void run_sync(const Invocation& call, const weir::SyncOptions& options) {
    if (call.has("--token")) throw std::invalid_argument{"others can read a command line: use --token-file"};
    if (call.has("--to") == call.has("--from")) throw std::invalid_argument{"give one of --to and --from"};
    if (call.has("--from")) {
        if (!is_url(call.text("--from")))
            throw std::invalid_argument{"--from takes an http:// or https:// URL; between databases, use --to"};
        const weir::SyncRemote remote = remote_at(call, call.text("--from"));
        Location here = call.location();
        here.access = Access::create;
        return print_report(call, weir::sync(remote, call.open(here, {}), options));
    }
    if (is_url(call.text("--to"))) {
        const weir::SyncRemote remote = remote_at(call, call.text("--to"));
        return after_drain(call, "sync",
                           [&](const Scope& source) { print_report(call, weir::sync(source, remote, options)); });
    }
    for (const std::string name : {"--token-file", "--ca-file", "--attempts", "--max-delay-ms", "--request-timeout"}) {
        if (call.has(name)) throw std::invalid_argument{name + " is for an http:// or https:// URL"};
    }
    Location where{.db = call.text("--to"), .access = Access::create};
    if (call.has("--to-schema")) where.schema = call.text("--to-schema");
    after_drain(call, "sync",
                [&](const Scope& source) { print_report(call, weir::sync(source, call.open(where, {}), options)); });
}

void sync_verb(const Invocation& call) {
    Progress progress{"rows applied"};
    std::size_t losses_told = 0;
    LeftOut left_out;
    const weir::SyncOptions defaults;
    const weir::SyncOptions options{
        .allowed_prefix = call.text("--allowed-prefix"),
        .accept_loss = call.has("--accept-loss"),
        .sites = filter_option(call),
        .chunk_bytes = size_option(call, "--chunk-bytes").value_or(defaults.chunk_bytes),
        .max_window_bytes = size_option(call, "--max-window-bytes").value_or(defaults.max_window_bytes),
        .hold = call.text("--hold"),
        .register_hold = call.has("--register"),
        .on_progress =
            [&](const weir::SyncReport& so_far) {
                while (losses_told < so_far.losses.size()) print_loss(so_far.losses[losses_told++]);
                left_out.tell(so_far.left_out);
                progress.set(so_far.rows);
            },
        .prefix = call.text("--prefix"),
        .start_over = call.has("--start-over"),
        .compression = call.has("--zstd") ? weir::Compression::zstd : weir::Compression::none};
    run_sync(call, options);
}

const Parameter timeout = integer("--request-timeout", "Seconds for one request over HTTP (default: 120)", 1);

const Registration verbs{
    {.name = "sync",
     .help = "Replicates the namespace until the replica has caught up",
     .access = Access::write,
     .parameters = {text("--to", "The replica's path or URI, or the URL of a server to push to"),
                    text("--from", "The URL of a server to pull from"),
                    text("--to-schema", "The replica's schema, collection or table prefix"),
                    only_site,
                    except_site,
                    only_prefix,
                    chunk_bytes,
                    window_bytes,
                    zstd,
                    allowed_prefix,
                    accept_loss,
                    text("--hold", "The name of the replica's hold"),
                    flag("--register", "Make retention wait for this replica from now on"),
                    flag("--start-over", "Forget the replica's checkpoint first; what it has is not copied twice"),
                    text("--token", "Refused, without being shown: use --token-file"),
                    text("--token-file", "The file that holds the token for the URL"),
                    text("--ca-file", "Trust the authorities in this PEM file, and not the system's"),
                    integer("--attempts", "Give up after so many attempts at one request (default: 10)", 1),
                    integer("--max-delay-ms", "The longest pause between attempts (default: 30000)"),
                    timeout},
     .run = sync_verb},
    {.name = "serve-sync",
     .help = "Lets the holders of tokens push and pull over HTTP",
     .access = Access::create,
     .parameters = {required(integer("--port", "The port; 0 takes any that is free")),
                    required(text("--tokens", "A file of JSON lines: token, namespace, prefix, push, pull, site")),
                    text("--bind", "The address to listen on (default: 127.0.0.1)"),
                    text("--cert", "Speak TLS, with the certificate chain in this PEM file"),
                    text("--key", "The certificate's private key, as PEM"),
                    integer("--max-connections", "Clients that are served at once (default: 64)", 1), timeout},
     .run = serve},
};

}  // namespace weirctl::syncing
