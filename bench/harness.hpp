#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <future>
#include <latch>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weir::bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A wrong result ends the run: a rate means nothing without it.
inline void check(bool holds, std::string_view what) {
    if (!holds) throw std::runtime_error{fmt::format("check failed: {}", what)};
}

/// The value that `share` of the samples do not exceed.
inline double quantile(std::vector<double> samples, double share) {
    check(!samples.empty(), "there are samples");
    std::sort(samples.begin(), samples.end());
    return samples[static_cast<std::size_t>(share * static_cast<double>(samples.size() - 1))];
}

/// One side of a comparison.
struct Load {
    std::size_t threads = 1;
    std::function<std::size_t(std::size_t thread, std::size_t turn)> call{};  ///< Says how many things it did.
    std::function<void()> finish{};                                           ///< Timed, after the last call.
    std::function<void(std::size_t done)> verify{};                           ///< Not timed; gets the total so far.
};

/// One line of the results.
struct Row {
    std::string key{};
    double ours = 0;
    double peer = 0;  ///< 0 when the peer is absent, or the row has none.
    std::string against{};
    double target = 0;  ///< For ours over the peer; 0 when there is none.
    std::string unit = "per second";

    /// The target of a time is an upper bound.
    [[nodiscard]] bool meets_target() const {
        return unit == "seconds" ? ours / peer <= target : ours / peer >= target;
    }
};

/// Runs loads in turn and collects the rows.
class Harness {
public:
    Harness(bool quick, std::vector<std::string> only)
        : quick_{quick}, slice_seconds_{quick ? 0.4 : 2.0}, rounds_{quick ? 3U : 5U}, only_{std::move(only)} {}

    /// A quick run leaves out the drains and the compile time, which take minutes, unless it is given keys.
    [[nodiscard]] bool has_time() const { return !quick_ || !only_.empty(); }
    [[nodiscard]] double slice_seconds() const { return slice_seconds_; }
    [[nodiscard]] std::size_t rounds() const { return rounds_; }
    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

    /// Whether the run includes the key, or anything under it.
    [[nodiscard]] bool wants(std::string_view key) const {
        const auto matches = [&](const std::string& prefix) {
            return key.starts_with(prefix) || prefix.starts_with(key);
        };
        return only_.empty() || std::any_of(only_.begin(), only_.end(), matches);
    }

    /// The median rate of each load. They alternate, after a short warm-up each. One without a call gives 0.
    [[nodiscard]] std::vector<double> rates(const std::vector<Load>& loads) {
        std::vector<std::vector<double>> samples(loads.size());
        std::vector<std::size_t> done(loads.size());
        for (std::size_t round = 0; round <= rounds_; ++round) {
            for (std::size_t i = 0; i < loads.size(); ++i) {
                const double rate = loads[i].call ? run(loads[i], slice_seconds_ / (round == 0 ? 4 : 1), done[i]) : 0;
                if (round > 0) samples[i].push_back(rate);
            }
        }
        std::vector<double> medians;
        for (std::size_t i = 0; i < loads.size(); ++i) {
            if (loads[i].verify) loads[i].verify(done[i]);
            medians.push_back(quantile(samples[i], 0.5));
        }
        return medians;
    }

    void compare(Row row, const Load& ours, const Load& peer) {
        const std::vector<double> both = rates({ours, peer});
        row.ours = both[0];
        row.peer = both[1];
        add(std::move(row));
    }

    /// Adds the p50 and p99 of samples in seconds.
    void add_latency(const std::string& key, const std::vector<double>& samples) {
        add({.key = key + ".p50", .ours = quantile(samples, 0.5) * 1e6, .unit = "microseconds"});
        add({.key = key + ".p99", .ours = quantile(samples, 0.99) * 1e6, .unit = "microseconds"});
    }

    void add(Row row) {
        std::string rest = row.against.empty() ? "" : row.against + " is absent";
        if (row.peer > 0) rest = fmt::format("{:>10.6g}  {:5.2f} x {}", row.peer, row.ours / row.peer, row.against);
        if (row.peer > 0 && row.target > 0) {
            rest += fmt::format("  (target {}: {})", row.target, row.meets_target() ? "met" : "MISSED");
        }
        fmt::print("{:<36}{:>10.6g} {:<13}{}\n", row.key, row.ours, row.unit, rest);
        static_cast<void>(std::fflush(stdout));
        rows_.push_back(std::move(row));
    }

private:
    double run(const Load& load, double seconds, std::size_t& done) {
        std::latch ready{static_cast<std::ptrdiff_t>(load.threads + 1)};
        std::vector<std::future<std::size_t>> workers;
        // Each slice starts at other streams than the last.
        const std::size_t first_turn = slices_++ * 7'919;
        for (std::size_t thread = 0; thread < load.threads; ++thread) {
            workers.push_back(std::async(std::launch::async, [&, thread] {
                ready.arrive_and_wait();
                const auto start = Clock::now();
                std::size_t count = 0;
                for (std::size_t turn = first_turn; seconds_since(start) < seconds; ++turn)
                    count += load.call(thread, turn);
                return count;
            }));
        }
        const auto start = Clock::now();
        ready.count_down();
        std::size_t count = 0;
        for (auto& worker : workers) count += worker.get();
        if (load.finish) load.finish();
        done += count;
        return static_cast<double>(count) / seconds_since(start);
    }

    bool quick_;
    double slice_seconds_;
    std::size_t rounds_;
    std::vector<std::string> only_;
    std::vector<Row> rows_;
    std::size_t slices_ = 0;
};

}  // namespace weir::bench
