#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include <weir/core/detail/deadline.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/ledger/detail/held_heads.hpp>
#include <weir/ledger/detail/turnstile.hpp>
#include <weir/storage/backend.hpp>

namespace weir::detail {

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

    // Calls that wait for locks take a quarter of the connections at most, so that they cannot starve the others.
    explicit GroupCommitter(Settings settings)
        : settings_{std::move(settings)},
          retry_room_{settings_.traits.connections / 2},
          waiting_room_{settings_.traits.connections / 4} {}

    /// Commits the plan or throws. `group_size` gets the number of calls in its transaction.
    void commit(Plan& plan, const Call& call, std::size_t& group_size) {
        if (call.over()) throw call.gave_up(Errc::timeout, "the write to start");
        Waiter me{.plan = &plan, .call = &call};
        if (call.loan != nullptr) wait_lent(me);
        while (call.loan == nullptr && me.next != Step::done) take_step(me);
        group_size = me.group_size;
        if (me.error) throw Error{*me.error};
    }

    /// Whether the backend would be asked to store these as plain appends.
    [[nodiscard]] bool are_plain(std::span<Plan* const> plans) const {
        return settings_.traits.plain_appends && !*settings_.commit.clock &&
               std::all_of(plans.begin(), plans.end(), [](const Plan* plan) { return plan->plain; });
    }

    /// How `commit_together` goes about it.
    struct Together {
        Duration lock_wait{};
        bool is_waiting = false;                    ///< It has found a lock taken before.
        std::optional<Address>* blocker = nullptr;  ///< As in a Commit.
        std::function<bool()> begins{};             ///< Asked once it has its turn. If false, nothing is done.
    };

    /// One attempt at a group that the caller has formed. If they `are_plain` and no blocker is asked for, a refusal
    /// means `needs_plan`.
    Commit::Result commit_together(std::span<Plan* const> plans, const Call& call, const Together& how) {
        Commit commit = settings_.commit;
        commit.plans = plans;
        commit.lock_wait = how.lock_wait;
        commit.blocker = how.blocker;
        commit.allow_plain = how.blocker == nullptr && are_plain(plans);
        Commit::Result refusals;
        const auto work = [&] {
            if (how.begins()) refusals = settings_.perform(commit, call);
        };
        std::optional<Turnstile::Place> place;
        if (how.is_waiting && !place.emplace(waiting_room_, call)) throw call.gave_up(Errc::busy, "a lock");
        settings_.traits.single_writer ? take_turn(call, work) : work();
        return refusals;
    }

    /// Where there is one writer: runs work that takes the write lock, in its turn among the commits.
    void take_turn(const Call& call, const std::function<void()>& work) {
        Plan alone{.solo = true};
        Waiter me{.plan = &alone, .call = &call, .work = &work};
        join_group(lanes_[0], me);
        if (me.thrown) std::rethrow_exception(me.thrown);
        if (me.error) throw Error{*me.error};
    }

    /// Where there is one writer: whether a commit waits for its turn.
    [[nodiscard]] bool has_queue() {
        const std::lock_guard lock{lanes_[0].mutex};
        return !lanes_[0].queue.empty();
    }

private:
    enum class Step : std::uint8_t { queue, try_alone, wait_alone, done };

    struct Waiter {
        Plan* plan = nullptr;
        const Call* call = nullptr;
        const std::function<void()>* work = nullptr;  // in place of the plan
        Step next = Step::queue;                      // written by the leader while `in_flight`
        bool in_flight = false;
        bool passed_over = false;  // a group formed without it
        std::uint64_t arrival = 0;
        std::size_t group_size = 1;
        std::optional<Error> error{};
        std::exception_ptr thrown{};
    };

    /// The calls that take turns with one leader.
    struct Lane {
        std::mutex mutex;
        std::condition_variable moved;
        std::vector<Waiter*> queue;
        std::size_t in_flight = 0;
        std::uint64_t arrivals = 0;
    };

    /// The calls of one transaction.
    struct Group {
        std::vector<Waiter*> members{};
        std::vector<Plan*> plans{};
        std::size_t bytes = 0;
        Lane* open_to = nullptr;  ///< Where there is one writer: calls may join from there until it commits.
    };

    /// Where writers run side by side, calls from this size on have a lane of their own, so no small one waits for
    /// them.
    static constexpr std::size_t large_call_bytes = std::size_t{64} << 10U;
    /// A call that is blocked gives its connection back this often.
    static constexpr std::chrono::milliseconds wait_slice{200};

    void take_step(Waiter& me) {
        const bool side_by_side = !settings_.traits.single_writer;
        if (const std::shared_ptr<HeldHeads::Held> held = held_heads_.find(*me.plan)) {
            wait_behind(*held, me);
        } else if (me.next == Step::wait_alone) {
            wait_a_slice(me);
        } else if (me.next == Step::try_alone) {
            // Of a group that broke up, the first to find the cause spares the others that trouble.
            const Turnstile::Place place{retry_room_, *me.call};
            if (!place || held_heads_.find(*me.plan) == nullptr) attempt_alone(me, settings_.commit.lock_wait, true);
        } else if (me.plan->solo && side_by_side) {
            attempt_alone(me, settings_.commit.lock_wait, true);
        } else {
            join_group(lane_of(*me.plan), me);
        }
    }

