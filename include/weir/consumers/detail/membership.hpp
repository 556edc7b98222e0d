#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/formats.hpp>
#include <weir/consumers/detail/rebalance.hpp>
#include <weir/consumers/detail/sighting.hpp>
#include <weir/consumers/detail/walks.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail {

inline Error lost_partition(const std::string& group) {
    return Error{Errc::lease_lost, "the partition was taken over, rewound or removed", {{"group", group}}};
}

/// A member's write to partitions that it holds. All of it is refused with `lease_lost` if it has lost one of them.
struct FencedWrite {
    std::set<std::size_t> partitions{};
    std::function<void(Draft&, std::size_t, StoredPartition&)> change{};
    std::vector<Lock> more_locks{};
};

using PartitionStates = std::map<std::size_t, StoredPartition>;

/// One member's standing in its group: what it holds, and the only way in which it writes there.
class Membership {
public:
    struct Held {
        Checkpoint at{};       ///< Ahead of the stored one only over what held nothing for this partition.
        bool blocked = false;  ///< It has come to an entry whose next attempt is not due.
    };

    /// One write of the member's standing. The plan refers to the rest, so it must stay where it is.
    struct Standing {
        Rebalance wanted{};
        Plan plan{};
        PartitionStates written{};
        Timestamp renewed_at{};
        StoredGroup group{};  ///< A change of the definition frees all partitions, so whoever takes one learns of it.
    };

    Membership(const AnyPort& port, std::string group, const ConsumerOptions& options)
        : port_{port}, options_{options}, view_{{.name = std::move(group)}} {}

    [[nodiscard]] const StoredGroup& group() const { return view_.group; }
    [[nodiscard]] Address address() const { return group().member(id_); }
    [[nodiscard]] Timestamp renew_at() const { return renew_at_; }
    /// Every partition as it was last seen. Those that are held are current.
    [[nodiscard]] const std::vector<StoredPartition>& partitions() const { return view_.partitions; }
    [[nodiscard]] std::map<std::size_t, Held>& held() { return held_; }
    [[nodiscard]] LandingTimer& landing() { return landing_; }

    /// The engine's clock, without a round trip. It only schedules: what expires is judged under a lock.
    [[nodiscard]] Timestamp now() const {
        if (port_.core->clock) return call_user("the clock", port_.core->clock);
        return synced_time_ + std::chrono::floor<Duration>(SteadyClock::now() - synced_at_);
    }

    [[nodiscard]] bool renewal_due() const { return now() >= renew_at_; }
    [[nodiscard]] Timestamp next_duty() const { return std::min(renew_at_, survey_at_); }

    /// How much of the time from one such duty to the next has passed.
    [[nodiscard]] double share_to_survey() const { return share_passed(survey_at_, options_.poll_interval); }
    [[nodiscard]] double share_to_renewal() const { return share_passed(renew_at_, options_.lease / 3); }

    /// Whether what it has in memory may be trusted until its next survey.
    [[nodiscard]] bool is_current() const { return !stale_; }
    void doubt() { stale_ = true; }
    [[nodiscard]] const ChangeMark& surveyed() const { return surveyed_; }

    /// When it is time, looks at the group, and joins, renews, takes and releases as need be.
    void tend() {
        if (!stale_ && now() < next_duty()) return;
        const Call call = port_.call();
        surveyed_.reset();
        Sighting seen = sight_group(port_, group().name, known_group(), call);
        adopt(std::move(seen.view));
        members_ = std::move(seen.members);
        landing_.note_flag(seen.has_schedules);
        synchronise(seen.now);
        const Rebalance plan = plan_rebalance(partitions(), members_, id_, synced_time_);
        if (!plan.is_settled() || !members_.contains(id_) || renewal_due()) rebalance(plan, true);
        stale_ = false;
    }

    /// Takes the group's heads from a survey of many. False if the member must look for itself.
    bool review(const std::vector<ListedHead>& partition_heads, const std::vector<ListedHead>& member_heads) {
        // A shard of ours may wait for its parent, in another member's partition.
        const auto unfinished_shards = [](const StoredPartition& partition) {
            std::vector<std::int64_t> ordinals{partition.checkpoint.shards.unseen};
            for (const auto& [ordinal, unused] : partition.checkpoint.shards.reading) ordinals.push_back(ordinal);
            for (const auto& [ordinal, unused] : partition.parked) ordinals.push_back(ordinal);
            return ordinals;
        };
        const std::string prefix = group().member("").name;
        std::size_t found = 0;
        for (const ListedHead& listed : partition_heads) {
            if (!listed.address.name.starts_with(prefix)) continue;
            const auto at = static_cast<std::size_t>(std::atoll(&listed.address.name[prefix.size()]));
            if (at >= partitions().size()) return false;
            StoredPartition stored = StoredPartition::decode(listed.head.state);
            const bool is_ours = held_.contains(at) || stored.owner == id_;
            if (stored.stopped || (is_ours && listed.head.state != partitions()[at].encode())) return false;
            if (group().change_stream && unfinished_shards(stored) != unfinished_shards(partitions()[at])) return false;
            view_.partitions[at] = std::move(stored);
            ++found;
        }
        members_ = members_among(member_heads, group());
        return found == partitions().size();
    }

