#include <set>

#include <weir/consumers/detail/claims.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/retention.hpp>

#include "consumers/helpers.hpp"

namespace weir::test::consuming::failing {

enum class Form : std::uint8_t { each, batch, each_in_transaction, batch_in_transaction };

Form any_form() { return GENERATE(Form::each, Form::batch, Form::each_in_transaction, Form::batch_in_transaction); }

/// One partition, whose handlers fail at some numbers of the stream "bad", and append what they handle to "done-".
struct Faulty : World {
    ConsumerGroup group = groups.create("g", {.filter = {.kinds = {"observation"}}, .partitions = 1});
    std::set<std::int64_t> poison{2};
    Seqs attempts;  // of poisoned entries
    Seqs replayed;

    void handle(std::span<const Delivery> batch, const TestScope& target) {
        for (const Delivery& entry : batch) {
            if (entry.stream != "bad" || !poison.contains(entry.seq)) continue;
            if (batch.size() == 1) attempts.push_back(entry.attempt);
            throw std::runtime_error{"secret text"};
        }
        for (const Delivery& entry : batch) {
            target.append("done-" + entry.stream, entry.seq, {.kind = "done"});
            if (entry.replayed) replayed.push_back(entry.seq);
        }
    }

    Consumer member(Form form, const ConsumerOptions& options) {
        using Deliveries = std::span<const Delivery>;
        if (form == Form::each) return {scope, "g", [this](const Delivery& one) { handle({&one, 1}, scope); }, options};
        if (form == Form::batch) return {scope, "g", [this](Deliveries batch) { handle(batch, scope); }, options};
        if (form == Form::each_in_transaction) {
            return {scope, "g",
                    [this](const Delivery& one, soci::session&, const TestScope& in) { handle({&one, 1}, in); },
                    options};
        }
        return {scope, "g", [this](Deliveries batch, soci::session&, const TestScope& in) { handle(batch, in); },
                options};
    }

    [[nodiscard]] Seqs done(const std::string& stream) const {
        Seqs seqs;
        for (const auto& entry : scope.read("done-" + stream).entries) seqs.push_back(entry.record.get<std::int64_t>());
        return seqs;
    }

    [[nodiscard]] std::int64_t claimed_version() const {
        const auto port = port_of(scope).erased();
        return detail::list_group_claims(port, port.call()).at(0).version;
    }

