#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>

#include <weir/consumers/detail/attendant.hpp>
#include <weir/consumers/detail/handler.hpp>
#include <weir/consumers/detail/slow_errors.hpp>
#include <weir/core/detail/text.hpp>

namespace weir::detail {

/// What became of one batch.
struct Dispatched {
    std::size_t handled = 0;               ///< The first so many are checkpointed.
    std::optional<GroupError> error{};     ///< Without one, the rest were put off.
    std::optional<std::size_t> culprit{};  ///< Which one failed, if that is known.
};

/// Gives batches to the handler, and checkpoints what it handled.
class Dispatcher {
public:
    /// The write that records the first so many of the batch as handled.
    using Checkpointer = std::function<FencedWrite(std::size_t handled)>;

    Dispatcher(Membership& member, Attendant& attendant, const Handler& handler, const ConsumerOptions& options,
               std::stop_token stop)
        : member_{member}, attendant_{attendant}, handler_{handler}, options_{options}, stop_{std::move(stop)} {}

    [[nodiscard]] std::size_t handled() const { return handled_; }

    /// Whether a transaction was ended before its batch was, for the time that it took.
    [[nodiscard]] bool ran_long() const { return ran_long_; }

    /// Whether the step should end rather than begin another entry.
    [[nodiscard]] bool should_yield() const { return stop_.stop_requested() || member_.renewal_due(); }

    Dispatched deliver(std::span<Delivery> batch, const Checkpointer& checkpoint) {
        Dispatched outcome;
        std::exception_ptr thrown;
        const Timestamp since = member_.now();
        try {
            if (handler_.transact && !batch.empty()) {
                deliver_in_transaction(batch, checkpoint, outcome, thrown);
            } else {
                deliver_plainly(batch, checkpoint, outcome, thrown);
            }
        } catch (const Error& error) {
            const Duration took = member_.now() - since;
            if (error.code() != Errc::lease_lost || took < options_.lease * 2 / 3) throw;
            throw slow_handler_error(member_.group().name, took);
        }
        handled_ += outcome.handled;
        if (batch.size() == 1) outcome.culprit = 0;
        if (thrown) outcome.error = describe(thrown);
        return outcome;
    }

    /// A listener's own failure must not stop the member.
    void report(const Error& error) const noexcept {
        try {
            if (options_.on_error) options_.on_error(error);
        } catch (...) {
            return;
        }
    }

    void report(const Loss& loss) const {
        if (options_.on_loss) call_user("on_loss", [&] { options_.on_loss(loss); });
    }

private:
    [[nodiscard]] bool has_run_long(const AnyPort& inside, Timestamp since) const {
        constexpr std::chrono::milliseconds while_awaited{25};
        const Duration time = member_.now() - since;
        return time >= options_.transaction_time || (time >= while_awaited && inside.is_awaited());
    }

    template <class Enough>
    void invoke(const Handler::Invoke& handle, std::span<const Delivery> batch, Dispatched& outcome,
                std::exception_ptr& thrown, Enough&& is_enough) const {
        const std::size_t stride = handler_.takes_batches ? batch.size() : 1;
        try {
            while (outcome.handled < batch.size() && (outcome.handled == 0 || !(should_yield() || is_enough()))) {
                call_user("the handler", [&] { handle(batch.subspan(outcome.handled, stride)); });
                outcome.handled += stride;
            }
        } catch (const Error&) {
            thrown = std::current_exception();
            if (!handler_.takes_batches) outcome.culprit = outcome.handled;
        }
    }

    void deliver_plainly(std::span<Delivery> batch, const Checkpointer& checkpoint, Dispatched& outcome,
                         std::exception_ptr& thrown) {
        if (!batch.empty()) {
            const Attendant::Watch watch{attendant_, batch, nullptr};
            invoke(handler_.plain, batch, outcome, thrown, [] { return false; });
        }
        if (outcome.handled > 0 || !thrown) member_.commit(checkpoint(outcome.handled));
    }

    void deliver_in_transaction(std::span<Delivery> batch, const Checkpointer& checkpoint, Dispatched& outcome,
                                std::exception_ptr& thrown) {
        PartitionStates written;
        std::optional<SteadyClock::time_point> began;
        bool was_too_silent = false;
        const auto body = [&](const Handler::Invoke& handle, const AnyPort& inside) {
            began = SteadyClock::now();
            {
                const Attendant::Watch watch{attendant_, batch, &inside};
                const Timestamp since = member_.now();
                invoke(handle, batch, outcome, thrown, [&] { return ran_long_ = has_run_long(inside, since); });
            }
            was_too_silent = attendant_.allow_more_silence(inside, age_of(*began));
            if (was_too_silent) thrown = std::make_exception_ptr(silence_error());
            if (thrown) std::rethrow_exception(thrown);
            attendant_.renew_inside(inside);
            // Last, so that a member that pauses in its handler holds no lock on its lease.
            written = member_.stage(inside, checkpoint(outcome.handled), inside.call());
        };
        const auto asked = SteadyClock::now();
        try {
            // A member that waits for its turn must not lose its lease by it.
            const Call patience{deadline_after(options_.lease / 3), stop_};
            if (!handler_.transact(body, {attendant_.silence_max(), options_.handler_time_max, &patience})) return;
        } catch (const Error& error) {
            // The handler may be why the commit failed, so that counts too. If it did commit, the token refuses
            // the write that would count it.
            if (!began || (!thrown && error.code() == Errc::lease_lost)) throw;
            if (!thrown) thrown = std::current_exception();
            outcome.handled = 0;
            if (was_too_silent) {
                report(silence_error());
                thrown = nullptr;
            } else if (age_of(asked) >= options_.handler_time_max) {
                thrown = std::make_exception_ptr(overtime_error());
            }
            return;
        }
        member_.accept(std::move(written));
    }

    /// Nothing for a handler that gave up because it was asked to stop, or that elsewhere would have waited for a lock.
    [[nodiscard]] std::optional<GroupError> describe(const std::exception_ptr& thrown) const {
        try {
            std::rethrow_exception(thrown);
        } catch (const Error& error) {
            if (error.code() == Errc::cancelled && stop_.stop_requested()) return std::nullopt;
            if (has_cause(error, cause_contention) && error.disposition() == Disposition::not_committed)
                return std::nullopt;
            report(error);
            constexpr std::size_t message_bytes_max = 1'024;
            std::string message = as_utf8(message_of(error));
            message.resize(cut_text(message, message_bytes_max).size());
            return GroupError{error.code(), std::move(message), member_.now()};
        }
    }

    [[nodiscard]] std::string message_of(const Error& error) const {
        try {
            std::rethrow_if_nested(error);
        } catch (const std::exception& cause) {
            return options_.store_error_text ? std::string{"the handler threw: "} + cause.what() : "the handler threw";
        } catch (...) {
            return "the handler threw";
        }
        return error.what();
    }

    Membership& member_;
    Attendant& attendant_;
    const Handler& handler_;
    const ConsumerOptions& options_;
    std::stop_token stop_;
    std::size_t handled_ = 0;
    bool ran_long_ = false;
};

}  // namespace weir::detail
