#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/consumers/detail/claims.hpp>
#include <weir/feed/detail/filter.hpp>
#include <weir/retention/detail/settings.hpp>
#include <weir/storage/housekeeping.hpp>

namespace weir::detail {

/// What one reader has yet to read.
struct Claim {
    Hold hold{};
    std::optional<GroupClaim> group{};  ///< None for a replica, which wants everything.

    [[nodiscard]] std::string label() const { return std::string{hold_kind(hold.holder)} + ' ' + hold.name; }
    [[nodiscard]] bool reads_feed() const { return !group || !group->change_stream; }

    /// Whether the reader needs this row. Under a time limit, one whose entries are gone counts as too old.
    [[nodiscard]] bool holds(const AgedRun& run, Timestamp now) const {
        if (!reads_feed() || run.version <= hold.version) return false;
        if (group && !passes(group->past.filter_at(run.version, group->filter), run)) return false;
        return !hold.time_limit || (run.written_at && *run.written_at > now - *hold.time_limit);
    }
};

/// Replicas, then groups, each by name. A hold with a time limit of 0 holds nothing, and is left out.
template <class Backend>
std::vector<Claim> read_claims(const Port<Backend>& port, const Call& call) {
    std::vector<Claim> claims;
    std::map<std::string, std::optional<Duration>> group_limits;
    std::map<std::string, std::optional<Timestamp>> contacts;  // they sort before the replicas
    for (const ListedHead& listed : list_space(port, Space::hold, call)) {
        if (listed.address == replica_contact_address(listed.address.name)) {
            contacts[listed.address.name] = LastTime::of(listed.head.state);
            continue;
        }
        const StoredHold stored = StoredHold::unpack(listed.head.state);
        if (listed.address.kind == hold_kind(Holder::group)) {
            group_limits[listed.address.name] = stored.time_limit;
        } else {
            claims.push_back({{Holder::replica, listed.address.name, stored.time_limit, stored.version, 0,
                               stored.acknowledged_at, contacts[listed.address.name]}});
        }
    }
    for (GroupClaim& group : list_group_claims(port.erased(), call)) {
        Hold hold{Holder::group, group.name, group_limits[group.name], group.change_stream ? 0 : group.version};
        claims.push_back({std::move(hold), std::move(group)});
    }
    std::erase_if(claims, [](const Claim& claim) { return claim.hold.time_limit == Duration{0}; });
    return claims;
}

inline std::int64_t records_behind(const AnyPort& port, const GroupClaim& group, const Call& call) {
    const auto stream = group.change_stream ? find_change_stream(port, *group.change_stream, call) : std::nullopt;
    if (!stream) return 0;
    std::int64_t behind = 0;
    for (const ShardInfo& shard : stream->shards) {
        const std::optional<std::int64_t> needed = group.first_needed(stream->id, shard.id);
        if (!needed) continue;
        const Head head = port.head(shard_address(shard.id), call).value_or(Head{});
        behind += std::max<std::int64_t>(head.seq - std::max(*needed, head.floor) + 1, 0);
    }
    return behind;
}

template <class Backend>
std::vector<Hold> list_holds(const Port<Backend>& port) {
    const Call call = port.call();
    std::vector<Claim> claims = read_claims(port, call);
    const std::int64_t newest = number_all(port, call).version;
    std::vector<Hold> holds;
    for (Claim& claim : claims) {
        claim.hold.behind = claim.reads_feed() ? std::max<std::int64_t>(newest - claim.hold.version, 0)
                                               : records_behind(port.erased(), *claim.group, call);
        holds.push_back(std::move(claim.hold));
    }
    return holds;
}

/// Sets a hold's time limit. False when there is no such replica or group.
template <class Backend>
bool limit_hold(const Port<Backend>& port, Holder holder, std::string_view name, std::optional<Duration> limit) {
    validate_age(limit, "a hold's time limit");
    const Address address = hold_address(holder, name);
    const Address reader = holder == Holder::group ? group_address(name) : address;
    bool found = false;
    Plan plan{.name = "limit_hold", .locks = {{address}, {reader, LockMode::shared}}};
    plan.decide = [&](Draft& draft) {
        found = draft.at(reader).exists;
        if (!found) return;
        const Slot& slot = draft.at(address);
        StoredHold hold = slot.exists ? StoredHold::unpack(slot.head.state) : StoredHold{};
        hold.time_limit = limit;
        draft.set_state(address, hold.pack());
    };
    port.commit(plan);
    return found;
}

}  // namespace weir::detail
