// A mixed load that must level off. Usage: load sqlite|postgres
//
// It makes load.db in the current folder, or the schema "load" on the server that WEIR_TEST_POSTGRES names.
// WEIR_LOAD_SECONDS sets its length. WEIR_LOAD_LEAK leaves out the retention policies, and must make it fail.

#include <fmt/format.h>
#include <soci/soci.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <weir/consumers.hpp>
#include <weir/postgres.hpp>
#include <weir/retention.hpp>
#include <weir/sqlite.hpp>
#include <weir/verify.hpp>

#include "load_report.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weir::test::load;
using Clock = std::chrono::steady_clock;

constexpr int namespaces = 50;
/// Each namespace has a group for each of these. Nothing is written under the last.
constexpr std::array<const char*, 4> prefixes{"", "small/", "large/", "idle/"};

/// Text that does not compress.
weir::Json noise(std::size_t size) {
    std::minstd_rand random;
    std::string text(size, ' ');
    for (char& letter : text) letter = static_cast<char>('a' + random() % 26);
    return text;
}

/// The last number that a reader has had of each stream.
struct Progress {
    std::string reader;
    std::map<std::string, std::int64_t> last{};

    void take(const weir::Change& change, Report& report) {
        const auto seq = static_cast<std::int64_t>(change.seq);
        const std::int64_t before = std::exchange(last[change.stream], seq);
        if (seq != before + 1) report.fail(fmt::format("{} got {} of {} after {}", reader, seq, change.stream, before));
    }
};

template <class Backend>
class Load {
public:
    Load(const typename Backend::Options& options, Outside outside, weir::Duration length)
        : outside_{std::move(outside)},
          interval_{length / Report::intervals},
          engine_{options, engine_options(kept())} {
        for (int space = 0; space < namespaces; ++space) set_up(space);
    }

    bool run() {
        std::vector<std::jthread> consumers;
        for (auto& members : members_)
            consumers.push_back(spawn("a group", [&](const auto& stop) { weir::run_together(members, stop); }));
        measure();
        report_.judge();
        await_groups();
        consumers.clear();
        for (Space& space : spaces_) check_readers(space);
        if (const auto found = weir::verify(engine_).problems.size(); found > 0)
            report_.fail(fmt::format("verify found {} problems", found));
        return report_.passed();
    }

private:
    using Scope = weir::Scope<Backend>;

    struct Space {
        Scope scope;
        std::array<Progress, prefixes.size()> groups{};
        Progress feed{};
        weir::FeedCursor cursor{};
    };

    /// Short enough for the tables to be full within the first third.
    weir::Duration kept() const { return 3 * interval_; }

    static weir::EngineOptions engine_options(weir::Duration receipt_lifetime) {
        weir::EngineOptions options;
        options.receipt_lifetime = receipt_lifetime;
        return options;
    }

    void set_up(int number) {
        const std::string name = fmt::format("tenant-{}", number);
        Space& space = spaces_.emplace_back(Space{.scope = engine_.scope(name), .feed = {"the feed of " + name}});
        space.scope.create("head", "counter", 0);
        if (std::getenv("WEIR_LOAD_LEAK") == nullptr) {
            const weir::Retention retention{space.scope};
            retention.set_policy({.prefix = "small/", .max_age = kept()});
            retention.set_policy({.prefix = "large/", .max_age = kept()});
            retention.set_history({.superseded = kept()});
        }
        for (std::size_t index = 0; index < prefixes.size(); ++index) {
            const std::string group = fmt::format("group-{}", index);
            Progress& progress = space.groups[index] = {fmt::format("{} of {}", group, name)};
            weir::ConsumerGroups{space.scope}.create(group, {.filter = {.prefix = prefixes[index]}});
            const auto handle = [this, &progress](const weir::Delivery& entry) {
                progress.take(entry, report_);
                report_.record(deliver, std::chrono::system_clock::now() - entry.created_at);
            };
            const auto in_transaction = [handle](const weir::Delivery& entry, soci::session&) { handle(entry); };
            weir::ConsumerOptions options;
            options.on_error = [this](const auto& error) { report_.fail(error.what()); };
            auto& members = members_[static_cast<std::size_t>(number) % members_.size()];
            if (index == 0)
                members.emplace_back(space.scope, group, in_transaction, options);
            else
                members.emplace_back(space.scope, group, handle, options);
        }
    }

