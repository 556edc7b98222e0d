#include <array>
#include <future>
#include <random>
#include <thread>

#include "consumers/helpers.hpp"

namespace weir::test::consuming::processes {

constexpr int streams = 12;

std::string stream_name(unsigned number) { return "account-" + std::to_string(number % streams); }

void write_until(const TestScope& scope, const std::stop_token& stop, unsigned seed) {
    std::minstd_rand dice{seed};
    while (!stop.stop_requested()) {
        std::vector<Json> records(1 + (dice() % 2));
        for (Json& record : records) record = dice() % 1'000;
        scope.append_many(stream_name(static_cast<unsigned>(dice())), records);
        std::this_thread::sleep_for(15ms);
    }
}

/// Kills and pauses in turn, each at a random member and moment. A pause outlasts the lease.
void torment(const Database& database, std::array<std::optional<Process>, 3>& members, unsigned seed) {
    std::minstd_rand dice{seed};
    for (int round = 0; round < (std::getenv("WEIR_SOAK") != nullptr ? 200 : 8); ++round) {
        std::this_thread::sleep_for(std::chrono::milliseconds{100 + (dice() % 300)});
        std::optional<Process>& victim = members.at(dice() % members.size());
        if (round % 2 == 0) {
            victim->signal(SIGKILL);
            CHECK(victim->wait() == -SIGKILL);
            victim.emplace(database, "project");
        } else {
            victim->signal(SIGSTOP);
            std::this_thread::sleep_for(std::chrono::milliseconds{700 + (dice() % 300)});
            victim->signal(SIGCONT);
        }
    }
}

TEST_CASE("three members that are killed and paused build the projection that the streams imply") {
    const unsigned seed = std::random_device{}();
    CAPTURE(seed);
    const Database database;
    const TestScope scope = database.open().scope();
    database.execute("CREATE TABLE @totals (stream text PRIMARY KEY, entries bigint, digest bigint)");
    const ConsumerGroup group = ConsumerGroups{scope}.create("g", {.partitions = 6});
    std::array<std::optional<Process>, 3> members;
    for (std::optional<Process>& member : members) member.emplace(database, "project");

    std::stop_source stop;
    auto one = std::async(std::launch::async, write_until, scope, stop.get_token(), seed + 1);
    auto two = std::async(std::launch::async, write_until, scope, stop.get_token(), seed + 2);
    CHECK_NOTHROW(torment(database, members, seed));
    stop.request_stop();
    one.get();
    two.get();

    for (unsigned number = 0; number < streams; ++number) {
        const std::string stream = stream_name(number);
        std::int64_t entries = 0;
        std::int64_t digest = 0;
        for (const auto& entry : scope.entries(stream)) {
            ++entries;
            digest = ((digest * 31) + entry.record.get<std::int64_t>()) % 1'000'003;
        }
        REQUIRE(group.wait_for(stream, entries, {.timeout = 120s}));
        CHECK(database.integer("SELECT entries FROM @totals WHERE stream = '" + stream + "'") == entries);
        CHECK(database.integer("SELECT digest FROM @totals WHERE stream = '" + stream + "'") == digest);
    }
    CHECK(failures_of(group).empty());
}

TEST_CASE("an entry that kills the process is counted, in a replay too, and no other is blamed") {
    const Database database;
    const TestScope scope = database.open().scope();
    const ConsumerGroup group = ConsumerGroups{scope}.create("g", {.partitions = 2});
    scope.append_many("s", std::vector<Json>{"fine", "fine", "poison", "fine"});
    const auto deaths = [&] {
        int count = 0;
        while (count < 10 && Process{database, "poison"}.wait() == -SIGKILL) ++count;
        return count;
    };
    CHECK(deaths() == 3);  // one in the batch, and then its two attempts
    REQUIRE(failures_of(group).size() == 1);
    CHECK(failures_of(group)[0].seq == 3);
    CHECK_THAT(failures_of(group)[0].error.message, Catch::Matchers::ContainsSubstring("died"));
    CHECK(group.status().lag == 0);

    group.retry_all();
    scope.append("s", "fine");
    CHECK(deaths() == 2);
    CHECK(failures_of(group).at(0).attempts == 4);
    CHECK(group.status().lag == 0);
}

}  // namespace weir::test::consuming::processes
