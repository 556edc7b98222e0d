#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <weir/aggregates/model.hpp>
#include <weir/aggregates/store.hpp>

// Between an aggregate's own types and the store, which knows only bytes.

namespace weir::detail::aggregates {

template <class State>
std::string state_text(const State& state) {
    return JsonCodec::encode(typed::write(state, {}), {.record_bytes = state_bytes_max}).bytes;
}

/// None for text that is no such state.
template <class State>
std::optional<State> parse_state(const std::string& text) try {
    Json json = JsonCodec::decode({text, std::string{json_encoding}});
    return typed::read<State>(json, {});
} catch (const Error& error) {
    if (error.code() == Errc::out_of_memory) throw;
    return std::nullopt;
}

/// None, with a report, unless the state would come back as it is.
template <class State>
std::optional<std::string> snapshot_of([[maybe_unused]] const State& state, [[maybe_unused]] const Store& store) {
    if constexpr (CanSnapshot<State>) {
        try {
            std::string text = state_text(state);
            require(parse_state<State>(text) == state, "it would not be read back equal: list every member for Hana");
            return text;
        } catch (const Error& error) {
            store.report(
                {error.code(), fmt::format("no snapshot of '{}' is stored: {}", State::snapshot_name, error.what())});
        }
    }
    return std::nullopt;
}

template <class State>
void evolve_by_entry(State& state, std::string_view stream, StoredEntry& entry) {
    using Codec = typename State::Codec;
    auto& [header, content] = entry;
    if (header.state == EntryState::erased) {
        if constexpr (Evolves<State, ErasedEntry>) {
            return state.evolve(ErasedEntry{});
        } else {
            throw Error{Errc::trimmed,
                        fmt::format("entry {} of '{}' is erased, and the aggregate has no evolve for weir::ErasedEntry",
                                    header.seq, stream),
                        {{"stream", std::string{stream}}, {"seq", std::to_string(header.seq)}, {"cause", "erased"}}};
        }
    }
    if (Codec::skips(content.kind)) return;
    std::visit(
        [&]<class Event>([[maybe_unused]] const Event& event) {
            if constexpr (Evolves<State, Event>) state.evolve(event);
        },
        decode_entry<Codec>({std::move(content.payload), std::move(content.encoding), std::move(content.kind)}, stream,
                            header.seq));
}

template <class State>
Fold fold_into(State& state, std::string_view stream, [[maybe_unused]] bool with_snapshots) {
    Fold fold{.reset = [&state] { state = State(); },
              .evolve = [&state, stream](StoredEntry& entry) { evolve_by_entry(state, stream, entry); }};
    if constexpr (CanSnapshot<State>) {
        if (!with_snapshots) return fold;
        // A member that is added, removed or renamed outdates snapshots even if nobody says so.
        static const std::string version = [] {
            std::string text = std::to_string(State::snapshot_version);
            boost::hana::for_each(boost::hana::accessors<State>(), [&](const auto& accessor) {
                text.append(" ").append(boost::hana::first(accessor).c_str());
            });
            return text;
        }();
        fold.snapshot_name = State::snapshot_name;
        fold.snapshot_version = version;
        fold.restore = [&state](const std::string& text) {
            std::optional<State> read = parse_state<State>(text);
            if (read) state = std::move(*read);
            return read.has_value();
        };
    }
    return fold;
}

template <class State>
std::vector<DecidedEvent> encoded(const typename State::Codec::Events& events, const Store& store) {
    const auto tags_of = []([[maybe_unused]] const auto& event) -> Tags {
        if constexpr (requires { State::tags(event); }) {
            return State::tags(event);
        } else {
            return {};
        }
    };
    std::vector<DecidedEvent> decided;
    decided.reserve(events.size());
    for (const auto& event : events)
        decided.push_back({State::Codec::encode_event(event, store.port.limits()), std::visit(tags_of, event)});
    return decided;
}

}  // namespace weir::detail::aggregates