    std::jthread spawn(std::string_view name, std::function<void(const std::stop_token&)> work) {
        return std::jthread{[this, name, work = std::move(work)](const std::stop_token& stop) {
            try {
                work(stop);
            } catch (const std::exception& error) {
                report_.fail(fmt::format("{}: {}", name, error.what()));
            }
        }};
    }

    /// Times `work(space, round)` once a `period`, on each namespace in turn. Turns that it is late for are dropped.
    std::jthread paced(Call call, Clock::duration period, std::function<void(Space&, int)> work) {
        const int first = 7 * threads_++;
        return spawn(call_names[call], [=, this](const std::stop_token& stop) {
            for (int turn = first; !stop.stop_requested(); ++turn) {
                const auto began = Clock::now();
                work(spaces_[static_cast<std::size_t>(turn % namespaces)], turn / namespaces);
                report_.record(call, Clock::now() - began);
                std::this_thread::sleep_until(began + period);
            }
        });
    }

    std::vector<std::jthread> start_callers() {
        std::vector<std::jthread> threads;
        for (int writer = 0; writer < 4; ++writer) {
            threads.push_back(paced(small, 80ms, [writer, record = noise(200)](Space& space, int round) {
                space.scope.append(fmt::format("small/{}", round % 5), record,
                                   {.idempotency_key = fmt::format("{}/{}", writer, round)});
            }));
        }
        threads.push_back(paced(lent, 200ms, [](Space& space, int round) {
            space.scope.transact([&](soci::session&, const auto& scope) {
                for (const char* stream : {"small/0", "small/pairs"}) scope.append(stream, round);
            });
        }));
        threads.push_back(paced(document, 200ms, [](Space& space, int round) {
            space.scope.update("head", "counter", round, space.scope.get("head", "counter").value().version);
        }));
        threads.push_back(paced(large, 1s, [records = std::vector(4, noise(256 << 10))](Space& space, int) {
            space.scope.append_many("large/0", records);
        }));
        for (const char* stream : {"small/0", "large/0"}) {
            threads.push_back(paced(page, 50ms, [stream](Space& space, int) {
                const auto entries = space.scope.read(stream, {.limit = 100}).entries;
                for (std::size_t i = 1; i < entries.size(); ++i)
                    if (entries[i].seq != entries[i - 1].seq + 1) throw std::runtime_error{"a page has a gap"};
            }));
        }
        threads.push_back(paced(feed, 20ms, [this](Space& space, int) { read_feed(space); }));
        threads.push_back(paced(maintain, interval_ / namespaces, [](Space& space, int) {
            for (const weir::Retention retention{space.scope}; retention.maintain().more;) {
            }
        }));
        return threads;
    }

    void read_feed(Space& space) {
        for (bool more = true; more;) {
            const auto got =
                weir::Feed{space.scope}.read(space.cursor, {.filter = {.types = {weir::ChangeType::entry}}});
            for (const weir::Change& change : got.changes) space.feed.take(change, report_);
            space.cursor = got.cursor;
            more = !got.caught_up;
        }
    }

    /// The dump ends within the first third, so that the other two can be compared.
    void measure() {
        const auto began = Clock::now();
        const std::vector<std::jthread> callers = start_callers();
        std::atomic<bool> dumping = false;
        const std::jthread dump = spawn("the dump", [&](const std::stop_token&) {
            std::this_thread::sleep_until(began + 2 * interval_);
            dumping = true;
            output_of(outside_.dump, [&] { std::this_thread::sleep_until(began + 8 * interval_); });
            dumping = false;
        });
        Report::print_heading();
        for (int interval = 1; interval <= Report::intervals; ++interval) {
            std::this_thread::sleep_until(began + interval * interval_);
            const std::chrono::duration<double> elapsed = Clock::now() - began;
            report_.end_interval(elapsed.count(), sizes_of(outside_), dumping ? "  dump" : "");
        }
    }

