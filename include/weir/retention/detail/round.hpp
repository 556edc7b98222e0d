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

/// Consecutive rows of the feed, from a frontier on.
struct RunPage {
    Frontier from{};
    std::int64_t until = 0;
    std::vector<AgedRun> rows{};
    bool is_last = true;  ///< No row follows up to `until`.

    [[nodiscard]] bool serves(const Frontier& frontier) const {
        const auto at = std::tie(frontier.version, frontier.run);
        return at >= std::tie(from.version, from.run) &&
               (is_last || at <= std::tie(rows.back().version, rows.back().run));
    }

    /// Moves a frontier that it serves to its end.
    void pass(Frontier& frontier) const {
        if (frontier.version > until) return;
        frontier.version = is_last ? until + 1 : rows.back().version;
        frontier.run = is_last ? 0 : rows.back().run + 1;
    }
};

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

    void merge(const Cuts& others) {
        for (const auto& [address, other] : others.cuts_) {
            Cut& cut = cuts_[address];
            cut = {other.head_id, std::max(cut.floor, other.floor)};
        }
    }

    [[nodiscard]] const std::map<Address, Cut>& all() const { return cuts_; }

private:
    std::map<Address, Cut> cuts_;
};

/// Returns how many entries go.
inline std::int64_t stage_cuts(Draft& draft, const Cuts& cuts, StepRoom& room) {
    std::int64_t removed = 0;
    for (const auto& [address, cut] : cuts.all()) {
        const Slot& slot = draft.at(address);
        if (room.spent() || !slot.exists || slot.head.id != cut.head_id || cut.floor <= slot.head.floor) continue;
        const std::int64_t floor = floor_within(room, address.space, slot.head, cut.floor);
        if (floor == slot.head.floor) continue;
        const bool is_stream = address.space == Space::stream;
        removed += is_stream ? entries_through(slot.head, floor - 1) : floor - slot.head.floor;
        draft.trim(address, floor);
        if (is_stream || address.space == Space::notice) draft.announce(address);
    }
    return removed;
}

/// One call of `maintain`: what it read at its start, and what is left of its budget. A chore takes one bounded step
/// on it and says whether it is done for now.
template <class Backend>
struct MaintenanceRound {
    const Port<Backend>& port;
    const RetentionSettings& settings;
    MaintenanceProgress& progress;
    Maintenance& report;
    std::int64_t rows_left = 0;
    /// While an erasure is unfinished no stream is trimmed: it finds its receipts through the entries.
    bool is_erasing = settings.erasure_pending;
    FeedState feed{};
    Timestamp now{};
    std::vector<Claim> claims{};
    Call call{};                          ///< Renewed for each step.
    std::vector<Frontier*> bystanders{};  ///< They pass any page that another chore finds to hold only streams.
    Frontier* current = nullptr;          ///< Of the chore whose turn it is.
    std::int64_t lag = 0;                 ///< What that chore has left to do, if it can tell.
    int steps = 0;                        ///< That it has taken in this turn.

    [[nodiscard]] std::int64_t step_rows() const { return std::clamp<std::int64_t>(rows_left, 1, step_rows_max); }
    [[nodiscard]] Frontier& frontier() const { return *current; }

    /// The first claim on a row, as readers would see it.
    [[nodiscard]] const Claim* holder_of(AgedRun run, const std::optional<Address>& stand_in) const {
        if (stand_in) run.address = *stand_in;
        const auto found =
            std::find_if(claims.begin(), claims.end(), [&](const Claim& claim) { return claim.holds(run, now); });
        return found == claims.end() ? nullptr : &*found;
    }

    [[nodiscard]] RunPage read_page(const Frontier& from, std::int64_t until) {
        RunPage page{{from.version, from.run}, std::min(until, feed.version)};
        if (from.version > page.until) return page;
        lag = page.until - from.version + 1;
        const auto limit = static_cast<std::size_t>(step_rows());
        page.rows = port.perform(ReadAgedRuns{port.ns, from.version, from.run, page.until, limit}, call);
        page.is_last = page.rows.size() < limit;
        const auto is_of_stream = [](const AgedRun& run) {
            return !run.has_head || run.address.space == Space::stream;
        };
        if (!std::all_of(page.rows.begin(), page.rows.end(), is_of_stream)) return page;
        for (Frontier* bystander : bystanders) {
            if (bystander != &from && page.serves(*bystander)) page.pass(*bystander);
        }
        return page;
    }

