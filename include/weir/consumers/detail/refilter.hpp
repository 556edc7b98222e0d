#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <weir/consumers/detail/lifecycle.hpp>

namespace weir::detail {

/// The locks of a group's definition and of all its partitions.
inline std::vector<Lock> group_locks(const StoredGroup& group) {
    std::vector<Lock> locks{{group_address(group.name)}};
    for (std::size_t at = 0; at < group.partitions; ++at) locks.push_back({group.partition(at)});
    return locks;
}

/// Stores another definition in the same generation, so checkpoints and failures stay. It frees all partitions: work
/// under the old definition cannot commit, and a member reads the new one as it takes them again.
inline void stage_revision(Draft& draft, StoredGroup group) {
    ++group.past.revision;
    draft.set_state(group_address(group.name), group.encode());
    for (std::size_t at = 0; at < group.partitions; ++at) {
        StoredPartition stored = StoredPartition::decode(draft.at(group.partition(at)).head.state);
        stored.owner.clear();
        ++stored.token;
        draft.set_state(group.partition(at), stored.encode());
    }
}

/// The new filter judges what comes after `version`, or after a checkpoint that has got further meanwhile.
inline StoredGroup with_later_filter(const Draft& draft, StoredGroup group, const FeedFilter& filter,
                                     std::int64_t version) {
    constexpr std::size_t earlier_filters_max = 32;
    std::int64_t settled = seq_max;
    for (std::size_t at = 0; at < group.partitions; ++at) {
        const StoredPartition stored = StoredPartition::decode(draft.at(group.partition(at)).head.state);
        const Position& feed = stored.checkpoint.feed;
        const bool has_set_aside = !stored.parked.empty() || stored.dead_letters > 0;
        version = std::max(version, feed.version);
        settled = std::min(settled, has_set_aside ? 0 : feed.version - (feed.complete ? 0 : 1));
    }
    std::vector<EarlierFilter>& earlier = group.past.filters;
    if (earlier.empty() || earlier.back().through < version) earlier.push_back({version, group.filter});
    std::erase_if(earlier, [&](const EarlierFilter& old) { return old.through <= settled; });
    require(earlier.size() <= earlier_filters_max,
            "the group has entries to read, or failures to settle, under 32 earlier filters: let it catch up first");
    group.filter = filter;
    return group;
}

/// False if the group is not `before` any more.
inline bool filter_from_now(const AnyPort& port, const StoredGroup& before, const FeedFilter& filter,
                            const Call& call) {
    const std::int64_t version = number_all(port, call).version;
    bool changed = false;
    Plan plan{.name = "change_filter", .locks = group_locks(before), .solo = true};
    plan.decide = [&](Draft& draft) {
        changed = is_unchanged(draft, before);
        if (changed) stage_revision(draft, with_later_filter(draft, before, filter, version));
    };
    port.commit(plan, call);
    return changed;
}

inline bool change_group_filter(const AnyPort& port, std::string_view name, const FeedFilter& wanted, History history) {
    const FeedFilter filter = canonical_filter(wanted);
    require(history == History::keep || history == History::replay, "history must be keep or replay");
    for (const Call call = port.call();; require_time(call)) {
        const StoredGroup before = load_group(port, name, call);
        require(!before.change_stream, "a group that reads a change stream takes no filter");
        if (is_same_filter(before.filter, filter)) return false;
        if (history == History::keep ? filter_from_now(port, before, filter, call)
                                     : restart_group(port, before, filter, From::beginning, call)) {
            return true;
        }
    }
}

}  // namespace weir::detail
