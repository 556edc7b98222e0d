#pragma once

#include <fmt/format.h>

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <weir/aggregates/model.hpp>

namespace weir {

/// A command did not do what a test expected. The text shows both. Any test framework reports it as a failure.
class UnmetExpectation : public std::logic_error {
public:
    using std::logic_error::logic_error;
};

/// What a command did in a test. Each check throws UnmetExpectation, and compares events as they would be stored.
template <class State>
class [[nodiscard]] Trial {
public:
    using Events = typename State::Codec::Events;

    /// For the library's own use: one comes from `given(...).when(command)`.
    template <class Command>
    Trial(State state, const Command& command) : state_{std::move(state)} {
        try {
            events_ = detail::aggregates::decide(std::as_const(state_), command);
        } catch (const std::exception& refusal) {
            refusal_ = std::current_exception();
            reason_ = refusal.what();
        }
        detail::aggregates::evolve_by_all(state_, events_);
    }

    /// It gave just these events. Returns the state after them.
    State then(const Events& expected) const {
        if (refusal_ || text_of(events_) != text_of(expected)) fail(text_of(expected));
        return state_;
    }

    /// It gave none, and did not refuse.
    State then_nothing() const { return then({}); }

    /// It threw an `Exception` whose text holds `words`.
    template <class Exception = std::exception>
    void then_throws(std::string_view words = {}) const {
        try {
            if (refusal_ && reason_.find(words) != std::string::npos) std::rethrow_exception(refusal_);
        } catch (const Exception&) {
            return;
        } catch (...) {
            fail("  a refusal of another type\n");
        }
        fail(fmt::format("  a refusal: {}\n", words));
    }

private:
    static std::string text_of(const Events& events) {
        std::string text;
        for (const auto& event : events) {
            const Encoded stored = State::Codec::encode_event(event, {});
            text += fmt::format("  {} {}\n", stored.kind, stored.bytes);
        }
        return events.empty() ? "  no events\n" : text;
    }

    [[noreturn]] void fail(std::string_view expected) const {
        const std::string got = refusal_ ? fmt::format("  a refusal: {}\n", reason_) : text_of(events_);
        throw UnmetExpectation{fmt::format("expected:\n{}got:\n{}", expected, got)};
    }

    State state_;
    Events events_;
    std::exception_ptr refusal_;
    std::string reason_;
};

/// An aggregate's past, in a test.
template <class State>
struct [[nodiscard]] Given {
    State state{};

    /// Runs the command on that state.
    template <class Command>
    Trial<State> when(const Command& command) const {
        return {state, command};
    }
};

/// Starts a test of an aggregate's rules, with no database: `given<Order>({Placed{}}).when(Pay{}).then({Paid{}})`.
template <class State>
Given<State> given(const typename State::Codec::Events& past = {}) {
    static_assert(detail::aggregates::demand_aggregate<State>());
    Given<State> start;
    detail::aggregates::evolve_by_all(start.state, past);
    return start;
}

}  // namespace weir
