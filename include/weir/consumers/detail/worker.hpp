#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <weir/consumers/detail/feed_source.hpp>
#include <weir/consumers/detail/replay.hpp>
#include <weir/consumers/detail/round.hpp>
#include <weir/consumers/detail/shard_source.hpp>
#include <weir/core/detail/durations.hpp>

namespace weir::detail {

inline ConsumerOptions checked(ConsumerOptions options, const Limits& limits) {
    using namespace std::chrono_literals;
    validate_name(options.name, "member's name");
    require(options.batch_size >= 1, "batch_size must be at least 1");
    options.batch_size = std::min(options.batch_size, static_cast<std::int64_t>(limits.page_entries));
    require(options.lease >= 10ms && options.lease <= 24h, "lease must lie between 10 milliseconds and 24 hours");
    require_positive(options.poll_interval, "poll_interval");
    options.poll_interval = std::min(options.poll_interval, options.lease);
    require_positive(options.transaction_time, "transaction_time");
    require_positive(options.handler_time_max, "handler_time_max");
    options.handler_time_max = std::clamp<Duration>(options.handler_time_max, options.lease, 24h * 365);
    require(options.retry.attempts >= 1, "retry.attempts must be at least 1");
    require(options.retry.delay >= Duration{0} && options.retry.delay_max >= Duration{0} &&
                options.retry.delay <= 24h * 365 && options.retry.delay_max <= 24h * 365,
            "retry.delay and retry.delay_max must lie between 0 and 365 days");
    return options;
}

/// A member of a group: all of a Consumer that does not depend on a type.
class Worker {
public:
    Worker(AnyPort port, std::string_view group, Handler handler, ConsumerOptions options)
        : port_{std::move(port)},
          handler_{std::move(handler)},
          options_{checked(std::move(options), port_.limits())},
          member_{port_, group_address(group).name, options_} {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() { try_leave(); }

    StepResult step(const std::stop_token& stop) {
        Dispatcher dispatcher{member_, attendant_, handler_, options_, stop};
        try {
            const bool more = work(dispatcher) || member_.now() >= member_.landing().due_at();
            return {dispatcher.handled(), more, more ? Duration{0} : time_to_next_duty()};
        } catch (const Error& error) {
            member_.forget();
            if (error.code() != Errc::lease_lost) throw;
            dispatcher.report(error);
            return {dispatcher.handled(), true};
        } catch (...) {
            member_.forget();
            throw;
        }
    }

    void leave() { member_.leave(); }

    [[nodiscard]] const AnyPort& port() const { return port_; }
    [[nodiscard]] const ConsumerOptions& options() const { return options_; }
    [[nodiscard]] Membership& member() { return member_; }

    /// Whether one of its partitions waits for the time of an entry's next attempt.
    [[nodiscard]] bool awaits_retry() {
        return std::any_of(member_.held().begin(), member_.held().end(), [](auto& at) { return at.second.blocked; });
    }

    /// The lease runs out by itself if the database cannot be told.
    void try_leave() noexcept {
        try {
            member_.leave();
        } catch (...) {
            member_.forget();
        }
    }

    StepResult step_through_outages(const std::stop_token& stop) {
        try {
            const StepResult done = step(stop);
            outages_ = 0;
            return done;
        } catch (const Error& error) {
            if (!error.retryable()) throw;
            Dispatcher{member_, attendant_, handler_, options_, stop}.report(error);
            const RetryOptions pace{.delay = std::chrono::milliseconds{10}, .delay_max = options_.poll_interval};
            return {.next_step_in = retry_delay(pace, ++outages_)};
        }
    }

private:
    bool work(Dispatcher& dispatcher) {
        member_.tend();
        land(dispatcher);
        const std::vector<StoredPartition>& partitions = member_.partitions();
        for (std::size_t at = 0; at < partitions.size(); ++at) {
            if (partitions[at].stopped) throw stopped_error(member_.group().name, at, partitions[at]);
        }
        const bool replayed = replay_one(dispatcher);
        Cohort cohort;
        const Timestamp now = member_.now();
        for (auto& [at, held] : member_.held()) {
            held.blocked = held.blocked && now < partitions[at].trouble.retry_at;
            if (!held.blocked) cohort.emplace(at, &held.at);
        }
        if (cohort.empty()) return replayed;
        const std::size_t ready = cohort.size();
        const bool more = PageRound{member_, dispatcher, options_, read(cohort)}.run();
        // What a transaction has no time for would be read again by the next.
        const std::int64_t fitting =
            dispatcher.ran_long() ? static_cast<std::int64_t>(dispatcher.handled()) : page_size_;
        page_size_ = std::clamp<std::int64_t>(fitting * 2, 1, options_.batch_size);
        leaders_next_ = more && !leaders_next_;
        return more || replayed || cohort.size() < ready || replay_wanted().has_value();
    }

    /// The schedule's trouble is not the group's.
    void land(const Dispatcher& dispatcher) {
        try {
            member_.landing().land_if_due(port_, member_.now());
        } catch (const Error& error) {
            dispatcher.report(error);
        }
    }

    [[nodiscard]] std::optional<std::size_t> replay_wanted() {
        for (const auto& [at, unused] : member_.held()) {
            if (member_.partitions()[at].replays > 0) return at;
        }
        return std::nullopt;
    }

    bool replay_one(Dispatcher& dispatcher) {
        const std::optional<std::size_t> partition = replay_wanted();
        if (partition) Replay{port_, member_, dispatcher, options_, *partition}.run();
        return partition.has_value();
    }

    /// One scan serves all partitions. While some are far behind, every other scan is for the leading ones alone.
    WorkPage read(Cohort& cohort) {
        const StoredGroup& group = member_.group();
        if (group.change_stream) {
            return ShardSource{port_, group, member_.partitions(), cohort}.read(page_size_, turn_++);
        }
        const auto order = [](const Cohort::value_type& at) { return feed_order(at.second->feed); };
        const auto [last, leader] = std::minmax_element(
            cohort.begin(), cohort.end(), [&](const auto& a, const auto& b) { return order(a) < order(b); });
        const Position from = (leaders_next_ ? leader : last)->second->feed;
        std::erase_if(cohort, [&](const Cohort::value_type& at) { return order(at) < feed_order(from); });
        return read_feed_work(port_, group, cohort, from, page_size_);
    }

    [[nodiscard]] Duration time_to_next_duty() {
        Timestamp next = std::min(member_.next_duty(), member_.landing().due_at());
        for (const auto& [at, held] : member_.held()) {
            if (held.blocked) next = std::min(next, member_.partitions()[at].trouble.retry_at);
        }
        return std::clamp(next - member_.now(), Duration{0}, options_.poll_interval);
    }

    AnyPort port_;
    Handler handler_;
    ConsumerOptions options_;
    Membership member_;
    Attendant attendant_{port_, member_, options_};
    std::int64_t page_size_ = options_.batch_size;
    bool leaders_next_ = false;
    std::size_t turn_ = 0;
    std::int64_t outages_ = 0;
};

}  // namespace weir::detail
