#include <thread>

#include <weir/sync_http.hpp>

#include "../tools/weirctl/sync_server.hpp"
#include "subject.hpp"

namespace weir::bench {
namespace {

/// Each call copies the whole source into a new namespace, and there is a token for each of those.
constexpr std::size_t copies_max = 1'000;

std::string copy_name(std::size_t number) { return fmt::format("copy{}", number); }

Load copy_load(const Engine& target, const std::function<SyncReport(const std::string& ns)>& copy) {
    const auto copies = std::make_shared<std::size_t>();
    const auto call = [=](std::size_t, std::size_t) {
        check(*copies < copies_max, "there is a token for the copy");
        const std::string ns = copy_name((*copies)++);
        const SyncReport report = copy(ns);
        static_cast<void>(Feed{target.scope(ns)}.now());
        return static_cast<std::size_t>(report.rows);
    };
    const auto verify = [=](std::size_t done) {
        for (const std::string& ns : target.namespaces())
            done -= static_cast<std::size_t>(target.scope(ns).stat(stream_name(0), {.recount = true}).count);
        check(done == 0, "every copied entry is stored");
    };
    return {.call = call, .verify = verify};
}

/// What `weirctl serve-sync` runs, on threads of this process.
class Served {
public:
    explicit Served(const Engine& engine)
        : handler_{engine, {grants()}},
          server_{{.knows = [this](std::string_view token) { return handler_.knows(token); },
                   .handle = [this](auto... request) { return handler_.handle(request...); }}} {}

    [[nodiscard]] SyncRemote remote(const std::string& ns) const { return http_remote({server_.url(), ns}); }

private:
    static std::vector<SyncGrant> grants() {
        std::vector<SyncGrant> all;
        for (std::size_t i = 0; i < copies_max; ++i) all.push_back({copy_name(i), copy_name(i), "", true, true});
        return all;
    }

    SyncHandler<EitherBackend> handler_;
    weirctl::SyncServer server_;
    std::jthread thread_{[this](const std::stop_token& stop) { server_.run(stop); }};
};

}  // namespace

void measure_sync(const Subject& s) {
    const std::string key = s.is_postgres ? "sync.http" : "sync.http.sqlite";
    if (!s.harness.wants(key)) return;
    const Subject of_device{s.harness, s.places, false};
    const Database device{of_device};
    const BytesScope source = device.open();
    fill(source, readable_entries, 1);
    const Database behind_http{s};
    const Database at_hand{s};
    const Engine hub{behind_http.options()};
    const Engine direct{at_hand.options()};
    const Served served{hub};
    s.harness.compare({.key = key, .against = "our sync in one process", .target = 0.7},
                      copy_load(hub, [&](const std::string& ns) { return sync(source, served.remote(ns)); }),
                      copy_load(direct, [&](const std::string& ns) { return sync(source, direct.scope(ns)); }));
}

}  // namespace weir::bench
