// Fails each step of each kind of write in turn: in the backend's operations, on SQLite's disk and on the way to a
// server.

#include <chrono>
#include <functional>
#include <map>
#include <set>

#include "faults/faulty_disk.hpp"
#include "faults/footprint.hpp"
#include "faults/proxy.hpp"
#include "faults/writes.hpp"

namespace weir::test::steps {

using namespace std::chrono_literals;
using Moment = Proxy::Moment;

/// One way to make a step fail.
struct Saboteur {
    AnyBackend::Options route{};  ///< How the engine under test reaches the database.
    std::function<std::unique_ptr<soci::session>()> session{};
    std::function<void(int steps)> arm{};
    std::function<bool()> repair{};  ///< Says whether the fault struck.
    /// Optional: opens the database as a restart would find it.
    std::function<Engine()> restarted{};
};

/// How often each outcome was seen.
using Outcomes = std::map<std::string, int>;

/// Judges what a write left behind by what its caller was told.
void judge(const std::optional<Error>& error, const std::string& change, const std::string& whole) {
    if (!error) {
        REQUIRE(change == whole);
    } else if (error->disposition() == Disposition::not_committed) {
        REQUIRE(change == "");
    } else if (!change.empty()) {
        REQUIRE(change == whole);
    }
}

Outcomes fail_every_step(const Database& db, const Saboteur& saboteur, const std::vector<WriteCase>& writes) {
    static int namespaces = 0;
    const Engine engine{saboteur.route};
    const Engine witness = db.open();
    Outcomes outcomes;
    for (const WriteCase& write : writes) {
        std::string whole;
        // The first round has no fault and shows what all of the write is.
        for (int step = -1;; ++step) {
            const std::string ns = fmt::format("n{}", ++namespaces);
            std::function<void()> call = write.prepare({engine.scope(ns), saboteur.session});
            const Footprint before{witness.scope(ns)};
            if (step >= 0) saboteur.arm(step);
            const std::optional<Error> error = failure_of(call);
            const bool struck = saboteur.repair();
            call = {};
            const std::string change = Footprint{witness.scope(ns)}.since(before);
            INFO(write.name << ", step " << step << ": " << describe(error));
            if (step < 0) whole = change;
            REQUIRE(whole != "");
            judge(error, change, whole);
            if (!struck) REQUIRE(!error);
            if (!struck && step >= 0) break;
            if (!struck) continue;
            if (saboteur.restarted) judge(error, Footprint{saboteur.restarted().scope(ns)}.since(before), whole);
            ++outcomes[!error ? "success"
                              : fmt::format("{} {}", to_string(error->disposition()),
                                            change.empty() ? "absent" : "stored")];
            REQUIRE(engine.scope(ns).append("afterwards", 1).seq == 1);
            REQUIRE(damage_in(witness.scope(ns)) == "");
        }
    }
    for (const auto& [outcome, count] : outcomes) fmt::print("{} faults ended in: {}\n", count, outcome);
    return outcomes;
}

/// The short run takes every third write, starting from `first`, so that three faults cover them all.
std::vector<WriteCase> share_of_writes(std::size_t first) {
    std::vector<WriteCase> all = every_write();
    std::size_t place = 0;
    if (!soaking()) std::erase_if(all, [&](const WriteCase&) { return place++ % 3 != first; });
    return all;
}

TEST_CASE("a write is all or nothing when any of its operations fails") {
    const bool performed = GENERATE(false, true);
    const Database db;
    int steps_left = -1;
    bool struck = false;
    Saboteur saboteur{.route = db.options(),
                      .session = [&] { return db.session(); },
                      .arm = [&](int steps) { steps_left = steps; },
                      .repair =
                          [&] {
                              steps_left = -1;
                              return std::exchange(struck, false);
                          }};
    saboteur.route.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (steps_left < 0 || steps_left-- > 0) return proceed();
        struck = true;
        if (performed) proceed();
        const bool may_be_stored = performed && (operation.starts_with("commit") || operation == "transact");
        throw Error{
            Errc::unavailable, "injected", {}, may_be_stored ? Disposition::unknown : Disposition::not_committed};
    };
    Outcomes outcomes = fail_every_step(db, saboteur, every_write());
    CHECK(outcomes[performed ? "unknown stored" : "not_committed absent"] >= 12);
}

