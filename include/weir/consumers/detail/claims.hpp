#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/consumers/detail/loads.hpp>
#include <weir/feed/detail/filter.hpp>

namespace weir::detail {

/// What a consumer group has yet to read, with its parked streams and dead letters.
struct GroupClaim {
    std::string name{};
    FeedFilter filter{};                      ///< For a group that reads the feed.
    std::optional<StreamId> change_stream{};  ///< Set for a group that reads a table's changes, and so not the feed.
    std::int64_t version = seq_max;           ///< It needs nothing of the feed up to and including this version.
    std::vector<ShardProgress> progress{};    ///< By partition.
    std::map<std::int64_t, std::int64_t> set_aside{};  ///< By a shard's ordinal, the lowest number that failed.
    GroupPast past{};

    /// Whether its filter, or an earlier one that still judges entries, takes the changes of tables' items.
    [[nodiscard]] bool takes_items() const {
        const auto still_takes = [&](const EarlierFilter& earlier) {
            return earlier.through > version && passes_types(earlier.filter, ChangeType::item);
        };
        return passes_types(filter, ChangeType::item) ||
               std::any_of(past.filters.begin(), past.filters.end(), still_takes);
    }

    /// The first number of a shard that the group still needs, if it needs any.
    [[nodiscard]] std::optional<std::int64_t> first_needed(const StreamId& stream, std::string_view shard) const {
        if (change_stream != stream) return std::nullopt;
        const std::int64_t ordinal = shard_ordinal(shard);
        std::int64_t after = progress[static_cast<std::size_t>(ordinal) % progress.size()].after(ordinal);
        if (const auto failed = set_aside.find(ordinal); failed != set_aside.end()) {
            after = std::min(after, failed->second - 1);
        }
        if (after == ShardProgress::finished) return std::nullopt;
        return after + 1;
    }
};

/// Checkpoints are read before failures, because an entry passes from the one to the other in one transaction.
inline GroupClaim claim_of(const AnyPort& heads, const GroupView& view, const Call& call) {
    GroupClaim claim{view.group.name, view.group.filter, view.group.change_stream};
    claim.past = view.group.past;
    for (const StoredPartition& partition : view.partitions) {
        const Position& at = partition.checkpoint.feed;
        claim.progress.push_back(partition.checkpoint.shards);
        if (!claim.change_stream) claim.version = std::min(claim.version, at.version - (at.complete ? 0 : 1));
    }
    for_each_head(heads, view.group.failure(""), call, [&](const ListedHead& listed) {
        const StoredFailure failure = StoredFailure::decode(listed.head.state);
        if (claim.change_stream) {
            std::int64_t& lowest = claim.set_aside.try_emplace(failure.entry.lane, seq_max).first->second;
            lowest = std::min(lowest, failure.entry.seq);
        } else {
            claim.version = std::min(claim.version, failure.version - 1);
        }
    });
    return claim;
}

/// The claim of every group of the namespace, by name. A Port converts to the first argument.
inline std::vector<GroupClaim> list_group_claims(const AnyPort& heads, const Call& call) {
    std::vector<GroupClaim> claims;
    for (const std::string& name : list_group_names(heads, call)) {
        if (const auto view = find_group_view(heads, name, call)) claims.push_back(claim_of(heads, *view, call));
    }
    return claims;
}

}  // namespace weir::detail