    /// A group that is still behind after this is found by `check_readers`.
    void await_groups() const {
        const auto deadline = Clock::now() + 30s;
        for (const Space& space : spaces_) {
            const weir::ConsumerGroups groups{space.scope};
            for (std::size_t index = 0; index < prefixes.size(); ++index) {
                const auto group = groups.open(fmt::format("group-{}", index));
                while (group.status().lag > 0 && Clock::now() < deadline) std::this_thread::sleep_for(50ms);
            }
        }
    }

    void check_readers(Space& space) {
        const auto check = [&](const Progress& progress, std::string_view prefix) {
            decltype(progress.last) heads;
            for (const char* stream :
                 {"small/0", "small/1", "small/2", "small/3", "small/4", "small/pairs", "large/0"}) {
                const auto head = static_cast<std::int64_t>(space.scope.stat(stream).head_seq);
                if (head > 0 && std::string_view{stream}.starts_with(prefix)) heads[stream] = head;
            }
            if (progress.last != heads) report_.fail(progress.reader + " did not end at the heads of its streams");
        };
        read_feed(space);
        check(space.feed, "");
        for (std::size_t index = 0; index < prefixes.size(); ++index) check(space.groups[index], prefixes[index]);
    }

    Outside outside_;
    weir::Duration interval_;
    Report report_;
    weir::StreamEngine<Backend> engine_;
    std::deque<Space> spaces_;
    std::array<std::vector<weir::Consumer>, 4> members_;
    int threads_ = 0;
};

bool on_sqlite(weir::Duration length) {
    const std::string shell = "sqlite3 -init /dev/null -batch -readonly -cmd '.timeout 10000' load.db";
    const Outside outside{
        .shell = shell,
        .dump = shell + " .dump",
        .table_names = "select name from sqlite_master where type = 'table'",
        .table_bytes = "select page_count * page_size from pragma_page_count, pragma_page_size",
        .log_bytes = [](const Outside&) { return static_cast<double>(std::filesystem::file_size("load.db-wal")); }};
    return Load<weir::Sqlite>{{.path = "load.db"}, outside, length}.run();
}

bool on_postgres(weir::Duration length) {
    const char* uri = std::getenv("WEIR_TEST_POSTGRES");
    if (uri == nullptr || *uri == '\0') throw std::runtime_error{"WEIR_TEST_POSTGRES is not set"};
    const std::string tables = " from pg_class where relkind = 'r' and relnamespace = 'load'::regnamespace";
    const Outside outside{
        .shell = "psql -XAt -d \"$WEIR_TEST_POSTGRES\" -c",
        .dump = "pg_dump --schema=load -d \"$WEIR_TEST_POSTGRES\"",
        .table_names = "select oid::regclass" + tables,
        .table_bytes = "select sum(pg_total_relation_size(oid))" + tables,
        .log_bytes = [](const Outside& self) { return std::stod(ask(self, "select sum(size) from pg_ls_waldir()")); }};
    return Load<weir::Postgres>{{.uri = uri, .schema = "load"}, outside, length}.run();
}

}  // namespace

int main(int argc, char** argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string backend = argc == 2 ? argv[1] : "";
    const char* seconds = std::getenv("WEIR_LOAD_SECONDS");
    const std::chrono::seconds length{seconds != nullptr ? std::atoi(seconds) : 300};
    if ((backend != "sqlite" && backend != "postgres") || length < 60s) {
        fmt::print(stderr, "usage: [WEIR_LOAD_SECONDS=60 or more] load sqlite|postgres\n");
        return 2;
    }
    try {
        return (backend == "sqlite" ? on_sqlite(length) : on_postgres(length)) ? 0 : 1;
    } catch (const std::exception& error) {
        fmt::print("FAILED {}\n", error.what());
        return 1;
    }
}
