#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/values.hpp>
#include <weir/consumers/detail/formats.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/request.hpp>

namespace weir::detail {

inline Error no_group(std::string_view name) {
    return Error{Errc::not_found, "the consumer group does not exist", {{"group", std::string{name}}}};
}

/// A page of at most `wanted` rows, within the engine's limit.
inline PageGauge page_of(const AnyPort& heads, std::int64_t wanted) {
    return heads.page(std::min(wanted, static_cast<std::int64_t>(heads.limits().page_entries)));
}

/// One page of the heads of `prefix`'s space and kind whose names start with its name.
inline ListHeads heads_under(const AnyPort& heads, const Address& prefix, std::int64_t limit = 500) {
    return {.space = prefix.space, .kind = prefix.kind, .prefix = prefix.name, .page = page_of(heads, limit)};
}

inline void for_each_head(const AnyPort& heads, const Address& prefix, const Call& call,
                          const std::function<void(const ListedHead&)>& visit) {
    for (ListHeads list = heads_under(heads, prefix);;) {
        const ListHeads::Result found = heads.list(list, call);
        for (const ListedHead& listed : found.heads) visit(listed);
        if (!found.more) return;
        list.after = found.heads.back().address;
    }
}

inline std::optional<StoredGroup> find_group(const AnyPort& heads, std::string_view name, const Call& call) {
    const std::optional<Head> head = heads.head(group_address(name), call);
    if (!head) return std::nullopt;
    return StoredGroup::decode(name, head->state);
}

inline StoredGroup load_group(const AnyPort& heads, std::string_view name, const Call& call) {
    std::optional<StoredGroup> group = find_group(heads, name, call);
    if (!group) throw no_group(name);
    return std::move(*group);
}

/// A group with all the partitions of one generation.
struct GroupView {
    StoredGroup group{};
    std::vector<StoredPartition> partitions{};
};

/// `known` saves a read for as long as it is current. Nothing comes back once the group is removed.
inline std::optional<GroupView> find_group_view(const AnyPort& heads, std::string_view name, const Call& call,
                                                std::optional<StoredGroup> known = {}) {
    if (!known) known = find_group(heads, name, call);
    while (known) {
        GroupView view{*known};
        for_each_head(heads, known->own(Space::partition, ""), call, [&](const ListedHead& listed) {
            view.partitions.push_back(StoredPartition::decode(listed.head.state));
        });
        if (view.partitions.size() == known->partitions) return view;
        known = find_group(heads, name, call);
        if (known && known->generation == view.group.generation) {
            throw Error{Errc::corrupt, "the consumer group lacks a partition", {{"group", std::string{name}}}};
        }
    }
    return std::nullopt;
}

inline GroupView load_group_view(const AnyPort& heads, std::string_view name, const Call& call,
                                 std::optional<StoredGroup> known = {}) {
    std::optional<GroupView> view = find_group_view(heads, name, call, std::move(known));
    if (!view) throw no_group(name);
    return std::move(*view);
}

/// By id, with those whose term has run out.
inline std::map<std::string, StoredMember> load_members(const AnyPort& heads, const StoredGroup& group,
                                                        const Call& call) {
    std::map<std::string, StoredMember> members;
    const Address prefix = group.member("");
    for_each_head(heads, prefix, call, [&](const ListedHead& listed) {
        members.emplace(listed.address.name.substr(prefix.name.size()), StoredMember::decode(listed.head.state));
    });
    return members;
}

inline std::vector<std::string> list_group_names(const AnyPort& heads, const Call& call) {
    std::vector<std::string> names;
    for_each_head(heads, {Space::group}, call, [&](const ListedHead& listed) { names.push_back(listed.address.name); });
    return names;
}

}  // namespace weir::detail
