// The program that the tests kill. Usage: workload VERB DATABASE NAMESPACE [ARGUMENT]
//
//   load          writes from four threads and follows the feed, until standard input ends
//   dump [CURSOR] prints the feed, its cursor, and what verify finds
//   read STREAM   prints a stream
//   consume       prints the entries that a consumer group has not had yet
//   open          waits for standard input to end, opens the database and appends once
//
// Each write has a token and three parts. Each line of output is one fact, written at once. A failed write is repeated
// if it has a key, unless WEIR_TEST_NO_REPEATS is set.

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <weir/consumers.hpp>
#include <weir/verify.hpp>

#include "support/either_backend.hpp"

namespace {

using namespace std::chrono_literals;

using Backend = weir::test::EitherBackend;

/// A server for a URI, otherwise SQLite.
Backend::Options database_at(const std::string& location) {
    const auto durability = std::getenv("WEIR_TEST_RELAXED") ? weir::Durability::relaxed : weir::Durability::full;
    if (location.starts_with("mongodb://")) return weir::MongoOptions{.uri = location, .open_timeout = 60s};
    if (location.starts_with("postgresql://"))
        return weir::PostgresOptions{.uri = location, .durability = durability, .open_timeout = 60s};
    return weir::SqliteOptions{.path = location, .durability = durability, .open_timeout = 60s};
}

using Engine = weir::StreamEngine<Backend, weir::DatabaseClock, weir::JsonTextCodec>;
using Scope = weir::Scope<Backend, weir::JsonTextCodec>;

void say(const std::string& fact) {
    const std::string line = fact + '\n';
    if (write(STDOUT_FILENO, line.data(), line.size()) < 0) std::_Exit(1);
}

void await_end_of_input() {
    char ignored = 0;
    while (read(STDIN_FILENO, &ignored, 1) > 0) continue;
}

void say_change(const weir::Change& change) {
    say(fmt::format("saw {} {}{} {} {}", change.version, change.stream, change.key, change.seq, change.bytes));
}

/// Gives the first part's number.
std::int64_t write_once(const Scope& scope, int sort, const std::string& stream, const std::string& token) {
    const std::string record = '"' + token + '"';
    if (sort == 0) return scope.append_many(stream, std::vector(3, record)).front().seq;
    if (sort == 1) {
        auto batch = scope.batch();
        batch.append(stream, record).append("z", record).create("note", token, token).idempotency_key(token);
        return batch.commit().members.front().seq;
    }
    std::int64_t seq = 0;
    scope.transact([&](soci::session&, const auto& lent) {
        seq = lent.append(stream, record).seq;
        lent.append_many("z", std::vector(2, record));
    });
    return seq;
}

void write_until(const std::stop_token& stop, const Scope& scope, int writer) {
    const bool repeats = std::getenv("WEIR_TEST_NO_REPEATS") == nullptr;
    for (int count = 0; !stop.stop_requested(); ++count) {
        const std::string token = fmt::format("{}-{}-{}", getpid(), writer, count);
        const std::string stream = fmt::format("s{}", count % 2);
        const int sort = (count + writer) % 3;
        // Only a write with a key is repeated.
        for (bool again = true; again && !stop.stop_requested();) {
            try {
                say(fmt::format("ack {} {} {}", token, stream, write_once(scope, sort, stream, token)));
                again = false;
            } catch (const weir::Error& error) {
                again = repeats && sort == 1;
                say(fmt::format("{} {} {}", again ? "retry" : to_string(error.disposition()), token,
                                to_string(error.code())));
                std::this_thread::sleep_for(25ms);
            }
        }
    }
}

/// MongoDB's UnsatisfiableWriteConcern. Like a full disk, it lasts until an operator mends it.
bool lacks_majority(const weir::Error& error) {
    const auto code = error.details().find("mongodb_code");
    return code != error.details().end() && code->second == "100";
}

void follow_until(const std::stop_token& stop, const Scope& scope) {
    for (weir::FeedCursor cursor; !stop.stop_requested(); std::this_thread::sleep_for(2ms)) {
        try {
            const weir::FeedPage page = weir::Feed{scope}.read(cursor, {.limit = 50});
            for (const weir::Change& change : page.changes) say_change(change);
            cursor = page.cursor;
        } catch (const weir::Error& error) {
            // On a server a reader writes too: it gives waiting commits their versions.
            if (error.code() == weir::Errc::storage_full) {
                say("held storage_full");
            } else if (lacks_majority(error)) {
                say("held no_majority");
            } else if (!error.retryable()) {
                return say(fmt::format("stuck {}", to_string(error.code())));
            }
        }
    }
}

void load(const Scope& scope, const std::string& /*argument*/) {
    std::vector<std::jthread> threads;
    for (int writer = 0; writer < 4; ++writer) threads.emplace_back(write_until, scope, writer);
    threads.emplace_back(follow_until, scope);
    await_end_of_input();
    for (std::jthread& thread : threads) thread.request_stop();
}

void dump(const Scope& scope, const std::string& from) {
    weir::FeedPage page{.cursor = from.empty() ? weir::FeedCursor{} : weir::FeedCursor::parse(from)};
    while (!page.caught_up) {
        page = weir::Feed{scope}.read(page.cursor);
        for (const weir::Change& change : page.changes) say_change(change);
    }
    say("cursor " + page.cursor.to_string());
    for (const weir::Problem& problem : weir::verify(scope).problems) {
        say(fmt::format("damage {} {} {}", to_string(problem.damage), problem.name, problem.message));
    }
}

void read_stream(const Scope& scope, const std::string& stream) {
    for (const auto& entry : scope.entries(stream, {.limit = 10}))
        say(fmt::format("entry {} {}", entry.seq, entry.record));
}

void consume(const Scope& scope, const std::string& /*argument*/) {
    weir::ConsumerGroups{scope}.create("readers");
    weir::Consumer member{scope, "readers", [](const weir::Delivery& entry) { say_change(entry); }};
    while (member.step().more) continue;
    member.leave();
}

void append_once(const Scope& scope, const std::string& /*argument*/) {
    say(fmt::format("ack {}", scope.append("s0", "1").seq));
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, std::function<void(const Scope&, const std::string&)>> verbs{
        {"load", load}, {"dump", dump}, {"read", read_stream}, {"consume", consume}, {"open", append_once}};
    try {
        const std::vector<std::string> words(argv + 1, argv + argc);
        if (words.at(0) == "open") await_end_of_input();
        verbs.at(words.at(0))(Engine{database_at(words.at(1))}.scope(words.at(2)), words.size() > 3 ? words[3] : "");
        return 0;
    } catch (const std::exception& error) {
        fmt::print(stderr, "workload: {}\n", error.what());
        return 1;
    }
}