    /// The same for the descriptions of its table's change streams, which a split or a disable changes.
    bool review_catalog(const std::vector<ListedHead>& catalog) {
        const Address ours = catalog_address(group().change_stream.value_or(StreamId{}));
        std::string state;
        for (const ListedHead& listed : catalog) state += listed.address == ours ? listed.head.state : "";
        return std::exchange(catalog_, state) == state;
    }

    [[nodiscard]] bool has_replays() const {
        return std::any_of(held_.begin(), held_.end(), [&](auto& at) { return partitions()[at.first].replays > 0; });
    }

    /// Ends a survey of many. False if the member has partitions to take or release.
    bool stays_settled(const ChangeMark& mark, Timestamp time) {
        surveyed_ = mark;
        synchronise(time);
        return members_.contains(id_) && plan_rebalance(partitions(), members_, id_, time).is_settled();
    }

    /// Moves the partitions that had read up to version `after` on to `through`. The next renewal stores that.
    void pass(std::int64_t after, const Position& through) {
        for (auto& [partition, held] : held_) {
            const Position& at = held.at.feed;
            const StoredPartition& stored = partitions()[partition];
            const bool is_calm = !held.blocked && stored.careful == 0 && stored.trouble.attempts == 0;
            if (group().change_stream || !is_calm || !at.complete || at.version < after || at.site != through.site)
                continue;
            if (!group().past.is_behind(at)) continue;  // the stretch was judged by the current filter
            held.at.advance({at.site, through.version, through.stamp, true, 0, 0, at.horizon});
        }
    }

    /// Frees all its partitions for the others at once.
    void leave() {
        if (!joined_) return;
        stale_ = true;
        if (auto view = find_group_view(port_, group().name, port_.call(), known_group())) {
            adopt(std::move(*view));
            Rebalance plan;
            for (const auto& [at, unused] : held_) plan.release.insert(at);
            rebalance(plan, false);
        }
        joined_ = false;
    }

    /// After a failure, nothing in memory is trusted: a write may have landed or not.
    void forget() {
        held_.clear();
        stale_ = true;
    }

    /// Writes through `via`, which may be inside a transaction. `accept` the result once that has committed.
    [[nodiscard]] PartitionStates stage(const AnyPort& via, const FencedWrite& write, const Call& call) const {
        PartitionStates written;
        Plan plan{.name = "checkpoint", .locks = write.more_locks};
        for (const std::size_t at : write.partitions) plan.locks.push_back({group().partition(at)});
        plan.decide = [&](Draft& draft) {
            written.clear();
            for (const std::size_t at : write.partitions) {
                const Address address = group().partition(at);
                if (!draft.at(address).exists) throw lost_partition(group().name);
                StoredPartition& stored = written[at] = StoredPartition::decode(draft.at(address).head.state);
                if (!holds(at, stored)) throw lost_partition(group().name);
                ++stored.token;
                stored.checkpoint = held_.at(at).at;
                write.change(draft, at, stored);
                draft.set_state(address, stored.encode());
            }
        };
        via.commit(plan, call);
        return written;
    }

    void accept(PartitionStates written) {
        for (auto& [at, stored] : written) {
            if (stored.owner == id_) {
                held_[at].at = stored.checkpoint;
            } else {
                held_.erase(at);
            }
            view_.partitions[at] = std::move(stored);
        }
    }

    void commit(const FencedWrite& write) { accept(stage(port_, write, write_call(port_))); }

    /// Fills in the plan that renews the lease or gives it up, and takes and releases what is wanted.
    void plan_standing(Standing& standing, bool stay) {
        const Rebalance& wanted = standing.wanted;
        std::set<std::size_t> touched{wanted.take.begin(), wanted.take.end()};
        for (const auto& [at, held] : held_) {
            if (wanted.release.contains(at) || held.at != partitions()[at].checkpoint) touched.insert(at);
        }
        const Address definition = group_address(group().name);
        Plan& plan = standing.plan;
        plan = {.name = "rebalance", .ns = port_.ns, .locks = {{definition, LockMode::shared}, {group().member(id_)}}};
        for (const std::string& id : wanted.dead) plan.locks.push_back({group().member(id)});
        for (const std::size_t at : touched) plan.locks.push_back({group().partition(at)});
        plan.decide = [this, &standing, stay, definition, touched](Draft& draft) {
            const Slot& slot = draft.at(definition);
            if (slot.exists) standing.group = StoredGroup::decode(group().name, slot.head.state);
            if (!slot.exists || standing.group.generation != group().generation) throw lost_partition(group().name);
            standing.renewed_at = draft.now();
            update_members(draft, standing.wanted, stay);
            for (const std::size_t at : touched) standing.written[at] = update_partition(draft, standing.wanted, at);
        };
        joined_ = true;
    }

