#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <vector>

namespace weir::test::changes {

inline constexpr std::size_t writer_count = 8;

/// Eight threads that call `write(writer, round)` until they are stopped or have done `rounds` each.
class Writers {
public:
    Writers(int rounds, const std::function<void(std::size_t, int)>& write) {
        for (std::size_t writer = 0; writer < writer_count; ++writer) {
            running_.push_back(std::async(std::launch::async, [=, this] {
                try {
                    for (int round = 0; round < rounds && !stopped_; ++round) {
                        write(writer, round);
                        count(1);
                    }
                } catch (...) {
                    count(1'000'000);
                    throw;
                }
            }));
        }
    }
    ~Writers() { stopped_ = true; }

    /// Returns once so many rounds are done in all, or a writer has failed.
    void await(int total) const {
        for (int now = done_; now < total; now = done_) done_.wait(now);
    }
    void await_more(int rounds) const { await(std::min(done_ + rounds, 1'000'000)); }

    /// Throws what a writer threw.
    void join() {
        for (auto& writer : running_) writer.get();
    }
    void stop() {
        stopped_ = true;
        join();
    }

private:
    void count(int rounds) {
        done_ += rounds;
        done_.notify_all();
    }

    std::atomic<int> done_ = 0;
    std::atomic<bool> stopped_ = false;
    std::vector<std::future<void>> running_;
};

inline constexpr int endless = 100'000;

}  // namespace weir::test::changes
