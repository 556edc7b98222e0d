// An asynchronous writer in full flow, when the power or the connection fails.

#include <atomic>
#include <random>
#include <vector>

#include "faults/faulty_disk.hpp"
#include "faults/harness.hpp"
#include "faults/proxy.hpp"

namespace weir::test::submitted {

constexpr std::size_t streams = 5;

/// What the callbacks said of one stream's calls.
struct Told {
    std::int64_t completed = 0;
    std::int64_t acknowledged = 0;
    std::int64_t unknown = 0;
    bool in_order = true;
};

/// Submits the records 1 to `count` to each stream, without waiting for any.
std::vector<Told> submit_all(const TestScope& scope, std::int64_t count, bool keyed) {
    std::vector<Told> told(streams);
    const AsyncWriter writer{scope, {.group_calls_max = 16, .hold_after_failure = true}};
    for (std::int64_t record = 1; record <= count; ++record) {
        for (std::size_t stream = 0; stream < streams; ++stream) {
            AppendOptions options{.headers = {{"padding", std::string(900, 'x')}}};
            if (keyed) options.idempotency_key = fmt::format("{}/{}", stream, record);
            writer.append(std::to_string(stream), record, options, [&its = told[stream], record](const auto& outcome) {
                its.in_order = its.in_order && ++its.completed == record && (!outcome || outcome->seq == record);
                its.acknowledged += outcome ? 1 : 0;
                its.unknown += !outcome && outcome.error().disposition() == Disposition::unknown ? 1 : 0;
            });
        }
    }
    writer.flush();
    return told;
}

/// Each stream holds its first records with no gap: all that were acknowledged, and none that was proved absent.
void judge(const TestScope& scope, const std::vector<Told>& told, std::int64_t count) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
        const Told& its = told[stream];
        REQUIRE((its.in_order && its.completed == count));
        std::int64_t stored = 0;
        for (const auto& entry : scope.entries(std::to_string(stream))) REQUIRE(entry.record == ++stored);
        REQUIRE(stored >= its.acknowledged);
        REQUIRE(stored <= its.acknowledged + its.unknown);
    }
    REQUIRE(damage_in(scope) == "");
}

TEST_CASE("a power cut loses no acknowledged call of a writer, and leaves no gap", "[sqlite]") {
    constexpr std::int64_t count = 60;
    std::mt19937 random{seed()};
    for (int round = 0; round < (soaking() ? 300 : 12); ++round) {
        CAPTURE(round);
        FaultyDisk disk;
        const Database db;
        const Database restarted;
        const TestScope scope = db.open().scope();
        disk.fail_after(static_cast<int>(random() % 36), true);
        const std::vector<Told> told = submit_all(scope, count, round % 2 == 0);
        REQUIRE(disk.repair());
        disk.copy_survivors(db.options().location, restarted.options().location,
                            static_cast<FaultyDisk::Unsynced>(random() % 3), static_cast<std::uint32_t>(random()));
        judge(restarted.open().scope(), told, count);
    }
}

TEST_CASE("a cut connection completes each call of a writer once, and leaves no gap", "[servers]") {
    constexpr std::int64_t count = 60;
    std::mt19937 random{seed()};
    const Database db;
    Proxy proxy{db.options().location};
    AnyBackend::Options route = db.options();
    route.location = proxy.uri();
    const Engine engine{route};
    const Engine witness = db.open();
    for (int round = 0; round < (soaking() ? 300 : 12); ++round) {
        CAPTURE(round);
        const std::string ns = fmt::format("n{}", round);
        proxy.arm({.messages = static_cast<int>(random() % (dbms() == Dbms::mongodb ? 12 : 60)),
                   .moment = static_cast<Proxy::Moment>(round % 3)});
        const std::vector<Told> told = submit_all(engine.scope(ns), count, round % 2 == 0);
        REQUIRE(proxy.repair());
        // A commit that was cut off may still be running, and holds the heads until it ends.
        for (std::size_t stream = 0; stream < streams; ++stream)
            failure_of(
                [&] { return witness.scope(ns).append(std::to_string(stream), 0, {.expected_seq = count + 9}); });
        judge(witness.scope(ns), told, count);
    }
}

}  // namespace weir::test::submitted
