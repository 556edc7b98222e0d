#include <future>
#include <set>
#include <thread>

#include <weir/consumers/detail/claims.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/retention.hpp>

#include "consumers/helpers.hpp"

namespace weir::test::consuming::grouping {

std::map<std::string, int> shares(const ConsumerGroup& group) {
    std::map<std::string, int> held;
    for (const PartitionStatus& partition : group.status().partitions) ++held[partition.member.value_or("")];
    return held;
}

/// Notes each entry in the table `@effects`, inside the checkpoint's transaction.
void note(const Database& database, const Delivery& entry, soci::session& sql) {
    database.insert(sql, "effects", "seq", entry.seq);
}

TEST_CASE("the partition of a name never changes") {
    // FNV-1a gives af63dc4c8601ec8c for "a", and 85944171f73967e8 for "foobar".
    CHECK(partition_of("a", 251) == (0xaf63dc4cU ^ 0x8601ec8cU) % 251);
    CHECK(partition_of("foobar", 8) == (0x85944171U ^ 0xf73967e8U) % 8);
}

TEST_CASE_METHOD(World, "a group gets each stream in order, and a later member goes on from the checkpoint") {
    const ConsumerGroup group = groups.create("g");
    for (int round = 0; round < 2; ++round) {
        for (const char* stream : {"a", "b", "c", "d"}) append(stream, 5);
    }
    const FeedCursor written = Feed{scope}.now();
    CHECK(group.status().lag == 40);
    CHECK(group.status().oldest_unread == clock.now());
    {
        Consumer first = recorder({.batch_size = 7});
        const StepResult done = first.step();
        CHECK(done.handled == 7);
        CHECK(done.more);
    }
    CHECK(group.status().lag == 33);
    CHECK(group.status().members.empty());
    Consumer second = recorder({.batch_size = 3});
    CHECK(drain(second) == 33);
    for (const char* stream : {"a", "b", "c", "d"}) CHECK(seen[stream] == span_of(1, 10));
    CHECK(group.status().lag == 0);
    CHECK_FALSE(group.status().oldest_unread);
    CHECK(Feed{scope}.now() == written);  // no bookkeeping in the feed
}

TEST_CASE_METHOD(World, "a group is filtered by prefix, kind and type") {
    groups.create(
        "g", {.filter = {.prefix = "order-", .kinds = {"paid"}, .types = {ChangeType::entry, ChangeType::document}}});
    scope.append("order-1", 1, {.kind = "placed"});
    scope.append("order-1", 2, {.kind = "paid"});
    scope.append("user-1", 3, {.kind = "paid"});
    scope.create("paid", "order-9", Json::object());
    std::vector<std::string> got;
    Consumer member{scope, "g", [&](std::span<const Delivery> batch) {
                        for (const Delivery& change : batch) got.push_back(change.stream + change.key + change.bytes);
                    }};
    drain(member);
    CHECK(got == std::vector<std::string>{"order-12", "order-9{}"});
}

TEST_CASE_METHOD(World, "a group starts from the beginning, now or a cursor, and can be rewound and removed") {
    append("s", 3);
    const FeedCursor inside = Feed{scope}.read({}, {.limit = 1}).cursor;
    const ConsumerGroup group = groups.create("g", {.start = From::now});
    groups.create("h", {.start = inside});
    append("s", 1);
    Consumer member = recorder();
    Consumer other = recorder({}, "h");
    CHECK(drain(member) == 1);
    CHECK(drain(other) == 3);
    CHECK(groups.names() == std::vector<std::string>{"g", "h"});

    groups.create("g");
    CHECK(group.status().lag == 0);
    group.rewind();
    tick();
    CHECK(drain(member) == 4);
    group.rewind(inside);
    tick();
    CHECK(drain(member) == 3);
    append("s", 1);
    group.rewind(From::now);
    tick();
    CHECK(drain(member) == 0);

    CHECK(groups.remove("g"));
    CHECK(groups.remove("h"));
    CHECK_FALSE(groups.remove("g"));
    tick();
    CHECK(ERROR_OF(member.step()).code() == Errc::not_found);
    CHECK(ERROR_OF(group.status()).code() == Errc::not_found);
    CHECK(database.integer("SELECT count(*) FROM @heads WHERE space >= 50") == 0);
}

TEST_CASE_METHOD(World, "a group whose filter names only a prefix gets only entries") {
    groups.create("g", {.filter = {.prefix = "account-"}});
    scope.create("profile", "account-7", 1);
    scope.append("account-7", 2);
    std::vector<ChangeType> types;
    Consumer member{scope, "g", [&](const Delivery& change) { types.push_back(change.type); }};
    drain(member);
    CHECK(types == std::vector{ChangeType::entry});
    CHECK_NOTHROW(groups.create("g", {.filter = {.prefix = "account-", .types = {ChangeType::entry}}}));
}

TEST_CASE_METHOD(World, "bad definitions and options are refused") {
    groups.create("g", {.partitions = 256});
    CHECK(ERROR_OF(groups.create("g")).code() == Errc::already_exists);
    for (const GroupOptions& options :
         {GroupOptions{.partitions = 0}, GroupOptions{.partitions = 257}, GroupOptions{.filter = {.prefix = "\xff"}},
          GroupOptions{.filter = {.types = {static_cast<ChangeType>(99)}}}}) {
        CHECK(ERROR_OF(groups.create("h", options)).code() == Errc::invalid_argument);
    }
    CHECK(ERROR_OF(groups.create("")).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(groups.create(std::string(257, 'x'))).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(groups.create("h", {.change_stream = StreamId{"local", "none", "x"}})).code() == Errc::not_found);
    const Database elsewhere;
    const FeedCursor foreign = Feed{elsewhere.open().scope()}.now();
    CHECK(ERROR_OF(groups.create("h", {.start = foreign})).code() == Errc::history_changed);
    CHECK(ERROR_OF(ConsumerGroups{scope.read_only()}.create("h")).code() == Errc::read_only);
    CHECK(groups.names().size() == 1);
    CHECK(ConsumerGroups{database.open().scope("other")}.names().empty());
    for (const ConsumerOptions& options :
         {ConsumerOptions{.batch_size = 0}, ConsumerOptions{.lease = 0s}, ConsumerOptions{.poll_interval = 0s},
          ConsumerOptions{.retry = {.attempts = 0}}, ConsumerOptions{.retry = {.delay = Duration::max()}}}) {
        CHECK(ERROR_OF(recorder(options)).code() == Errc::invalid_argument);
    }
}

TEST_CASE_METHOD(World, "members share the partitions as they come and go, and take over from a dead one") {
    using Shares = std::map<std::string, int>;
    const ConsumerGroup group = groups.create("g", {.partitions = 6});
    Consumer a = recorder({.name = "a"});
    Consumer b = recorder({.name = "b"});
    Consumer c = recorder({.name = "c"});
    std::int64_t appended = 0;
    const auto work = [&](std::initializer_list<Consumer*> members) {
        for (int round = 0; round < 3; ++round, ++appended) {
            for (std::size_t at = 0; at < 6; ++at) append(name_in(at, 6), 1);
            tick();
            for (Consumer* member : members) drain(*member);
        }
        return shares(group);
    };
    CHECK(work({&a}) == Shares{{"a", 6}});
    CHECK(work({&a, &b, &c}) == Shares{{"a", 2}, {"b", 2}, {"c", 2}});
    b.leave();
    CHECK(work({&a, &c}) == Shares{{"a", 3}, {"c", 3}});
    CHECK(work({&a}) == Shares{{"a", 3}, {"c", 3}});
    CHECK(group.status().lag == 9);
    clock.advance(15s);
    CHECK(work({&a}) == Shares{{"a", 6}});
    CHECK(group.status().members == std::vector<std::string>{"a"});
    for (std::size_t at = 0; at < 6; ++at) CHECK(seen[name_in(at, 6)] == span_of(1, appended));
}

TEST_CASE_METHOD(World, "a member that lost its lease cannot move the checkpoint") {
    const ConsumerGroup group = groups.create("g", {.partitions = 1});
    append("s", 3);
    Consumer successor = recorder();
    std::vector<Errc> errors;
    Consumer paused{scope,
                    "g",
                    [&](const Delivery&) {
                        clock.advance(16s);
                        drain(successor);
                    },
                    {.on_error = [&](const Error& error) { errors.push_back(error.code()); }}};
    CHECK(drain(paused) == 0);
    CHECK(errors == std::vector{Errc::lease_lost});
    CHECK(seen["s"] == span_of(1, 3));
    CHECK(group.status().lag == 0);
}

TEST_CASE_METHOD(World, "a transaction's effects go with its checkpoint: never after a rewind, and never twice") {
    database.execute("CREATE TABLE @effects (seq bigint)");
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "s"}});
    Consumer member{scope, "g", [&](const Delivery& entry, soci::session& sql, const TestScope& inside) {
                        note(database, entry, sql);
                        inside.append("copy", entry.record());
                    }};
    drain(member);
    append("s", 2);
    group.rewind(From::now);
    CHECK(drain(member) == 0);
    CHECK(database.integer("SELECT count(*) FROM @effects") == 0);
    append("s", 2);
    CHECK(drain(member) == 2);
    CHECK(database.integer("SELECT sum(seq) FROM @effects") == 3 + 4);
    CHECK(scope.stat("copy").count == 2);
}

