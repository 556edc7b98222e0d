#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include <weir/core/detail/deadline.hpp>
#include <weir/storage/backend.hpp>

namespace weir::detail {

/// Lets a bounded number of callers through at a time, first come, first served.
class Turnstile {
public:
    explicit Turnstile(std::size_t places) : places_{std::max<std::size_t>(places, 1)} {}

    /// Runs `work` once there is a place. Does nothing if the call is over first.
    template <class Work>
    void pass(const Call& call, Work&& work) {
        std::unique_lock lock{mutex_};
        const auto me = line_.insert(line_.end(), '\0');
        const auto is_my_turn = [&] { return static_cast<std::size_t>(std::distance(line_.begin(), me)) < places_; };
        if (moved_.wait_until(lock, call.stop, call.deadline, is_my_turn)) {
            lock.unlock();
            std::forward<Work>(work)();
            lock.lock();
        }
        line_.erase(me);
        moved_.notify_all();
    }

private:
    std::size_t places_;
    std::mutex mutex_;
    std::condition_variable_any moved_;
    std::list<char> line_;
};

/// Commits concurrent plans together. A waiting caller becomes the leader and commits what is queued: no timer, no
/// thread.
class GroupCommitter {
public:
    struct Settings {
        std::function<Commit::Result(const Commit&, const Call&)> perform{};
        Commit commit{};  ///< What every commit shares. Its `lock_wait` is a group's.
        BackendTraits traits{};
        std::size_t calls_max = 1;
        std::size_t bytes_max = 0;
    };

    // Half of the connections at most wait for locks, so that a held stream cannot starve the rest of the engine.
    explicit GroupCommitter(Settings settings)
        : settings_{std::move(settings)}, waiting_room_{settings_.traits.connections / 2} {}

    /// Commits the plan or throws. `group_size` gets the number of calls in its transaction.
    void commit(Plan& plan, const Call& call, std::size_t& group_size) {
        if (call.over()) throw call.gave_up(Errc::timeout, "the write to start");
        Waiter me{.plan = &plan, .call = &call};
        if (call.loan != nullptr) {
            wait_lent(me);
        } else {
            if (plan.solo && !settings_.traits.single_writer) {
                me.next = Step::try_alone;
            } else {
                join_group(me);
            }
            if (me.next == Step::try_alone) attempt_alone(me, settings_.commit.lock_wait, true);
            if (me.next == Step::wait_alone) wait_alone(me);
        }
        group_size = me.group_size;
        if (me.error) throw Error{*me.error};
    }

private:
    enum class Step : std::uint8_t { queue, try_alone, wait_alone, done };

    struct Waiter {
        Plan* plan = nullptr;
        const Call* call = nullptr;
        Step next = Step::queue;  // written by the leader while `in_flight`
        bool in_flight = false;
        bool passed_over = false;  // a group formed without it
        std::size_t group_size = 1;
        std::optional<Error> error{};
    };

    void join_group(Waiter& me) {
        const std::stop_callback on_stop{me.call->stop, [&] {
                                             const std::lock_guard lock{mutex_};
                                             moved_.notify_all();
                                         }};
        std::unique_lock lock{mutex_};
        queue_.push_back(&me);
        while (me.in_flight || me.next == Step::queue) {
            if (me.in_flight) {
                moved_.wait(lock);
            } else if (me.call->over()) {
                std::erase(queue_, &me);
                me.error = me.call->gave_up(Errc::busy, "the database's write lock");
                me.next = Step::done;
                if (!has_leader_) moved_.notify_all();
            } else if (may_lead(me)) {
                lead(me, lock);
            } else {
                moved_.wait_until(lock, me.call->deadline);
            }
        }
    }

    /// Whoever is awake leads, unless a call that could not join the last group is waiting for its turn.
    [[nodiscard]] bool may_lead(const Waiter& me) const {
        return !has_leader_ && (queue_.front() == &me || !queue_.front()->passed_over);
    }

    void lead(Waiter& me, std::unique_lock<std::mutex>& lock) {
        const std::vector<Waiter*> group = take_group(me);
        has_leader_ = true;
        lock.unlock();
        Call call{.deadline = me.call->deadline, .stop = group.size() == 1 ? me.call->stop : std::stop_token{}};
        for (const Waiter* member : group) call.deadline = std::min(call.deadline, member->call->deadline);
        attempt(group, call, settings_.commit.lock_wait, true);
        lock.lock();
        has_leader_ = false;
        for (Waiter* member : group) {
            member->in_flight = member->passed_over = false;
            if (member->next == Step::queue) queue_.push_back(member);
        }
        // One wake-up for all, and outside the lock, on which each would only go back to sleep.
        lock.unlock();
        moved_.notify_all();
        lock.lock();
    }

