#pragma once

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/consumers/detail/walks.hpp>
#include <weir/consumers/detail/work.hpp>

namespace weir::detail {

/// Reads one page of a change stream for a cohort. A shard opens once its parent's end is checkpointed.
class ShardSource {
public:
    ShardSource(const AnyPort& heads, const StoredGroup& group, const std::vector<StoredPartition>& partitions,
                const Cohort& cohort)
        : heads_{heads}, group_{group}, partitions_{partitions}, cohort_{cohort}, call_{heads.call()} {}

    /// `turn` picks the shard to begin with, so that a busy one starves no other.
    WorkPage read(std::int64_t limit, std::size_t turn) {
        const std::optional<StreamDescription> stream = find_change_stream(heads_, *group_.change_stream, call_);
        const std::vector<ShardInfo> shards = stream ? stream->shards : std::vector<ShardInfo>{};
        note_shards(shards, stream);
        const auto found = stream ? load_shard_heads(heads_, *stream, call_) : std::map<std::string, Head>{};
        for (const ShardInfo* shard : open_shards(shards, turn)) {
            const auto head = found.find(shard->id);
            const std::int64_t room = limit - static_cast<std::int64_t>(page_.deliveries.size());
            if (room <= 0 || bytes_ >= heads_.limits().page_bytes || head == found.end()) {
                page_.caught_up = false;
            } else {
                read_one(*shard, head->second, room);
            }
        }
        for (const auto& [partition, unused] : cohort_) page_.items.push_back({WorkItem::Kind::end, partition});
        return std::move(page_);
    }

private:
    [[nodiscard]] WorkItem item(std::int64_t ordinal, std::int64_t seq) const {
        return {.partition = group_.partition_of_shard(ordinal), .key = {ordinal, seq}};
    }

    /// Accounts for new shards, and announces those that went before they were read to their end.
    void note_shards(const std::vector<ShardInfo>& shards, const std::optional<StreamDescription>& stream) {
        const auto listed = shards | ranges::views::transform(&ShardInfo::id) |
                            ranges::views::transform(shard_ordinal) | ranges::to<std::set<std::int64_t>>;
        const std::int64_t newest = listed.empty() ? -1 : *listed.rbegin();
        const Loss gone{.stream = group_.change_stream->table, .forgotten = true};
        for (const auto& [partition, at] : cohort_) {
            const ShardProgress& progress = at->shards;
            for (const auto& [ordinal, unused] : progress.reading) {
                if (!listed.contains(ordinal)) page_.add(item(ordinal, ShardProgress::finished), gone);
            }
            const auto stride = static_cast<std::int64_t>(group_.partitions);
            for (std::int64_t ordinal = progress.unseen; ordinal <= newest; ordinal += stride) {
                if (listed.contains(ordinal)) {
                    page_.items.push_back(item(ordinal, 0));
                } else {
                    page_.add(item(ordinal, ShardProgress::finished), gone);
                }
            }
            if (!page_.losses.empty()) page_.caught_up = false;  // their children come next
            if (progress.sealed || (stream && stream->enabled)) continue;
            // With the description went the count of its shards, so any partition may have missed one.
            if (!stream) page_.add({.partition = partition, .key = {-1, 0}}, gone);
            page_.items.push_back({WorkItem::Kind::seal, partition});
        }
    }

    [[nodiscard]] bool is_done(std::int64_t ordinal) const {
        const StoredPartition& stored = partitions_[group_.partition_of_shard(ordinal)];
        return stored.checkpoint.shards.after(ordinal) == ShardProgress::finished && !stored.parked.contains(ordinal);
    }

    [[nodiscard]] std::vector<const ShardInfo*> open_shards(const std::vector<ShardInfo>& shards,
                                                            std::size_t turn) const {
        std::vector<const ShardInfo*> open;
        for (const ShardInfo& shard : shards) {
            const std::int64_t ordinal = shard_ordinal(shard.id);
            const auto at = cohort_.find(group_.partition_of_shard(ordinal));
            if (at == cohort_.end() || at->second->shards.after(ordinal) == ShardProgress::finished) continue;
            if (shard.parent.empty() || is_done(shard_ordinal(shard.parent))) open.push_back(&shard);
        }
        if (open.empty()) return open;
        std::rotate(open.begin(), open.begin() + static_cast<std::ptrdiff_t>(turn % open.size()), open.end());
        // A partition counts the attempts of one entry, so two failing shards must not take turns.
        std::partition(open.begin(), open.end(), [&](const ShardInfo* shard) {
            const std::int64_t ordinal = shard_ordinal(shard->id);
            const Trouble& trouble = partitions_[group_.partition_of_shard(ordinal)].trouble;
            return trouble.attempts > 0 && trouble.entry.lane == ordinal;
        });
        return open;
    }

    void read_one(const ShardInfo& shard, const Head& head, std::int64_t room) {
        const std::int64_t ordinal = shard_ordinal(shard.id);
        std::int64_t after = cohort_.at(group_.partition_of_shard(ordinal))->shards.after(ordinal);
        if (after != head.seq) {
            auto found = find_owned_shard(heads_, *group_.change_stream, shard.id, after + 1,
                                          heads_.page(room, heads_.limits().page_bytes - bytes_), call_);
            if (!found) throw Error{Errc::conflict, "a shard was removed while it was read"};
            for (const StoredEntry& entry : found->entries) bytes_ += entry.content.size();
            ShardPage read = to_shard_page(std::move(*found), shard.id, after, true);
            if (read.loss) page_.add(item(ordinal, read.loss->last_seq), *read.loss);
            for (ChangeRecord& record : read.records) {
                WorkItem entry = item(ordinal, record.seq);
                entry.address = shard_address(shard.id);
                page_.add(std::move(entry), to_delivery(std::move(record)));
            }
            after = read.after;
            if (after < read.head_seq) page_.caught_up = false;
        }
        if (!shard.last_seq || after < *shard.last_seq) return;
        page_.items.push_back(item(ordinal, ShardProgress::finished));
        page_.caught_up = false;  // its children come next
    }

    const AnyPort& heads_;
    const StoredGroup& group_;
    const std::vector<StoredPartition>& partitions_;
    const Cohort& cohort_;
    Call call_;
    WorkPage page_;
    std::size_t bytes_ = 0;
};

}  // namespace weir::detail
