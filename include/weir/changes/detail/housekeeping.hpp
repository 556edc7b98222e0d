#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/erasure/detail/item_entries.hpp>

// Bounded rounds for retention and erasure. Each commits by itself, and can be repeated after any failure.

namespace weir::detail {

/// What one round of housekeeping did.
struct ChangesRound {
    std::int64_t removed = 0;         ///< Entries and heads.
    bool more = false;                ///< Call again with `resume` as `after`.
    std::optional<Address> resume{};  ///< The last head that is dealt with.
};

/// The heads that one round looks at.
inline constexpr std::int64_t round_heads_max = 64;

inline PageGauge round_page(const AnyPort& port, std::int64_t wanted) {
    return port.page(std::clamp<std::int64_t>(wanted, 1, static_cast<std::int64_t>(port.limits().page_entries)));
}

/// Removes a shard's records below `floor`, and returns how many. The caller bounds that number.
inline std::int64_t trim_shard(const AnyPort& port, std::string_view shard, std::int64_t floor, const Call& call) {
    const Address address = shard_address(shard);
    std::int64_t removed = 0;
    Plan plan{.name = "trim_shard", .locks = {{address}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        const std::int64_t before = draft.at(address).head.floor;
        draft.trim(address, floor);
        removed = draft.at(address).head.floor - before;
    };
    port.commit(plan, call);
    return removed;
}

/// Removes a closed and empty shard whose parent is gone, and a disabled stream together with its last shard.
inline bool drop_shard(const AnyPort& port, const StreamId& id, const ShardInfo& shard, const Call& call) {
    const Address catalog = catalog_address(id);
    const Address address = shard_address(shard.id);
    bool dropped = false;
    Plan plan{.name = "drop_shard", .locks = {{catalog}, {address}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        dropped = false;
        if (!draft.at(catalog).exists) return;
        StreamDescription stream = decode_stream(draft.at(catalog).head.state);
        const auto is_parent = [&](const ShardInfo& other) { return other.id == shard.parent; };
        if (std::any_of(stream.shards.begin(), stream.shards.end(), is_parent)) return;
        // The newest shard goes last: it is what tells a late reader how many there were.
        if (stream.shards.size() > 1 && stream.shards.back().id == shard.id) return;
        dropped = std::erase(stream.shards, shard) > 0;
        draft.remove(address);
        if (stream.shards.empty()) {
            draft.remove(catalog);
        } else {
            draft.set_state(catalog, encode_stream(stream));
        }
    };
    port.commit(plan, call);
    return dropped;
}

/// One round of shard retention.
struct ShardRetentionRound {
    std::optional<Address> after{};
    std::int64_t entries_max = 1'000;
    /// Optional. The first number of a shard that a reader still needs, or none. A held shard is not removed, even
    /// when it is empty, unless it is closed and the number lies past its end.
    std::function<std::optional<std::int64_t>(const StreamDescription&, const ShardInfo&)> first_needed{};
};

inline std::int64_t expire_shard(const AnyPort& port, const StreamDescription& stream, const ShardInfo& shard,
                                 const ShardRetentionRound& options, std::int64_t budget, Timestamp cutoff,
                                 const Call& call) {
    const std::optional<Head> head = port.head(shard_address(shard.id), call);
    if (!head) return 0;
    const auto needed = options.first_needed ? options.first_needed(stream, shard) : std::nullopt;
    const std::int64_t free_to = std::min(head->seq, needed.value_or(seq_max) - 1);
    const SeqRange range{head->floor, free_to - head->floor < budget ? free_to : head->floor + budget - 1};
    const std::int64_t floor = first_seq_since(port, shard_address(shard.id), range, cutoff, call);
    const std::int64_t removed = floor > head->floor ? trim_shard(port, shard.id, floor, call) : 0;
    const bool is_spent = shard.last_seq && floor > head->seq && free_to == head->seq && removed < budget &&
                          ShardState::decode(head->state).changed_at < cutoff;
    return removed + (is_spent && drop_shard(port, stream.id, shard, call) ? 1 : 0);
}

/// Removes records that are older than their stream's retention, then the closed shards and disabled streams that
/// have been empty for as long.
inline ChangesRound expire_shards(const AnyPort& port, const ShardRetentionRound& options, const Call& call) {
    require(options.entries_max >= 1, "entries_max must be at least 1");
    const auto found =
        port.list({.space = Space::catalog, .after = options.after, .page = round_page(port, round_heads_max)}, call);
    ChangesRound round{.more = true, .resume = options.after};
    const Timestamp now = found.heads.empty() ? Timestamp{} : port.now(call);
    for (const ListedHead& listed : found.heads) {
        const StreamDescription stream = decode_stream(listed.head.state);
        const Timestamp cutoff = now - std::min<Duration>(stream.retention, std::chrono::years{1'000});
        for (const ShardInfo& shard : stream.shards) {
            round.removed +=
                expire_shard(port, stream, shard, options, options.entries_max - round.removed, cutoff, call);
            if (round.removed >= options.entries_max) return round;
        }
        round.resume = listed.address;
    }
    round.more = found.more;
    return round;
}

/// Removes up to `budget` revisions of a deleted table's items, and returns how many; 0 once none is left.
inline std::int64_t purge_items(const AnyPort& port, const Uuid& table_id, std::int64_t budget, const Call& call) {
    const auto found =
        port.list({.space = Space::item, .kind = to_string(table_id), .page = round_page(port, budget)}, call);
    if (found.heads.empty()) return 0;
    std::int64_t removed = 0;
    Plan plan{.name = "purge_items", .solo = true};
    std::vector<Reindexing> unindexed;
    for (const ListedHead& item : found.heads) {
        plan.locks.push_back({item.address});
        unindexed.push_back({item.address});
    }
    plan.decide = [&](Draft& draft) {
        removed = 0;
        reindex(draft, unindexed);
        for (auto item = found.heads.begin(); item != found.heads.end() && removed < budget; ++item) {
            const Head& head = draft.at(item->address).head;
            const std::int64_t cost = std::max<std::int64_t>(head.seq - head.floor + 1, 1);
            if (cost <= budget - removed) {
                draft.remove(item->address);
            } else {
                draft.trim(item->address, head.floor + (budget - removed));
            }
            removed += std::min(cost, budget - removed);
        }
    };
    port.commit(plan, call);
    return removed;
}

/// One round of purging.
struct TablePurgeRound {
    std::optional<Address> after{};
    std::int64_t entries_max = 1'000;
    Timestamp deleted_by = Timestamp::max();  ///< Tables that were deleted later keep their items for now.
};

inline void note_purged(const AnyPort& port, const Address& table, std::int64_t seq, const Call& call) {
    Plan plan{.name = "note_purged", .locks = {{table}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        if (draft.at(table).head.seq < seq) return;
        TableState state = TableState::decode(draft.at(table).head.state);
        state.purged_seq = std::max(state.purged_seq, seq);
        state.store_in(draft.edit(table));
    };
    port.commit(plan, call);
}

/// Says whether all that is due under this table's name is done.
inline bool purge_table(const AnyPort& port, const ListedHead& table, const TablePurgeRound& options,
                        std::int64_t& removed, const Call& call) {
    // A name's first revision is never a deletion.
    const std::int64_t start = std::max<std::int64_t>(TableState::decode(table.head.state).purged_seq, 1);
    if (start >= table.head.seq) return true;
    const auto found =
        port.read({.address = table.address, .from_seq = start + 1, .page = round_page(port, round_heads_max)}, call);
    std::int64_t done = start;
    bool waits = found.entries.empty();
    for (const StoredEntry& revision : found.entries) {
        if (revision.header.state == EntryState::deleted) {
            waits = revision.header.created_at > options.deleted_by;
            if (waits) break;
            for (std::int64_t last = 1; last > 0 && removed < options.entries_max; removed += last) {
                last = purge_items(port, revision.header.id, options.entries_max - removed, call);
            }
            if (removed >= options.entries_max) break;
        }
        done = revision.header.seq;
    }
    if (done > start) note_purged(port, table.address, done, call);
    return waits || done >= table.head.seq;
}

/// Removes the items of deleted tables, on replicas too. The feed passes over them in silence, as after compaction.
/// It finds them by the delete markers of `Space::table`, so those must not be compacted before it has run.
inline ChangesRound purge_deleted_tables(const AnyPort& port, const TablePurgeRound& options, const Call& call) {
    require(options.entries_max >= 1, "entries_max must be at least 1");
    const auto found =
        port.list({.space = Space::table, .after = options.after, .page = round_page(port, round_heads_max)}, call);
    ChangesRound round{.more = true, .resume = options.after};
    for (const ListedHead& table : found.heads) {
        if (!purge_table(port, table, options, round.removed, call)) return round;
        round.resume = table.address;
    }
    round.more = found.more;
    return round;
}

}  // namespace weir::detail
