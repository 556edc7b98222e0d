#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include <weir/async/detail/desk.hpp>

namespace weir::detail {

/// The work of a thread that commits the calls of one track, a group at a time.
class Pump {
public:
    Pump(WriterDesk& desk, Backlog::Track& track) : desk_{desk}, track_{track}, lock_{desk.mutex} {}

    void run(std::condition_variable& has_work) {
        // Another writer's group may hold a head for as long as ours would.
        const Duration lock_wait = std::min<Duration>(desk_.port.options().group_lock_wait, std::chrono::hours{1}) * 4;
        while (!desk_.ended.stop_requested()) {
            if (!commit_next(desk_.options.group_calls_max, lock_wait)) has_work.wait(lock_);
        }
    }

private:
    enum class Attempt : std::uint8_t { first, reconnected, halved };

    /// False if no call could go. A group that provably rolled back is halved, until the calls that caused it stand
    /// alone: those that wait for a lock are delayed, and the others fail.
    bool commit_next(std::size_t calls_max, Duration lock_wait, Attempt kind = Attempt::first) {
        WriteGroup group;
        try {
            desk_.backlog.take(track_, calls_max, desk_.port.options().group_bytes_max, group);
        } catch (const std::bad_alloc&) {
            desk_.backlog.fail(*track_.waiting.front(), out_of_memory());
            desk_.pass_on();
            return true;
        }
        desk_.pass_on();
        if (group.empty()) return false;
        const std::size_t size = group.size();
        // Naming the head that is held costs a statement for each lock, so only a suspect does.
        const bool is_suspect = size == 1 && (kind == Attempt::halved || is_delayed()) && !is_single_writer();
        std::optional<Address> blocker;
        const std::optional<Error> failure = attempt(group, lock_wait, is_suspect ? &blocker : nullptr);
        const Sequel sequel = failure ? sequel_of(*failure, size, kind == Attempt::reconnected) : Sequel::next;
        for (const auto& write : group) {
            if (sequel == Sequel::fail && write->list != nullptr) desk_.backlog.fail(*write, *failure);
        }
        desk_.backlog.land(track_, group, sequel == Sequel::delay);
        drop_overdue(group);
        if (blocker) note(*blocker);
        desk_.pass_on();
        unlocked([&] { group.clear(); });
        if (sequel == Sequel::reconnect) commit_next(size, lock_wait, Attempt::reconnected);
        if (sequel != Sequel::halve) return true;
        commit_next(size / 2, lock_wait / 2, Attempt::halved);
        commit_next(size - (size / 2), lock_wait / 2, Attempt::halved);
        return true;
    }

    [[nodiscard]] bool is_delayed() const { return &track_ == &desk_.backlog.delayed; }
    [[nodiscard]] bool is_single_writer() const { return desk_.port.core->traits.single_writer; }

    /// Without memory for the note, halving finds those calls one by one.
    void note(const Address& blocker) noexcept {
        try {
            desk_.backlog.note_blocker(blocker);
        } catch (const std::bad_alloc&) {
            return;
        }
    }

    enum class Sequel : std::uint8_t { next, fail, reconnect, halve, delay };

    [[nodiscard]] Sequel sequel_of(const Error& error, std::size_t size, bool reconnected) const {
        using enum Errc;
        const Errc code = error.code();
        if (error.disposition() == Disposition::unknown) return Sequel::fail;
        if (has_cause(error, cause_too_large)) return size > 1 ? Sequel::halve : Sequel::fail;
        if (code == unavailable) return reconnected ? Sequel::fail : Sequel::reconnect;
        if (code == read_only || code == permission_denied || code == unsupported_format) return Sequel::fail;
        if (code == busy && is_single_writer()) return Sequel::next;
        if (size > 1) return Sequel::halve;
        if (code != busy && code != serialization_failure) return Sequel::fail;
        return is_single_writer() ? Sequel::next : Sequel::delay;
    }