    /// The page's wanted rows after a frontier that it serves, up to the first that is too young or is held.
    [[nodiscard]] RipeRuns ripe_in(const RunPage& page, const Frontier& from, const RunChoice& choice) const {
        const std::int64_t until = std::min(choice.until, page.until);
        RipeRuns ripe{.next_version = from.version, .next_run = from.run, .is_last = true};
        if (from.version > until) return ripe;
        for (const AgedRun& run : page.rows) {
            if (std::tie(run.version, run.run) < std::tie(from.version, from.run)) continue;
            if (run.version > until) break;
            const bool wanted = run.has_head && choice.wanted(run);
            if (wanted && choice.min_age && run.written_at && *run.written_at > now - *choice.min_age) return ripe;
            ripe.holder = wanted ? holder_of(run, choice.stand_in) : nullptr;
            if (ripe.holder != nullptr) {
                ripe.held_run = run;
                return ripe;
            }
            ++ripe.examined;
            ripe.next_version = run.version;
            ripe.next_run = run.run + 1;
            if (wanted) ripe.runs.push_back(run);
        }
        ripe.is_last = page.is_last || page.rows.back().version > until;
        if (ripe.is_last) std::tie(ripe.next_version, ripe.next_run) = std::pair{until + 1, std::int64_t{0}};
        return ripe;
    }

    /// The same for the chore whose turn it is.
    [[nodiscard]] RipeRuns ripe_runs(const RunChoice& choice) {
        return ripe_in(read_page(frontier(), choice.until), frontier(), choice);
    }

    /// Moves a frontier past rows that need nothing more. A chore that acted on them reads them again first, so that
    /// neither a bounded transaction nor a race can leave work behind the frontier.
    bool move(Frontier& moved, const RipeRuns& ripe) {
        moved.version = ripe.next_version;
        moved.run = ripe.next_run;
        if (ripe.holder != nullptr) report.held_by.insert(ripe.holder->label());
        return ripe.is_last;
    }

    bool advance(const RipeRuns& ripe) {
        rows_left -= ripe.examined;
        return move(frontier(), ripe);
    }

    void note_removed(std::int64_t entries) {
        report.entries_removed += entries;
        progress.sweep.removed += entries;
        rows_left -= entries;
    }

    /// Makes as many of the cuts as one transaction has room for, and then of `more`. If a receipt that is still stored
    /// loses its revision by that, `unlinked_until` is when it expires.
    /// The loss of an entry or a notice is announced; that of a revision is not, as its successor follows in the feed.
    void cut(const Cuts& cuts, const Cuts& more = {}, std::optional<Timestamp> unlinked_until = {}) {
        std::int64_t removed = 0;
        Plan plan{.name = "trim", .locks = {{trims_address()}}, .solo = true};
        if (unlinked_until) plan.locks.push_back({unlinked_receipts_address()});
        for (const Cuts* list : {&cuts, &more}) {
            for (const auto& [address, cut] : list->all()) plan.locks.push_back({address});
        }
        plan.decide = [&](Draft& draft) {
            StepRoom room{.rows = step_rows()};
            removed = stage_cuts(draft, cuts, room);
            removed += stage_cuts(draft, more, room);
            if (!unlinked_until) return;
            Head& marker = draft.edit(unlinked_receipts_address());
            marker.expires_at = std::max(marker.expires_at.value_or(Timestamp{}), *unlinked_until + Duration{1});
        };
        commit_or_yield(port, plan, call);
        note_removed(removed);
    }

    bool cut_or_advance(const Cuts& cuts, const RipeRuns& ripe) {
        if (cuts.all().empty()) return advance(ripe);
        cut(cuts);
        return false;
    }
};

}  // namespace weir::detail
