#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include <weir/events/event_codec.hpp>

namespace weir {
namespace detail::aggregates {

template <class State>
concept HasCodec = requires {
    typename State::Codec::Event;
    typename State::Codec::Events;
};

template <class State, class Event>
concept Evolves = requires(State& state, const Event& event) {
    { state.evolve(event) } -> std::same_as<void>;
};

template <class State, class Record>
inline constexpr bool evolves_by_each = false;

template <class State, class... Each>
inline constexpr bool evolves_by_each<State, std::variant<ErasedEntry, Each...>> = (Evolves<State, Each> && ...);

template <class State>
concept WantsSnapshots = requires { State::snapshot_name; } || requires { State::snapshot_version; };

template <class State>
concept CanSnapshot = typed::Struct<State> && typed::is_mapped<State>() && std::equality_comparable<State> && requires {
    std::string_view{State::snapshot_name};
    { State::snapshot_version } -> std::convertible_to<int>;
};

}  // namespace detail::aggregates

/// A state that starts as its default value. `Codec` is its EventCodec, and `void evolve(const E&)` takes each of that
/// codec's events. With an `evolve` for ErasedEntry it can also be loaded from a stream that has erased entries.
///
/// For snapshots it is a Boost.Hana struct with `operator==`, a static `snapshot_name` and a static `snapshot_version`,
/// which you raise whenever `evolve` changes. A static `tags(const E&)` gives the tags of such an event.
template <class State>
concept Aggregate = std::semiregular<State> && detail::aggregates::HasCodec<State> &&
                    detail::aggregates::evolves_by_each<State, typename State::Codec::Record> &&
                    (!detail::aggregates::WantsSnapshots<State> || detail::aggregates::CanSnapshot<State>);

/// The state has a const `decide(const Command&)` that gives `Codec::Events`, which may be none, or refuses by
/// throwing.
template <class State, class Command>
concept Decides = requires(const State& state, const Command& command) {
    { state.decide(command) } -> std::convertible_to<typename State::Codec::Events>;
};

namespace detail::aggregates {

/// For a static_assert. It stops the build with one sentence, which says what the type lacks.
template <class State>
constexpr bool demand_aggregate() {
    static_assert(std::semiregular<State>, "weir: an aggregate must be default-constructible and copyable");
    static_assert(HasCodec<State>, "weir: an aggregate names its events with `using Codec = weir::EventCodec<...>`");
    if constexpr (HasCodec<State>) {
        static_assert(evolves_by_each<State, typename State::Codec::Record>,
                      "weir: an aggregate needs a member `void evolve(const Event&)` for each event of its codec");
    }
    static_assert(
        !WantsSnapshots<State> || CanSnapshot<State>,
        "weir: an aggregate with snapshots must be a Boost.Hana struct like a typed event, with operator==, a "
        "static snapshot_name and a static snapshot_version");
    return true;
}

template <class State, class Command>
typename State::Codec::Events decide([[maybe_unused]] const State& state, [[maybe_unused]] const Command& command) {
    static_assert(Decides<State, Command>,
                  "weir: the aggregate needs a member `Codec::Events decide(const Command&) const` for this command");
    if constexpr (Decides<State, Command>) {
        return state.decide(command);
    } else {
        return {};
    }
}

template <class State>
void evolve_by_all(State& state, const typename State::Codec::Events& events) {
    for (const auto& event : events) std::visit([&](const auto& one) { state.evolve(one); }, event);
}

}  // namespace detail::aggregates
}  // namespace weir
