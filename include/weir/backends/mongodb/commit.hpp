#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/staging.hpp>

namespace weir::detail::mongodb {

inline bool all_refused(const Commit::Result& refusals) {
    return std::all_of(refusals.begin(), refusals.end(), [](const auto& refusal) { return refusal.has_value(); });
}

/// Calls `visit(key, address)` for each head that the plans are known to write.
template <class Visit>
void for_each_known_head(const Commit& commit, Visit visit) {
    for (const Plan* plan : commit.plans) {
        static_cast<void>(plan->any_lock([&](const Address& address) {
            if (address.space != Space::quota) visit(hash_key(head_key(plan->ns, address)), address);
            return false;
        }));
    }
}

inline KeySet known_keys(const Commit& commit) {
    KeySet keys;
    for_each_known_head(commit, [&](std::uint32_t key, const Address&) { keys.push_back(key); });
    std::sort(keys.begin(), keys.end());
    return keys;
}

/// Commits plans in a transaction of the engine's own, and again after each conflict. It gives up with `busy` when a
/// head stays held for `lock_wait`. One that others keep committing to is not held, and is claimed.
class Committer {
public:
    Committer(Link& link, const Commit& commit) : link_{link}, commit_{commit} {
        for (const Plan* plan : commit.plans) namespaces_.push_back(plan->ns);
        std::sort(namespaces_.begin(), namespaces_.end());
        namespaces_.erase(std::unique(namespaces_.begin(), namespaces_.end()), namespaces_.end());
    }

    Commit::Result run() && {
        await_turn(known_keys(commit_));
        for (;;) {
            std::optional<std::uint64_t> gate;
            Staging staging{link_, commit_, gate};
            const auto work = [began = SteadyClock::now()] {
                return std::chrono::ceil<Duration>(SteadyClock::now() - began);
            };
            try {
                in_transaction(link_, namespaces_, [&] { attempt(staging); });
                return std::move(refusals_);
            } catch (const Unfounded& first) {
                found_namespace(link_, first.ns);
            } catch (const StandBack&) {
                pause(link_.call(), std::clamp<Duration>(work() * 4, look_gap_min, look_gap_max));
                if (link_.call().over()) throw link_.call().gave_up(Errc::busy, "another writer's turn");
            } catch (const Error& error) {
                if (ran_out_waiting(error)) throw link_.call().gave_up(Errc::busy, "a lock");
                if (!is_repeatable(error)) throw;
                recover(staging, work());
            }
        }
    }

private:
    struct StandBack {};

    /// Between looks at another's claim.
    static constexpr std::chrono::milliseconds look_gap_min{5};
    static constexpr std::chrono::milliseconds look_gap_max{200};

    /// A crowd that came back at once would take the server's time from the one that can win. So the pause grows with
    /// `work`, the length of the lost attempt, which grows with the crowd.
    static void give_way(const Call& call, int losses, Duration work) {
        const Duration most = std::min<Duration>(work * (1U << static_cast<unsigned>(std::min(losses, 5))),
                                                 std::chrono::milliseconds{400});
        pause(call,
              Duration{static_cast<std::uint64_t>(random_int64()) % static_cast<std::uint64_t>(most.count() + 1)});
    }

    /// Waiting is trying again, so its end comes in the middle of an attempt. Only a blocked call asks for its blocker.
    [[nodiscard]] bool ran_out_waiting(const Error& error) const {
        return error.code() == Errc::timeout && error.disposition() == Disposition::not_committed &&
               (losses_ > 0 || commit_.blocker != nullptr);
    }

    void attempt(Staging& staging) {
        refusals_ = staging.decide();
        if (all_refused(refusals_)) return;
        const auto claim = staging.claimed();
        if (claim && !has_claimed_ && heeded_.value_or(claim->second) == claim->second) {
            heeded_ = claim->second;
            throw StandBack{};
        }
        staging.write();
        if (claim && has_claimed_) drop_claim(link_, claim->first);
    }