    void accept(Standing&& committed) {
        renew_at_ = committed.renewed_at + (options_.lease / 3);
        view_.group = std::move(committed.group);
        accept(std::move(committed.written));
    }

    /// A server ends a transaction that is idle past its call's deadline, so a paused member soon holds no lock.
    [[nodiscard]] Call write_call(const AnyPort& via) const {
        Call call = via.call();
        const Duration bound = std::max<Duration>(options_.lease / 2, std::chrono::seconds{1});
        if (!port_.core->traits.single_writer) call.deadline = std::min(call.deadline, deadline_after(bound));
        return call;
    }

private:
    /// The token rules out a second commit of the same work, also by this member after an unknown outcome.
    [[nodiscard]] bool holds(std::size_t at, const StoredPartition& stored) const {
        return stored.owner == id_ && stored.token == view_.partitions[at].token && held_.contains(at);
    }

    [[nodiscard]] std::optional<StoredGroup> known_group() const {
        return group().generation.empty() ? std::nullopt : std::optional{group()};
    }

    [[nodiscard]] double share_passed(Timestamp due, Duration period) const {
        const Duration left = due - now();
        return left <= Duration{0} ? 1 : 1 - (static_cast<double>(left.count()) / static_cast<double>(period.count()));
    }

    void synchronise(Timestamp time) {
        synced_time_ = time;
        synced_at_ = SteadyClock::now();
        survey_at_ = time + options_.poll_interval;
        landing_.note_survey(time);
    }

    void adopt(GroupView seen) {
        if (seen.group.generation != group().generation) held_.clear();
        for (std::size_t at = 0; at < seen.partitions.size(); ++at) {
            const StoredPartition& stored = seen.partitions[at];
            if (stored.owner != id_) {
                held_.erase(at);
            } else if (!held_.contains(at) || !holds(at, stored)) {
                // It may have taken it in a commit whose reply, with the group's definition, was lost.
                if (!held_.contains(at)) renew_at_ = {};
                held_[at] = {stored.checkpoint};
            }
        }
        view_ = std::move(seen);
    }

    void rebalance(const Rebalance& wanted, bool stay) {
        Standing standing{wanted};
        plan_standing(standing, stay);
        port_.commit(standing.plan, write_call(port_));
        accept(std::move(standing));
    }

    void update_members(Draft& draft, const Rebalance& wanted, bool stay) const {
        const StoredMember self{options_.name.empty() ? id_ : options_.name, draft.now() + options_.lease};
        if (stay) {
            draft.set_state(group().member(id_), self.encode());
        } else {
            draft.remove(group().member(id_));
        }
        for (const std::string& id : wanted.dead) {
            const Slot& slot = draft.at(group().member(id));
            if (slot.exists && StoredMember::decode(slot.head.state).expires_at <= draft.now()) {
                draft.remove(group().member(id));
            }
        }
    }

    StoredPartition update_partition(Draft& draft, const Rebalance& wanted, std::size_t at) const {
        const Address address = group().partition(at);
        StoredPartition stored = StoredPartition::decode(draft.at(address).head.state);
        const bool is_orphan = wanted.dead.contains(stored.owner) && !draft.at(group().member(stored.owner)).exists;
        if (holds(at, stored)) {
            stored.checkpoint = held_.at(at).at;
            if (wanted.release.contains(at)) stored.owner.clear();
        } else if (!held_.contains(at) && (stored.owner.empty() || is_orphan)) {
            // One of the entries that the last owner had in hand may be what killed it.
            if (is_orphan) stored.careful = std::max(stored.careful, stored.reach);
            stored.owner = id_;
            stored.reach = options_.batch_size;
        } else {
            return stored;
        }
        ++stored.token;
        draft.set_state(address, stored.encode());
        return stored;
    }

    const AnyPort& port_;
    const ConsumerOptions& options_;
    std::string id_ = to_hex(new_uuid().view());
    GroupView view_;
    std::map<std::size_t, Held> held_;
    std::map<std::string, StoredMember> members_;
    ChangeMark surveyed_;
    LandingTimer landing_;
    std::optional<std::string> catalog_;
    bool stale_ = true;
    bool joined_ = false;
    Timestamp renew_at_{};
    Timestamp survey_at_{};
    Timestamp synced_time_{};
    SteadyClock::time_point synced_at_{};
};

}  // namespace weir::detail
