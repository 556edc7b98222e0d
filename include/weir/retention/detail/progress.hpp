#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/retention/detail/settings.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

/// How far one chore has come through the feed. It only moves forwards, so its cost follows the writes.
struct Frontier {
    std::int64_t version = 1;  ///< With `run`, the first row that is not dealt with.
    std::int64_t run = 0;
    std::int64_t mark = 0;  ///< For forgetting: every version up to this one was written by `marked_at`.
    Timestamp marked_at{};

    static constexpr auto form =
        stored::fields(&Frontier::version, &Frontier::run, &Frontier::mark, &Frontier::marked_at);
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
    std::string generation{};  ///< Of the settings that the frontiers are true for.
    std::size_t chore = 0;
    std::optional<Address> resume{};  ///< Within a chore that lists heads.
    SweepProgress sweep{};
    std::vector<Frontier> frontiers{};  ///< One for each chore.

    static constexpr auto layout =
        retention_layout(&MaintenanceProgress::generation, &MaintenanceProgress::chore,
                         stored::member(&MaintenanceProgress::resume,
                                        stored::maybe(stored::fields(&Address::space, &Address::kind, &Address::name))),
                         stored::member(&MaintenanceProgress::sweep, SweepProgress::form),
                         stored::member(&MaintenanceProgress::frontiers, stored::to_end(Frontier::form)));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static MaintenanceProgress unpack(std::string_view state) {
        return state.empty() ? MaintenanceProgress{} : layout.unpack<MaintenanceProgress>(state);
    }
};

}  // namespace weir::detail
