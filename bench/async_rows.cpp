#include <atomic>
#include <thread>

#include <weir/async.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

using Writer = AsyncWriter<EitherBackend, BytesCodec>;

/// From the moment at which each call is due to its callback, so a producer that is held up counts against us.
std::vector<double> paced_latencies(const BytesScope& scope, double rate, double seconds) {
    std::vector<double> samples(static_cast<std::size_t>(rate * seconds));
    const Writer writer{scope};
    const auto start = Clock::now();
    for (std::size_t turn = 0; turn < samples.size(); ++turn) {
        const std::chrono::duration<double> offset{static_cast<double>(turn) / rate};
        const auto due = start + std::chrono::duration_cast<Clock::duration>(offset);
        std::this_thread::sleep_until(due);
        writer.append(stream_name(stream_of(0, turn)), event(turn), {},
                      [due, &sample = samples[turn]](const Outcome<Receipt>& stored) {
                          sample = stored ? seconds_since(due) : -1;
                      });
    }
    writer.flush();
    check(quantile(samples, 0) > 0, "every paced call succeeds");
    return samples;
}

}  // namespace

/// One thread submits as fast as the queue lets it, and the time ends once all is committed.
Load submit_load(const BytesScope& scope) {
    const auto writer = std::make_shared<Writer>(scope);
    const auto failures = std::make_shared<std::atomic<std::size_t>>();
    const auto call = [writer, &failed = *failures](std::size_t, std::size_t turn) {
        writer->append(stream_name(stream_of(0, turn)), event(turn), {},
                       [&failed](const Outcome<Receipt>& stored) { failed += stored ? 0 : 1; });
        return std::size_t{1};
    };
    const auto finish = [=] {
        writer->flush();
        check(*failures == 0, "every submitted call succeeds");
    };
    return numbered(scope, {.call = call, .finish = finish});
}

void measure_async(const Subject& s) {
    if (!s.wants("submit")) return;
    const Database db{s};
    const BytesScope scope = db.open();
    const auto rates =
        s.harness.rates({submit_load(scope),
                         s.is_postgres ? message_db_submit(s.places, Statements::pipelined) : redis_submit(s.places, 1),
                         s.is_postgres ? message_db_submit(s.places, Statements::one) : redis_submit(s.places, 10),
                         s.is_postgres ? pgq_batch(s.places) : Load{}});
    s.harness.add({s.key("submit.1"), rates[0], std::max(rates[1], rates[2]),
                   s.is_postgres ? "Message DB, 100 to a commit" : "Redis, 100 in flight", s.is_postgres ? 3.5 : 1.2});
    if (s.is_postgres) s.harness.add({s.key("submit.1.pgq"), rates[0], rates[3], "PgQ, 100 to a commit"});
    if (!s.is_postgres)
        s.harness.add({s.key("submit.1.one_connection"), rates[0], rates[1], "Redis, 100 in one pipeline"});
    s.harness.add_latency(s.key("submit.half"), paced_latencies(scope, rates[0] / 2, s.harness.slice_seconds() * 3));
    s.harness.add_latency(s.key("submit.idle"), paced_latencies(scope, 200, s.harness.slice_seconds() * 3));
}

}  // namespace weir::bench
