#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/rising_micros.hpp>
#include <weir/storage/draft.hpp>
#include <weir/storage/stored_state.hpp>

// A scheduled entry has two heads: one by its key, and one by its time, which alone has the content. The first one's
// lock guards both.

namespace weir::detail {

inline Address scheduled_address(std::string_view key) { return {Space::scheduled, {}, std::string{key}}; }

/// Exists once anything was scheduled in the namespace. It never changes, or all who schedule would wait for it.
inline Address schedule_flag_address() { return {Space::policy, "schedule", ""}; }

/// Rises with each call in this process, and with the time.
inline std::int64_t next_schedule_turn() {
    static RisingMicros turns;
    return turns.next(system_now());
}

struct StoredSchedule {
    std::string key{};
    std::string stream{};
    Uuid id{};
    Timestamp due_at{};
    std::int64_t turn = 0;  ///< Orders the entries that are due at one time.
    Timestamp scheduled_at{};
    std::int64_t refusal = 0;  ///< An Errc, plus 1.
    Content content{};

    [[nodiscard]] Address due_address() const {
        constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
        return {Space::due,
                {},
                fmt::format("{:016x}{:016x}{}", static_cast<std::uint64_t>(to_micros(due_at)) ^ sign, turn, key)};
    }

    static constexpr auto layout = stored::layout(
        schedule_format, "a scheduled entry", &StoredSchedule::key, &StoredSchedule::stream, &StoredSchedule::id,
        &StoredSchedule::due_at, &StoredSchedule::turn, &StoredSchedule::scheduled_at, &StoredSchedule::refusal,
        stored::member(&StoredSchedule::content,
                       stored::fields(&Content::kind, &Content::encoding, &Content::attributes, &Content::payload,
                                      &Content::vectors)));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static StoredSchedule unpack(std::string_view state) { return layout.unpack<StoredSchedule>(state); }
};

inline void stage_scheduled(Draft& draft, StoredSchedule entry) {
    draft.set_state(entry.due_address(), entry.pack());
    entry.content = {};
    draft.set_state(scheduled_address(entry.key), entry.pack());
}

inline void stage_unscheduled(Draft& draft, const StoredSchedule& entry) {
    draft.remove(entry.due_address());
    draft.remove(scheduled_address(entry.key));
}

}  // namespace weir::detail
