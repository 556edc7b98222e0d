#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/consumers/detail/walks.hpp>
#include <weir/feed/detail/holds.hpp>

namespace weir::detail {

inline std::string new_generation() { return fmt::format("{:016x}", static_cast<std::uint64_t>(random_int64())); }

template <class Value>
void sort_unique(std::vector<Value>& values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

inline FeedFilter canonical_filter(FeedFilter filter) {
    constexpr std::size_t kinds_max = 1'000;
    validate_name(filter.prefix, "prefix");
    require_within(filter.kinds.size(), kinds_max, "kinds in a filter");
    for (const std::string& kind : filter.kinds) validate_kind(kind);
    sort_unique(filter.kinds);
    if (filter.types.empty()) filter.types = {ChangeType::entry};
    sort_unique(filter.types);
    require(filter.types.back() <= ChangeType::notice, "the filter needs known types");
    return filter;
}

inline bool is_same_filter(const FeedFilter& a, const FeedFilter& b) {
    return a.prefix == b.prefix && a.kinds == b.kinds && a.types == b.types;
}

inline StoredGroup define_group(std::string_view name, const GroupOptions& options) {
    StoredGroup group{group_address(name).name, new_generation(), options.partitions, canonical_filter(options.filter),
                      options.change_stream};
    require(group.partitions >= 1, "a group needs at least one partition");
    require_within(group.partitions, partitions_max, "partitions of a group");
    require(!group.change_stream || (group.filter.prefix.empty() && group.filter.kinds.empty()),
            "a group that reads a change stream takes no filter");
    return group;
}

inline std::vector<Checkpoint> start_in_shards(const AnyPort& heads, const StoredGroup& group, From from,
                                               const Call& call) {
    const std::optional<StreamDescription> stream = find_change_stream(heads, *group.change_stream, call);
    if (!stream) throw no_change_stream();
    const auto found = load_shard_heads(heads, *stream, call);
    std::vector<Checkpoint> start(group.partitions);
    std::int64_t unseen = 0;
    for (const ShardInfo& shard : stream->shards) {
        const std::int64_t ordinal = shard_ordinal(shard.id);
        unseen = std::max(unseen, ordinal + 1);
        const auto head = found.find(shard.id);
        if (head == found.end()) continue;
        start[group.partition_of_shard(ordinal)].shards.reading[ordinal] =
            from == From::now ? head->second.seq : head->second.floor - 1;
    }
    for (std::size_t left = group.partitions; left > 0; --left, ++unseen) {
        start[group.partition_of_shard(unseen)].shards.unseen = unseen;
    }
    return start;
}

/// Each partition's first checkpoint.
inline std::vector<Checkpoint> starting_points(const AnyPort& port, const StoredGroup& group, const GroupStart& start,
                                               const Call& call) {
    const auto* cursor = std::get_if<FeedCursor>(&start);
    if (group.change_stream) {
        require(cursor == nullptr, "a group that reads a change stream cannot start from a cursor of the feed");
        return start_in_shards(port, group, std::get<From>(start), call);
    }
    const bool from_now = cursor == nullptr && std::get<From>(start) == From::now;
    const Position position = from_now ? newest_position(number_all(port, call))
                                       : checked_position(port, numbered_so_far(port, call),
                                                          cursor ? CursorGate::position(*cursor) : Position{}, call);
    return std::vector<Checkpoint>(group.partitions, Checkpoint{position});
}

/// Stands for a group that another has taken over, whose name is its state.
inline Address retired_group_address(std::string_view name) { return {Space::policy, "retired", std::string{name}}; }

/// Whether the group is still as it was read. The draft must have its lock.
inline bool is_unchanged(const Draft& draft, const StoredGroup& group) {
    const Slot& slot = draft.at(group_address(group.name));
    return slot.exists && StoredGroup::decode(group.name, slot.head.state).is_same(group);
}

/// Puts `after` in the place of `before`, either of which may be absent. False if the group is not `before` any more.
inline bool replace_group(const AnyPort& heads, const StoredGroup* before, const StoredGroup* after,
                          const std::vector<Checkpoint>& start, const Call& call) {
    const std::string& name = (before != nullptr ? before : after)->name;
    const Address address = group_address(name);
    std::vector<Address> doomed;
    for (std::size_t at = 0; before != nullptr && at < before->partitions; ++at)
        doomed.push_back(before->partition(at));
    if (before == nullptr) doomed.push_back(retired_group_address(name));
    if (after == nullptr) doomed.insert(doomed.end(), {address, hold_address(Holder::group, name)});
    bool replaced = false;
    Plan plan{.name = "replace_group", .locks = {{address}}, .solo = true};
    for (const Address& gone : doomed) plan.locks.push_back({gone});
    for (std::size_t at = 0; at < start.size(); ++at) plan.locks.push_back({after->partition(at)});
    plan.decide = [&](Draft& draft) {
        replaced = before != nullptr ? is_unchanged(draft, *before) : !draft.at(address).exists;
        if (!replaced) return;
        if (after != nullptr) {
            StoredGroup stored = *after;
            for (std::size_t at = 0; before != nullptr && at < before->partitions; ++at) {
                const Slot& slot = draft.at(before->partition(at));
                if (slot.exists) stored.past.note_reached(at, StoredPartition::decode(slot.head.state).checkpoint);
            }
            draft.set_state(address, stored.encode());
        }
        for (const Address& gone : doomed) draft.remove(gone);
        for (std::size_t at = 0; at < start.size(); ++at) {
            draft.set_state(after->partition(at), StoredPartition{.checkpoint = start[at]}.encode());
        }
    };
    heads.commit(plan, call);
    return replaced;
}

/// Removes the members and failures of a group's earlier generations, a page to a transaction.
inline void sweep_group(const AnyPort& heads, const std::string& name) {
    const Address address = group_address(name);
    for (const Space space : {Space::member, Space::failure}) {
        ListHeads list = heads_under(heads, {space, name});
        for (bool more = true; more;) {
            const ListHeads::Result found = heads.list(list, heads.call());
            if (found.heads.empty()) break;
            more = found.more;
            list.after = found.heads.back().address;
            Plan plan{.name = "sweep_group", .locks = {{address, LockMode::shared}}, .solo = true};
            for (const ListedHead& listed : found.heads) plan.locks.push_back({listed.address});
            plan.decide = [&](Draft& draft) {
                const Slot& slot = draft.at(address);
                const std::string current = slot.exists ? StoredGroup::decode(name, slot.head.state).generation : "-";
                for (const ListedHead& listed : found.heads) {
                    if (!listed.address.name.starts_with(current)) draft.remove(listed.address);
                }
            };
            heads.commit(plan, heads.call());
        }
    }
}

inline void require_time(const Call& call) {
    if (call.over()) throw call.gave_up(Errc::conflict, "others to stop changing the group");
}

/// For a group that was just found absent. Starting it again would repeat what its successor does.
inline void require_not_retired(const AnyPort& port, std::string_view name, const Call& call) {
    const std::optional<Head> retired = port.head(retired_group_address(name), call);
    if (!retired) return;
    throw Error{Errc::not_found,
                fmt::format("the group '{}' has taken over from '{}'. To use that name again, remove it first",
                            retired->state, name),
                {{"group", std::string{name}}, {"successor", retired->state}}};
}

inline void create_group(const AnyPort& port, std::string_view name, const GroupOptions& options) {
    StoredGroup wanted = define_group(name, options);
    for (const Call call = port.call();; require_time(call)) {
        if (const std::optional<StoredGroup> existing = find_group(port, name, call)) {
            wanted.generation = existing->generation;
            wanted.past = existing->past;
            if (wanted.encode() == existing->encode()) return;
            throw Error{Errc::already_exists,
                        "the consumer group exists with another filter, change stream or count of partitions",
                        {{"group", wanted.name}}};
        }
        require_not_retired(port, name, call);
        const auto start = starting_points(port, wanted, options.start, call);
        if (replace_group(port, nullptr, &wanted, start, call)) return;
    }
}

/// Moves the group there, with this filter for all of its history. False if the group is not `before` any more.
inline bool restart_group(const AnyPort& port, const StoredGroup& before, const FeedFilter& filter,
                          const GroupStart& to, const Call& call) {
    StoredGroup after = before;
    after.generation = new_generation();
    after.filter = filter;
    after.past.filters.clear();
    ++after.past.revision;
    if (!replace_group(port, &before, &after, starting_points(port, after, to, call), call)) return false;
    sweep_group(port, after.name);
    return true;
}

inline void rewind_group(const AnyPort& port, std::string_view name, const GroupStart& to) {
    for (const Call call = port.call();; require_time(call)) {
        const StoredGroup before = load_group(port, name, call);
        if (restart_group(port, before, before.filter, to, call)) return;
    }
}

inline bool remove_group(const AnyPort& heads, std::string_view name) {
    for (const Call call = heads.call();; require_time(call)) {
        const std::optional<StoredGroup> before = find_group(heads, name, call);
        if (before && !replace_group(heads, &*before, nullptr, {}, call)) continue;
        // Also when there is no group: an earlier removal may have been cut short.
        sweep_group(heads, std::string{name});
        const Address retired = retired_group_address(name);
        Plan forget{
            .name = "replace_group", .locks = {{retired}}, .decide = [&](Draft& draft) { draft.remove(retired); }};
        if (!before && heads.head(retired, call)) heads.commit(forget, call);
        return before.has_value();
    }
}

}  // namespace weir::detail
