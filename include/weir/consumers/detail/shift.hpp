#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include <weir/consumers/detail/roster.hpp>
#include <weir/feed/detail/follow.hpp>

namespace weir::detail {

/// One thread's work for several members of one engine. They leave their groups when it ends.
class Shift {
public:
    using OnFailure = std::function<void(std::size_t member, const Error&)>;

    explicit Shift(const std::vector<Worker*>& workers)
        : port_{workers.front()->port()},
          lookout_{lookout_of(port_)},
          roster_{port_.core->part<Roster>(&EngineCore::roster)} {
        // One member's token must not end what is done for all.
        port_.stop = {};
        for (Worker* worker : workers) {
            require(worker->port().core == port_.core, "members that run together must come from one engine");
            working_.push_back(posts_.emplace_back(std::make_unique<Post>(*worker, lookout_, sleeper_)).get());
        }
    }
    Shift(const Shift&) = delete;
    Shift& operator=(const Shift&) = delete;
    ~Shift() {
        for (const Post* post : working_) post->worker().try_leave();
    }

    void run(const std::stop_token& stop, const OnFailure& on_failure) {
        SteadyClock::time_point keep_up_at{};
        while (!stop.stop_requested() && !working_.empty()) {
            for (std::size_t at = 0; at < posts_.size() && !stop.stop_requested(); ++at) {
                if (posts_[at] == nullptr || !posts_[at]->wants_step()) continue;
                step(at, stop, on_failure);
                // The others' leases must not run out while each waits for its turn.
                if (posts_.size() > 1 && SteadyClock::now() >= keep_up_at) {
                    Roster::Rest{roster_, working_}.keep_up(port_);
                    keep_up_at = deadline_after(std::chrono::milliseconds{20});
                }
            }
            if (!working_.empty()) rest(stop);
        }
    }

private:
    void step(std::size_t at, const std::stop_token& stop, const OnFailure& on_failure) {
        try {
            posts_[at]->step(stop);
        } catch (const Error& error) {
            if (!on_failure) throw;
            posts_[at]->worker().try_leave();
            std::erase(working_, posts_[at].get());
            posts_[at].reset();
            call_user("on_failure", [&] { on_failure(at, error); });
        }
    }

    void rest(const std::stop_token& stop) {
        auto step_at = SteadyClock::time_point::max();
        for (const Post* post : working_) step_at = std::min(step_at, post->step_at());
        if (SteadyClock::now() >= step_at) return;
        Roster::Rest rest{roster_, working_};
        while (!lookout_.sleep(port_, sleeper_, std::min(step_at, deadline_after(rest.keep_up(port_))), stop) &&
               SteadyClock::now() < step_at) {
        }
    }

    AnyPort port_;
    Lookout<AnyPort>& lookout_;
    Roster& roster_;
    Lookout<AnyPort>::Sleeper sleeper_;
    std::vector<std::unique_ptr<Post>> posts_;  // by the member's place; null once it has failed
    std::vector<Post*> working_;
};

}  // namespace weir::detail
