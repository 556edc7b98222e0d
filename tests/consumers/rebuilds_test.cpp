#include <atomic>
#include <mutex>
#include <thread>

#include <weir/consumers/detail/takeover.hpp>
#include <weir/retention.hpp>

#include "helpers.hpp"

namespace weir::test::consuming::rebuilds {

/// Groups that each keep a view of the stream "s", and mail what is new.
struct Views : World {
    ConsumerGroup live = groups.create("v1", {.partitions = 2});
    std::map<std::string, Seqs> views;
    Seqs mails;
    bool fails = false;
    detail::AnyPort port = port_of(scope).erased();

    Consumer member(const std::string& group, ConsumerOptions options = {}) {
        const auto handle = [this, group](const Delivery& entry) {
            if (fails) throw std::runtime_error{"refused"};
            views[group].push_back(entry.seq);
            if (!entry.rebuilding) mails.push_back(entry.seq);
        };
        return {scope, group, handle, std::move(options)};
    }

    /// A member that works off the backlog and leaves.
    void work(const std::string& group, ConsumerOptions options = {}) {
        Consumer one = member(group, std::move(options));
        drain(one);
    }
};

TEST_CASE_METHOD(Views, "a rebuild gets all, and after its takeover mails just what the live group had not") {
    append("s", 2);
    work("v1");
    const ConsumerGroup next = groups.rebuild("v1", "v2");
    CHECK(next.status().rebuilds == "v1");
    CHECK_FALSE(next.take_over({.timeout = 0s}));
    append("s", 1);
    work("v2");
    CHECK_FALSE(next.take_over({.timeout = 0s}));  // the live group has yet to mail number 3
    CHECK(next.status().members.empty());
    work("v1");

    detail::Takeover takeover{port, "v2"};
    append("s", 2);
    Consumer{member("v1", {.batch_size = 1})}.step();
    CHECK(takeover.look() == detail::Look::found);
    work("v2");
    CHECK(views["v2"] == span_of(1, 5));
    CHECK(mails == span_of(1, 5));
    CHECK(views["v1"] == span_of(1, 4));
    CHECK(groups.names() == std::vector<std::string>{"v2"});
    CHECK_FALSE(groups.rebuild("v1", "v2").status().rebuilds);
    CHECK(next.take_over({.timeout = 0s}));
}

TEST_CASE_METHOD(Views, "a takeover waits for living members to give up their partitions, and not for dead ones") {
    Consumer old = member("v1");
    groups.rebuild("v1", "v2");
    Consumer young = member("v2");
    drain(old);
    drain(young);
    detail::Takeover takeover{port, "v2"};
    CHECK(takeover.look() == detail::Look::nothing);
    tick();
    drain(young);
    append("s", 1);
    CHECK(drain(young) == 0);
    CHECK(drain(old) == 1);
    CHECK(takeover.look() == detail::Look::nothing);
    clock.advance(15s);
    CHECK(takeover.look() == detail::Look::found);
    CHECK(ERROR_OF(old.step()).code() == Errc::not_found);
}

TEST_CASE_METHOD(Views, "the pause of a takeover that died runs out") {
    groups.rebuild("v1", "v2");
    detail::Pause pause{port};
    pause.brings_to_rest(detail::load_group_view(port, "v1", port.call()));
    append("s", 1);
    Consumer old = member("v1");
    CHECK(drain(old) == 0);
    clock.advance(15s);
    CHECK(drain(old) == 1);
}

TEST_CASE_METHOD(Views, "a checkpoint that lands just before the takeover's commit moves the boundary") {
    groups.rebuild("v1", "v2");
    Consumer old = member("v1");
    drain(old);
    // The member is dead by the takeover's clock, and still at work by its own.
    ManualClock later;
    later.advance(1h);
    AnyBackend::Options options = database.options();
    int commits = 0;
    options.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == "commit" && ++commits == 3) {  // after the two pauses
            append("s", 1);
            CHECK(drain(old) == 1);
        }
        proceed();
    };
    CHECK(ConsumerGroups{ManualEngine{options, {}, later}.scope()}.open("v2").take_over({.timeout = 60s}));
    work("v2");
    CHECK(views["v2"] == Seqs{1});
    CHECK(mails == Seqs{1});
}

TEST_CASE_METHOD(Views, "a rebuild fails on entries that were trimmed before it began, and the live group stays") {
    append("s", 3);
    work("v1");
    Retention{scope}.truncate("s", 3);
    if (GENERATE(false, true)) Retention{scope}.maintain();
    const ConsumerGroup next = groups.rebuild("v1", "v2");
    CHECK(ERROR_OF(work("v2")).code() == Errc::trimmed);
    CHECK(ERROR_OF(next.take_over({.timeout = 0s})).code() == Errc::trimmed);
    CHECK(groups.names().size() == 2);
    work("v2", {.accept_loss = true});
    CHECK(next.take_over({.timeout = 0s}));
    CHECK(views["v2"] == Seqs{3});
}

TEST_CASE_METHOD(Views, "a group that was taken over neither starts again by accident nor gets a second successor") {
    const ConsumerGroup next = groups.rebuild("v1", "v2");
    const ConsumerGroup rival = groups.rebuild("v1", "v3");
    REQUIRE(next.take_over({.timeout = 0s}));
    CHECK(ERROR_OF(rival.take_over({.timeout = 0s})).details().at("successor") == "v2");
    CHECK(ERROR_OF(groups.create("v1")).code() == Errc::not_found);
    if (GENERATE(false, true)) {
        CHECK_FALSE(groups.remove("v1"));
        groups.create("v1");
    } else {
        CHECK(groups.rebuild("v2", "v1").take_over({.timeout = 0s}));
        CHECK(groups.rebuild("v1", "v2").take_over({.timeout = 0s}));
    }
}