    static ConsumerOptions giving_up(OnFailure then) { return {.retry = {.attempts = 2, .delay = 0s, .then = then}}; }
};

TEST_CASE_METHOD(Faulty, "retries back off, and the partition keeps its order meanwhile") {
    append("bad", 3);
    Consumer consumer = member(any_form(), {.retry = {.delay = 100ms, .delay_max = 300ms}});
    drain(consumer);
    for (const auto delay : {100ms, 200ms, 300ms}) {
        CHECK(consumer.step().next_step_in == delay);
        const std::size_t before = attempts.size();
        clock.advance(delay - 1us);
        drain(consumer);
        CHECK(attempts.size() == before);
        clock.advance(1us);
        drain(consumer);
    }
    CHECK(attempts == span_of(1, 4));
    CHECK(done("bad") == Seqs{1});
    CHECK(group.status().partitions[0].attempts == 4);
    CHECK(group.status().last_error.value().message == "the handler threw");
    poison.clear();
    clock.advance(300ms);
    drain(consumer);
    CHECK(done("bad") == span_of(1, 3));
    CHECK(group.status().partitions[0].attempts == 0);
}

TEST_CASE_METHOD(World, "a partition that waits holds up no other, and then catches up") {
    groups.create("g", {.partitions = 2});
    const std::string slow = name_in(0, 2);
    const std::string fast = name_in(1, 2);
    bool is_broken = true;
    const auto handle = [&](const Delivery& entry) {
        if (is_broken && entry.stream == slow && entry.seq == 2) throw std::runtime_error{"no"};
        seen[entry.stream].push_back(entry.seq);
    };
    Consumer member{scope, "g", handle, {.batch_size = 4}};
    for (int round = 0; round < 4; ++round) {
        append(slow, 3);
        append(fast, 3);
    }
    drain(member);
    CHECK(seen == SeqsByStream{{slow, {1}}, {fast, span_of(1, 12)}});
    is_broken = false;
    append(fast, 3);
    tick();
    drain(member);
    CHECK(seen == SeqsByStream{{slow, span_of(1, 12)}, {fast, span_of(1, 15)}});
}

TEST_CASE_METHOD(World, "a partition that stopped inside a run repeats nothing when another is further behind") {
    groups.create("g", {.partitions = 2});
    const std::string behind = name_in(0, 2);
    const std::string ahead = name_in(1, 2);
    bool is_broken = true;
    const auto handle = [&](const Delivery& entry) {
        if (is_broken && entry.seq == 3) throw std::runtime_error{"no"};
        seen[entry.stream].push_back(entry.seq);
    };
    Consumer member{scope, "g", handle};
    append(behind, 4);
    append(ahead, 4);
    drain(member);
    is_broken = false;
    tick();
    drain(member);
    CHECK(seen == SeqsByStream{{behind, span_of(1, 4)}, {ahead, span_of(1, 4)}});
}

TEST_CASE_METHOD(World, "a parked stream that is discarded behind a member's back goes on") {
    const ConsumerGroup group = groups.create("g", {.partitions = 1});
    const auto handle = [&](const Delivery& entry) {
        if (entry.seq == 1) throw std::runtime_error{"no"};
        seen[entry.stream].push_back(entry.seq);
    };
    Consumer member{scope, "g", handle, {.retry = {.attempts = 1, .then = OnFailure::park}}};
    append("s", 1);
    drain(member);
    CHECK(group.discard(failures_of(group).at(0).id));
    append("s", 1);
    drain(member);
    tick();
    drain(member);
    CHECK(seen["s"] == Seqs{2});
}

TEST_CASE_METHOD(Faulty, "a group stops for every member until its failure is retried or discarded") {
    append("bad", 3);
    Consumer consumer = member(any_form(), giving_up(OnFailure::stop));
    CHECK(ERROR_OF(drain(consumer)).code() == Errc::callback_failed);
    CHECK(attempts == Seqs{1, 2});
    CHECK(group.status().stopped);
    CHECK(ERROR_OF(recorder().run({})).code() == Errc::callback_failed);
    const Failure failure = failures_of(group).at(0);
    CHECK(failure.outcome == OnFailure::stop);

    CHECK(group.retry(failure.id));
    const Error again = ERROR_OF(drain(consumer));
    CHECK(again.details().at("failure") == failure.id);
    CHECK(attempts.size() == 4);
    CHECK(group.discard(failure.id));
    CHECK_FALSE(group.discard(failure.id));
    drain(consumer);
    CHECK(done("bad") == Seqs{1, 3});
    CHECK_FALSE(group.status().stopped);
}

TEST_CASE_METHOD(Faulty, "a dead letter refers to its entry, and its replay is marked") {
    append("other", 1);
    append("bad", 3);
    Consumer consumer = member(any_form(), giving_up(OnFailure::dead_letter));
    drain(consumer);
    CHECK(done("bad") == Seqs{1, 3});
    const Failure letter = failures_of(group).at(0);
    CHECK(std::tuple{letter.stream, letter.seq, letter.attempts} == std::tuple{"bad", 2, 2});
    CHECK(group.status().dead_letters == 1);
    CHECK(claimed_version() == 1);
    CHECK(group.wait_for("bad", 3, {.timeout = 0s}));
    CHECK_FALSE(group.wait_for("bad", 2, {.timeout = 0s}));

    CHECK(group.retry_all() == 1);
    CHECK(failures_of(group).at(0).retrying);
    tick();
    drain(consumer);
    CHECK(attempts == span_of(1, 3));
    CHECK_FALSE(failures_of(group).at(0).retrying);

    poison.clear();
    CHECK(group.retry(letter.id));
    tick();
    drain(consumer);
    CHECK(done("bad") == Seqs{1, 3, 2});
    CHECK(replayed == Seqs{2});
    CHECK(group.status().dead_letters == 0);
    CHECK(claimed_version() >= 2);
    CHECK(database.integer("SELECT count(*) FROM @heads WHERE space = 53") == 0);
}

TEST_CASE_METHOD(Faulty, "a parked stream waits while others go on, and resumes in order") {
    poison = {2, 6};
    append("bad", 3);
    append("other", 2);
    ConsumerOptions options = giving_up(OnFailure::park);
    options.batch_size = 4;
    Consumer consumer = member(any_form(), options);
    drain(consumer);
    scope.append("bad", 1, {.kind = "unwanted"});
    append("bad", 8);
    append("other", 1);
    drain(consumer);
    CHECK(done("bad") == Seqs{1});
    CHECK(done("other") == span_of(1, 3));
    CHECK(group.status().parked == 1);
    CHECK(claimed_version() == 0);
    CHECK_FALSE(group.wait_for("bad", 3, {.timeout = 0s}));

    poison = {6};
    group.retry_all();
    append("bad", 1);
    tick();
    drain(consumer);
    CHECK(done("bad") == Seqs{1, 2, 3, 5});
    const Failure second = failures_of(group).at(0);
    CHECK(second.seq == 6);

    CHECK(group.discard(second.id));
    tick();
    drain(consumer);
    append("bad", 1);
    drain(consumer);
    CHECK(done("bad") == Seqs{1, 2, 3, 5, 7, 8, 9, 10, 11, 12, 13, 14});
    CHECK(replayed.back() == 13);
    CHECK(failures_of(group).empty());
    CHECK(group.status().parked == 0);
}

TEST_CASE_METHOD(Faulty, "a replay of what was trimmed announces the loss") {
    append("bad", 4);
    ConsumerOptions options = giving_up(OnFailure::park);
    Consumer strict = member(Form::each, options);
    drain(strict);
    Retention{scope}.truncate("bad", 4);
    group.retry_all();
    tick();
    drain(strict);
    CHECK(failures_of(group).at(0).error.code == Errc::trimmed);
    strict.leave();

    std::vector<Loss> losses;
    options.accept_loss = true;
    options.on_loss = [&](const Loss& loss) { losses.push_back(loss); };
    Consumer lenient = member(Form::each, options);
    group.retry_all();
    drain(lenient);
    CHECK(losses == std::vector<Loss>{{"bad", 2, 3}});
    CHECK(done("bad") == Seqs{1, 4});
}

TEST_CASE_METHOD(Faulty, "a handler's text is stored only on request, and a rewind forgets all failures") {
    append("bad", 2);
    ConsumerOptions options = giving_up(OnFailure::dead_letter);
    options.store_error_text = GENERATE(true, false);
    int nested = 0;
    options.on_error = [&](const Error& error) {
        nested += dynamic_cast<const std::nested_exception*>(&error) != nullptr ? 1 : 0;
        throw std::runtime_error{"a listener's failure is dropped"};
    };
    Consumer consumer = member(Form::each, options);
    drain(consumer);
    CHECK(nested == 2);
    CHECK(failures_of(group).at(0).error.message.ends_with("secret text") == options.store_error_text);
    group.rewind();
    CHECK(database.integer("SELECT count(*) FROM @heads WHERE space IN (51, 53)") == 0);
}

TEST_CASE_METHOD(World, "a stop request ends a batch between entries, and is no failure") {
    const ConsumerGroup group = groups.create("g");
    append("s", 5);
    std::stop_source stop;
    const bool throws = GENERATE(true, false);
    Consumer member{scope, "g", [&](const Delivery& entry) {
                        if (entry.seq == 2) stop.request_stop();
                        if (entry.seq == 2 && throws) throw Error{Errc::cancelled, "stopped"};
                    }};
    member.run(stop.get_token());
    CHECK(group.status().lag == (throws ? 4 : 3));
    CHECK_FALSE(group.status().last_error);
}

}  // namespace weir::test::consuming::failing
