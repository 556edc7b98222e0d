// Two workers and one job. The first stalls, its lease runs out, and the second goes on where it stopped.

#include <chrono>
#include <cstdint>
#include <iostream>

#include <weir/sqlite.hpp>

using namespace std::chrono_literals;
using Jobs = weir::Scope<weir::Sqlite>;

// [step]
/// Stores one result together with the job's progress. False once the lease is lost.
bool step(const Jobs& jobs, const weir::Lease& lease) {
    const weir::Document progress = jobs.get("progress", "import").value();
    const int next = progress.doc.get<int>() + 1;
    const auto outcome = jobs.batch()
                             .append("results", {{"item", next}, {"by", lease.holder}})
                             .update("progress", "import", next, progress.version)
                             .under(lease)
                             .try_commit();
    if (!outcome) std::cout << lease.holder << " stops: " << outcome.error().what() << '\n';
    return static_cast<bool>(outcome);
}
// [/step]

int main() {
    // A real worker leaves the clock to the database; this one is moved by hand so that nothing has to wait.
    const weir::ManualClock clock;
    const weir::StreamEngine<weir::Sqlite, weir::ManualClock> engine{{.path = "jobs.db"}, {}, clock};
    const Jobs jobs = engine.scope("jobs");
    jobs.create("progress", "import", 0);

    // [lease]
    const weir::Lease first = jobs.acquire("import", "worker-1", 30s);
    clock.advance(20s);
    jobs.renew(first, 30s);  // the heartbeat, from any thread
    clock.advance(20s);
    const bool while_held = step(jobs, first);

    clock.advance(1min);  // worker-1 stalls
    const weir::Lease second = jobs.acquire("import", "worker-2", 30s);
    const bool after_waking = step(jobs, first);  // refused with lease_lost
    const bool taken_over = step(jobs, second);
    jobs.release(second);
    // [/lease]

    std::int64_t items = 0;
    for (const auto& entry : jobs.entries("results")) {
        std::cout << entry.record << '\n';
        if (entry.record.at("item") != ++items) return 1;
    }
    return while_held && !after_waking && taken_over && items == 2 && second.token == first.token + 1 ? 0 : 1;
}
