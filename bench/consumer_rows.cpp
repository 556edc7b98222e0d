#include <atomic>
#include <ctime>
#include <thread>

#include <weir/consumers.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

/// Reads the same backlog again and again.
Load consume_load(const BytesScope& scope) {
    const ConsumerGroup group = ConsumerGroups{scope}.create("drain");
    const auto bytes = std::make_shared<std::size_t>();
    const auto consumer = std::make_shared<std::optional<Consumer>>();
    const auto call = [=](std::size_t, std::size_t) {
        if (!*consumer)
            consumer->emplace(scope, "drain", [bytes](const Delivery& entry) { *bytes += entry.bytes.size(); });
        const StepResult step = (*consumer)->step();
        if (!step.more) {
            // A member that stayed would learn of the rewind only at its next poll.
            consumer->reset();
            group.rewind();
        }
        return step.handled;
    };
    return {.call = call, .verify = [bytes](std::size_t done) {
                check(*bytes >= done * event_bytes && done > 0, "the handler saw every entry");
            }};
}

/// Each entry holds the time at which its append was called, on a clock that all processes share.
void ping(const BytesScope& scope, std::size_t pings) {
    for (std::size_t i = 0; i < pings; ++i) {
        std::this_thread::sleep_for(std::chrono::milliseconds{4});
        scope.append("ping", std::to_string(Clock::now().time_since_epoch().count()));
    }
}

void measure_following(const Subject& s) {
    const Database db{s};
    const BytesScope scope = db.open();
    const auto pings = static_cast<std::size_t>(s.harness.slice_seconds() * 500);
    const ConsumerGroup group = ConsumerGroups{scope}.create("follow");
    std::mutex mutex;
    std::vector<double> delays;
    Consumer consumer{scope, "follow", [&](const Delivery& entry) {
                          const std::lock_guard lock{mutex};
                          delays.push_back(seconds_since(Clock::time_point{Clock::duration{std::stoll(entry.bytes)}}));
                      }};
    const std::jthread member{[&](const std::stop_token& stop) { consumer.run(stop); }};
    const auto report = [&](const char* name) {
        check(group.wait_for("ping", scope.stat("ping").head_seq, {.timeout = std::chrono::seconds{30}}),
              "the consumer keeps up");
        const std::lock_guard lock{mutex};
        if (name != nullptr) {
            check(delays.size() == pings, "each entry was handled once");
            s.harness.add_latency(s.key(name), delays);
        }
        delays.clear();
    };
    ping(scope, 5);
    report(nullptr);
    ping(scope, pings);
    report("consumer.one_process");
    run_child("ping", db.options(), pings);
    report("consumer.two_processes");

    std::this_thread::sleep_for(std::chrono::milliseconds{500});
    const std::clock_t before = std::clock();
    const auto start = Clock::now();
    std::this_thread::sleep_for(std::chrono::duration<double>{s.harness.slice_seconds() * 5});
    const double busy = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
    s.harness.add({.key = s.key("consumer.idle"), .ours = 100 * busy / seconds_since(start), .unit = "% of a core"});
}

}  // namespace

int run_pinger(const EitherBackend::Options& database, std::size_t pings) {
    ping(Engine{database}.scope(), pings);
    return 0;
}

void measure_consumers(const Subject& s) {
    if (!s.wants("consumer")) return;
    const Database db{s};
    const BytesScope scope = db.open();
    fill(scope, readable_entries, 100);
    const BytesScope plain = Engine{db.options()}.scope("plain");
    fill(plain, readable_entries, 1);
    const auto rates =
        s.harness.rates({consume_load(scope), read_load(plain), s.is_postgres ? pgq_consume(s.places) : Load{}});
    s.harness.add({s.key("consumer"), rates[0], rates[1], "our page read", 0.7});
    if (s.is_postgres) s.harness.add({s.key("consumer.pgq"), rates[0], rates[2], "PgQ"});
    measure_following(s);
}

}  // namespace weir::bench