    Lane& lane_of(const Plan& plan) {
        if (settings_.traits.single_writer) return lanes_[0];
        const std::size_t pair = settings_.traits.spreads_namespaces ? std::hash<std::string_view>{}(plan.ns) : 0;
        return lanes_.at((pair % (lanes_.size() / 2) * 2) + (plan.bytes >= large_call_bytes ? 1 : 0));
    }

    void join_group(Lane& lane, Waiter& me) {
        const std::stop_callback on_stop{me.call->stop, [&] {
                                             const std::lock_guard lock{lane.mutex};
                                             lane.moved.notify_all();
                                         }};
        std::unique_lock lock{lane.mutex};
        // Nothing may fail for lack of memory once the queue points here, so it has room for all who may come back.
        lane.queue.reserve(std::bit_ceil(lane.queue.size() + lane.in_flight + 1));
        lane.queue.push_back(&me);
        me.arrival = ++lane.arrivals;
        while (me.in_flight || me.next == Step::queue) {
            if (me.in_flight) {
                lane.moved.wait(lock);
            } else if (me.call->over()) {
                std::erase(lane.queue, &me);
                if (lane.in_flight == 0) lane.moved.notify_all();
                const bool is_lock = settings_.traits.single_writer;
                me.error = me.call->gave_up(Errc::busy, is_lock ? "the database's write lock" : "its turn to commit");
                me.next = Step::done;
            } else if (may_lead(lane, me)) {
                lead(lane, me, lock);
            } else {
                lane.moved.wait_until(lock, me.call->deadline);
            }
        }
    }

    /// Whoever is awake leads, unless a call that could not join the last group is waiting for its turn.
    [[nodiscard]] static bool may_lead(const Lane& lane, const Waiter& me) {
        return lane.in_flight == 0 && (lane.queue.front() == &me || !lane.queue.front()->passed_over);
    }

    void lead(Lane& lane, Waiter& me, std::unique_lock<std::mutex>& lock) {
        Group group{.open_to = settings_.traits.single_writer && !me.plan->solo ? &lane : nullptr};
        try {
            // More than a few latecomers are rare, and can wait for the next group.
            constexpr std::size_t latecomers_max = 64;
            group.members.reserve(lane.queue.size() + latecomers_max);
            group.plans.reserve(group.members.capacity());
        } catch (const std::bad_alloc&) {
            std::erase(lane.queue, &me);
            lane.moved.notify_all();
            throw;
        }
        board(lane, group, me);
        admit(lane, group, {});
        lock.unlock();
        seat_leader(group);
        const bool alone = group.members.size() == 1;
        Call call{.deadline = me.call->deadline, .stop = alone ? me.call->stop : std::stop_token{}};
        for (const Waiter* member : group.members) call.deadline = std::min(call.deadline, member->call->deadline);
        // One call's stop must not end the work of others.
        if (call.stop.stop_possible()) group.open_to = nullptr;
        if (me.work == nullptr) {
            attempt(group, call, settings_.commit.lock_wait, true);
        } else {
            run_work(me);
        }
        lock.lock();
        lane.in_flight = 0;
        for (Waiter* other : lane.queue) other->passed_over = other->passed_over || me.work != nullptr;
        for (Waiter* member : group.members) {
            member->in_flight = member->passed_over = false;
            if (member->next == Step::queue) lane.queue.push_back(member);
        }
        // One wake-up for all, and outside the lock, on which each would only go back to sleep.
        lock.unlock();
        lane.moved.notify_all();
        lock.lock();
    }

    /// Whoever wakes first leads, but is decided after those who came before it.
    static void seat_leader(Group& group) {
        for (std::size_t at = 1;
             at < group.members.size() && group.members[at]->arrival < group.members[at - 1]->arrival; ++at) {
            std::swap(group.members[at - 1], group.members[at]);
            std::swap(group.plans[at - 1], group.plans[at]);
        }
    }

    static void run_work(Waiter& me) noexcept {
        try {
            (*me.work)();
        } catch (...) {
            me.thrown = std::current_exception();
        }
        me.next = Step::done;
    }

    static void board(Lane& lane, Group& group, Waiter& waiter) {
        group.members.push_back(&waiter);
        group.plans.push_back(waiter.plan);
        group.bytes += waiter.plan->bytes;
        waiter.in_flight = true;
        ++lane.in_flight;
    }