    /// A group's work ends at its earliest deadline, so only calls with about the leader's deadline join it.
    std::vector<Waiter*> take_group(Waiter& leader) {
        const Duration slack = leader.call->remaining() / 4;
        std::vector<Waiter*> group{&leader};
        group.reserve(queue_.size());
        std::size_t bytes = leader.plan->bytes;
        leader.in_flight = true;
        for (Waiter* other : queue_) {
            if (leader.plan->solo || group.size() >= settings_.calls_max) break;
            if (other == &leader || other->plan->solo || bytes + other->plan->bytes > settings_.bytes_max) continue;
            if (std::chrono::abs(other->call->deadline - leader.call->deadline) > slack || other->call->over())
                continue;
            bytes += other->plan->bytes;
            other->in_flight = true;
            group.push_back(other);
        }
        std::erase_if(queue_, [](const Waiter* waiter) { return waiter->in_flight; });
        for (Waiter* left : queue_) left->passed_over = true;
        return group;
    }

    /// One transaction for the group, which tells each member its next step.
    void attempt(const std::vector<Waiter*>& group, const Call& call, Duration lock_wait, bool try_plain) noexcept {
        try {
            std::vector<Plan*> plans;
            plans.reserve(group.size());
            for (const Waiter* member : group) plans.push_back(member->plan);
            Commit commit = settings_.commit;
            commit.plans = plans;
            commit.lock_wait = std::min(lock_wait, call.remaining() * 3 / 4);
            commit.allow_plain = try_plain && settings_.traits.plain_appends && !*commit.clock &&
                                 std::all_of(plans.begin(), plans.end(), [](const Plan* plan) { return plan->plain; });
            Commit::Result refusals = settings_.perform(commit, call);
            std::vector<Waiter*> left_over;
            for (std::size_t i = 0; i < group.size(); ++i) {
                if (commit.allow_plain && refusals[i]) left_over.push_back(group[i]);
                group[i]->error = std::move(refusals[i]);
                group[i]->group_size = group.size();
                group[i]->next = Step::done;
            }
            if (!left_over.empty()) attempt(left_over, call, lock_wait, false);
        } catch (const Error& error) {
            fail(group, error);
        } catch (...) {
            fail(group, Error{Errc::storage, "the backend failed without saying how", {}, Disposition::unknown});
        }
    }

    void fail(const std::vector<Waiter*>& group, const Error& error) const {
        const bool contended = error.code() == Errc::busy || error.code() == Errc::serialization_failure;
        Step next = Step::done;
        if (error.disposition() == Disposition::not_committed) {
            if (error.code() == Errc::busy && settings_.traits.single_writer) {
                next = Step::queue;  // every call needs that one lock, so none gains by leaving
            } else if (group.size() > 1) {
                next = Step::try_alone;
            } else if (contended) {
                next = Step::wait_alone;
            }
        }
        for (Waiter* member : group) {
            member->error = error;
            member->next = next;
        }
    }

    void attempt_alone(Waiter& me, Duration lock_wait, bool try_plain) {
        if (me.call->over()) {
            me.error = me.call->gave_up(Errc::busy, "a lock");
            me.next = Step::done;
            return;
        }
        attempt({&me}, *me.call, lock_wait, try_plain);
        if (me.next != Step::done) me.next = Step::wait_alone;
    }

    /// Waits in slices and gives the connection back between them. The full plan sends its COMMIT only once it
    /// has the locks, so a call that gives up here has proof that it wrote nothing.
    void wait_alone(Waiter& me) {
        constexpr std::chrono::milliseconds slice{200};
        while (me.next != Step::done) {
            waiting_room_.pass(*me.call, [&] { attempt_alone(me, slice, false); });
            if (me.next != Step::done && me.call->over()) attempt_alone(me, slice, false);
        }
    }

    /// The slices outlast the server's deadlock detection. A deadlock is the caller's to retry, as a whole.
    void wait_lent(Waiter& me) {
        constexpr std::chrono::milliseconds slice{1'500};
        do {
            attempt_alone(me, me.call->stop.stop_possible() ? slice : me.call->remaining(), false);
        } while (me.next != Step::done && me.error && me.error->code() == Errc::busy);
    }

    Settings settings_;
    Turnstile waiting_room_;
    std::mutex mutex_;
    std::condition_variable moved_;
    std::deque<Waiter*> queue_;
    bool has_leader_ = false;
};

}  // namespace weir::detail
