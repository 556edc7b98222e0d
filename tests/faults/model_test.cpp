// Random operations run on a database and on the model, and must agree.

#include <soci/soci.h>

#include <chrono>

#include "faults/model_run.hpp"
#include "faults/parts/run.hpp"

namespace weir::test::modelled {

TEST_CASE("random operations agree with the model, errors included") {
    // A client's clock can be moved; the database's lets appends take their shorter path.
    const bool manual_clock = GENERATE(true, false);
    std::map<std::string, int> outcomes;
    const int runs = soaking() ? 20 : 1;
    constexpr int steps = 1'000;
    for (int run = 0; run < runs; ++run) {
        const Database db;
        model::Run modelled{db, seed() + static_cast<std::uint32_t>(run), manual_clock, outcomes};
        for (int step = 0; step < steps; ++step) {
            CAPTURE(seed(), run, step, manual_clock);
            modelled.step();
        }
        modelled.finish();
    }
    fmt::print("{} random steps agreed with the model\n", runs * steps);
    for (const char* refusal :
         {"seq_conflict", "fence_conflict", "version_conflict", "key_conflict", "lease_held", "stream_write_not_found",
          "idempotency_conflict", "lease_lost", "not_found", "trimmed", "condition_failed", "cancelled"}) {
        CAPTURE(refusal);
        CHECK(outcomes[refusal] > 0);
    }
    CHECK(outcomes["success"] > runs * steps / 2);
}

TEST_CASE("the parts agree with the model when they meet, and an erasure leaves its content nowhere") {
    std::map<std::string, int> seen;
    const int runs = soaking() ? 20 : 1;
    constexpr int steps = 400;
    for (int run = 0; run < runs; ++run) {
        CAPTURE(seed(), run);
        parts::Run modelled{seed() + static_cast<std::uint32_t>(run), seen};
        for (int step = 0; step < steps; ++step) {
            CAPTURE(step);
            modelled.step();
        }
        modelled.finish();
    }
    fmt::print("{} random steps of all parts together agreed with the model\n", runs * steps);
    std::vector<std::string> wanted{"submit success",
                                    "submit quota_exceeded",
                                    "condition success",
                                    "condition condition_failed",
                                    "landed",
                                    "expired",
                                    "dropped",
                                    "erased entry",
                                    "erased stream",
                                    "erased item",
                                    "erased namespace"};
    if (parts::has_sql())
        wanted.insert(wanted.end(),
                      {"sql success", "sql invalid_argument", "sql quota_exceeded", "mirrored", "erased rows"});
    for (const std::string& outcome : wanted) {
        CAPTURE(outcome);
        CHECK(seen[outcome] > 0);
    }
}

}  // namespace weir::test::modelled
