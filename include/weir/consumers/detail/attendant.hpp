#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>

#include <weir/consumers/detail/lease_keeper.hpp>
#include <weir/consumers/detail/membership.hpp>

namespace weir::detail {

inline Duration age_of(SteadyClock::time_point began) {
    return std::chrono::floor<Duration>(SteadyClock::now() - began);
}

/// Keeps a member's lease while its handler runs. It moves only the member's term, and never a partition's token, so
/// the checkpoint alone decides whose work counts.
class Attendant {
    class RunningCall;

public:
    Attendant(const AnyPort& port, const Membership& member, const ConsumerOptions& options)
        : port_{port}, member_{member}, options_{options} {}

    /// Lives while the handler has this batch. `inside` is the handler's transaction, if it has one.
    class Watch {
    public:
        Watch(const Attendant& attendant, std::span<Delivery> batch, const AnyPort* inside)
            : keeper_{attendant.port_.core->part<LeaseKeeper>(&EngineCore::lease_keeper)},
              call_{std::make_shared<RunningCall>(attendant, inside)},
              duty_{attendant.options_.lease / 4, [this] { call_->renew_unless_hung(); }} {
            for (Delivery& entry : batch) entry.handler_call.call = call_;
            if (inside == nullptr || !attendant.transaction_shuts_out())
                keeper_.add(duty_, attendant.member_.renew_at() - attendant.member_.now());
        }
        Watch(const Watch&) = delete;
        Watch& operator=(const Watch&) = delete;
        ~Watch() {
            keeper_.remove(duty_);
            call_->end();
        }

    private:
        LeaseKeeper& keeper_;
        std::shared_ptr<RunningCall> call_;
        LeaseKeeper::Duty duty_;
    };

    /// Where no renewal can get past the handler's transaction, that carries one.
    void renew_inside(const AnyPort& inside) const {
        if (transaction_shuts_out() && member_.renewal_due()) static_cast<void>(renew(inside, inside.call()));
    }

    /// After so long without a statement a server ends the handler's transaction, which frees a paused member's locks.
    [[nodiscard]] Duration silence_max() const { return silence_max_; }

    /// Whether the transaction was lost in a call that may have been silent for too long. Later ones then have longer.
    bool allow_more_silence(const AnyPort& inside, Duration took) {
        if (took < silence_max_ || took >= options_.handler_time_max) return false;
        try {
            break_silence(inside);
            return false;
        } catch (const Error& error) {
            if (error.code() != Errc::unavailable) return false;
        }
        silence_max_ = std::min(took * 2, options_.handler_time_max);
        return true;
    }

private:
    /// A copy of a Delivery may outlive the member, so this touches that only until `end`.
    class RunningCall final : public HandlerCall {
    public:
        RunningCall(const Attendant& attendant, const AnyPort* inside)
            : attendant_{attendant},
              inside_{inside},
              progress_at_{attendant.member_.now()},
              renew_at_{attendant.member_.renew_at()} {}

        bool keep_lease(bool may_wait) override {
            made_progress_ = true;
            if (!may_wait) return holds_;
            const std::lock_guard lock{mutex_};
            if (!holds_) return false;
            if (inside_ != nullptr && age_of(spoke_at_) >= attendant_.options_.lease / 10) {
                attendant_.break_silence(*inside_);
                spoke_at_ = SteadyClock::now();
            }
            // A handler without a transaction may have opened one of its own.
            const bool is_inside = inside_ != nullptr || transacting_engine == attendant_.port_.core.get();
            const bool can_write = !is_inside || !attendant_.transaction_shuts_out();
            if (can_write && attendant_.member_.now() >= renew_at_) renew();
            return holds_;
        }

        void renew_unless_hung() noexcept {
            try {
                const std::lock_guard lock{mutex_};
                const Timestamp now = attendant_.member_.now();
                if (made_progress_.exchange(false)) progress_at_ = now;
                if (holds_ && now - progress_at_ < attendant_.options_.handler_time_max) renew();
            } catch (...) {
                return;  // the member meets the same failure at its checkpoint, and reports it
            }
        }

        void end() {
            const std::lock_guard lock{mutex_};
            holds_ = false;
        }

    private:
        void renew() {
            const Duration lease = attendant_.options_.lease;
            Call call = attendant_.port_.call();
            call.deadline = std::min(call.deadline, deadline_after(std::max<Duration>(lease / 4, renewal_time_min)));
            try {
                holds_ = attendant_.renew(attendant_.port_, call);
                renew_at_ = attendant_.member_.now() + (lease / 3);
            } catch (const Error& error) {
                if (!error.retryable()) throw;
            }
        }

        static constexpr std::chrono::seconds renewal_time_min{1};

        const Attendant& attendant_;
        const AnyPort* inside_;
        std::mutex mutex_;
        Timestamp progress_at_;
        Timestamp renew_at_;
        SteadyClock::time_point spoke_at_ = SteadyClock::now();
        std::atomic<bool> made_progress_ = false;
        std::atomic<bool> holds_ = true;
    };

    /// Whether the engine can write nothing else while a handler's transaction is open.
    [[nodiscard]] bool transaction_shuts_out() const {
        return port_.core->traits.single_writer || port_.core->traits.connections == 1;
    }

    void break_silence(const AnyPort& inside) const {
        static_cast<void>(inside.head(member_.address(), inside.call()));
    }

    /// False if the member was taken for dead, or its group was rewound or removed.
    [[nodiscard]] bool renew(const AnyPort& via, const Call& call) const {
        const Address address = member_.address();
        bool is_member = false;
        Plan plan{.name = "keep_lease", .locks = {{address}}};
        plan.decide = [&](Draft& draft) {
            is_member = draft.at(address).exists;
            if (!is_member) return;
            StoredMember stored = StoredMember::decode(draft.at(address).head.state);
            stored.expires_at = draft.now() + options_.lease;
            draft.set_state(address, stored.encode());
        };
        via.commit(plan, call);
        return is_member;
    }

    const AnyPort& port_;
    const Membership& member_;
    const ConsumerOptions& options_;
    Duration silence_max_ = options_.lease / 2;
};

}  // namespace weir::detail