    /// One transaction. It finishes the calls that this decides, and gives the failure of the whole.
    std::optional<Error> attempt(const WriteGroup& group, Duration lock_wait,
                                 std::optional<Address>* blocker) noexcept {
        try {
            prepare_late(group);
            if (is_whole(group)) commit(group, lock_wait, blocker);
            return std::nullopt;
        } catch (const Error& error) {
            return error;
        } catch (const std::bad_alloc&) {
            return out_of_memory(Disposition::unknown);
        } catch (...) {
            return Error{Errc::storage, "the backend failed without saying how", {}, Disposition::unknown};
        }
    }

    void drop_overdue(const WriteGroup& group) noexcept {
        const SteadyClock::time_point now = SteadyClock::now();
        for (const auto& write : group) {
            if (write->list == nullptr || (now < write->call.deadline && !write->call.stop.stop_requested())) continue;
            desk_.backlog.fail(*write, desk_.gave_up(*write));
        }
    }

    /// A call that fails before the commit leaves the group, which then forms again.
    bool is_whole(const WriteGroup& group) noexcept {
        drop_overdue(group);
        return track_.flying.size() == group.size();
    }

    void prepare_late(const WriteGroup& group) {
        for (const auto& write : group) {
            if (write->planned) continue;
            if (!is_whole(group)) return;
            try {
                unlocked([&] { within_memory([&] { desk_.prepare(*write); }); });
            } catch (const Error& error) {
                if (write->list != nullptr) desk_.backlog.fail(*write, error);
            }
        }
    }

    void commit(const WriteGroup& group, Duration lock_wait, std::optional<Address>* blocker) {
        std::vector<Plan*> plans;
        // The transaction may last as long as any of its calls; the courier answers those that cannot wait for it.
        Call bounds{.stop = desk_.ended.get_token()};
        Call soonest{.deadline = SteadyClock::time_point::max()};
        within_memory([&] {
            plans.reserve(group.size());
            for (const auto& write : group) {
                write->place_in_group = plans.size();
                Plan& plan = *plans.emplace_back(&write->planned->plan());
                plan.ns = desk_.port.ns;
                plan.behind.clear();
                Backlog::for_each_before(*write,
                                         [&](const auto& before) { plan.behind.push_back(before.place_in_group); });
                bounds.deadline = std::max(bounds.deadline, write->call.deadline);
                soonest.deadline = std::min(soonest.deadline, write->call.deadline);
            }
        });
        GroupCommitter& committer = desk_.port.core->committer;
        const bool are_plain = blocker == nullptr && committer.are_plain(plans);
        lock_wait = std::max<Duration>(std::min(lock_wait, soonest.remaining() * 3 / 4), std::chrono::milliseconds{1});
        const auto begins = [&] {
            const std::lock_guard lock{desk_.mutex};
            return track_.committing = is_whole(group);
        };
        Commit::Result refusals;
        unlocked([&] {
            refusals = committer.commit_together(plans, bounds, {lock_wait, is_delayed(), blocker, std::cref(begins)});
            CommitSubscription::wake_all(desk_.port.ns);
        });
        for (std::size_t i = 0; i < refusals.size(); ++i) {
            QueuedWrite& write = *group[i];
            if (is_delayed()) desk_.backlog.forget_blockers(*plans[i]);
            if (write.list == nullptr) continue;
            write.group_size = group.size();
            if (const std::optional<Error>& refusal = refusals[i]; !refusal) {
                desk_.backlog.succeed(write);
            } else if (are_plain) {
                plans[i]->plain = nullptr;
            } else {
                desk_.backlog.fail(write, *refusal);
            }
        }
    }

    template <class Work>
    void unlocked(Work work) {
        lock_.unlock();
        try {
            work();
        } catch (...) {
            lock_.lock();
            throw;
        }
        lock_.lock();
    }

    WriterDesk& desk_;
    Backlog::Track& track_;
    std::unique_lock<std::mutex> lock_;
};

}  // namespace weir::detail
