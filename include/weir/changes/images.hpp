#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <weir/changes/housekeeping.hpp>

// Finds and erases the copies of one item that change streams hold.

namespace weir::detail {

/// The ids of all shards, of any stream that is kept, that may hold records of the item at `item`.
inline std::vector<std::string> shards_of_item(const TableAccess& access, const Address& item, const Call& call) {
    const std::uint32_t hash = partition_hash(item.name);
    std::vector<std::string> shards;
    ListHeads list{.space = Space::catalog, .page = round_page(access, round_heads_max)};
    for (bool more = true; more;) {
        const ListHeads::Result found = access.list(list, call);
        for (const ListedHead& listed : found.heads) {
            list.after = listed.address;
            const StreamDescription stream = decode_stream(listed.head.state);
            if (to_string(stream.table_id) != item.kind) continue;
            for (const ShardInfo& shard : stream.shards) {
                if (shard.first_hash <= hash && hash <= shard.last_hash) shards.push_back(shard.id);
            }
        }
        more = found.more;
    }
    return shards;
}

/// The records of one item within one page of a shard.
struct ItemImages {
    std::vector<std::int64_t> seqs{};
    std::int64_t after = 0;  ///< Where the search goes on.
    std::int64_t head_seq = 0;
};

inline ItemImages find_item_images(const TableAccess& access, const Address& item, std::string_view shard,
                                   std::int64_t after, const Call& call) {
    const auto found =
        access.read({.address = shard_address(shard), .from_seq = after + 1, .page = round_page(access, 1'000)}, call);
    const std::int64_t head_seq = found.head ? found.head->seq : 0;
    ItemImages images{{}, found.entries.empty() ? head_seq : found.entries.back().header.seq, head_seq};
    const std::string fingerprint = item_fingerprint(item.name);
    for (const StoredEntry& entry : found.entries) {
        if (entry.content.kind == fingerprint) images.seqs.push_back(entry.header.seq);
    }
    return images;
}

/// Blanks the records of the item that were committed before the call, a page to a transaction, and returns how many.
/// They keep their numbers and read as `erased`. Erase the item first, or its next write copies it into a new record.
inline std::int64_t erase_item_images(const TableAccess& access, const Address& item) {
    std::int64_t erased = 0;
    for (const std::string& shard : shards_of_item(access, item, access.call())) {
        const Address address = shard_address(shard);
        for (std::int64_t after = 0, end = seq_max; after < end;) {
            const Call call = access.call();
            const ItemImages images = find_item_images(access, item, shard, after, call);
            after = images.after;
            end = std::min(end, images.head_seq);
            if (images.seqs.empty()) continue;
            Plan plan{.name = "erase_images", .locks = {{address}}, .solo = true};
            plan.decide = [&](Draft& draft) {
                for (const std::int64_t seq : images.seqs) draft.erase(address, {seq, seq});
            };
            access.commit(plan, call);
            erased += static_cast<std::int64_t>(images.seqs.size());
        }
    }
    return erased;
}

}  // namespace weir::detail
