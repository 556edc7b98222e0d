#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <variant>

#include <weir/asio/detail/boost.hpp>
#include <weir/async/detail/submission.hpp>

namespace weir::detail {

template <class Value>
struct AsioSignature {
    using Type = void(std::exception_ptr, Value);
};
template <>
struct AsioSignature<void> {
    using Type = void(std::exception_ptr);
};

/// Whether a call that is stopped may have changed something. If so, only terminal cancellation stops it.
enum class SideEffects : std::uint8_t { none, possible };

/// Passes a stop on.
struct StopRelay {
    std::stop_source to;

    // On a copy, because the stop may end the call that owns this relay.
    void operator()() const noexcept { std::stop_source{to}.request_stop(); }
};

/// The Asio side of one call: its handler, the work that it counts as, and all that may stop it.
template <class Value, class Handler>
class AsioReply {
public:
    AsioReply(Handler handler, const boost::asio::any_io_executor& loop, [[maybe_unused]] SideEffects effects)
        : pending_{std::in_place, std::move(handler), loop} {
#if BOOST_VERSION >= 107700
        using Type = boost::asio::cancellation_type;
        auto slot = boost::asio::get_associated_cancellation_slot(pending_->handler);
        if (!slot.is_connected()) return;
        const Type heeded = effects == SideEffects::none ? Type::all : Type::terminal;
        slot.assign([relay = StopRelay{stop_}, heeded](Type type) {
            if ((type & heeded) != Type::none) relay();
        });
#endif
    }

    [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

    void stop_with_handle(const std::stop_token& stop) { on_handle_stop_.emplace(stop, StopRelay{stop_}); }
    void stop_with_owner(const std::stop_token& stop) { on_owner_stop_.emplace(stop, StopRelay{stop_}); }

    /// Keeps what `work` returns or throws, for `send`.
    template <class Work>
    void record(Work&& work) noexcept {
        try {
            if constexpr (std::is_void_v<Value>) {
                std::forward<Work>(work)();
            } else {
                pending_->value = std::forward<Work>(work)();
            }
        } catch (...) {
            fail(std::current_exception());
        }
    }

    void fail(std::exception_ptr error) noexcept { pending_->error = std::move(error); }

    /// Keeps something alive until just before the handler runs.
    void keep(std::shared_ptr<void> kept) noexcept { pending_->kept = std::move(kept); }

    /// Posts the handler. Call it once, from any thread.
    void send() noexcept {
        // A handle in the value has this call's token, and must not be stopped through it later.
        on_handle_stop_.reset();
        on_owner_stop_.reset();
        const auto executor = pending_->handler_work.get_executor();
        boost::asio::post(executor, std::move(*pending_));
        pending_.reset();
    }

private:
    struct Pending {
        using Loop = boost::asio::any_io_executor;

        Pending(Handler given, const Loop& loop)
            : loop_work{loop},
              handler_work{boost::asio::get_associated_executor(given, loop)},
              handler{std::move(given)} {}

        void operator()() {
            kept.reset();
#if BOOST_VERSION >= 107700
            boost::asio::get_associated_cancellation_slot(handler).clear();
#endif
            if constexpr (std::is_void_v<Value>) {
                std::move(handler)(std::move(error));
            } else {
                std::move(handler)(std::move(error), std::move(value));
            }
        }

        using Held = std::conditional_t<std::is_void_v<Value>, std::monostate, Value>;

        boost::asio::executor_work_guard<Loop> loop_work;
        boost::asio::executor_work_guard<boost::asio::associated_executor_t<Handler, Loop>> handler_work;
        Handler handler;
        std::exception_ptr error{};
        Held value = Held();
        std::shared_ptr<void> kept{};
    };

    std::optional<Pending> pending_;
    std::stop_source stop_;
    std::optional<std::stop_callback<StopRelay>> on_handle_stop_;
    std::optional<std::stop_callback<StopRelay>> on_owner_stop_;
};

/// The callback of a write, which passes its outcome to the loop.
template <class Value, class Handler>
struct ReplyToWrite {
    std::shared_ptr<AsioReply<Value, Handler>> reply;

    void tell_later(const Unheard& unheard) const { reply->keep(unheard); }

    void operator()(Outcome<Value> outcome) const {
        reply->record([&] { return std::move(outcome).value(); });
        reply->send();
    }
};

}  // namespace weir::detail