TEST_CASE_METHOD(World, "a commit whose reply is lost is neither repeated nor counted as a failure") {
    database.execute("CREATE TABLE @effects (seq bigint)");
    const ConsumerGroup group = groups.create("g");
    append("s", 3);
    AnyBackend::Options options = database.options();
    int to_lose = 1;
    options.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        proceed();
        if (operation == "transact" && to_lose-- > 0) throw Error{Errc::unavailable, "lost", {}, Disposition::unknown};
    };
    Consumer member{ManualEngine{options, {}, clock}.scope(), "g",
                    [&](const Delivery& entry, soci::session& sql) { note(database, entry, sql); }};
    drain(member);
    CHECK(to_lose == 0);
    CHECK(database.integer("SELECT count(*) FROM @effects") == 3);
    CHECK(group.status().lag == 0);
    CHECK_FALSE(group.status().last_error);
}

TEST_CASE_METHOD(World, "a member that pauses in its transaction is replaced, and commits nothing", "[postgres]") {
    database.execute("CREATE TABLE @effects (seq bigint PRIMARY KEY)");
    groups.create("g", {.partitions = 1});
    append("s", 1);
    // With the same key the successor waits for the paused transaction, until the server ends that.
    const long long own_key = GENERATE(1, 100);
    Consumer successor{database.open(clock).scope(), "g",
                       [&](const Delivery& entry, soci::session& sql) { note(database, entry, sql); }};
    std::size_t taken_over = 0;
    const auto pause = [&](const Delivery&, soci::session& sql) {
        sql << database.sql("insert into @effects values (:seq)"), soci::use(own_key);
        clock.advance(61s);
        taken_over = drain(successor);
    };
    Consumer paused{scope, "g", pause, {.lease = own_key == 1 ? 1s : 60s}};
    CHECK(drain(paused) == 0);
    CHECK(taken_over == 1);
    CHECK(database.integer("SELECT CAST(sum(seq) AS bigint) FROM @effects") == 1);
}

