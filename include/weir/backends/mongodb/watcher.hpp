#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <weir/backends/mongodb/link.hpp>
#include <weir/core/detail/pause.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail::mongodb {

/// Hears of commits through a change stream. The driver cannot put a read aside, so that takes a thread, which ends
/// when nobody has asked for a while. Safe to share between threads.
class Watcher {
public:
    explicit Watcher(Home& home) : home_{home} {}

    AwaitCommit::Result await(const AwaitCommit& wanted, const Call& call) {
        std::unique_lock lock{mutex_};
        ++askers_;
        if (!running_) {
            has_tried_ = false;
            thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
            running_ = true;
        }
        // The caller reads next, and a commit after that read must be heard of.
        const auto until =
            wanted.wait ? call.deadline : std::min(call.deadline, deadline_after(std::chrono::seconds{1}));
        changed_.wait_until(lock, call.stop, until,
                            [&] { return wanted.wait ? news_.anywhere || !news_.namespaces.empty() : has_tried_; });
        --askers_;
        asked_at_ = SteadyClock::now();
        return std::exchange(news_, {});
    }

private:
    static constexpr std::chrono::seconds idle_max{30};
    static constexpr std::chrono::seconds wait_at_server{10};

    void run(const std::stop_token& stop) noexcept {
        const Quiet quiet;
        for (bool is_first = true; !stop.stop_requested(); is_first = false) {
            try {
                Client client{home_.uri, Duration{0}};
                listen(client, stop, is_first);
            } catch (...) {
                // The engine's timed survey covers for us meanwhile.
                tell(false);
                pause({SteadyClock::time_point::max(), stop}, std::chrono::milliseconds{500});
            }
            const std::lock_guard lock{mutex_};
            running_ = is_wanted();
            if (!running_) return;
        }
    }

    [[nodiscard]] bool is_wanted() const { return askers_ > 0 || SteadyClock::now() < asked_at_ + idle_max; }

    void listen(Client& client, const std::stop_token& stop, bool is_first) {
        const auto call = [&] { return Call{deadline_after(wait_at_server * 2), stop}; };
        Link link{home_, client.native(), &client, call()};
        const Bson commits{{"operationType", "insert"}, {"fullDocument.ticket", Bson{{"$exists", true}}}};
        const Array pipeline{Bson{{"$changeStream", Bson{}}}, Bson{{"$match", commits}},
                             Bson{{"$project", Bson{{"fullDocument.ns", 1}}}}};
        Reply reply;
        link.send({{"aggregate", home_.collection}, {"pipeline", pipeline}, {"cursor", Bson{{"batchSize", 0}}}}, reply);
        tell(!is_first);
        const std::int64_t wait_ms = std::chrono::milliseconds{wait_at_server}.count();
        while (const std::int64_t cursor = reply["cursor"].inner()["id"].integer()) {
            link.serve(call());
            link.send({{"getMore", cursor}, {"collection", home_.collection}, {"maxTimeMS", wait_ms}}, reply);
            const std::lock_guard lock{mutex_};
            reply["cursor"].inner()["nextBatch"].inner().each([&](auto, const Element& event) {
                news_.add(event.inner()["fullDocument"].inner()["ns"].text());
                return true;
            });
            changed_.notify_all();
            if (!is_wanted()) return;
        }
    }

    void tell(bool may_have_missed) {
        const std::lock_guard lock{mutex_};
        has_tried_ = true;
        news_.anywhere = news_.anywhere || may_have_missed;
        changed_.notify_all();
    }

    Home& home_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    AwaitCommit::Result news_;
    int askers_ = 0;
    SteadyClock::time_point asked_at_;
    bool running_ = false;
    bool has_tried_ = false;
    std::jthread thread_;  // last, so that it ends first
};

}  // namespace weir::detail::mongodb
