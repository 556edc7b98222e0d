#include <atomic>
#include <thread>

#include <weir/consumers/detail/membership.hpp>
#include <weir/retention.hpp>

#include "helpers.hpp"

namespace weir::test::consuming::filters {

TEST_CASE_METHOD(World, "with History::keep the old filter judges all that came before, read or not") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "a"}});
    Consumer member = recorder();
    append("a", 1);
    drain(member);
    append("a", 1);
    append("b", 2);
    CHECK(group.change_filter({.prefix = "b"}, History::keep));
    CHECK_FALSE(group.change_filter({.prefix = "b"}, History::replay));
    append("a", 1);
    append("b", 1);
    CHECK(group.status().lag == 2);
    tick();
    drain(member);
    CHECK(seen == SeqsByStream{{"a", {1, 2}}, {"b", {3}}});
    CHECK(is_caught_up(group));
    CHECK(groups.create("g", {.filter = {.prefix = "b"}}).status().filter.prefix == "b");
    CHECK(ERROR_OF(groups.create("g", {.filter = {.prefix = "a"}})).code() == Errc::already_exists);
    CHECK(ERROR_OF(group.change_filter({.kinds = {""}}, History::keep)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(groups.open("none").change_filter({}, History::keep)).code() == Errc::not_found);
}

TEST_CASE_METHOD(World, "a backlog comes with its records under each of the kinds that the group had") {
    const ConsumerGroup group = groups.create("g", {.filter = {.kinds = {"x"}}});
    int number = 0;
    for (const char* next : {"y", "z", "x"}) {
        for (const char* kind : {"x", "y", "z"}) scope.append("s", ++number, {.kind = kind});
        group.change_filter({.kinds = {next}}, History::keep);
    }
    Seqs records;
    Consumer member{scope, "g", [&](const Delivery& entry) { records.push_back(entry.record().get<std::int64_t>()); }};
    drain(member);
    CHECK(records == Seqs{1, 5, 9});
}

TEST_CASE_METHOD(World, "with History::replay the new filter gets all, and what the group had passed is marked") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "a1"}, .partitions = 1});
    std::vector<std::string> got;
    Consumer member{scope, "g",
                    [&](const Delivery& entry) { got.push_back(entry.stream + (entry.rebuilding ? " old" : "")); }};
    append("a2", 1);
    append("a1", 1);
    drain(member);
    group.change_filter({.prefix = "b"}, History::keep);
    append("a3", 1);
    group.change_filter({.prefix = "a"}, History::replay);
    tick();
    drain(member);
    CHECK(got == std::vector<std::string>{"a1", "a2 old", "a1 old", "a3"});
}

TEST_CASE_METHOD(World, "a member that has not heard of the new filter can move no checkpoint past its entries") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "a"}, .partitions = 1});
    Consumer member{scope, "g", [](const Delivery& entry, soci::session&, const TestScope& inside) {
                        inside.append("copy-" + entry.stream, entry.seq);
                    }};
    drain(member);
    group.change_filter({.prefix = "b"}, History::keep);
    append("b", 1);
    if (GENERATE(false, true)) append("a", 1);
    drain(member);
    clock.advance(5s);
    drain(member);
    CHECK(scope.stat("copy-a").count == 0);
    CHECK(scope.stat("copy-b").count == 1);
}

TEST_CASE_METHOD(World, "a member learns of the new filter although the reply to its taking a partition is lost") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "a"}});
    AnyBackend::Options options = database.options();
    bool lose = false;
    options.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        proceed();
        if (operation == "commit" && std::exchange(lose, false))
            throw Error{Errc::unavailable, "lost", {}, Disposition::unknown};
    };
    Consumer member{ManualEngine{options, {}, clock}.scope(), "g", [](const Delivery&) {}};
    drain(member);
    group.change_filter({.prefix = "b"}, History::keep);
    append("b", 1);
    tick();
    lose = true;
    CHECK(ERROR_OF(member.step()).code() == Errc::unavailable);
    CHECK(drain(member) == 1);
}

TEST_CASE_METHOD(World, "failures outlive a change of the filter, and are replayed though it leaves them out") {
    const ConsumerGroup group = groups.create("g", {.filter = {.kinds = {"x"}}});
    scope.append("bad", 1, {.kind = "x"});
    std::string refused = "bad";
    Consumer member = refuser(refused, GENERATE(OnFailure::park, OnFailure::dead_letter));
    drain(member);
    group.change_filter({.kinds = {"y"}}, History::keep);
    refused.clear();
    CHECK(group.retry_all() == 1);
    tick();
    drain(member);
    CHECK(seen["bad"] == Seqs{1});
}

TEST_CASE_METHOD(World, "retention keeps the backlog of an earlier filter") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "a"}});
    append("a", 3);
    group.change_filter({.prefix = "b"}, History::keep);
    const Retention retention{scope};
    retention.set_policy({.prefix = "a", .max_entries = 1});
    retention.maintain();
    Consumer member = recorder();
    CHECK(drain(member) == 3);
    retention.maintain();
    CHECK(scope.stat("a").count == 1);
}

TEST_CASE_METHOD(World, "a stretch that is quiet by the new filter moves no checkpoint over the old one's backlog") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "a"}, .partitions = 1});
    append("a", 1);
    group.change_filter({.prefix = "b"}, History::keep);
    const auto port = port_of(scope).erased();
    const ConsumerOptions options;
    detail::Membership member{port, "g", options};
    member.tend();
    member.pass(0, detail::newest_position(detail::number_all(port, port.call())));
    CHECK(member.held().at(0).at.feed.version == 0);
}

TEST_CASE_METHOD(World, "a group keeps 32 earlier filters at most, and drops those that it has read past") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "s0-"}});
    const auto change = [&](int number) {
        append(fmt::format("s{}-", number - 1), 1);
        return group.change_filter({.prefix = fmt::format("s{}-", number)}, History::keep);
    };
    for (int number = 1; number <= 32; ++number) change(number);
    CHECK(ERROR_OF(change(33)).code() == Errc::invalid_argument);
    Consumer member = recorder();
    CHECK(drain(member) == 33);
    CHECK(change(33));
}

TEST_CASE("running members follow each change of the filter, and every entry has its effect once") {
    const Database database;
    const TestScope scope = database.open().scope();
    const ConsumerGroup group = ConsumerGroups{scope}.create("g", {.filter = {.prefix = "a"}, .partitions = 4});
    const auto work = [&](const std::stop_token& stop) {
        const auto copy = [](const Delivery& entry, soci::session&, const TestScope& inside) {
            inside.append("copy-" + entry.stream, entry.seq);
        };
        Consumer{database.open().scope(), "g", copy, {.poll_interval = 20ms}}.run(stop);
    };
    const std::jthread one{work};
    const std::jthread two{work};
    SeqsByStream wanted;
    for (int round = 0; round < 8; ++round) {
        const std::string prefix = round % 2 == 0 ? "a" : "b";
        group.change_filter({.prefix = prefix}, History::keep);
        for (const std::string stream : {"a1", "b1", "a2", "b2"}) {
            const std::int64_t seq = scope.append(stream, 1).seq;
            if (stream.starts_with(prefix)) wanted[stream].push_back(seq);
        }
        if (round % 3 == 1) REQUIRE(group.wait_until_caught_up({.timeout = 60s}));
    }
    for (const auto& [stream, seqs] : wanted) {
        Seqs copied;
        for (const auto& entry : scope.entries("copy-" + stream)) copied.push_back(entry.record.get<std::int64_t>());
        CHECK(copied == seqs);
    }
}

}  // namespace weir::test::consuming::filters
