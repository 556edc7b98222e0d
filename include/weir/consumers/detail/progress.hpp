#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/consumers/detail/walks.hpp>

namespace weir::detail {

/// The rows of the feed that one count of the lag reads.
inline constexpr std::int64_t lag_runs_max = 100'000;

inline void note_unread(GroupStatus& status, const AnyPort& heads, const Address& address, std::int64_t seq,
                        const Call& call) {
    const auto found = heads.read({.address = address, .from_seq = seq, .page = heads.page(1)}, call).entries;
    if (found.empty()) return;
    status.oldest_unread = std::min(status.oldest_unread.value_or(Timestamp::max()), found.front().header.created_at);
}

inline void count_feed_lag(GroupStatus& status, const AnyPort& port, const GroupView& view, const Call& call) {
    Position from = view.partitions.front().checkpoint.feed;
    for (const StoredPartition& at : view.partitions) {
        if (feed_order(at.checkpoint.feed) < feed_order(from)) from = at.checkpoint.feed;
    }
    std::int64_t runs = 0;
    for_each_run(port, from, number_all(port, call).version, call, [&](const FeedRun& run) {
        status.lag_capped = ++runs > lag_runs_max;
        if (status.lag_capped || run.address.space == Space::forgotten ||
            !passes(view.group.filter_at(run.version), run)) {
            return !status.lag_capped;
        }
        const std::size_t at = partition_of(owner_name(run.address), view.group.partitions);
        const std::int64_t passed = std::max(passed_in(run, view.partitions[at].checkpoint.feed), run.head.floor - 1);
        if (passed >= run.range.last) return true;
        status.partitions[at].lag += run.range.last - passed;
        if (!status.oldest_unread) note_unread(status, port, run.address, passed + 1, call);
        return true;
    });
}

inline void count_shard_lag(GroupStatus& status, const AnyPort& heads, const GroupView& view, const Call& call) {
    const std::optional<StreamDescription> stream = find_change_stream(heads, *view.group.change_stream, call);
    if (!stream) return;
    const auto found = load_shard_heads(heads, *stream, call);
    for (const ShardInfo& shard : stream->shards) {
        const auto head = found.find(shard.id);
        if (head == found.end()) continue;
        const std::int64_t ordinal = shard_ordinal(shard.id);
        const std::size_t at = view.group.partition_of_shard(ordinal);
        const std::int64_t passed =
            std::max(view.partitions[at].checkpoint.shards.after(ordinal), head->second.floor - 1);
        if (passed >= head->second.seq) continue;
        status.partitions[at].lag += head->second.seq - passed;
        note_unread(status, heads, shard_address(shard.id), passed + 1, call);
    }
}

inline GroupStatus group_status(const AnyPort& port, std::string_view name) {
    const Call call = port.call();
    const GroupView view = load_group_view(port, name, call);
    GroupStatus status{view.group.name, view.group.filter, view.group.change_stream};
    if (!view.group.past.rebuilds.empty()) status.rebuilds = view.group.past.rebuilds;
    auto members = load_members(port, view.group, call);
    const Timestamp now = port.now(call);
    std::erase_if(members, [&](const auto& member) { return member.second.expires_at <= now; });
    for (const auto& [id, member] : members) status.members.push_back(member.name);
    std::sort(status.members.begin(), status.members.end());
    for (const StoredPartition& stored : view.partitions) {
        PartitionStatus& partition = status.partitions.emplace_back();
        partition.attempts = stored.trouble.attempts;
        if (const auto owner = members.find(stored.owner); owner != members.end())
            partition.member = owner->second.name;
        status.stopped = status.stopped || stored.stopped;
        status.parked += static_cast<std::int64_t>(stored.parked.size());
        status.dead_letters += stored.dead_letters;
        if (stored.last_error && (!status.last_error || status.last_error->at < stored.last_error->at)) {
            status.last_error = stored.last_error;
        }
    }
    if (view.group.change_stream) {
        count_shard_lag(status, port, view, call);
    } else {
        count_feed_lag(status, port, view, call);
    }
    for (const PartitionStatus& partition : status.partitions) status.lag += partition.lag;
    return status;
}

/// No wake-up is promised for a checkpoint in another process.
inline WaitOptions for_checkpoints(WaitOptions wait) {
    wait.poll_interval = std::min<Duration>(wait.poll_interval, std::chrono::milliseconds{20});
    return wait;
}

/// An entry that has no version yet would look like one that the group has passed.
inline void require_numbering(const AnyPort& port) {
    require(port.core->traits.single_writer || !port.core->traits.read_only,
            "wait_for, like any wait for a group, needs an engine that may number the feed: not a read-only one");
}

/// Says, each time that it is asked, whether a group has handled one entry.
class EntryWatch {
public:
    EntryWatch(const AnyPort& port, std::string_view group, std::string_view stream, std::int64_t seq)
        : port_{port}, group_{load_group(port, group, port.call())}, seq_{seq} {
        address_ = checked_stream(stream);
        require(seq >= 1, "seq must be at least 1");
        if (group_.change_stream) {
            address_ = shard_address(stream);
            if (!find_owned_shard(port, *group_.change_stream, stream, 1, {}, port.call())) throw no_shard();
            lane_ = shard_ordinal(stream);
            partition_ = group_.partition_of_shard(*lane_);
        } else {
            require_numbering(port);
            require(passes(group_.filter, FeedRun{.address = address_}), "the group's filter leaves that stream out");
            partition_ = partition_of(stream, group_.partitions);
        }
    }

    [[nodiscard]] bool is_handled() {
        const Call call = port_.call();
        if (!written_) {
            const std::optional<Head> head = port_.head(address_, call);
            if (!head || head->seq < seq_) return false;
            if (!lane_) lane_ = head->id;
            written_ = true;
        }
        const std::optional<Head> head = port_.head(group_.partition(partition_), call);
        if (!head) {
            group_ = load_group(port_, group_.name, call);
            require(partition_ < group_.partitions, "the group was replaced by another");
            return false;
        }
        const StoredPartition stored = StoredPartition::decode(head->state);
        if (!has_passed(stored.checkpoint, call)) return false;
        const auto parked = stored.parked.find(*lane_);
        if (parked != stored.parked.end() && parked->second.first <= seq_) return false;
        const std::string letter = failure_id(partition_, {*lane_, seq_}, OnFailure::dead_letter);
        return stored.dead_letters == 0 || !port_.head(group_.failure(letter), call);
    }

private:
    /// Nothing indexes the feed by entry, so it is searched from the checkpoint, once. What is not there lies behind.
    bool has_passed(const Checkpoint& checkpoint, const Call& call) {
        if (group_.change_stream) return checkpoint.shards.after(*lane_) >= seq_;
        if (!run_) {
            for_each_run(port_, checkpoint.feed, number_all(port_, call).version, call, [&](const FeedRun& run) {
                if (run.head.id != *lane_) return true;
                if (run.range.first <= seq_ && seq_ <= run.range.last) run_ = run;
                return run.range.last < seq_;
            });
        }
        return !run_ || passed_in(*run_, checkpoint.feed) >= seq_;
    }

    const AnyPort& port_;
    StoredGroup group_;
    Address address_;
    std::int64_t seq_;
    std::size_t partition_ = 0;
    std::optional<std::int64_t> lane_;
    bool written_ = false;
    std::optional<FeedRun> run_;
};

}  // namespace weir::detail
