#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/stored_format.hpp>
#include <weir/storage/draft.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

/// When something last happened, in a head of its own. It is kept to the minute, so that idle work writes little.
struct LastTime {
    static constexpr auto layout = stored::layout(hold_format, "a stored time", stored::plain);

    static std::optional<Timestamp> of(std::string_view state) {
        return state.empty() ? std::nullopt : std::optional{layout.unpack<Timestamp>(state)};
    }

    static bool is_stale(std::string_view state, Timestamp now) {
        const std::optional<Timestamp> noted = of(state);
        return !noted || *noted > now || *noted <= now - std::chrono::minutes{1};
    }

    static void note(Draft& draft, const Address& address) {
        if (is_stale(draft.at(address).head.state, draft.now())) draft.set_state(address, layout.pack(draft.now()));
    }
};

}  // namespace weir::detail
