#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <weir/retention/detail/claims.hpp>
#include <weir/retention/detail/progress.hpp>
#include <weir/retention/detail/truncate.hpp>
#include <weir/storage/housekeeping.hpp>

namespace weir::detail {

/// Rows of the feed that a chore may act on, and where it goes on once it has.
struct RipeRuns {
    std::vector<AgedRun> runs{};
    std::int64_t next_version = 0;
    std::int64_t next_run = 0;
    std::int64_t examined = 0;
    bool is_last = false;  ///< What follows is too young, is held, or does not exist yet.
    std::optional<AgedRun> held_run{};
    const Claim* holder = nullptr;
};

/// Which rows a chore wants.
struct RunChoice {
    std::function<bool(const AgedRun&)> wanted{};
    std::optional<Duration> min_age{};
    std::int64_t until = seq_max;
    std::optional<Address> stand_in{};  ///< What readers will see in the row's place, when that is not its own head.
};

/// New floors, each for the head with a given id.
class Cuts {
public:
    struct Cut {
        std::int64_t head_id = 0;
        std::int64_t floor = 0;
    };

    void add(const FeedRun& run, std::int64_t floor) {
        if (floor <= run.head.floor) return;
        Cut& cut = cuts_[run.address];
        cut = {run.head.id, std::max(cut.floor, floor)};
    }

    [[nodiscard]] const std::map<Address, Cut>& all() const { return cuts_; }

private:
    std::map<Address, Cut> cuts_;
};

/// One call of `maintain`: what it read at its start, and what is left of its budget. A chore takes one bounded step
/// on it and says whether it is done for now.
template <class Backend>
struct MaintenanceRound {
    const Port<Backend>& port;
    const RetentionSettings& settings;
    MaintenanceProgress& progress;
    Maintenance& report;
    std::int64_t rows_left = 0;
    FeedState feed{};
    Timestamp now{};
    std::vector<Claim> claims{};
    Call call{};  ///< Renewed for each step.

    [[nodiscard]] std::int64_t step_rows() const { return std::clamp<std::int64_t>(rows_left, 1, step_rows_max); }
    [[nodiscard]] Frontier& frontier() const { return progress.frontiers[progress.chore]; }

    /// The first claim on a row, as readers would see it.
    [[nodiscard]] const Claim* holder_of(AgedRun run, const std::optional<Address>& stand_in) const {
        if (stand_in) run.address = *stand_in;
        const auto found =
            std::find_if(claims.begin(), claims.end(), [&](const Claim& claim) { return claim.holds(run, now); });
        return found == claims.end() ? nullptr : &*found;
    }

    /// The wanted rows after the chore's frontier, up to the first that is too young or is held.
    [[nodiscard]] RipeRuns ripe_runs(const RunChoice& choice) const {
        const Frontier& from = frontier();
        const std::int64_t until = std::min(choice.until, feed.version);
        RipeRuns ripe{.next_version = from.version, .next_run = from.run, .is_last = true};
        if (from.version > until) return ripe;
        const auto limit = static_cast<std::size_t>(step_rows());
        std::vector<AgedRun> rows = port.perform(ReadAgedRuns{port.ns, from.version, from.run, until, limit}, call);
        for (AgedRun& run : rows) {
            const bool wanted = run.has_head && choice.wanted(run);
            if (wanted && choice.min_age && run.written_at && *run.written_at > now - *choice.min_age) return ripe;
            ripe.holder = wanted ? holder_of(run, choice.stand_in) : nullptr;
            if (ripe.holder != nullptr) {
                ripe.held_run = std::move(run);
                return ripe;
            }
            ++ripe.examined;
            ripe.next_version = run.version;
            ripe.next_run = run.run + 1;
            if (wanted) ripe.runs.push_back(std::move(run));
        }
        ripe.is_last = rows.size() < limit;
        if (ripe.is_last) std::tie(ripe.next_version, ripe.next_run) = std::pair{until + 1, std::int64_t{0}};
        return ripe;
    }

    /// Moves the frontier past rows that need nothing more. A chore that acted on them reads them again first, so
    /// that neither a bounded transaction nor a race can leave work behind the frontier.
    bool advance(const RipeRuns& ripe) {
        frontier().version = ripe.next_version;
        frontier().run = ripe.next_run;
        rows_left -= ripe.examined;
        if (ripe.holder != nullptr) report.held_by.insert(ripe.holder->label());
        return ripe.is_last;
    }

    void note_removed(std::int64_t entries) {
        report.entries_removed += entries;
        progress.sweep.removed += entries;
        rows_left -= entries;
    }

    /// Makes as many of the cuts as one transaction has room for or, when there are none, advances.
    /// The loss of an entry or a notice is announced; that of a revision is not, as its successor follows in the feed.
    bool cut_or_advance(const Cuts& cuts, const RipeRuns& ripe) {
        if (cuts.all().empty()) return advance(ripe);
        std::int64_t removed = 0;
        Plan plan{.name = "trim", .locks = {{trims_address()}}, .solo = true};
        for (const auto& [address, cut] : cuts.all()) plan.locks.push_back({address});
        plan.decide = [&](Draft& draft) {
            removed = 0;
            StepRoom room{.rows = step_rows()};
            for (const auto& [address, cut] : cuts.all()) {
                const Slot& slot = draft.at(address);
                if (room.spent() || !slot.exists || slot.head.id != cut.head_id) continue;
                const std::int64_t floor = floor_within(room, address.space, slot.head, cut.floor);
                if (floor == slot.head.floor) continue;
                const bool is_stream = address.space == Space::stream;
                removed += is_stream ? entries_through(slot.head, floor - 1) : floor - slot.head.floor;
                draft.trim(address, floor);
                if (is_stream || address.space == Space::notice) draft.announce(address);
            }
        };
        commit_or_yield(port, plan, call);
        note_removed(removed);
        return false;
    }
};

}  // namespace weir::detail
