#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <weir/retention/detail/settings.hpp>

namespace weir::detail {

/// How much a chore had left to do at the end of a call, in a unit of its own.
struct Lag {
    std::int64_t amount = 0;
    bool grows = false;  ///< It had less left the call before, and was not done then either.

    [[nodiscard]] Lag then(std::int64_t left) const { return {left, amount > 0 && left > amount}; }

    static constexpr auto form = stored::fields(&Lag::amount, &Lag::grows);
};

/// How far one chore has come. In the feed it only moves forwards, so its cost follows the writes.
struct Frontier {
    std::int64_t version = 1;  ///< With `run`, the first row that is not dealt with.
    std::int64_t run = 0;
    std::int64_t mark = 0;  ///< For forgetting: every version up to this one was written by `marked_at`.
    Timestamp marked_at{};
    std::optional<Address> resume{};  ///< Within a chore that lists heads.
    Lag lag{};

    static constexpr auto form =
        stored::fields(&Frontier::version, &Frontier::run, &Frontier::mark, &Frontier::marked_at,
                       stored::member(&Frontier::resume,
                                      stored::maybe(stored::fields(&Address::space, &Address::kind, &Address::name))),
                       stored::member(&Frontier::lag, Lag::form));
};

/// The sweep goes over the whole feed, backwards, once enough has been removed to pay for that.
struct SweepProgress {
    std::int64_t version = 0;  ///< With `run`, the next row of the pass. 0 between passes.
    std::int64_t run = 0;
    std::int64_t trims = 0;    ///< The count of announced removals when the last pass began.
    std::int64_t removed = 0;  ///< Entries and heads that housekeeping has removed since.
    std::int64_t kept = 0;     ///< The rows that the last pass left.
    Timestamp began_at{};

    static constexpr auto form =
        stored::fields(&SweepProgress::version, &SweepProgress::run, &SweepProgress::trims, &SweepProgress::removed,
                       &SweepProgress::kept, &SweepProgress::began_at);
};

/// Where `maintain` goes on. Every chore can be repeated, so losing it costs only time.
struct MaintenanceProgress {
    std::string generation{};  ///< Of the settings that `chore` is true for.
    std::size_t chore = 0;     ///< Whose turn it is.
    bool unfinished = false;   ///< One of those before it in this cycle has work left.
    Lag numbering{};
    SweepProgress sweep{};
    std::map<std::string, Frontier> frontiers{};  ///< By a digest of the chore and the settings that it depends on.

    static constexpr auto layout =
        retention_layout(&MaintenanceProgress::generation, &MaintenanceProgress::chore,
                         &MaintenanceProgress::unfinished, stored::member(&MaintenanceProgress::numbering, Lag::form),
                         stored::member(&MaintenanceProgress::sweep, SweepProgress::form),
                         stored::member(&MaintenanceProgress::frontiers, stored::to_end(Frontier::form)));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static MaintenanceProgress unpack(std::string_view state) {
        return state.empty() ? MaintenanceProgress{} : layout.unpack<MaintenanceProgress>(state);
    }
};

}  // namespace weir::detail