TEST_CASE("a write is all or nothing when any read, write or sync of the disk fails", "[sqlite]") {
    const bool for_good = GENERATE(false, true);
    FaultyDisk disk;
    const Database db;
    const Database copy;
    const Saboteur saboteur{.route = db.options(),
                            .session = [&] { return db.session(); },
                            .arm = [&](int steps) { disk.fail_after(steps, for_good); },
                            .repair = [&] { return disk.repair(); },
                            .restarted =
                                [&] {
                                    disk.copy_survivors(db.options().location, copy.options().location,
                                                        FaultyDisk::Unsynced::kept);
                                    return copy.open();
                                }};
    Outcomes outcomes = fail_every_step(db, saboteur, share_of_writes(for_good ? 1 : 0));
    CHECK(outcomes["unknown absent"] > 0);
}

Saboteur through(Proxy& proxy, const Database& db, Proxy::Fault fault) {
    Saboteur saboteur{.route = db.options(),
                      .session = [&] { return db.session(proxy.uri()); },
                      .arm =
                          [&proxy, fault](int steps) mutable {
                              fault.messages = steps;
                              proxy.arm(fault);
                          },
                      .repair = [&] { return proxy.repair(); }};
    saboteur.route.location = proxy.uri();
    return saboteur;
}

TEST_CASE("a write is all or nothing when the connection is cut at any message", "[servers]") {
    const Moment moment = GENERATE(Moment::before, Moment::during, Moment::after);
    const Database db;
    Proxy proxy{db.options().location};
    const Saboteur saboteur = through(proxy, db, {.moment = moment, .types = soaking() ? "" : "QES"});
    Outcomes outcomes = fail_every_step(db, saboteur, share_of_writes(static_cast<std::size_t>(moment)));
    // On MongoDB the engine runs the transaction again, or asks what became of its commit.
    CHECK(outcomes[dbms() == Dbms::mongodb ? "success" : "not_committed absent"] > 0);
    if (moment == Moment::after && dbms() == Dbms::postgres) CHECK(outcomes["unknown stored"] > 0);
}

TEST_CASE("a call returns when the network is cut or silent, and its key stores one copy", "[servers]") {
    const Errc code = GENERATE(Errc::unavailable, Errc::timeout, Errc::cancelled);
    const bool stall = code != Errc::unavailable;
    const bool by_stop = code == Errc::cancelled;
    const Database db;
    Proxy proxy{db.options().location};
    const Engine engine{through(proxy, db, {}).route};
    std::set<Disposition> dispositions;
    for (int step = 0;; ++step) {
        const TestScope scope = engine.scope(fmt::format("n{}", step));
        scope.append("s", 0);
        // A cut strikes each message at each moment. A stall takes time, so in the short run it takes one of them.
        const int moments = stall && !soaking() ? 1 : 3;
        proxy.arm({.messages = step / moments, .moment = static_cast<Moment>(step % 3), .stall = stall});
        std::stop_source stop;
        const std::jthread stopper{[&] {
            if (by_stop && proxy.await_strike()) stop.request_stop();
        }};
        const TestScope hurried = by_stop ? scope.with_stop(stop.get_token()) : scope.with_timeout(stall ? 300ms : 30s);
        const auto start = detail::SteadyClock::now();
        const std::optional<Error> error = failure_of([&] { return hurried.append("s", 1, {.idempotency_key = "k"}); });
        const std::chrono::duration<double> took = detail::SteadyClock::now() - start;
        if (!proxy.repair()) break;
        INFO("step " << step << ": " << describe(error));
        if (soaking() && stall && !by_stop)
            fmt::print("a stalled call with a timeout of 0.3 s took {:.2f} s\n", took.count());
        if (error) {
            dispositions.insert(error->disposition());
            CHECK(error->code() == code);
            if (error->disposition() == Disposition::not_committed) CHECK(scope.stat("s").head_seq == 1);
        }
        CHECK(scope.append("s", 1, {.idempotency_key = "k"}).seq == 2);
        CHECK(scope.stat("s", {.recount = true}).count == 2);
    }
    const bool outlives_it = dbms() == Dbms::mongodb && !stall;
    CHECK(dispositions ==
          (outlives_it ? std::set<Disposition>{} : std::set{Disposition::not_committed, Disposition::unknown}));
}