    void await_turn(KeySet keys) {
        turn_.reset();
        const auto taken = turn_.emplace(link_.home().turns, std::move(keys)).await(link_.call(), commit_.lock_wait);
        if (!taken) return;
        for_each_known_head(commit_, [&](std::uint32_t key, const Address& address) {
            if (key == *taken && commit_.blocker != nullptr) *commit_.blocker = address;
        });
        throw Error{Errc::busy, "a lock is held by another transaction"};
    }

    void recover(const Staging& staging, Duration work) {
        constexpr int patient_losses_max = 32;
        const bool others_move = ++losses_ > 1 && (staging.progress() != progress_ || staging.holds_all_gates());
        progress_ = staging.progress();
        if (losses_ == 1 || (others_move && losses_ <= patient_losses_max))
            gives_up_at_ = deadline_after(commit_.lock_wait);
        if (SteadyClock::now() >= gives_up_at_ || link_.call().over()) {
            rescue(link_);
            if (commit_.blocker != nullptr) *commit_.blocker = staging.suspect();
            throw Error{Errc::busy, "a lock is held by another transaction"};
        }
        KeySet keys = staging.keys();
        if (others_move && losses_ > 2 && file_claim(link_, namespaces_.front(), keys, staging.now(), work))
            has_claimed_ = true;
        const Call waiting{gives_up_at_, link_.call().stop};
        if (others_move && !has_claimed_) {
            give_way(waiting, losses_, work);
        } else {
            back_off(waiting, has_claimed_ ? 1 : losses_);
        }
        // The rival may be of this engine, at a cap or a shard that the plans did not name.
        if (turn_ && !std::includes(turn_->keys().begin(), turn_->keys().end(), keys.begin(), keys.end()))
            await_turn(std::move(keys));
    }

    Link& link_;
    const Commit& commit_;
    std::vector<std::string_view> namespaces_;
    std::optional<Turns::Turn> turn_;
    Commit::Result refusals_;
    int losses_ = 0;
    std::uint64_t progress_ = 0;
    SteadyClock::time_point gives_up_at_;
    bool has_claimed_ = false;
    std::optional<Timestamp> heeded_;  // the end of the one claim that it stands back for
};

/// What the backend keeps with a lent session.
struct LoanState {
    Client* own = nullptr;                           ///< If the engine lent it.
    std::optional<SteadyClock::time_point> began{};  ///< Of its transaction, if that is known.
    std::optional<Turns::Turn> turn{};
    std::set<std::string> namespaces{};
    std::optional<std::uint64_t> gate{};  ///< One serves all its calls.
};

/// There are no savepoints, so nothing is written before the plans have decided. Even a refusal holds its heads: only
/// that finds a snapshot that is stale.
inline Commit::Result stage_in_loan(Link& link, LoanState& loan, const Commit& commit) {
    const std::string_view ns = commit.plans.front()->ns;
    loan.namespaces.emplace(ns);
    // Once the snapshot is taken, waiting would not help.
    const bool is_first = mongoc_client_session_get_transaction_state(link.session()) == MONGOC_TRANSACTION_STARTING;
    if (loan.own != nullptr && is_first &&
        loan.turn.emplace(link.home().turns, known_keys(commit)).await(link.call(), commit.lock_wait)) {
        loan.turn.reset();
        throw Error{Errc::busy, "a lock is held by another transaction"};
    }
    const auto began = loan.began.value_or(SteadyClock::now());
    if (is_first) loan.gate.reset();
    Staging staging{link, commit, loan.gate};
    Commit::Result refusals = staging.decide();
    try {
        staging.write();
    } catch (const Error& error) {
        // Part of the call may be written, so the rest of the transaction must not commit.
        doom(link);
        loan.gate.reset();
        if (!has_cause(error, cause_contention)) throw;
        file_claim(link, ns, staging.keys(), staging.now(), std::chrono::ceil<Duration>(SteadyClock::now() - began));
        rescue(link);
        throw;
    } catch (...) {
        doom(link);
        throw;
    }
    if (staging.claimed()) drop_claim(link, ns);
    return refusals;
}

}  // namespace weir::detail::mongodb
