#pragma once

// What the mixed load measures, and when it counts as level.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::test::load {

/// `deliver` is no call: it is the time from an entry's write to its handler.
enum Call : std::size_t { small, lent, document, large, page, feed, maintain, deliver, call_kinds };
inline constexpr std::array<std::string_view, call_kinds> call_names{"small", "transact", "document", "large",
                                                                     "page",  "feed",     "maintain", "deliver"};

struct Sizes {
    double log_mib = 0;
    double tables_mib = 0;
    double rows = 0;
};

/// How other processes reach the database. `shell` takes SQL as its last argument.
struct Outside {
    std::string shell;
    std::string dump;
    std::string table_names;
    std::string table_bytes;
    std::function<double(const Outside&)> log_bytes;
};

/// Runs a shell command, and gives the first 64 KiB that it prints. If it has more, it is blocked during `pause`.
inline std::string output_of(const std::string& command, const std::function<void()>& pause = [] {}) {
    std::unique_ptr<FILE, int (*)(FILE*)> pipe{popen(command.c_str(), "r"), pclose};
    if (!pipe) throw std::runtime_error{"cannot start " + command};
    std::string start(1 << 16, '\0');
    start.resize(std::fread(start.data(), 1, start.size(), pipe.get()));
    pause();
    for (std::array<char, 4096> rest{}; std::fread(rest.data(), 1, rest.size(), pipe.get()) > 0;) {
    }
    if (pclose(pipe.release()) != 0) throw std::runtime_error{"failed: " + command};
    return start;
}

inline std::string ask(const Outside& outside, const std::string& sql) {
    return output_of(fmt::format("{} \"{}\"", outside.shell, sql));
}

inline Sizes sizes_of(const Outside& outside) {
    std::string rows = "select 0";
    std::istringstream names{ask(outside, outside.table_names)};
    for (std::string name; names >> name;) rows += fmt::format(" + (select count(*) from {})", name);
    return {.log_mib = outside.log_bytes(outside) / (1 << 20),
            .tables_mib = std::stod(ask(outside, outside.table_bytes)) / (1 << 20),
            .rows = std::stod(ask(outside, rows))};
}

/// `record` and `fail` are for any thread, and the rest for one.
class Report {
public:
    static constexpr int intervals = 30;

    void record(Call call, std::chrono::duration<double, std::milli> time) {
        const std::lock_guard lock{mutex_};
        times_[call].push_back(time.count());
    }

    void fail(std::string_view why) {
        const std::lock_guard lock{mutex_};
        if (++failures_ <= 20) fmt::print("FAILED {}\n", why);
    }

    bool passed() const {
        const std::lock_guard lock{mutex_};
        return failures_ == 0;
    }

    static void print_heading() {
        fmt::print("The p99 of each kind of call in ms, and sizes in MiB.\n{:>6}", "second");
        for (const std::string_view name : call_names) fmt::print("{:>9}", name);
        fmt::print("{:>8}{:>8}{:>8}{:>8}\n", "calls", "log", "tables", "rows");
    }

    void end_interval(double second, const Sizes& sizes, std::string_view note) {
        std::unique_lock lock{mutex_};
        const auto times = std::exchange(times_, {});
        lock.unlock();

        std::size_t calls = 0;
        fmt::print("{:6.0f}", second);
        for (std::size_t call = 0; call < call_kinds; ++call) {
            p99_[call].push_back(quantile(times[call], 0.99));
            counts_[call].push_back(static_cast<double>(times[call].size()));
            if (call != deliver) calls += times[call].size();
            fmt::print("{:9.1f}", p99_[call].back());
        }
        log_.push_back(sizes.log_mib);
        tables_.push_back(sizes.tables_mib);
        rows_.push_back(sizes.rows);
        fmt::print("{:8}{:8.1f}{:8.1f}{:8.0f}{}\n", calls, sizes.log_mib, sizes.tables_mib, sizes.rows, note);
    }

    /// Compares the last third of the intervals with the middle one. What grows steadily from nothing has 1.5 times the
    /// peak there, and 1.65 times the mean.
    void judge() {
        // Files keep the room that the dump made them take, and a leak could hide in it. It cannot hide from the count.
        at_most("mean rows", rows_, mean, 1.1, 0);
        // The allowance is for two large writes.
        at_most("peak of the tables", tables_, peak, 1.15, 2);
        // PostgreSQL's log grows by segments of 16 MiB.
        at_most("peak of the log", log_, peak, 1.25, 16);
        for (std::size_t call = 0; call < call_kinds; ++call) {
            // One slow sync decides an interval's p99, hence the median and the allowance.
            at_most(fmt::format("median p99 of {}", call_names[call]), p99_[call], median, 2, 50);
            const double before = mean(third(counts_[call], 1));
            const double after = mean(third(counts_[call], 2));
            if (after == 0 || after < 0.75 * before)
                fail(fmt::format("{} fell from {:.1f} to {:.1f} an interval", call_names[call], before, after));
        }
    }

private:
    using Series = std::vector<double>;

    static double quantile(Series values, double share) {
        if (values.empty()) return 0;
        std::ranges::sort(values);
        return values[static_cast<std::size_t>(share * static_cast<double>(values.size()))];
    }
    static double median(const Series& values) { return quantile(values, 0.5); }
    static double peak(const Series& values) { return std::ranges::max(values); }
    static double mean(const Series& values) {
        return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    }
    static Series third(const Series& values, int which) {
        return {values.begin() + which * intervals / 3, values.begin() + (which + 1) * intervals / 3};
    }

    void at_most(std::string_view name, const Series& values, double (*summary)(const Series&), double factor,
                 double allowance) {
        const double before = summary(third(values, 1));
        const double after = summary(third(values, 2));
        const double limit = before * factor + allowance;
        const std::string line =
            fmt::format("{}: {:.1f}, then {:.1f}; the limit is {:.1f}", name, before, after, limit);
        if (after > limit) return fail(line);
        fmt::print("level  {}\n", line);
    }

    mutable std::mutex mutex_;
    int failures_ = 0;
    std::array<Series, call_kinds> times_;
    std::array<Series, call_kinds> p99_;
    std::array<Series, call_kinds> counts_;
    Series log_;
    Series tables_;
    Series rows_;
};

}  // namespace weir::test::load
