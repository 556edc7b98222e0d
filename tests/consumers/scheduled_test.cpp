#include <weir/schedule.hpp>

#include "helpers.hpp"

namespace weir::test::consuming::scheduled {

TEST_CASE_METHOD(World, "a step lands a scheduled entry when it is due, and says when that is") {
    groups.create("g");
    Consumer member = recorder();
    drain(member);
    Schedule{database.open(clock).scope()}.append("reminder", clock.now() + 1300ms, "s", 1);
    tick();
    CHECK(member.step().next_step_in == 300ms);
    clock.advance(300ms - 1us);
    CHECK(drain(member) == 0);
    CHECK(scope.stat("s").count == 0);
    clock.advance(1us);
    CHECK(member.step().handled == 1);
    tick();
    CHECK(drain(member) == 0);
}

TEST_CASE_METHOD(World, "a member lands a backlog in bounded steps, also for streams that it does not read") {
    groups.create("g", {.filter = {.prefix = "none"}});
    for (int number = 0; number < 101; ++number) Schedule{scope}.append(std::to_string(number), clock.now(), "s", 1);
    Consumer member = recorder();
    CHECK(member.step().more);
    drain(member);
    CHECK(scope.stat("s").count == 101);
}

TEST_CASE_METHOD(World, "a namespace without schedules costs a member no read, and a failed landing stops no group") {
    groups.create("g");
    AnyBackend::Options options = database.options();
    int lists = 0;
    bool fails = false;
    options.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        lists += operation == "list_heads" ? 1 : 0;
        if (operation == "list_heads" && fails) throw Error{Errc::corrupt, "damaged"};
        proceed();
    };
    std::vector<Errc> errors;
    Consumer member{ManualEngine{options, {}, clock}.scope(),
                    "g",
                    [](const Delivery&) {},
                    {.on_error = [&](const Error& error) { errors.push_back(error.code()); }}};
    Schedule{database.open(clock).scope("other")}.append("key", clock.now(), "s", 1);
    for (int round = 0; round < 3; ++round, tick()) drain(member);
    CHECK(lists == 0);

    Schedule{scope}.append("key", clock.now(), "s", 1);
    append("t", 1);
    fails = true;
    CHECK(drain(member) == 1);
    CHECK(errors == std::vector{Errc::corrupt});
    fails = false;
    tick();
    CHECK(drain(member) == 1);
}

}  // namespace weir::test::consuming::scheduled
