#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <variant>

#include <weir/events/event_codec.hpp>
#include <weir/feed/change.hpp>
#include <weir/storage/loan.hpp>

namespace weir {
namespace detail::events {

template <class... Functions>
struct Overloads : Functions... {
    using Functions::operator()...;
};

/// Calls the overload that takes the event, with as few of the other arguments as it will do with. With none that
/// takes it, nothing is called and the result is `std::false_type`.
template <class Function, class Event, class... Given>
struct Caller {
    Function& function;
    const Event& event;

    template <class... Rest>
    auto operator()(Given&... given, [[maybe_unused]] Rest&... rest) const {
        if constexpr (std::invocable<Function&, const Event&, Given&...>) {
            function(event, given...);
            return std::true_type{};
        } else if constexpr (sizeof...(Rest) > 0) {
            using Next = mp::mp_first<mp::mp_list<Rest...>>;
            return Caller<Function, Event, Given..., Next>{function, event}(given..., rest...);
        } else {
            return std::false_type{};
        }
    }
};

template <class Function, class Record, class... Context>
inline constexpr bool takes_each = false;

template <class Function, class... Each, class... Context>
inline constexpr bool takes_each<Function, std::variant<ErasedEntry, Each...>, Context...> =
    (std::invoke_result_t<Caller<Function, Each>, Context&...>::value && ...);

/// The form that a consumer tries last, and so the one in which to say what is missing.
template <class... Context>
inline constexpr bool is_last_form = false;

template <class Backend, class AnyScope>
inline constexpr bool is_last_form<AnyHandle<Backend>, AnyScope> = true;

}  // namespace detail::events

/// A handler that decodes each entry and calls the overload for its event. `on_events` makes one.
template <class Codec, class Function>
class EventHandler {
public:
    explicit EventHandler(Function overloads) : overloads_{std::move(overloads)} {}

    /// Takes a Change or a Delivery, and what a consumer gives with it. What is not a stream's entry is passed over.
    template <std::derived_from<Change> Delivered, class... Context>
        requires detail::events::is_last_form<std::remove_cvref_t<Context>...> ||
                 detail::events::takes_each<Function, typename Codec::Record, const Delivered, Context...>
    void operator()(const Delivered& delivered, Context&&... context) {
        static_assert(
            detail::events::takes_each<Function, typename Codec::Record, const Delivered, Context...>,
            "weir: on_events needs an overload for each event of the codec; [](const auto&) {} ignores the rest");
        if (delivered.type != ChangeType::entry || (!delivered.erased && Codec::skips(delivered.kind))) return;
        std::visit(
            [&]<class Event>(const Event& event) {
                detail::events::Caller<Function, Event>{overloads_, event}(delivered, context...);
            },
            delivered.template record<Codec>());
    }

private:
    Function overloads_;
};

/// A handler for a Consumer, or to call with a Change, from one function for each event of an EventCodec. Each takes
/// the event, and perhaps then the `const Delivery&`, the backend's session or handle, and a `const Scope&`. If any
/// takes the session, all run in the checkpoint's transaction. An erased entry is passed over unless one takes
/// ErasedEntry.
template <class Codec, class... Functions>
auto on_events(Functions... functions) {
    using Overloads = detail::events::Overloads<Functions...>;
    return EventHandler<Codec, Overloads>{Overloads{std::move(functions)...}};
}

}  // namespace weir
