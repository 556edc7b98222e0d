#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include <weir/retention/detail/forgetting.hpp>
#include <weir/retention/detail/trimming.hpp>

namespace weir::detail {

/// One limit of one policy. Each has a frontier of its own, since each stops at another row.
struct PolicyLane {
    enum class Task : std::uint8_t { age, size, forget };

    const RetentionPolicy* policy = nullptr;
    Task task = Task::age;
    Frontier* frontier = nullptr;
    const Frontier* emptier = nullptr;  ///< For forgetting: of the lane that empties the streams.
    bool at_rest = false;               ///< It has nothing more to do in this call.
};

/// The chores of all policies. A page of the feed that one lane reads serves every lane whose frontier lies in it.
template <class Backend>
class PolicyChores {
public:
    explicit PolicyChores(MaintenanceRound<Backend>& round) : round_{round} {}

    std::size_t add(const PolicyLane& lane) {
        lanes_.push_back(lane);
        return lanes_.size() - 1;
    }

    /// Takes one step for that lane, and says whether it is done for now.
    bool step(std::size_t index) {
        PolicyLane& own = lanes_[index];
        if (own.at_rest || round_.is_erasing || pass_over_unused(own)) return true;
        if (own.task != Task::forget) return trim(own);
        return is_time_to_forget(round_, *own.policy, *own.frontier, *own.emptier) ? forget(own) : true;
    }

private:
    using Task = PolicyLane::Task;

    /// A new policy that no stream falls under need not read the feed.
    bool pass_over_unused(PolicyLane& lane) {
        Frontier& frontier = *lane.frontier;
        if (frontier.version > 1 || frontier.run > 0 || round_.feed.version == 0) return false;
        const ListHeads streams{
            .ns = round_.port.ns, .kind = "", .prefix = lane.policy->prefix, .page = step_page(round_.port, 1)};
        if (!round_.port.perform(streams, round_.call).heads.empty()) return false;
        frontier.version = round_.feed.version + 1;
        return true;
    }

    [[nodiscard]] bool is_under(const PolicyLane& lane, const AgedRun& run) const {
        return run.address.name.starts_with(lane.policy->prefix) &&
               round_.settings.policy_for(run.address.name) == lane.policy;
    }

    [[nodiscard]] std::set<const RetentionPolicy*> policies_in(const RunPage& page) const {
        std::set<const RetentionPolicy*> present;
        for (const AgedRun& run : page.rows) present.insert(round_.settings.policy_for(run.address.name));
        return present;
    }

    /// What the lane would cut in the page. Without any cut, it moves on.
    Cuts cuts_of(PolicyLane& lane, const RunPage& page) {
        const auto wanted = [&](const AgedRun& run) { return has_stream_entries(run) && is_under(lane, run); };
        const bool by_age = lane.task == Task::age;
        RipeRuns ripe = round_.ripe_in(page, *lane.frontier, {wanted, by_age ? lane.policy->max_age : std::nullopt});
        const std::optional<Cuts> cuts = by_age ? cuts_by_age(ripe) : cuts_by_size(round_, *lane.policy, ripe);
        if (cuts && cuts->all().empty()) {
            lane.at_rest = round_.move(*lane.frontier, ripe);
            examined_ = std::max(examined_, ripe.examined);
        }
        return cuts.value_or(Cuts{});
    }

    bool trim(PolicyLane& own) {
        const RunPage page = round_.read_page(*own.frontier, seq_max);
        examined_ = 0;
        const Cuts first = cuts_of(own, page);
        Cuts others;
        const std::set<const RetentionPolicy*> present = policies_in(page);
        for (PolicyLane& lane : lanes_) {
            if (&lane == &own || lane.task == Task::forget || lane.at_rest || !page.serves(*lane.frontier)) continue;
            if (present.contains(lane.policy)) {
                others.merge(cuts_of(lane, page));
            } else {
                page.pass(*lane.frontier);
                lane.at_rest = page.is_last;
            }
        }
        // A stream that an open transaction has locked must hold up only its own policy.
        if (!others.all().empty() && !crowded_) {
            try {
                round_.cut(first, others);
            } catch (const Error& error) {
                if (!is_lock_conflict(error.code())) throw;
                crowded_ = true;
            }
        }
        if (!first.all().empty() && (others.all().empty() || crowded_)) round_.cut(first);
        round_.rows_left -= examined_;
        return own.at_rest;
    }

    bool forget(PolicyLane& own) {
        const RunPage page = round_.read_page(*own.frontier, seq_max);
        examined_ = 0;
        const bool done = forget_in(own, page);
        for (PolicyLane& lane : lanes_) {
            if (&lane == &own || lane.task != Task::forget || lane.at_rest || !page.serves(*lane.frontier)) continue;
            if (round_.rows_left > 0 && is_time_to_forget(round_, *lane.policy, *lane.frontier, *lane.emptier))
                forget_in(lane, page);
        }
        round_.rows_left -= examined_;
        return done;
    }

    bool forget_in(PolicyLane& lane, const RunPage& page) {
        Frontier& frontier = *lane.frontier;
        const Address stand_in = forgotten_address(Space::stream, lane.policy->prefix);
        const auto is_finished = [&](const AgedRun& run) {
            return run.address.space == Space::stream && is_newest_run(run) && entries_kept(run.head) == 0 &&
                   is_under(lane, run);
        };
        RipeRuns ripe =
            round_.ripe_in(page, frontier, {.wanted = is_finished, .until = frontier.mark, .stand_in = stand_in});
        if (!ripe.runs.empty()) return forget_streams(round_, std::move(ripe.runs), stand_in);
        examined_ = std::max(examined_, ripe.examined);
        return round_.move(frontier, ripe) && frontier.version <= frontier.mark;
    }

    MaintenanceRound<Backend>& round_;
    std::vector<PolicyLane> lanes_;
    std::int64_t examined_ = 0;  // in the page at hand, by the lane that came furthest
    bool crowded_ = false;       // a shared transaction met a lock
};

}  // namespace weir::detail