TEST_CASE_METHOD(Views, "a takeover sees a loss that comes while it waits for that very entry") {
    append("s", 1);
    work("v1");
    groups.rebuild("v1", "v2");
    detail::Takeover takeover{port, "v2"};
    CHECK(takeover.look() == detail::Look::nothing);
    Retention{scope}.truncate("s", 2);
    CHECK(ERROR_OF(work("v2")).code() == Errc::trimmed);
    CHECK(ERROR_OF(takeover.look()).code() == Errc::trimmed);
}

TEST_CASE_METHOD(Views, "a takeover is refused while either group has a failure") {
    const ConsumerGroup next = groups.rebuild("v1", "v2");
    const ConsumerGroup& failing = GENERATE(false, true) ? live : next;
    append("s", 1);
    fails = true;
    work(failing.name(), {.retry = {.attempts = 1, .then = OnFailure::dead_letter}});
    fails = false;
    work("v1");
    work("v2");
    CHECK(ERROR_OF(next.take_over({.timeout = 0s})).details().at("group") == failing.name());
    failing.retry_all();
    work(failing.name());
    CHECK(next.take_over({.timeout = 0s}));
    CHECK(mails == Seqs{1});
}

TEST_CASE_METHOD(Views, "a rebuild needs a live group and a new name, and takes over from one that was removed") {
    CHECK(ERROR_OF(groups.rebuild("none", "v2")).code() == Errc::not_found);
    CHECK(ERROR_OF(groups.rebuild("v1", "v1")).code() == Errc::invalid_argument);
    groups.create("other");
    CHECK(ERROR_OF(groups.rebuild("v1", "other")).code() == Errc::already_exists);
    CHECK(ERROR_OF(groups.rebuild("mistyped", "other")).code() == Errc::already_exists);
    CHECK(std::string{ERROR_OF(groups.rebuild("new", "v1")).what()}.starts_with("the consumer group 'v1' exists"));
    CHECK(ERROR_OF(live.take_over({.timeout = 0s})).code() == Errc::invalid_argument);
    const ConsumerGroup next = groups.rebuild("v1", "v2", FeedFilter{.prefix = "s"});
    CHECK(ERROR_OF(groups.rebuild("v1", "v2", FeedFilter{})).code() == Errc::already_exists);
    CHECK(ERROR_OF(groups.rebuild("v2", "v3")).code() == Errc::invalid_argument);
    append("s", 1);
    work("v2");
    groups.remove("v1");
    CHECK(next.take_over({.timeout = 0s}));
    append("s", 1);
    work("v2");
    CHECK(mails == Seqs{2});
}

TEST_CASE_METHOD(Views, "rewinding twice under a member mails nothing again, even through a parked stream") {
    Consumer one = member("v1", {.batch_size = 1, .retry = {.attempts = 1, .then = OnFailure::park}});
    append("s", 3);
    drain(one);
    append("s", 2);
    live.rewind();
    tick();
    CHECK(one.step().handled == 1);
    live.rewind();
    tick();
    fails = GENERATE(false, true);
    drain(one);
    fails = false;
    live.retry_all();
    tick();
    drain(one);
    CHECK(views["v1"] == Seqs{1, 2, 3, 1, 1, 2, 3, 4, 5});
    CHECK(mails == span_of(1, 5));
}

TEST_CASE("two rebuilds under a writer and running members leave a whole view, and one mail for each entry") {
    const Database database;
    const TestScope scope = database.open().scope();
    const ConsumerGroups groups{scope};
    std::mutex mutex;
    std::map<std::string, SeqsByStream> views;
    SeqsByStream mails;
    std::vector<Errc> endings;
    const auto serve = [&](const std::stop_token& stop, const std::string& group) {
        const auto handle = [&](const Delivery& entry) {
            const std::lock_guard lock{mutex};
            views[group][entry.stream].push_back(entry.seq);
            if (!entry.rebuilding) mails[entry.stream].push_back(entry.seq);
        };
        try {
            Consumer{database.open().scope(), group, handle, {.poll_interval = 20ms}}.run(stop);
        } catch (const Error& error) {
            const std::lock_guard lock{mutex};
            endings.push_back(error.code());
        }
    };
    SeqsByStream written;
    std::vector<std::jthread> members;
    std::jthread writer{[&](const std::stop_token& stop) {
        for (int number = 0; !stop.stop_requested(); ++number) {
            const std::string stream = "s" + std::to_string(number % 7);
            written[stream].push_back(scope.append(stream, number).seq);
            std::this_thread::sleep_for(2ms);  // so that SQLite's other writers get their turns
        }
    }};
    ConsumerGroup group = groups.create("v1", {.partitions = 4});
    for (const char* name : {"v1", "v2", "v3"}) {
        const bool is_rebuild = group.name() != name;
        if (is_rebuild) group = groups.rebuild(group.name(), name);
        for (int count = 0; count < 2; ++count) members.emplace_back(serve, name);
        if (is_rebuild) REQUIRE(group.take_over({.timeout = 60s}));
        REQUIRE(group.wait_until_caught_up({.timeout = 60s}));
    }
    writer = {};
    REQUIRE(group.wait_until_caught_up({.timeout = 60s}));
    members.clear();
    CHECK(views["v3"] == written);
    CHECK(mails == written);
    for (const Errc ending : endings) CHECK(ending == Errc::not_found);
    CHECK(groups.names() == std::vector<std::string>{"v3"});
}

}  // namespace weir::test::consuming::rebuilds