    /// A group's work ends at its earliest deadline, so only calls with about the leader's deadline join it. Once that
    /// end is set, none joins whose own comes sooner.
    void admit(Lane& lane, Group& group, SteadyClock::time_point ends_at) const {
        const Waiter& leader = *group.members.front();
        const Duration slack = leader.call->remaining() / 4;
        const std::size_t calls_max = leader.plan->solo ? 1 : std::min(settings_.calls_max, group.members.capacity());
        for (Waiter* other : lane.queue) {
            if (group.members.size() >= calls_max) break;
            const Call& call = *other->call;
            if (other->in_flight || other->plan->solo || group.bytes + other->plan->bytes > settings_.bytes_max)
                continue;
            if (settings_.traits.spreads_namespaces && other->plan->ns != leader.plan->ns) continue;
            if (std::chrono::abs(call.deadline - leader.call->deadline) > slack || call.deadline < ends_at ||
                call.over())
                continue;
            board(lane, group, *other);
        }
        std::erase_if(lane.queue, [](const Waiter* waiter) { return waiter->in_flight; });
        for (Waiter* left : lane.queue) left->passed_over = true;
    }

    std::span<Plan* const> latecomers(Group& group, const Call& call, std::size_t decided) const {
        const std::lock_guard lock{group.open_to->mutex};
        if (!group.open_to->queue.empty()) admit(*group.open_to, group, call.deadline);
        return std::span{group.plans}.subspan(decided);
    }

    /// One transaction for the group, which tells each member its next step.
    void attempt(Group& group, const Call& call, Duration lock_wait, bool try_plain,
                 std::optional<Address>* blocker = nullptr) noexcept {
        try {
            Commit commit = settings_.commit;
            commit.plans = group.plans;
            if (group.open_to != nullptr)
                commit.latecomers = [&](std::size_t decided) { return latecomers(group, call, decided); };
            commit.blocker = blocker;
            commit.lock_wait = std::min(lock_wait, call.remaining() * 3 / 4);
            commit.allow_plain = try_plain && are_plain(group.plans);
            Commit::Result refusals = settings_.perform(commit, call);
            Group left_over;
            for (std::size_t i = 0; i < refusals.size(); ++i) {
                Waiter& member = *group.members[i];
                if (commit.allow_plain && refusals[i]) {
                    left_over.members.push_back(&member);
                    left_over.plans.push_back(member.plan);
                }
                member.error = std::move(refusals[i]);
                member.group_size = refusals.size();
                member.next = Step::done;
            }
            if (!left_over.members.empty()) attempt(left_over, call, lock_wait, false);
        } catch (const Error& error) {
            fail(group.members, error);
        } catch (const std::bad_alloc&) {
            fail(group.members, out_of_memory(Disposition::unknown));
        } catch (...) {
            fail(group.members,
                 Error{Errc::storage, "the backend failed without saying how", {}, Disposition::unknown});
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

    /// Gives the head that was held by another transaction, if that is why it failed and it is known.
    std::optional<Address> attempt_alone(Waiter& me, Duration lock_wait, bool try_plain) {
        constexpr std::size_t few_locks = 8;
        std::optional<Address> blocker;
        if (me.call->over()) {
            me.error = me.call->gave_up(Errc::busy, "a lock");
            me.next = Step::done;
            return blocker;
        }
        // Naming it costs a statement for each lock, so a large call does that only once it is known to be blocked.
        const bool may_name = me.call->loan == nullptr && !settings_.traits.single_writer;
        const bool names = may_name && (!try_plain || (!me.plan->solo && me.plan->locks.size() <= few_locks));
        Group alone{{&me}, {me.plan}};
        attempt(alone, *me.call, lock_wait, try_plain && !names, names ? &blocker : nullptr);
        if (me.next != Step::done) me.next = Step::wait_alone;
        if (blocker) held_heads_.note(me.plan->ns, *blocker);
        return blocker;
    }

    /// The full plan sends its COMMIT only once it has the locks, so a call that gives up has proof that it wrote
    /// nothing.
    std::optional<Address> wait_a_slice(Waiter& me) {
        const Turnstile::Place place{waiting_room_, *me.call};
        return attempt_alone(me, wait_slice, false);
    }

    void wait_behind(HeldHeads::Held& held, Waiter& me) {
        const Turnstile::Place place{held.line, *me.call};
        if (place && held.freed) {
            me.next = Step::queue;
            return;
        }
        if (place) {
            // Callers whose time is nearly up would try, and fail, without a pause.
            const auto next_try = std::min(held.tried_at + (wait_slice / 8), me.call->deadline);
            std::this_thread::sleep_until(next_try);
            held.tried_at = SteadyClock::now();
        }
        if (wait_a_slice(me) != held.address && !me.call->over()) held.freed = true;
    }

    /// The slices outlast the server's deadlock detection. A deadlock is the caller's to retry, as a whole.
    void wait_lent(Waiter& me) {
        constexpr std::chrono::milliseconds slice{1'500};
        do {
            attempt_alone(me, me.call->stop.stop_possible() ? slice : me.call->remaining(), false);
        } while (me.next != Step::done && me.error && me.error->code() == Errc::busy);
    }

    Settings settings_;
    HeldHeads held_heads_;
    Turnstile retry_room_;
    Turnstile waiting_room_;
    std::array<Lane, 16> lanes_;  // two, or two for each share of the namespaces
};

}  // namespace weir::detail
