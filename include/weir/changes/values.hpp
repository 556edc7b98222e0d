#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weir/changes/indexes.hpp>
#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/printing.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// Which images of an item a stream's records carry beside its key. The values are stored.
enum class StreamView : std::uint8_t { keys_only = 0, new_image = 1, old_image = 2, new_and_old_images = 3 };

/// Names one change stream. A table gets a new label each time its stream is enabled.
struct StreamId {
    std::string account{};  ///< The namespace.
    std::string table{};
    std::string label{};  ///< When it was enabled, in UTC: `2026-10-23T14:03:56.871`.

    bool operator==(const StreamId&) const = default;
};

/// Labels on a table, by name: at most 50, with names of 1 to 128 characters and values of up to 256.
using TableTags = std::map<std::string, std::string>;

/// A table as one read found it.
struct TableDescription {
    std::string name{};
    Uuid id{};  ///< A table that is deleted and created again has another.
    KeySchema keys{};
    Timestamp created_at{};
    Json metadata = Json();
    std::optional<StreamId> latest_stream{};    ///< It stays after a disable.
    std::optional<StreamView> view{};           ///< Set while that stream is enabled.
    std::vector<IndexDescription> indexes{};    ///< In the order of their creation.
    std::optional<std::string> time_to_live{};  ///< The attribute that says when an item expires.
    TableTags tags{};
};

/// What one write did to an item.
struct ItemReceipt {
    bool changed = false;      ///< False when the item was already as asked: nothing was stored or recorded.
    std::int64_t version = 0;  ///< Counts the item's changes from 1, anew after a deletion. 0 unless `changed`.
    bool replayed = false;     ///< An earlier call with the same idempotency key wrote it; there are no items.
    Json old_item = Json();    ///< With `return_items`: the item before, or null.
    Json new_item = Json();    ///< With `return_items`: the item after, or null.
};

/// One page of a query or a scan. It may be short or empty though more follow.
struct ItemPage {
    std::vector<Json> items{};
    std::optional<std::string> next_after{};  ///< Opaque. Set while more of a scan may follow.
    Json last_key = Json();    ///< For `after_key`: the table's key, and the index's. Null once nothing can follow.
    std::int64_t count = 0;    ///< The items that passed the filter.
    std::int64_t scanned = 0;  ///< The items that were read.
};

/// One shard of a stream. Its records are numbered 1, 2, 3 in commit order.
struct ShardInfo {
    std::string id{};
    std::string parent{};                    ///< To be read first. Empty for none; it may no longer be listed.
    std::optional<std::int64_t> last_seq{};  ///< Set once the shard is closed; 0 if it never held a record.
    std::uint32_t first_hash = 0;            ///< With `last_hash`, the partition keys that it serves.
    std::uint32_t last_hash = 0;

    bool operator==(const ShardInfo&) const = default;
};

/// A change stream as one read found it.
struct StreamDescription {
    StreamId id{};
    Uuid table_id{};
    KeySchema keys{};
    StreamView view = StreamView::keys_only;
    bool enabled = false;
    Timestamp created_at{};
    Duration retention{};
    std::vector<ShardInfo> shards{};  ///< By rising id, which puts each parent before its children.
};

/// Streams by falling table name, and the newest first within a table.
struct ChangeStreamList {
    std::vector<StreamId> streams{};
    std::optional<StreamId> next_after{};  ///< Set when the page was full.
};

/// What became of an item. The values are stored.
enum class ItemEvent : std::uint8_t { insert = 0, modify = 1, remove = 2 };

/// The enumerator's name.
constexpr std::string_view to_string(ItemEvent event) {
    constexpr auto names = std::to_array<std::string_view>({"insert", "modify", "remove"});
    return names.at(static_cast<std::size_t>(event));
}

/// Writes the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, ItemEvent event) { return out << to_string(event); }

/// One captured change.
struct ChangeRecord {
    std::string shard{};
    std::int64_t seq = 0;
    Uuid id{};
    Timestamp created_at{};  ///< Never falls within a shard, or from a parent to its child.
    StreamView view = StreamView::keys_only;
    bool erased = false;  ///< The item was erased since, and the members below say nothing.
    ItemEvent event = ItemEvent::insert;
    Json keys = Json();
    Json old_image = Json();     ///< Null when there was no item, or the view leaves it out.
    Json new_image = Json();     ///< Likewise.
    std::size_t size_bytes = 0;  ///< Of the key and the images, as DynamoDB counts.
    bool expired = false;        ///< Housekeeping removed the item, because its time to live had ended.
};

/// A place in a shard. It grants nothing: each read proves anew that the shard is the stream's.
struct ShardIterator {
    StreamId stream{};
    std::string shard{};
    std::optional<std::int64_t> after{};  ///< The last number read. Without it, from the oldest record that is kept.
    Timestamp issued_at{};

    bool operator==(const ShardIterator&) const = default;
};

/// Consecutive records of one shard.
struct RecordPage {
    std::vector<ChangeRecord> records{};  ///< Empty only when the reader has caught up.
    std::optional<ShardIterator> next{};  ///< None once a closed shard has been read to its end.
    std::int64_t head_seq = 0;            ///< The shard's newest number.
    std::optional<Loss> loss{};           ///< What `accept_loss` passed over before the first record.
};

}  // namespace weir

template <>
struct fmt::formatter<weir::ItemEvent> : weir::detail::TextFormatter {};
