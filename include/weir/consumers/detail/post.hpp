#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <stop_token>
#include <string_view>

#include <weir/consumers/detail/worker.hpp>
#include <weir/feed/detail/lookout.hpp>

namespace weir::detail {

/// A member for as long as a thread runs it. It takes a step only when a commit concerns it, or its group has changed.
class Post {
public:
    Post(Worker& worker, Lookout<AnyPort>& lookout, Lookout<AnyPort>::Sleeper& sleeper)
        : worker_{worker},
          watch_{lookout, sleeper, port().ns, worker.options().poll_interval, Interest{}},
          on_stop_{port().stop, [this] { watch_.ring(); }} {}

    [[nodiscard]] const AnyPort& port() const { return worker_.port(); }
    [[nodiscard]] Worker& worker() const { return worker_; }
    [[nodiscard]] Membership& member() const { return worker_.member(); }

    /// When its next step is due, unless it is rung before.
    [[nodiscard]] SteadyClock::time_point step_at() const { return step_at_; }
    [[nodiscard]] bool wants_step() const { return watch_.rung() || SteadyClock::now() >= step_at_; }

    /// Until a survey, a renewal or a landing is due. A member that has a step to take sees to those itself.
    [[nodiscard]] Duration time_to_duty() const {
        if (!member().is_current()) return Duration::max();
        const Timestamp next = std::min(member().next_duty(), member().landing().due_at());
        return std::clamp(next - member().now(), Duration{0}, worker_.options().poll_interval);
    }

    void step(const std::stop_token& stop) {
        if (port().stop.stop_requested()) throw Error{Errc::cancelled, "stopped while waiting for a commit"};
        watch_.arm(port(), stop);
        const StepResult done = worker_.step_through_outages(stop);
        const bool is_timed = done.more || !member().is_current() || worker_.awaits_retry();
        step_at_ = is_timed ? deadline_after(done.next_step_in) : SteadyClock::time_point::max();
        if (member().is_current()) update_interest();
    }

    /// Has it look at its group for itself.
    void rouse() {
        member().doubt();
        watch_.ring();
    }

    /// Moves its checkpoints past what the lookout has read for it, so that they hold nothing back.
    void pass_quiet_commits() {
        if (const std::optional<QuietStretch> quiet = watch_.quiet()) member().pass(quiet->after, quiet->through);
    }

private:
    void update_interest() {
        const StoredGroup& group = member().group();
        std::set<std::size_t> held;
        for (const auto& [at, unused] : member().held()) held.insert(at);
        if (group.generation == generation_ && group.past.revision == revision_ && held == held_) return;
        generation_ = group.generation;
        revision_ = group.past.revision;
        held_ = held;
        const auto is_held = [held, partitions = group.partitions](std::string_view name) {
            return held.contains(partition_of(name, partitions));
        };
        watch_.set_interest(group.change_stream ? Interest{table_changes()} : Interest{group.filter, is_held});
    }

    Worker& worker_;
    Lookout<AnyPort>::Watch watch_;
    std::stop_callback<std::function<void()>> on_stop_;
    SteadyClock::time_point step_at_{};
    std::string generation_;
    std::int64_t revision_ = 0;
    std::set<std::size_t> held_;
};

}  // namespace weir::detail
