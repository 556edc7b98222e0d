#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weir/core/time.hpp>

namespace weir {

/// What a key attribute holds.
enum class KeyType : std::uint8_t { string, number, binary };

/// One attribute of a table's key, or of an index's.
struct KeyAttribute {
    std::string name{};
    KeyType type = KeyType::string;

    bool operator==(const KeyAttribute&) const = default;
};

/// The attributes that identify an item. The partition key alone chooses its shard.
struct KeySchema {
    KeyAttribute partition{};
    std::optional<KeyAttribute> sort{};

    bool operator==(const KeySchema&) const = default;
};

/// What an index shows of an item beside the table's key and its own. The values are stored.
enum class IndexProjection : std::uint8_t { all = 0, keys_only = 1, include = 2 };

/// A secondary index: the items that have its key attributes, by that key. Many items may share a key.
struct IndexSchema {
    std::string name{};  ///< 3 to 255 of `A-Z a-z 0-9 _ . -`.
    KeySchema keys{};
    IndexProjection projection = IndexProjection::all;
    std::vector<std::string> included{};  ///< The attributes of `include`.
    /// It has the table's partition key and another sort key. Filters and projections then see the whole item.
    bool local = false;

    bool operator==(const IndexSchema&) const = default;
};

/// An index as one read found it.
struct IndexDescription {
    IndexSchema schema{};
    bool ready = false;  ///< False while housekeeping fills it. Reads of it are refused until then.
};

/// How much a table or an index holds.
struct ItemTotals {
    std::int64_t items = 0;
    std::int64_t bytes = 0;  ///< As DynamoDB counts.

    bool operator==(const ItemTotals&) const = default;
};

/// The outcome of counting a table.
struct TableSize {
    ItemTotals table{};
    std::map<std::string, ItemTotals> indexes{};  ///< By name. One that is missing holds nothing.
    std::optional<Timestamp> counted_at{};        ///< None if no count has ended yet: the totals are then too low.
};

/// How much one call of `Tables::maintain` may do.
struct TableBudget {
    std::int64_t rows = 10'000;  ///< Items read or removed. It stops after the step that passes this.
};

/// What one call of `Tables::maintain` did.
struct TableMaintenance {
    std::int64_t expired = 0;  ///< Items whose time had come.
    std::int64_t visited = 0;  ///< Items that were read to fill or drop an index, or to be counted.
    bool more = false;         ///< The budget ended first.
};

}  // namespace weir
