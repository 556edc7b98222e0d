#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/changes/condition.hpp>
#include <weir/changes/projection.hpp>
#include <weir/changes/query.hpp>
#include <weir/changes/update.hpp>
#include <weir/changes/values.hpp>
#include <weir/core/time.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// How to capture a table's changes. None of it can change until the stream is disabled.
struct StreamOptions {
    StreamView view = StreamView::new_and_old_images;
    std::size_t shards = 4;                       ///< 1 to 256. Writes to one shard commit one after another.
    Duration retention = std::chrono::hours{24};  ///< Older records may be removed by housekeeping.
};

/// What a new table is like.
struct TableOptions {
    KeyAttribute partition_key{.name = "id"};
    std::optional<KeyAttribute> sort_key{};
    std::optional<StreamOptions> stream{};      ///< Enabled together with the creation.
    std::size_t item_bytes_max = 400U << 10U;   ///< As DynamoDB counts an item's size.
    Json metadata = Json();                     ///< The application's own, kept with the definition.
    std::vector<IndexSchema> indexes{};         ///< At most 20 global and 5 local ones.
    std::optional<std::string> time_to_live{};  ///< As for `Table::set_time_to_live`.
    TableTags tags{};
};

/// How to write an item.
struct ItemOptions {
    ItemCondition condition{};  ///< Throws `condition_failed` when it does not hold.
    std::optional<Fence> fence{};
    std::optional<std::vector<Fence>> fences{};
    std::optional<Lease> lease{};
    std::optional<std::string> idempotency_key{};  ///< A repeat returns the first receipt. Not for batch members.
    bool return_items = false;                     ///< Put the item before and after in the receipt.
};

/// Which page of change streams to list.
struct ListChangeStreamsOptions {
    std::optional<std::string> table{};
    std::optional<StreamId> after{};  ///< A position: no such stream need exist.
    std::int64_t limit = 100;
};

/// Where an iterator starts. The place is fixed when the iterator is made.
struct ShardStart {
    /// DynamoDB's five iterator types.
    enum class Type : std::uint8_t { trim_horizon, latest, at_seq, after_seq, at_time };

    Type type = Type::trim_horizon;
    std::int64_t seq = 0;
    Timestamp time{};

    /// At the oldest record that is kept.
    static ShardStart trim_horizon() { return {}; }
    /// At the first record written from now on.
    static ShardStart latest() { return {Type::latest}; }
    /// At the record with this number; 0 stands for the shard's very start.
    static ShardStart at(std::int64_t number) { return {Type::at_seq, number}; }
    /// At the record that follows this number.
    static ShardStart after(std::int64_t number) { return {Type::after_seq, number}; }
    /// At the first kept record that was created at `from` or later, which may lie up to a second ahead.
    static ShardStart at_time(Timestamp from) { return {Type::at_time, 0, from}; }
};

/// How large a page of records may be. It always holds a record when one is there.
struct RecordOptions {
    std::int64_t limit = 1'000;
    std::size_t max_bytes = std::size_t{1} << 20U;  ///< As stored.
    bool accept_loss = false;                       ///< Pass over removed records instead of failing with `trimmed`.
};

/// How a reader of change streams behaves.
struct ChangeStreamsOptions {
    Duration iterator_lifetime = std::chrono::minutes{15};
};

}  // namespace weir
