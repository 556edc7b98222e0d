#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <weir/changes/condition.hpp>
#include <weir/changes/projection.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// Which sort keys a query takes. Numbers compare by value, strings and binaries by byte. The default takes all.
struct SortKeys {
    /// DynamoDB's key conditions.
    enum class Test : std::uint8_t { any, equal, below, at_most, above, at_least, between, begins_with };

    Test test = Test::any;
    Json value = Json();
    Json upper = Json();  ///< For `between`.

    /// This one.
    static SortKeys equal(Json key) { return {Test::equal, std::move(key)}; }
    /// Those before it.
    static SortKeys below(Json key) { return {Test::below, std::move(key)}; }
    /// It, and those before it.
    static SortKeys at_most(Json key) { return {Test::at_most, std::move(key)}; }
    /// Those after it.
    static SortKeys above(Json key) { return {Test::above, std::move(key)}; }
    /// It, and those after it.
    static SortKeys at_least(Json key) { return {Test::at_least, std::move(key)}; }
    /// Both ends are included.
    static SortKeys between(Json low, Json high) { return {Test::between, std::move(low), std::move(high)}; }
    /// For a string or a binary.
    static SortKeys begins_with(Json prefix) { return {Test::begins_with, std::move(prefix)}; }
};

/// What a query or a scan gives of the items that it reads.
struct ItemSelection {
    Condition filter{};  ///< Leaves out items once they are read, so they count against the page's limits.
    ItemProjection projection{};
    bool count_only = false;   ///< Gives no items.
    bool whole_items = false;  ///< Of a local index: also the attributes that it does not project.
};

/// Which page of one partition to read.
struct ItemQuery {
    Json partition = Json();  ///< The value of the partition key.
    SortKeys sort{};
    std::optional<std::string> index{};  ///< Then both keys are this index's.
    bool backwards = false;
    Json after_key = Json();                       ///< A page's `last_key`. It is a position: no such item need exist.
    std::int64_t limit = 1'000;                    ///< Of the items read. A page that reaches it has a `last_key`.
    std::size_t size_max = std::size_t{1} << 20U;  ///< The page ends with the item that reaches it, as DynamoDB counts.
    ItemSelection select{};
};

/// Which page of a table to read.
struct ItemScanOptions {
    std::optional<std::string> after{};  ///< A page's `next_after`.
    std::int64_t limit = 1'000;
    std::optional<std::size_t> max_bytes{};  ///< Lowers the engine's byte limit for a page.
    std::optional<std::string> index{};
    Json after_key = Json();                ///< A page's `last_key`, in place of `after`.
    std::optional<std::size_t> size_max{};  ///< As for a query.
    ItemSelection select{};
    std::int64_t segment = 0;   ///< Which of the `segments`, from 0.
    std::int64_t segments = 1;  ///< Up to 1,000,000 parts that share out the partitions, for scans side by side.
    /// So many deleted keys and keys of other segments do not count against `limit`. With 0, a `last_key` may be
    /// opaque.
    std::int64_t passed_max = 0;
};

}  // namespace weir
