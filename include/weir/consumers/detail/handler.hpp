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

/// Whether `Function` takes `Unit` and `Connection`, and perhaps then a scope.
template <class Function, class Unit, class Connection, class AnyScope>
concept HandlesIn =
    std::invocable<Function&, Unit, Connection> || std::invocable<Function&, Unit, Connection, const AnyScope&>;

/// Whether it takes `Unit` alone, with the backend's session, or with its handle.
template <class Function, class Unit, class Backend, class AnyScope>
concept Handles =
    std::invocable<Function&, Unit> || HandlesIn<Function, Unit, typename Lending<Backend>::Session&, AnyScope> ||
    HandlesIn<Function, Unit, AnyHandle<Backend>, AnyScope>;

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
    constexpr bool batches = !Handles<Function, const Delivery&, Backend, Scope<Backend, Codec>>;
    using Unit = std::conditional_t<batches, std::span<const Delivery>, const Delivery&>;
    static_assert(Handles<Function, Unit, Backend, Scope<Backend, Codec>>,
                  "weir: a handler takes a const Delivery& or a std::span<const Delivery>, then perhaps the backend's "
                  "session or handle, and a const Scope&");
    const auto held = std::make_shared<Function>(std::move(function));
    Handler handler{.takes_batches = batches};
    if constexpr (std::invocable<Function&, Unit>) {
        handler.plain = [held](std::span<const Delivery> batch) { (*held)(unit_of<batches>(batch)); };
    } else {
        handler.transact = [held, port = port_of(scope)](const Handler::Body& body, const LoanTerms& terms) {
            const auto inside = [&](const Port<Backend>& inner) {
                const auto connection = [&]() -> decltype(auto) {
                    if constexpr (HandlesIn<Function, Unit, Session&, Scope<Backend, Codec>>) {
                        return *static_cast<Session*>(inner.loan().session);
                    } else {
                        return AnyHandle<Backend>{inner.loan()};
                    }
                };
                const auto invoke = [&](std::span<const Delivery> batch) {
                    if constexpr (std::invocable<Function&, Unit, decltype(connection())>) {
                        (*held)(unit_of<batches>(batch), connection());
                    } else {
                        const Scope<Backend, Codec> lent{inner};
                        (*held)(unit_of<batches>(batch), connection(), lent);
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