/// A handler that writes in the checkpoint's transaction, with a fault at each step in turn.
void check_exactly_once(const Database& db, const Saboteur& saboteur, int stride) {
    const ManualClock clock;
    const ManualEngine engine{saboteur.route, {}, clock};
    for (int step = 0;; step += stride) {
        CAPTURE(step);
        const TestScope scope = engine.scope(fmt::format("n{}", step));
        scope.append_many("in", std::vector<Json>{1, 2, 3});
        ConsumerGroups{scope}.create("copier", {.filter = {.prefix = "in"}, .partitions = 1});
        const auto copy = [](const Delivery& entry, soci::session&, const TestScope& lent) {
            lent.append("out", entry.seq);
        };
        Consumer member{scope, "copier", copy, {.batch_size = 2}};
        saboteur.arm(step);
        failure_of([&] {
            while (member.step().more) continue;
        });
        if (!saboteur.repair()) break;
        clock.advance(1s);  // past the delay before a retry, and the poll interval
        while (member.step().more) continue;
        REQUIRE(ConsumerGroups{scope}.open("copier").status().lag == 0);
        std::string copied;
        for (const auto& entry : db.open().scope(scope.name()).entries("out")) copied += entry.record.dump();
        REQUIRE(copied == "123");
    }
}

TEST_CASE("a consumer's writes happen exactly once when any step of the disk or the network fails") {
    if (dbms() != Dbms::sqlite) {
        const Database db;
        Proxy proxy{db.options().location};
        check_exactly_once(db, through(proxy, db, {.moment = Moment::after, .types = soaking() ? "QES" : "S"}), 1);
        return;
    }
    FaultyDisk disk;
    const Database db;
    const Saboteur saboteur{.route = db.options(),
                            .arm = [&](int steps) { disk.fail_after(steps, true); },
                            .repair = [&] { return disk.repair(); }};
    check_exactly_once(db, saboteur, soaking() ? 1 : 3);
}

TEST_CASE("an erasure that fails at any operation has not begun, or is finished by maintain") {
    const bool performed = GENERATE(false, true);
    const Database db;
    int steps_left = -1;
    AnyBackend::Options route = db.options();
    route.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        if (steps_left < 0 || steps_left-- > 0) return proceed();
        if (performed) proceed();
        throw Error{Errc::unavailable, "injected", {}, performed ? Disposition::unknown : Disposition::not_committed};
    };
    const Engine engine{route};
    for (int step = 0;; ++step) {
        const TestScope scope = engine.scope(fmt::format("n{}", step));
        scope.append_many("s", std::vector<Json>(3, 1), {.idempotency_key = "k"});
        scope.annotate("s", 2, "note", 0);
        steps_left = step;
        const std::optional<Error> error = failure_of([&] { return Retention{scope}.erase_stream("s"); });
        if (std::exchange(steps_left, -1) >= 0) break;
        INFO("step " << step << ": " << describe(error));
        const bool announced = !Feed{scope}.read({}, {.filter = {.types = {ChangeType::notice}}}).changes.empty();
        if (!error || error->details().contains("erasure")) {
            CHECK(announced);
        } else if (error->disposition() == Disposition::not_committed) {
            CHECK(!announced);
        }
        while (Retention{scope}.maintain().more) continue;
        for (const auto& entry : scope.entries("s")) CHECK(entry.erased == announced);
        CHECK(scope.annotation("s", 2).value.is_null() == announced);
        CHECK(damage_in(scope) == "");
    }
}

TEST_CASE("a reader whose connection is cut at any message skips and repeats nothing", "[servers]") {
    const Database db;
    Proxy proxy{db.options().location};
    const TestScope writer = db.open().scope();
    const Feed feed{Engine{through(proxy, db, {}).route}.scope()};
    FeedCursor cursor;
    std::int64_t seen = 0;
    int cuts = 0;
    for (int round = 0; round < 16; ++round) {
        writer.append("s", round);
        proxy.arm({.messages = round / 2, .moment = round % 2 == 0 ? Moment::before : Moment::after});
        const auto read = [&] {
            const FeedPage page = feed.read(cursor);
            for (const Change& change : page.changes) CHECK((change.seq == ++seen && change.version == seen));
            cursor = page.cursor;
        };
        failure_of(read);
        cuts += proxy.repair() ? 1 : 0;
        read();
        REQUIRE(seen == round + 1);
    }
    CHECK(cuts >= 8);
}

}  // namespace weir::test::steps
