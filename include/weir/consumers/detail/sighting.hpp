#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/consumers/detail/landing_timer.hpp>
#include <weir/consumers/detail/loads.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail {

/// What a member sees when it looks at its group for itself.
struct Sighting {
    GroupView view{};
    std::map<std::string, StoredMember> members{};
    Timestamp now{};
    bool has_schedules = false;
};

/// By id, those of a shelf that are of the group's generation.
inline std::map<std::string, StoredMember> members_among(const std::vector<ListedHead>& shelf,
                                                         const StoredGroup& group) {
    std::map<std::string, StoredMember> members;
    const std::string prefix = group.member("").name;
    for (const ListedHead& listed : shelf) {
        if (listed.address.name.starts_with(prefix))
            members.emplace(listed.address.name.substr(prefix.size()), StoredMember::decode(listed.head.state));
    }
    return members;
}

/// One survey, for as long as `known` is current.
inline Sighting sight_group(const AnyPort& port, const std::string& name, std::optional<StoredGroup> known,
                            const Call& call) {
    if (!known) known = load_group(port, name, call);
    const SurveyHeads survey{{{port.ns, Space::partition, name}, {port.ns, Space::member, name}, schedule_shelf(port)}};
    const SurveyHeads::Result found = port.perform(survey, call);
    Sighting seen{.view = {std::move(*known)}, .now = port.now(call, found.now)};
    seen.has_schedules = !found.shelves.at(2).empty();
    const std::string prefix = seen.view.group.own(Space::partition, "").name;
    std::map<std::string_view, std::string_view> states;
    for (const ListedHead& listed : found.shelves.at(0)) {
        if (listed.address.name.starts_with(prefix)) states.emplace(listed.address.name, listed.head.state);
    }
    if (states.size() == seen.view.group.partitions) {
        for (const auto& [unused, state] : states) seen.view.partitions.push_back(StoredPartition::decode(state));
        seen.members = members_among(found.shelves.at(1), seen.view.group);
    } else {
        seen.view = load_group_view(port, name, call);
        seen.members = load_members(port, seen.view.group, call);
    }
    return seen;
}

}  // namespace weir::detail