TEST_CASE_METHOD(World, "a plain write from inside a handler's transaction is an error, not a hang", "[sqlite]") {
    const ConsumerGroup group = groups.create("g");
    append("s", 1);
    Consumer member{scope, "g", [&](const Delivery&, soci::session&) { scope.append("copy", 1); }};
    CHECK(drain(member) == 0);
    CHECK(group.status().last_error.value().code == Errc::invalid_argument);
}

TEST_CASE_METHOD(World, "a page costs one scan and one checkpoint, and a commit for nobody costs no write") {
    groups.create("g", {.filter = {.prefix = "s"}});
    std::map<std::string, int, std::less<>> operations;
    const auto count = [&](const OperationReport& report) { ++operations[std::string{report.name}]; };
    Consumer member{database.open(clock, {.observer = count}).scope(), "g", [](const Delivery&) {}};
    drain(member);
    for (std::size_t at = 0; at < 8; ++at) append(name_in(at, 8), 10);
    operations.clear();
    CHECK(drain(member) == 80);
    CHECK(operations["read_ranges"] == 1);
    CHECK(operations["checkpoint"] == 1);
    append("other", 1);
    operations.clear();
    drain(member);
    CHECK(operations["checkpoint"] + operations["rebalance"] + operations["read_ranges"] == 0);
    const auto port = port_of(scope).erased();
    CHECK(detail::list_group_claims(port, port.call()).at(0).version == 8);
    clock.advance(5s);
    drain(member);
    CHECK(detail::list_group_claims(port, port.call()).at(0).version == 9);
}

