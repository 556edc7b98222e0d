#include <atomic>
#include <future>
#include <thread>

#include <weir/consumers/detail/catch_up.hpp>
#include <weir/retention.hpp>

#include "helpers.hpp"

namespace weir::test::consuming::catching_up {

TEST_CASE_METHOD(World, "a group has caught up only when every partition has, even inside a version") {
    const ConsumerGroup group = groups.create("g", {.partitions = 2});
    CHECK(is_caught_up(group));
    Consumer one = recorder({.batch_size = 2});
    Consumer two = recorder({.batch_size = 2});
    for (int round = 0; round < 3; ++round, tick()) drain(one), drain(two);
    append(name_in(0, 2), 3);
    append(name_in(1, 2), 3);
    CHECK(drain(one) == 3);
    CHECK_FALSE(is_caught_up(group));
    CHECK(two.step().handled == 2);
    CHECK_FALSE(is_caught_up(group));
    drain(two);
    CHECK(is_caught_up(group));
    CHECK(ERROR_OF(is_caught_up(groups.open("none"))).code() == Errc::not_found);
}

TEST_CASE_METHOD(World, "commits that the filter leaves out hold up no wait, with an idle member or none") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "s", .kinds = {"wanted"}}});
    const auto add_noise = [&] {
        append("other", 300);
        append("s", 300);
    };
    add_noise();
    CHECK(is_caught_up(group));
    Consumer member = recorder();
    for (int round = 0; round < 2; ++round) {
        scope.append("s", 1, {.kind = "wanted"});
        add_noise();
        CHECK_FALSE(is_caught_up(group));
        CHECK(drain(member) == 1);
        append("other", 1);
        drain(member);
        CHECK(is_caught_up(group));
    }
}

TEST_CASE_METHOD(World, "a parked stream holds up the wait, and a dead letter does not") {
    const OnFailure then = GENERATE(OnFailure::park, OnFailure::dead_letter);
    const ConsumerGroup group = groups.create("g");
    append("bad", 2);
    std::string refused = "bad";
    Consumer member = refuser(refused, then);
    drain(member);
    REQUIRE(group.status().lag == 0);
    CHECK(is_caught_up(group) == (then == OnFailure::dead_letter));
    refused.clear();
    group.retry_all();
    CHECK_FALSE(is_caught_up(group));
    tick();
    drain(member);
    CHECK(is_caught_up(group));
}

TEST_CASE_METHOD(World, "a wait ignores what comes after its call, and starts again after a rewind") {
    const ConsumerGroup group = groups.create("g");
    append("s", 1);
    const std::string refused = "bad";
    Consumer member = refuser(refused, OnFailure::park);
    const auto port = port_of(scope).erased();
    detail::CatchUp wait{port, detail::load_group(port, "g", port.call())};
    const auto is_over = [&] {
        return wait.look(detail::load_group_view(port, "g", port.call())) == detail::Look::found;
    };
    CHECK_FALSE(is_over());
    append("bad", 1);
    drain(member);
    append("s", 1);
    CHECK(is_over());
    group.rewind();
    CHECK_FALSE(is_over());
}

TEST_CASE_METHOD(World, "an append that was rolled back holds up no wait") {
    const ConsumerGroup group = groups.create("g");
    Consumer member = recorder();
    append("s", 1);
    drain(member);
    const auto session = database.session();
    session->begin();
    scope.in(*session).append("s", 2);
    session->rollback();
    CHECK(is_caught_up(group));
}

TEST_CASE_METHOD(World, "a slow commit is waited for once it has come, though later ones were handled", "[servers]") {
    const ConsumerGroup group = groups.create("g");
    Consumer member = recorder();
    append("first", 1);
    const auto session = database.session();
    session->begin();
    scope.in(*session).append("slow", 1);
    append("quick", 1);
    CHECK(drain(member) == 2);
    CHECK(is_caught_up(group));
    session->commit();
    CHECK_FALSE(is_caught_up(group));
    CHECK(drain(member) == 1);
    CHECK(is_caught_up(group));
}

TEST_CASE_METHOD(World, "entries that were removed unread hold up the wait until their loss is accepted") {
    const ConsumerGroup group = groups.create("g", {.filter = {.kinds = {"wanted"}}});
    append("s", 3);
    Retention{scope}.truncate("s", 3);
    CHECK_FALSE(is_caught_up(group));
    Consumer member = recorder({.accept_loss = true});
    drain(member);
    CHECK(is_caught_up(group));
}

TEST_CASE_METHOD(World, "a wait ends with its stop token, or when a member on another connection has done the work") {
    const ConsumerGroup group = groups.create("g");
    append("s", 1);
    std::stop_source stop;
    auto waiting =
        std::async(std::launch::async, [&] { return group.wait_until_caught_up({.stop = stop.get_token()}); });
    CHECK_FALSE(group.wait_until_caught_up({.timeout = 30ms}));
    stop.request_stop();
    CHECK_FALSE(waiting.get());

    std::atomic<std::int64_t> handled = 0;
    Consumer member{database.open(clock).scope(), "g", [&](const Delivery&) { ++handled; }, {.poll_interval = 20ms}};
    const std::jthread worker{[&](const std::stop_token& token) { member.run(token); }};
    for (int round = 1; round <= 5; ++round) {
        append("s" + std::to_string(round), 2);
        REQUIRE(group.wait_until_caught_up({.timeout = 60s}));
        CHECK(handled == 1 + (2 * round));
    }
}

}  // namespace weir::test::consuming::catching_up
