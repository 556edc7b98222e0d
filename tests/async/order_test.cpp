// A stream never holds the third call without the second.

#include <weir/retention.hpp>

#include "async/helpers.hpp"

namespace weir::test::asynchronous::order {

TEST_CASE("calls to one stream keep their order, whichever of them expect a number") {
    Gated db;
    db.occupy();
    std::vector<std::future<Receipt>> calls;
    // Each stream takes the bits of its name for which calls expect.
    for (std::int64_t seq = 1; seq <= 4; ++seq) {
        for (unsigned stream = 0; stream < 16; ++stream) {
            const auto expected = ((stream >> (seq - 1)) & 1U) != 0 ? std::optional{seq} : std::nullopt;
            calls.push_back(db.writer.append(std::to_string(stream), seq, {.expected_seq = expected}));
        }
    }
    db.gate.open();
    for (std::size_t i = 0; i < calls.size(); ++i) CHECK(calls[i].get().seq == static_cast<std::int64_t>((i / 16) + 1));
    for (int stream = 0; stream < 16; ++stream) CHECK(stored(db.shop, std::to_string(stream)) == "1234");
}

TEST_CASE("appends that each expect their number share one commit, and enter the feed as they were given") {
    Gated db;
    db.occupy();
    for (std::int64_t seq = 1; seq <= 2; ++seq) {
        for (const char* stream : {"z", "a"}) static_cast<void>(db.writer.append(stream, 0, {.expected_seq = seq}));
    }
    db.gate.open();
    db.writer.flush();
    CHECK(db.gate.commits() == 2);
    CHECK(whole_feed(db.shop) == "1:busy#1! 2:z#1! 3:a#1! 4:z#2! 5:a#2!");
}

TEST_CASE("a refusal fails the calls behind it, in its group or after it, and no others") {
    const std::size_t group = GENERATE(1U, 2U, 3U, 100U);
    const bool first_expects = GENERATE(false, true);
    CAPTURE(group, first_expects);
    Gated db{{.group_calls_max = group}};
    db.occupy();
    auto first =
        db.writer.append("s", 1, {.expected_seq = first_expects ? std::optional<std::int64_t>{1} : std::nullopt});
    auto second = db.writer.append("s", 2, {.expected_seq = 9});
    auto third = db.writer.append("s", 3);
    auto other = db.writer.append("t", 1);
    auto fourth = db.writer.append("s", 4);
    db.gate.open();
    CHECK(fates(first, second, other, fourth) == "ok seq_conflict ok cancelled");
    CHECK(REFUSAL_OF(third.get()) == "cancelled cause=earlier_call");
    CHECK(db.writer.append("s", 5).get().seq == 2);
    CHECK(stored(db.shop, "s") == "15");
}

TEST_CASE("a failure passes through a batch to its other streams and keys") {
    const std::size_t group = GENERATE(1U, 2U, 100U);
    Gated db{{.group_calls_max = group}};
    db.occupy();
    auto refused = db.writer.update("note", "none", 1, 1);
    auto before = db.writer.append("s", 1);
    auto batch = db.writer.commit(db.writer.batch().create("note", "none", 1).append("s", 2));
    auto behind = db.writer.append("s", 3);
    auto fenced = db.writer.append("t", 1, {.fence = Fence{.kind = "note", .key = "none", .version = absent}});
    db.gate.open();
    CHECK(fates(refused, before, batch, behind, fenced) == "stream_write_not_found ok cancelled cancelled ok");
    CHECK(stored(db.shop, "s") == "1");
}

TEST_CASE("a call that the namespace's cap refuses fails a smaller one behind it") {
    Gated db;
    Retention{db.shop}.set_cap({.refuse_above = 100});
    db.occupy();
    auto large = db.writer.append("s", sized(200));
    auto small = db.writer.append("s", 1);
    db.gate.open();
    CHECK(fates(large, small) == "quota_exceeded cancelled");
}

TEST_CASE("the callbacks of one stream run in its order, also after a failure") {
    Gated db{{.group_calls_max = 3}};
    db.occupy();
    Numbers completed;
    for (std::int64_t i = 1; i <= 6; ++i) {
        db.writer.append("s", i, {.expected_seq = i == 2 ? 9 : i}, [&, i](const auto&) { completed.push_back(i); });
    }
    db.gate.open();
    db.writer.flush();
    CHECK(completed == from_to(1, 6));
}

TEST_CASE("a call fails if it comes before the news of a failure on its stream, and not after") {
    Gated db;
    std::promise<void> may_go_on;
    std::future<Receipt> again;
    db.occupy();
    db.writer.append("slow", 1, {}, [held = may_go_on.get_future().share()](const auto&) { held.wait(); });
    db.writer.append("s", 2, {.expected_seq = 9}, [&](const auto&) { again = db.writer.append("s", 2); });
    db.gate.advance();
    db.gate.open();
    // The second of these is in a later group than the failure, whichever the first joins.
    for (std::int64_t count = 1; count <= 2; ++count) {
        static_cast<void>(db.writer.append("t", 1));
        await([&] { return db.shop.stat("t").count == count; });
    }
    auto blind = db.writer.append("s", 3);
    may_go_on.set_value();
    CHECK(fates(blind, again) == "cancelled ok");
    CHECK(stored(db.shop, "s") == "2");
}

TEST_CASE("a call that was given up in its commit is not overtaken by a later one", "[servers]") {
    Gated db;
    std::promise<void> may_commit;
    db.gate.fault = [held = may_commit.get_future().share()](int commit, const auto& proceed) {
        if (commit == 1) throw Error{Errc::busy, "injected"};
        if (commit == 2) held.wait();
        proceed();
    };
    std::stop_source stop;
    auto delayed = db.writer.with_stop(stop.get_token()).append("s", 1);
    await([&] { return db.gate.commits() == 2; });
    stop.request_stop();
    CHECK(fate(delayed) == "cancelled?");
    auto later = db.writer.append("s", 2);
    CHECK(fate(db.writer.append("t", 1)) == "ok");
    may_commit.set_value();
    CHECK(fate(later) == "ok");
    CHECK(stored(db.shop, "s") == "12");
}

TEST_CASE("hold_after_failure also fails the calls that come later, until resume") {
    Gated db{{.hold_after_failure = true}};
    for (const char* stream : {"s", "t"})
        CHECK(fate(db.writer.append(stream, 1, {.expected_seq = 9})) == "seq_conflict");
    CHECK_THAT(ERROR_OF(db.writer.append("s", 2).get()).what(), Catch::Matchers::ContainsSubstring("resume"));
    CHECK(fate(db.writer.append("other", 1)) == "ok");
    db.writer.resume("s");
    CHECK(db.writer.append("s", 3).get().seq == 1);
    CHECK(fate(db.writer.append("t", 2)) == "cancelled");
    db.writer.resume();
    CHECK(fate(db.writer.append("t", 3)) == "ok");
}

}  // namespace weir::test::asynchronous::order