TEST_CASE_METHOD(World, "wait_for answers for one entry, even inside a version") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "s"}});
    append("s", 3);
    const auto is_handled = [&](std::int64_t seq) { return group.wait_for("s", seq, {.timeout = 0s}); };
    CHECK_FALSE(is_handled(1));
    Consumer member = recorder({.batch_size = 2});
    member.step();
    CHECK(is_handled(2));
    CHECK_FALSE(is_handled(3));
    drain(member);
    CHECK(is_handled(3));
    CHECK_FALSE(is_handled(4));
    CHECK(ERROR_OF(group.wait_for("other", 1)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(group.wait_for("s", 0)).code() == Errc::invalid_argument);
}

TEST_CASE("run outlasts an outage, lets a writer read its writes, and leaves when it is stopped") {
    const Database database;
    const TestScope scope = database.open().scope();
    const ConsumerGroup group = ConsumerGroups{scope}.create("g");
    AnyBackend::Options options = database.options();
    int outages = 3;
    options.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == "read_ranges" && outages-- > 0) throw Error{Errc::unavailable, "lost"};
        proceed();
    };
    std::atomic<std::int64_t> last{0};
    Consumer member{Engine{options}.scope(), "g", [&](const Delivery& entry) { last = entry.seq; }};
    {
        const std::jthread worker{[&](const std::stop_token& stop) { member.run(stop); }};
        for (int round = 1; round <= 5; ++round) {
            REQUIRE(group.wait_for("s", scope.append("s", round).seq, {.timeout = 60s}));
            CHECK(last == round);
        }
    }
    CHECK(outages < 0);
    CHECK(group.status().members.empty());
}

TEST_CASE_METHOD(World, "a group that a trim overtakes gets trimmed, unless its filter excludes the stream") {
    const ConsumerGroup group = groups.create("g");
    groups.create("h", {.filter = {.prefix = "kept"}});
    append("kept", 1);
    append("cut", 5);
    append("kept", 1);
    Consumer strict = recorder({.batch_size = 2});
    CHECK(strict.step().handled == 2);
    Retention{scope}.truncate("cut", 4);

    const Error error = ERROR_OF(drain(strict));
    CHECK(error.code() == Errc::trimmed);
    CHECK(error.details() == Details{{"group", "g"}, {"stream", "cut"}, {"first_seq", "2"}, {"last_seq", "3"}});
    CHECK(ERROR_OF(strict.run({})).code() == Errc::trimmed);
    CHECK(group.status().last_error.value().code == Errc::trimmed);

    std::vector<Loss> losses;
    Consumer lenient = recorder({.accept_loss = true, .on_loss = [&](const Loss& loss) { losses.push_back(loss); }});
    drain(lenient);
    CHECK(losses == std::vector<Loss>{{"cut", 2, 3}});
    CHECK(seen == SeqsByStream{{"cut", {1, 4, 5}}, {"kept", {1, 2}}});

    Consumer unaffected = recorder({}, "h");
    CHECK(drain(unaffected) == 2);
    groups.create("late");
    Consumer late = recorder({}, "late");
    CHECK(drain(late) == 4);
}

}  // namespace weir::test::consuming::grouping
