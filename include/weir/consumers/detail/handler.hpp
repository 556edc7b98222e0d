#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <weir/consumers/values.hpp>
#include <weir/ledger/scope.hpp>

namespace weir::detail {

class Worker;

/// The user's handler, whatever its form. It has `plain` or `transact`.
struct Handler {
    using Invoke = std::function<void(std::span<const Delivery>)>;
    using Body = std::function<void(const Invoke&, const AnyPort& inside)>;

    bool takes_batches = false;
    Invoke plain{};
    std::function<bool(const Body&, const LoanTerms&)> transact{};
};

/// Whether `Function` takes `Unit`, and then nothing, a session, or a session and a scope.
template <class Function, class Unit, class Session, class AnyScope>
concept Handles = std::invocable<Function&, Unit> || std::invocable<Function&, Unit, Session&> ||
                  std::invocable<Function&, Unit, Session&, const AnyScope&>;

template <bool Batches>
decltype(auto) unit_of(std::span<const Delivery> batch) {
    if constexpr (Batches) {
        return std::span<const Delivery>{batch};
    } else {
        return batch.front();
    }
}

template <class Backend, class Codec, class Function>
Handler make_handler(const Scope<Backend, Codec>& scope, Function function) {
    using Session = typename Lending<Backend>::Session;
    constexpr bool batches = !Handles<Function, const Delivery&, Session, Scope<Backend, Codec>>;
    using Unit = std::conditional_t<batches, std::span<const Delivery>, const Delivery&>;
    static_assert(Handles<Function, Unit, Session, Scope<Backend, Codec>>,
                  "weir: a handler takes a const Delivery& or a std::span<const Delivery>, then perhaps the backend's "
                  "session and a const Scope&");
    const auto held = std::make_shared<Function>(std::move(function));
    Handler handler{.takes_batches = batches};
    if constexpr (std::invocable<Function&, Unit>) {
        handler.plain = [held](std::span<const Delivery> batch) { (*held)(unit_of<batches>(batch)); };
    } else {
        handler.transact = [held, port = port_of(scope)](const Handler::Body& body, const LoanTerms& terms) {
            const auto inside = [&](const Port<Backend>& inner) {
                Session& session = *static_cast<Session*>(inner.session());
                const auto invoke = [&](std::span<const Delivery> batch) {
                    if constexpr (std::invocable<Function&, Unit, Session&>) {
                        (*held)(unit_of<batches>(batch), session);
                    } else {
                        const Scope<Backend, Codec> lent{inner};
                        (*held)(unit_of<batches>(batch), session, lent);
                    }
                };
                body(invoke, inner.erased());
            };
            return port.transact(inside, terms);
        };
    }
    return handler;
}

}  // namespace weir::detail
