#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/consumers/detail/catch_up.hpp>
#include <weir/consumers/detail/pause.hpp>
#include <weir/consumers/detail/refilter.hpp>

namespace weir::detail {

inline void create_rebuild(const AnyPort& port, std::string_view live_name, std::string_view name,
                           const std::optional<FeedFilter>& filter) {
    require(live_name != name, "a rebuild needs a name of its own");
    for (const Call call = port.call();; require_time(call)) {
        const std::optional<StoredGroup> existing = find_group(port, name, call);
        const std::optional<StoredGroup> live = find_group(port, live_name, call);
        if (existing) {
            const bool is_ours = existing->past.rebuilds == live_name ||
                                 port.head(retired_group_address(live_name), call).value_or(Head{}).state == name;
            if (is_ours && (!filter || is_same_filter(existing->filter, canonical_filter(*filter)))) return;
            throw Error{
                Errc::already_exists,
                fmt::format(
                    "the consumer group '{}' exists, and is not this rebuild: give the new group a name that is free",
                    existing->name),
                {{"group", existing->name}}};
        }
        if (!live) throw no_group(live_name);
        require(!live->change_stream, "a change stream keeps too little to rebuild from: rewind its group instead");
        require(live->past.rebuilds.empty(), "the live group is itself a rebuild that has yet to take over");
        StoredGroup group =
            define_group(name, {.filter = filter.value_or(live->filter), .partitions = live->partitions});
        group.past = {.revision = 1, .rebuilds = live->name};
        // With no horizon, every removal that there ever was is a loss.
        const Checkpoint start{{.site = site_of(numbered_so_far(port, call))}};
        if (replace_group(port, nullptr, &group, std::vector<Checkpoint>(group.partitions, start), call)) return;
    }
}

/// Puts a rebuilt group in the place of the live one, so that each entry is new to exactly one of them. The rebuilt one
/// pauses first. The live one then passes all that it has seen, and pauses too. Its checkpoints are the boundary.
class Takeover {
public:
    Takeover(const AnyPort& port, std::string_view name)
        : port_{port}, name_{name}, building_{port, load_group(port, name, port.call())} {}

    Look look() {
        const GroupView next = load_group_view(port_, name_, port_.call());
        const std::string& live_name = next.group.past.rebuilds;
        if (live_name.empty()) {
            require(has_taken_over(), "the group is no rebuild, so there is nothing for it to take over");
            return Look::found;
        }
        const std::optional<GroupView> live = find_group_view(port_, live_name, port_.call());
        if (!live) {
            // Another caller may have just done this very takeover.
            if (!load_group(port_, name_, port_.call()).is_same(next.group)) return Look::look_again;
            require_not_retired(port_, live_name, port_.call());
        }
        require_no_failures(next);
        if (live) require_no_failures(*live);
        if (const Look built = progress_of(building_, next); built != Look::found) return built;
        if (!next_pause_.brings_to_rest(next)) return Look::nothing;
        if (live) {
            require(!live->group.change_stream && live->group.partitions == next.group.partitions,
                    "the live group was replaced by another");
            const std::int64_t furthest = furthest_version(next);
            if (!closing_ || closing_->version() != furthest) closing_.emplace(port_, furthest);
            if (const Look closed = progress_of(*closing_, *live); closed != Look::found) {
                live_pause_.lift();
                return closed;
            }
            if (!live_pause_.brings_to_rest(*live)) return Look::nothing;
        }
        if (!swap(next, live)) return Look::look_again;
        next_pause_.lift();
        sweep_group(port_, live_name);
        return Look::found;
    }

private:
    [[nodiscard]] bool has_taken_over() const {
        bool found = false;
        for_each_head(port_, retired_group_address(""), port_.call(),
                      [&](const ListedHead& retired) { found = found || retired.head.state == name_; });
        return found;
    }

    /// The live group's failures would go with it, and the new one's are holes in the projection.
    static void require_no_failures(const GroupView& view) {
        for (const StoredPartition& stored : view.partitions) {
            if (!stored.stopped && stored.parked.empty() && stored.dead_letters == 0) continue;
            throw Error{Errc::callback_failed,
                        "a takeover needs both groups without failures: retry or discard them first",
                        {{"group", view.group.name}}};
        }
    }

    static Look progress_of(CatchUp& catch_up, const GroupView& view) {
        const Look seen = catch_up.look(view);
        if (const std::optional<std::size_t> at = catch_up.at_loss()) {
            const std::optional<GroupError>& error = view.partitions[*at].last_error;
            if (error && error->code == Errc::trimmed) {
                throw Error{Errc::trimmed, error->message, {{"group", view.group.name}}};
            }
        }
        return seen;
    }

    static std::int64_t furthest_version(const GroupView& view) {
        std::int64_t version = 0;
        for (const StoredPartition& at : view.partitions) version = std::max(version, at.checkpoint.feed.version);
        return version;
    }

    static bool is_as_seen(const Draft& draft, const GroupView& view) {
        if (!is_unchanged(draft, view.group)) return false;
        for (std::size_t at = 0; at < view.partitions.size(); ++at) {
            const Slot& slot = draft.at(view.group.partition(at));
            if (StoredPartition::decode(slot.head.state).token != view.partitions[at].token) return false;
        }
        return true;
    }

    /// False if a member has written to either group since it was read.
    [[nodiscard]] bool swap(const GroupView& next, const std::optional<GroupView>& live) const {
        StoredGroup after = next.group;
        after.past.rebuilds.clear();
        const GroupView& boundary = live ? *live : next;
        for (std::size_t at = 0; at < after.partitions; ++at) {
            after.past.note_reached(at, boundary.partitions[at].checkpoint);
            if (const Checkpoint* earlier = boundary.group.past.reached_in(at)) after.past.note_reached(at, *earlier);
        }
        std::vector<Lock> retired;
        if (live) {
            retired = group_locks(live->group);
            retired.push_back({hold_address(Holder::group, live->group.name)});
        }
        bool swapped = false;
        Plan plan{.name = "take_over", .locks = group_locks(next.group), .solo = true};
        plan.locks.insert(plan.locks.end(), retired.begin(), retired.end());
        const Address successor = retired_group_address(next.group.past.rebuilds);
        plan.locks.push_back({successor});
        plan.decide = [&](Draft& draft) {
            swapped = !draft.at(successor).exists && is_as_seen(draft, next) && (!live || is_as_seen(draft, *live));
            if (!swapped) return;
            draft.set_state(successor, name_);
            for (const Lock& gone : retired) draft.remove(gone.address);
            stage_revision(draft, after);
        };
        port_.commit(plan, port_.call());
        return swapped;
    }

    const AnyPort& port_;
    std::string name_;
    CatchUp building_;
    std::optional<CatchUp> closing_;
    Pause next_pause_{port_};
    Pause live_pause_{port_};
};

}  // namespace weir::detail
