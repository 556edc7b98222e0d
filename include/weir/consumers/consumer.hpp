#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weir/consumers/detail/worker.hpp>

namespace weir {
namespace detail {

/// Whether `Function` takes `Unit`, and then nothing, a session, or a session and a scope.
template <class Function, class Unit, class AnyScope>
concept Handles = std::invocable<Function&, Unit> || std::invocable<Function&, Unit, soci::session&> ||
                  std::invocable<Function&, Unit, soci::session&, const AnyScope&>;

template <bool Batches>
decltype(auto) unit_of(std::span<const Delivery> batch) {
    if constexpr (Batches) {
        return std::span<const Delivery>{batch};
    } else {
        return batch.front();
    }
}

template <bool Batches, class AnyScope, class Function>
Handler make_handler(const AnyScope& scope, Function function) {
    using Unit = std::conditional_t<Batches, std::span<const Delivery>, const Delivery&>;
    const auto held = std::make_shared<Function>(std::move(function));
    Handler handler{.takes_batches = Batches};
    if constexpr (std::invocable<Function&, Unit>) {
        handler.plain = [held](std::span<const Delivery> batch) { (*held)(unit_of<Batches>(batch)); };
    } else {
        handler.transact = [held, port = Gate::access(scope)](const Handler::Body& body, Duration idle_timeout) {
            const auto inside = [&](const auto& inner, soci::session& sql) {
                const auto invoke = [&](std::span<const Delivery> batch) {
                    if constexpr (std::invocable<Function&, Unit, soci::session&>) {
                        (*held)(unit_of<Batches>(batch), sql);
                    } else {
                        const auto lent = Gate::make<AnyScope>(inner);
                        (*held)(unit_of<Batches>(batch), sql, lent);
                    }
                };
                body(invoke, inner);
            };
            port.transact(inside, idle_timeout);
        };
    }
    return handler;
}

}  // namespace detail

/// One member of a consumer group, in any process. Members share the partitions, and take over from one that dies.
/// Use it from one thread at a time; for more threads, make more members. Its destructor leaves the group.
class Consumer {
public:
    /// The handler takes a `const Delivery&`, or a batch as `std::span<const Delivery>`, and fails by throwing.
    /// With that alone, delivery is at least once. If it also takes a `soci::session&`, and perhaps then a
    /// `const Scope&`, it runs inside the checkpoint's transaction, and what it writes through those two happens
    /// exactly once. It must not commit or roll back there. Touches no database.
    template <class Backend, class Codec, class Function>
    Consumer(const Scope<Backend, Codec>& scope, std::string_view group, Function handler,
             ConsumerOptions options = {}) {
        constexpr bool takes_one = detail::Handles<Function, const Delivery&, Scope<Backend, Codec>>;
        if constexpr (!takes_one) {
            static_assert(detail::Handles<Function, std::span<const Delivery>, Scope<Backend, Codec>>,
                          "weir: a handler takes a const Delivery& or a std::span<const Delivery>, then perhaps a "
                          "soci::session& and a const Scope&");
        }
        const auto& port = detail::Gate::access(scope);
        port.require_writable();
        detail::require(!port.lent, "a consumer cannot work inside a lent transaction");
        worker_ = std::make_unique<detail::Worker>(detail::GroupAccess{port}, group,
                                                   detail::make_handler<!takes_one>(scope, std::move(handler)),
                                                   std::move(options));
    }

    /// Works until a stop is requested, then leaves the group. It outlasts a lost connection or lease.
    /// Throws `callback_failed` once the group is stopped, `trimmed`, and `not_found` when there is no such group.
    void run(const std::stop_token& stop) { worker_->run(stop); }

    /// One round, which never waits for entries: it tends the leases, and handles at most `batch_size` new entries
    /// and as many replayed ones. It throws as `run` does, and also what is `retryable()`; it may be called again.
    StepResult step(const std::stop_token& stop = {}) { return worker_->step(stop); }

    /// Frees its partitions at once. A later `step` or `run` joins again.
    void leave() { worker_->leave(); }

private:
    std::unique_ptr<detail::Worker> worker_;
};

}  // namespace weir
