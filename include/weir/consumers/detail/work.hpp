#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/consumers/detail/formats.hpp>

namespace weir::detail {

/// One thing for a partition to deal with, and how its checkpoint then moves.
struct WorkItem {
    enum class Kind : std::uint8_t {
        entry,   ///< The next of the page's deliveries.
        loss,    ///< The next of the page's losses.
        parked,  ///< An entry that is passed over because its lane is parked.
        mark,    ///< Only moves the checkpoint.
        seal,    ///< The change stream will get no more shards.
        end,     ///< The end of the page.
    };

    Kind kind = Kind::mark;
    std::size_t partition = 0;
    EntryKey key{};
    Position after{};  ///< In a group that reads the feed.
    Address address{};

    /// As `Delivery::rebuilding`.
    [[nodiscard]] bool is_old_ground(const StoredGroup& group) const {
        const Checkpoint* reached = group.past.reached_in(partition);
        if (!group.past.rebuilds.empty()) return true;
        if (reached == nullptr) return false;
        return group.change_stream ? key.seq <= reached->shards.after(key.lane)
                                   : feed_order(after) <= feed_order(reached->feed);
    }

    void move(Checkpoint& checkpoint, const StoredGroup& group) const {
        if (!group.change_stream) {
            checkpoint.advance(after);
        } else if (kind == Kind::seal) {
            checkpoint.shards.sealed = true;
        } else if (kind != Kind::end) {
            checkpoint.shards.advance(key.lane, key.seq, group.partitions);
        }
    }
};

/// One bounded read for several partitions, in the order that each must keep.
struct WorkPage {
    std::vector<WorkItem> items{};
    std::vector<Delivery> deliveries{};
    std::vector<Loss> losses{};
    bool caught_up = true;

    void add(WorkItem item, Delivery delivery) {
        item.kind = WorkItem::Kind::entry;
        delivery.partition = item.partition;
        items.push_back(std::move(item));
        deliveries.push_back(std::move(delivery));
    }

    void add(WorkItem item, Loss loss) {
        item.kind = WorkItem::Kind::loss;
        items.push_back(std::move(item));
        losses.push_back(std::move(loss));
    }
};

/// The partitions that a page is read for.
using Cohort = std::map<std::size_t, const Checkpoint*>;

inline Delivery to_delivery(ChangeRecord record) {
    Delivery delivery;
    delivery.type = ChangeType::item;
    delivery.stream = record.shard;
    delivery.seq = record.seq;
    delivery.id = record.id;
    delivery.created_at = record.created_at;
    delivery.erased = record.erased;
    delivery.captured = std::move(record);
    return delivery;
}

}  // namespace weir::detail
