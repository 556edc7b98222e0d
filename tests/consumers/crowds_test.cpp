#include <atomic>
#include <mutex>
#include <thread>

#include <weir/consumers/detail/membership.hpp>
#include <weir/schedule.hpp>

#include "helpers.hpp"
#include "support/eventually.hpp"

namespace weir::test::consuming::crowds {

/// Members of one engine that run on threads of their own, with a count of the engine's operations.
struct Crowd {
    Database database;
    ManualClock clock;
    std::mutex mutex;
    std::map<std::string, int, std::less<>> operations;
    std::set<std::thread::id> readers;
    std::function<void()> after_survey;
    std::atomic<int> under_way = 0;
    ManualEngine engine = open();
    ManualEngine other = database.open(clock);
    std::atomic<int> handled = 0;
    int feed_readers = 0;
    std::vector<Consumer> members;
    std::vector<std::jthread> threads;

    ManualEngine open() {
        AnyBackend::Options options = database.options();
        options.intercept = [this](std::string_view operation, const std::function<void()>& proceed) {
            const int weight = operation == "await_commit" || operation == "survey_feeds" ? 0 : 1;
            under_way += weight;
            const std::shared_ptr<void> done{nullptr, [&](void*) { under_way -= weight; }};
            proceed();
            if (operation == "survey_heads" && after_survey) after_survey();
            const std::lock_guard lock{mutex};
            ++operations[std::string{operation}];
            if (operation == "read_entries" && readers.insert(std::this_thread::get_id()).second)
                ++operations["reader"];
        };
        return ManualEngine{options, {}, clock};
    }

    int count(const std::string& operation) {
        const std::lock_guard lock{mutex};
        return operations[operation];
    }

    void join(const std::string& ns, const std::string& group, FeedFilter filter = {}) {
        ++feed_readers;
        ConsumerGroups{other.scope(ns)}.create(group, {.filter = std::move(filter), .partitions = 2});
        members.emplace_back(
            engine.scope(ns), group, [this](const Delivery&) { ++handled; }, ConsumerOptions{.poll_interval = 20ms});
    }

    /// A member takes two steps before it rests. One that reads the feed numbers it in each.
    void start(bool on_one_thread = true) {
        const int numberings = count("number_feed") + (2 * feed_readers);
        if (on_one_thread) threads.emplace_back([this](const std::stop_token& stop) { run_together(members, stop); });
        for (std::size_t at = 0; !on_one_thread && at < members.size(); ++at)
            threads.emplace_back([this, at](const std::stop_token& stop) { members[at].run(stop); });
        REQUIRE(eventually([&] { return count("number_feed") >= numberings; }));
        settle();
    }

    /// Returns once ten surveys have passed in which no member read or wrote.
    void settle() {
        const auto work = [&] {
            return count("number_feed") + count("commit") + count("list_heads") + count("read_entries");
        };
        REQUIRE(eventually([&] {
            const int before = work();
            const int surveys = count("survey_feeds");
            return eventually([&] { return count("survey_feeds") >= surveys + 10; }) && under_way == 0 &&
                   work() == before;
        }));
    }

