#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weir/consumers/detail/formats.hpp>

namespace weir::detail {

/// While a member lives whose id starts with this, the others hold no partition.
inline constexpr char pause_mark = '!';

/// What a member should do to have its fair share.
struct Rebalance {
    std::vector<std::size_t> take{};
    std::set<std::size_t> release{};
    std::set<std::string> dead{};  ///< Members whose term has run out, and owners that are no members.

    [[nodiscard]] bool is_settled() const { return take.empty() && release.empty() && dead.empty(); }
};

/// The living share the partitions evenly, the remainder going to the lowest ids. Nothing moves that need not.
inline Rebalance plan_rebalance(const std::vector<StoredPartition>& partitions,
                                const std::map<std::string, StoredMember>& members, const std::string& self,
                                Timestamp now) {
    Rebalance plan;
    std::set<std::string> living{self};
    for (const auto& [id, member] : members) (id == self || member.expires_at > now ? living : plan.dead).insert(id);
    const auto rank = static_cast<std::size_t>(std::distance(living.begin(), living.find(self)));
    const std::size_t fair = (partitions.size() / living.size()) + (rank < partitions.size() % living.size() ? 1 : 0);
    const bool is_paused = living.begin()->starts_with(pause_mark);  // the mark sorts before all hex digits
    const std::size_t share = is_paused ? 0 : fair;
    std::size_t held = 0;
    for (std::size_t at = 0; at < partitions.size(); ++at) {
        if (partitions[at].owner == self && ++held > share) plan.release.insert(at);
    }
    for (std::size_t at = 0; at < partitions.size() && held + plan.take.size() < share; ++at) {
        if (living.contains(partitions[at].owner)) continue;
        plan.take.push_back(at);
        if (!partitions[at].owner.empty()) plan.dead.insert(partitions[at].owner);
    }
    return plan;
}

}  // namespace weir::detail
