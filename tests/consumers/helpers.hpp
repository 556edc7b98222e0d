#pragma once

#include <soci/soci.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include <weir/consumers.hpp>

#include "support/database.hpp"

namespace weir::test::consuming {

using namespace std::chrono_literals;
using Seqs = std::vector<std::int64_t>;
using SeqsByStream = std::map<std::string, Seqs>;

inline Seqs span_of(std::int64_t first, std::int64_t last) {
    Seqs seqs(static_cast<std::size_t>(last - first + 1));
    std::iota(seqs.begin(), seqs.end(), first);
    return seqs;
}

/// Steps until nothing is left to do now, and returns how many entries were handled.
inline std::size_t drain(Consumer& consumer) {
    std::size_t handled = 0;
    for (int steps = 0; steps < 1'000; ++steps) {
        const StepResult done = consumer.step();
        handled += done.handled;
        if (!done.more) return handled;
    }
    throw std::logic_error{"the consumer never came to rest"};
}

inline std::vector<Failure> failures_of(const ConsumerGroup& group) {
    std::vector<Failure> all;
    for (const Failure& failure : group.failures()) all.push_back(failure);
    return all;
}

inline bool is_caught_up(const ConsumerGroup& group) { return group.wait_until_caught_up({.timeout = 0s}); }

/// A name that starts with `stem` and falls in that partition.
inline std::string name_in(std::size_t partition, std::size_t partitions, const std::string& stem = "s") {
    for (int number = 0;; ++number) {
        std::string name = stem + std::to_string(number);
        if (partition_of(name, partitions) == partition) return name;
    }
}

/// A database whose clock the test moves, and a record of what its handlers got.
struct World {
    Database database;
    ManualClock clock;
    TestScope scope = database.open(clock).scope();
    ConsumerGroups groups{scope};
    SeqsByStream seen;

    void append(const std::string& stream, std::size_t count) const {
        scope.append_many(stream, std::vector<Json>(count, Json(1)));
    }

    Consumer recorder(ConsumerOptions options = {}, std::string_view group = "g") {
        return {scope, group, [this](const Delivery& entry) { seen[entry.stream].push_back(entry.seq); },
                std::move(options)};
    }

    /// A member that fails on the stream `refused`, and sets it aside at once.
    Consumer refuser(const std::string& refused, OnFailure then) {
        const auto handle = [this, &refused](const Delivery& entry) {
            if (entry.stream == refused) throw std::runtime_error{"refused"};
            seen[entry.stream].push_back(entry.seq);
        };
        return {scope, "g", handle, {.retry = {.attempts = 1, .then = then}}};
    }

    /// Lets the members' poll interval pass, so that they look at the group again.
    void tick() const { clock.advance(1s); }
};

/// A run of tests/consumers/member.cpp on a test's database. It is killed with this object.
class Process {
public:
    Process(const Database& database, std::string role) {
        const AnyBackend::Options& at = database.options();
        std::vector<std::string> words{WEIR_MEMBER_PROGRAM, std::move(role), at.location, at.schema};
        std::vector<char*> arguments;
        for (std::string& word : words) arguments.push_back(word.data());
        arguments.push_back(nullptr);
        if (posix_spawn(&id_, WEIR_MEMBER_PROGRAM, nullptr, nullptr, arguments.data(), environ) != 0) {
            throw std::runtime_error{"the member program did not start"};
        }
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() {
        signal(SIGKILL);
        wait();
    }

    void signal(int number) const {
        if (id_ > 0) kill(id_, number);
    }

    /// The exit code, or minus the signal that ended it.
    int wait() {
        if (id_ > 0) waitpid(std::exchange(id_, 0), &status_, 0);
        return WIFSIGNALED(status_) ? -WTERMSIG(status_) : WEXITSTATUS(status_);
    }

private:
    pid_t id_ = 0;
    int status_ = 0;
};

}  // namespace weir::test::consuming