    /// What the engine does from `work` on, until it is at rest again.
    std::map<std::string, int, std::less<>> cost_of(const std::function<void()>& work) {
        {
            const std::lock_guard lock{mutex};
            operations.clear();
        }
        work();
        settle();
        const std::lock_guard lock{mutex};
        return operations;
    }
};

TEST_CASE_METHOD(Crowd, "a commit wakes only the groups that it concerns, and the others' checkpoints still move") {
    for (int group = 0; group < 20; ++group) {
        join("shop", fmt::format("p{}", group), {.prefix = fmt::format("p{}-", group)});
        join("shop", fmt::format("k{}", group), {.kinds = {fmt::format("k{}", group)}});
    }
    start();
    auto cost = cost_of([&] {
        other.scope("shop").append("p7-a", 1, {.kind = "k3"});
        REQUIRE(eventually([&] { return handled == 2; }));
    });
    CHECK(cost["read_runs"] <= 6);
    CHECK(cost["number_feed"] <= 8);
    cost = cost_of([&] {
        clock.advance(5s);
        REQUIRE(eventually([&] { return count("commit") > 0; }));
    });
    CHECK(cost["read_runs"] == 0);
    CHECK(handled == 2);
    threads.clear();
    Consumer successor{engine.scope("shop"), "p0", [](const Delivery&) {}};
    const int runs_read = count("read_runs");
    CHECK(successor.step().handled == 0);
    CHECK(count("read_runs") == runs_read);
}

TEST_CASE_METHOD(World, "a checkpoint passes quiet commits only if it has reached their start") {
    groups.create("g", {.partitions = 1});
    for (const char* stream : {"unread", "quiet"}) append(stream, 1);
    const detail::Position end = detail::CursorGate::position(Feed{scope}.now());
    const detail::AnyPort port = port_of(scope).erased();
    const ConsumerOptions options;
    detail::Membership member{port, "g", options};
    member.tend();
    member.pass(1, end);
    CHECK(member.held().at(0).at.feed.version == 0);
    member.pass(0, end);
    CHECK(member.held().at(0).at.feed.version == 2);
}

TEST_CASE_METHOD(Crowd, "idle members of many namespaces share one survey and one renewal") {
    constexpr int tenants = 30;
    for (int tenant = 0; tenant < tenants; ++tenant) join(fmt::format("t{}", tenant), "g");
    start(GENERATE(true, false));
    for (int renewal = 0; renewal < 4; ++renewal) {
        auto cost = cost_of([&] {
            clock.advance(5s);
            REQUIRE(eventually([&] { return count("commit") > 0; }));
        });
        CHECK(cost["commit"] == 1);
        CHECK(cost["survey_heads"] == 1);
        CHECK(cost["list_heads"] + cost["number_feed"] == 0);
    }
    for (int tenant = 0; tenant < tenants; ++tenant)
        CHECK(ConsumerGroups{other.scope(fmt::format("t{}", tenant))}.open("g").status().members.size() == 1);
    auto cost = cost_of([&] {
        other.scope("t7").append("s", 1);
        REQUIRE(eventually([&] { return handled == 1; }));
    });
    CHECK(cost["number_feed"] <= 6);
}

TEST_CASE_METHOD(Crowd, "a member at rest notices a rewind, a newcomer and a death") {
    join("shop", "g");
    const TestScope shop = other.scope("shop");
    const ConsumerGroup group = ConsumerGroups{shop}.open("g");
    shop.append("s", 1);
    start();
    REQUIRE(eventually([&] { return handled == 1; }));
    group.rewind();
    clock.advance(1s);
    CHECK(eventually([&] { return handled == 2; }));

    Consumer newcomer{shop, "g", [](const Delivery&) {}, {.name = "newcomer"}};
    const auto newcomers_share = [&] {
        const auto partitions = group.status().partitions;
        return std::count_if(partitions.begin(), partitions.end(), [](auto& at) { return at.member == "newcomer"; });
    };
    CHECK(eventually([&] {
        clock.advance(20ms);
        newcomer.step();
        return newcomers_share() == 1;
    }));
    for (const std::size_t partition : {0U, 1U}) shop.append(name_in(partition, 2), 1);
    CHECK(eventually([&] { return handled == 3; }));
    clock.advance(15s);
    CHECK(eventually([&] { return handled == 4; }));
}

TEST_CASE_METHOD(Crowd, "a member at rest goes on with a shard once another has finished its parent") {
    const TestScope shop = other.scope("shop");
    const Table table = Tables{shop}.create("items", {.stream = StreamOptions{.shards = 1}});
    const StreamId stream = table.describe().latest_stream.value();
    ConsumerGroups{shop}.create("g", {.change_stream = stream, .partitions = 2});
    members.emplace_back(
        engine.scope("shop"), "g", [&](const Delivery&) { ++handled; }, ConsumerOptions{.poll_interval = 20ms});
    // A member keeps its first partition, so this one has the parent, and the one at rest has the child.
    Consumer parents{shop, "g", [](const Delivery&) {}};
    drain(parents);
    members[0].step();
    clock.advance(1s);
    drain(parents);
    start();
    table.split_shard(ChangeStreams{shop}.describe(stream).shards.at(0).id, 1);
    table.put(Json::parse(R"({"id": "a"})"));
    clock.advance(20ms);
    settle();
    CHECK(handled == 0);
    drain(parents);
    clock.advance(20ms);
    CHECK(eventually([&] { return handled == 1; }));
}

TEST_CASE_METHOD(Crowd, "followers of a shard learn of its end, which is not in the feed") {
    const Table table = Tables{other.scope("shop")}.create("items", {.stream = StreamOptions{.shards = 1}});
    const ChangeStreams streams{other.scope("shop")};
    const StreamId stream = table.describe().latest_stream.value();
    const ShardIterator at = streams.iterator(stream, streams.describe(stream).shards.at(0).id);
    std::atomic<int> ended = 0;
    for (int follower = 0; follower < 4; ++follower) {
        threads.emplace_back([&](const std::stop_token& stop) {
            ended += follow(engine.scope("shop"), at, {}, {.stop = stop, .poll_interval = 20ms}).next ? 0 : 1;
        });
    }
    REQUIRE(eventually([&] { return count("survey_feeds") > 10; }));
    table.disable_stream();
    CHECK(eventually([&] { return ended == 4; }));
    threads.clear();
}

TEST_CASE_METHOD(Crowd, "a retry that comes between a survey and a renewal is carried out") {
    const TestScope shop = other.scope("shop");
    const ConsumerGroup group = ConsumerGroups{shop}.create("g", {.filter = {.prefix = "s"}, .partitions = 1});
    members.emplace_back(
        engine.scope("shop"), "g",
        [&](const Delivery& entry) {
            if (!entry.replayed) throw std::runtime_error{"not now"};
            ++handled;
        },
        ConsumerOptions{.poll_interval = 20ms, .retry = {.attempts = 1, .then = OnFailure::dead_letter}});
    shop.append("s", 1);
    drain(members[0]);
    // With so many, the retry's own commit wakes nobody.
    for (const char* idle : {"a", "b", "c"}) join("shop", idle, {.prefix = "none"});
    start();
    shop.append("other", 1);
    settle();
    after_survey = [&] { group.retry_all(); };
    clock.advance(5s);
    CHECK(eventually([&] { return handled == 1; }));
    threads.clear();
}

TEST_CASE_METHOD(Crowd, "idle members land what another engine schedules, with one look for their namespace") {
    for (const char* group : {"a", "b", "c"}) {
        join("shop", group);
        join("plain", group);
    }
    start(GENERATE(true, false));
    const auto pass = [&](Duration time) {
        return cost_of([&] {
            clock.advance(time);
            REQUIRE(eventually([&] { return count("survey_heads") > 0; }));
        });
    };
    CHECK(pass(1s)["list_heads"] == 0);
    const TestScope shop = other.scope("shop");
    Schedule{shop}.append("reminder", clock.now() + 2s + 5ms, "s", 1);
    settle();
    pass(1s);
    // One whose thread was not at rest looks for itself.
    CHECK(pass(1s)["list_heads"] <= (threads.size() == 1 ? 1 : 3));
    CHECK(shop.stat("s").count == 0);
    clock.advance(5ms);  // less than the poll interval
    CHECK(eventually([&] { return handled == 3; }));
    CHECK(shop.stat("s").count == 1);
    threads.clear();
}

TEST_CASE_METHOD(Crowd, "a member that is stuck in its handler is not renewed by the others") {
    join("shop", "idle", {.prefix = "none"});
    const ConsumerGroup group = ConsumerGroups{other.scope("shop")}.create("stuck");
    std::atomic<int> stage = 0;
    members.emplace_back(engine.scope("shop"), "stuck", [&](const Delivery&) {
        stage = 1;
        stage.wait(1);
    });
    start(false);
    other.scope("shop").append("s", 1);
    CHECK(eventually([&] { return stage == 1; }));
    for (int renewal = 0; renewal < 3; ++renewal) {
        const int commits = count("commit");
        clock.advance(5s);
        CHECK(eventually([&] { return count("commit") > commits; }));
    }
    CHECK(group.status().members.empty());
    stage = 2;
    stage.notify_all();
    threads.clear();
}

TEST_CASE_METHOD(Crowd, "of members that run together one may fail alone, and all must share an engine") {
    join("shop", "kept");
    join("shop", "removed");
    ConsumerGroups{other.scope("shop")}.remove("removed");
    CHECK(ERROR_OF(run_together(members, {})).code() == Errc::not_found);
    CHECK(ConsumerGroups{other.scope("shop")}.open("kept").status().members.empty());

    std::atomic<std::size_t> failed = 0;
    threads.emplace_back([&](const std::stop_token& stop) {
        run_together(members, stop, {.on_failure = [&](std::size_t member, const Error&) { failed = member; }});
    });
    other.scope("shop").append("s", 1);
    CHECK(eventually([&] { return handled == 1 && failed == 1; }));
    threads.clear();

    members.emplace_back(other.scope("shop"), "kept", [](const Delivery&) {});
    CHECK(ERROR_OF(run_together(members, {})).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Crowd,
                 "a commit that nobody announces wakes its own follower, and none of another stream or namespace") {
    std::atomic<int> woken = 0;
    for (int follower = 0; follower < 20; ++follower) {
        threads.emplace_back([&, follower](const std::stop_token& stop) {
            const TestScope scope = engine.scope(follower < 10 ? "shop" : fmt::format("t{}", follower));
            const std::string stream = fmt::format("s{}", follower % 10);
            woken += follow(scope, stream, {}, {.stop = stop, .poll_interval = 20ms}).entries.empty() ? 0 : 1;
        });
        REQUIRE(eventually([&] { return count("reader") > follower; }));
    }
    settle();
    auto cost = cost_of([&] {
        const auto session = database.session();
        soci::transaction transaction{*session};
        other.scope("shop").in(*session).append("s3", 1);
        transaction.commit();
        REQUIRE(eventually([&] { return woken == 1; }));
    });
    CHECK(cost["read_entries"] == 1);
    threads.clear();
}

TEST_CASE("a filter by kind fetches no record of another kind") {
    const Database database;
    std::size_t bytes = 0;
    const auto count_bytes = [&](const OperationReport& done) { bytes += done.name == "read_ranges" ? done.bytes : 0; };
    const TestScope scope = database.open({.observer = count_bytes}).scope();
    const Json large = std::string(50'000, 'x');
    // Each of these holds the wanted kind, or is held by it.
    for (const char* kind : {"paid.late", "pai", "unpaid"}) scope.append("s", large, {.kind = kind, .tags = {"tag"}});
    scope.append("s", 7, {.kind = "paid"});
    scope.create("paid", "key", 8);
    const FeedFilter filter{.kinds = {"other", "paid"}};
    const FeedPage page = Feed{scope}.read({}, {.filter = filter});
    REQUIRE(page.changes.size() == 2);
    CHECK(page.changes[0].bytes + page.changes[1].bytes == "78");
    CHECK(bytes == 2);
    ConsumerGroups{scope}.create("g", {.filter = filter});
    Consumer member{scope, "g", [](const Delivery& entry) { CHECK(entry.bytes == "7"); }};
    CHECK(drain(member) == 1);
    CHECK(bytes == 3);
}

}  // namespace weir::test::consuming::crowds
