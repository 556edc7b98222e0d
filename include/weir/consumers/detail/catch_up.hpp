#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <weir/consumers/detail/feed_source.hpp>
#include <weir/consumers/detail/progress.hpp>

namespace weir::detail {

/// Says, each time that it is asked, whether a group has handled all that was committed up to a fixed point.
/// Checkpoints alone cannot tell: a member stores no move over commits that hold nothing for it.
class CatchUp {
public:
    /// Up to now.
    CatchUp(const AnyPort& port, const StoredGroup& group) : port_{port}, change_stream_{group.change_stream} {
        const Call call = port.call();
        if (!change_stream_) {
            require_numbering(port);
            version_ = number_all(port, call).version;
        } else if (const std::optional<StreamDescription> stream = find_change_stream(port, *change_stream_, call)) {
            const auto heads = load_shard_heads(port, *stream, call);
            for (const ShardInfo& shard : stream->shards) {
                const auto head = heads.find(shard.id);
                if (head != heads.end()) shard_ends_[shard_ordinal(shard.id)] = head->second.seq;
            }
        }
    }

    /// Up to a version of the feed.
    CatchUp(const AnyPort& port, std::int64_t version) : port_{port}, version_{version} {}

    [[nodiscard]] std::int64_t version() const { return version_; }

    /// The partition that stood before removed entries at the last look, if one did.
    [[nodiscard]] std::optional<std::size_t> at_loss() const {
        return obstacle_ && obstacle_->is_loss ? std::optional{obstacle_->partition} : std::nullopt;
    }

    Look look(const GroupView& view) {
        require(view.group.change_stream == change_stream_, "the group was replaced by another");
        const auto retries = [](const StoredPartition& stored) { return stored.replays > 0; };
        if (std::any_of(view.partitions.begin(), view.partitions.end(), retries)) return Look::nothing;
        if (change_stream_) return has_read_shards(view) ? Look::found : Look::nothing;
        if (!view.group.is_same(group_)) {
            group_ = view.group;
            cleared_.reset();
            obstacle_.reset();
        }
        const Look read = search_feed(view);
        return read == Look::found && has_parked_earlier(view) ? Look::nothing : read;
    }

private:
    /// A partition that has something to handle, for as long as its checkpoint stays where it is.
    struct Obstacle {
        std::size_t partition = 0;
        Position checkpoint{};
        bool is_loss = false;
    };

    /// Reads on from the checkpoints as a member would, up to the first thing that a member would act on.
    Look search_feed(const GroupView& view) {
        constexpr int pages_max = 100;
        constexpr std::int64_t page_entries = 100;
        if (obstacle_ && view.partitions[obstacle_->partition].checkpoint.feed == obstacle_->checkpoint) {
            const std::optional<GroupError>& error = view.partitions[obstacle_->partition].last_error;
            const bool may_be_gone = !obstacle_->is_loss && error && error->code == Errc::trimmed;
            if (!may_be_gone) return Look::nothing;
        }
        obstacle_.reset();
        Cohort cohort;
        Position from = view.partitions.front().checkpoint.feed;
        for (std::size_t at = 0; at < view.partitions.size(); ++at) {
            const Checkpoint& checkpoint = view.partitions[at].checkpoint;
            cohort.emplace(at, &checkpoint);
            if (feed_order(checkpoint.feed) < feed_order(from)) from = checkpoint.feed;
        }
        if (!cleared_ || feed_order(*cleared_) < feed_order(from)) cleared_ = from;
        const auto limit = std::min(page_entries, static_cast<std::int64_t>(port_.limits().page_entries));
        for (int pages = 0; pages < pages_max && !is_cleared(); ++pages) {
            for (const WorkItem& item : read_feed_work(port_, view.group, cohort, *cleared_, limit, version_).items) {
                const bool is_loss = item.kind == WorkItem::Kind::loss;
                if (is_loss || item.kind == WorkItem::Kind::entry) {
                    obstacle_ = Obstacle{item.partition, cohort.at(item.partition)->feed, is_loss};
                    return Look::nothing;
                }
                if (item.kind == WorkItem::Kind::end) cleared_ = item.after;
            }
        }
        return is_cleared() ? Look::found : Look::look_again;
    }

    [[nodiscard]] bool is_cleared() const {
        return cleared_ && cleared_->version - (cleared_->complete ? 0 : 1) >= version_;
    }

    [[nodiscard]] bool has_parked_earlier(const GroupView& view) const {
        for (std::size_t at = 0; at < view.partitions.size(); ++at) {
            for (const auto& [lane, unused] : view.partitions[at].parked) {
                const Address address = view.group.failure(failure_id(at, {lane, 0}, OnFailure::park));
                const std::optional<Head> head = port_.head(address, port_.call());
                if (!head || StoredFailure::decode(head->state).version <= version_) return true;
            }
        }
        return false;
    }

    [[nodiscard]] bool has_read_shards(const GroupView& view) const {
        return std::all_of(shard_ends_.begin(), shard_ends_.end(), [&](const auto& end) {
            const StoredPartition& stored = view.partitions[view.group.partition_of_shard(end.first)];
            const auto parked = stored.parked.find(end.first);
            return stored.checkpoint.shards.after(end.first) >= end.second &&
                   (parked == stored.parked.end() || parked->second.first > end.second);
        });
    }

    const AnyPort& port_;
    std::optional<StreamId> change_stream_;
    std::int64_t version_ = 0;
    std::map<std::int64_t, std::int64_t> shard_ends_;  // by ordinal
    StoredGroup group_;                                // as the next two know it
    std::optional<Position> cleared_;                  // nothing before it is left to handle
    std::optional<Obstacle> obstacle_;
};

}  // namespace weir::detail
