#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/options.hpp>
#include <weir/changes/values.hpp>
#include <weir/core/detail/checks.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {
namespace detail {

/// The values are part of stored digests.
enum class ItemAction : std::uint8_t { put = 0, update = 1, remove = 2, check = 3 };
struct TableDefinition;

/// One write to an item, and how to read its receipt.
struct ItemWrite {
    BatchParts parts{};
    std::function<ItemReceipt(const BatchReceipt&)> receipt_from{};
};

}  // namespace detail

/// One table of JSON items. A cheap handle that is safe to share between threads. It knows nothing of the stream:
/// each write learns that in its own transaction. Once the table is deleted its calls throw `not_found`, even if
/// the name is used again. A key is an object that holds the key attributes and no others.
class Table {
public:
    /// The table's name.
    [[nodiscard]] const std::string& name() const;

    /// The attributes that identify an item.
    [[nodiscard]] const KeySchema& keys() const;

    /// The same table through another handle on its namespace: a lent transaction, or another timeout.
    template <class Backend, class Codec>
    [[nodiscard]] Table in(const Scope<Backend, Codec>& scope) const {
        detail::require(scope.name() == port_.ns, "the scope is of another namespace than the table");
        return Table{port_of(scope).erased(), table_};
    }

    /// Stores the item whole, in place of any with its key.
    ItemReceipt put(const Json& item, const ItemOptions& options = {}) const;

    /// Changes some attributes of an item, under its lock.
    ItemReceipt update(const Json& key, const ItemUpdate& changes, const ItemOptions& options = {}) const;

    /// Deletes the item, if there is one.
    ItemReceipt remove(const Json& key, const ItemOptions& options = {}) const;

    /// A put, for `Batch::add`. A batch names each item once. The member's receipt has version 0 if nothing changed.
    [[nodiscard]] BatchMember putting(const Json& item, const ItemOptions& options = {}) const;

    /// An update, for `Batch::add`.
    [[nodiscard]] BatchMember updating(const Json& key, const ItemUpdate& changes,
                                       const ItemOptions& options = {}) const;

    /// A deletion, for `Batch::add`.
    [[nodiscard]] BatchMember removing(const Json& key, const ItemOptions& options = {}) const;

    /// A condition that must hold until a batch commits, on an item that the batch does not write.
    [[nodiscard]] BatchMember checking(const Json& key, const ItemCondition& condition) const;

    /// The item, if there is one. It sees every write that was acknowledged before the call.
    [[nodiscard]] std::optional<Json> get(const Json& key) const;

    /// The item for each key, in the keys' order, from one snapshot. The limits of a batch apply.
    [[nodiscard]] std::vector<std::optional<Json>> get_many(const std::vector<Json>& keys) const;

    /// One page of a partition, in the order of its sort key. It sees every write that was acknowledged before the
    /// call. An index that is unknown or not ready is `invalid_argument`, with the `rule` "no_index" or
    /// "index_filling".
    [[nodiscard]] ItemPage query(const ItemQuery& query) const;

    /// All that a query finds. `query.limit` is the size of a page.
    [[nodiscard]] PagedView<Json> query_all(ItemQuery query) const;

    /// One page of items, in no promised order. After `enable_stream`, every item is in a scan's pages or in the
    /// stream.
    [[nodiscard]] ItemPage scan(const ItemScanOptions& options = {}) const;

    /// All items. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<Json> items(ItemScanOptions options = {}) const;

    /// The table and its latest stream, as they are now.
    [[nodiscard]] TableDescription describe() const;

    /// Replaces what the application keeps with the definition.
    void set_metadata(const Json& metadata) const;

    /// Adds these tags or changes their values, and removes those named.
    void change_tags(const TableTags& set, const std::vector<std::string>& remove = {}) const;

    /// Adds an index. Writes keep it from now on, and housekeeping fills it. Throws `already_exists`.
    void add_index(const IndexSchema& index) const;

    /// Drops an index at once. Housekeeping frees its room.
    void drop_index(std::string_view index) const;

    /// Names the attribute whose number says when an item expires, in seconds since 1970; or none.
    /// Housekeeping removes an item once that time has passed, unless it lies over five years back.
    void set_time_to_live(const std::optional<std::string>& attribute) const;

    /// Counts a table of up to 1,000 keys and 4 MiB. For a larger one it gives housekeeping's last count, and asks for
    /// another if that is a minute old. Writes count nothing.
    [[nodiscard]] TableSize size() const;

    /// Starts a new stream, which records every change from now on. Throws `already_exists` while one is enabled.
    StreamId enable_stream(const StreamOptions& options = {}) const;

    /// Closes every shard, after the writes in progress. The stream stays readable. Throws `not_found` without one.
    StreamId disable_stream() const;

    /// Closes an open shard and shares its keys among new ones, whose ids it returns.
    std::vector<std::string> split_shard(std::string_view shard, std::size_t children = 2) const;

    /// Closes an open shard and hands all its keys to one child, whose id it returns.
    std::string roll_over(std::string_view shard) const { return split_shard(shard, 1).front(); }

private:
    friend class Tables;
    template <class, class>
    friend class AsyncScope;
    using Action = detail::ItemAction;

    Table(detail::AnyPort port, std::shared_ptr<const detail::TableDefinition> table)
        : port_{std::move(port)}, table_{std::move(table)} {}

    BatchMember member(Action action, const Json& subject, const ItemUpdate& changes, const ItemOptions& options) const;

    [[nodiscard]] detail::ItemWrite writing(Action action, const Json& subject, const ItemUpdate& changes,
                                            const ItemOptions& options) const;

    [[nodiscard]] ItemReceipt commit(detail::ItemWrite write) const;

    detail::AnyPort port_;
    std::shared_ptr<const detail::TableDefinition> table_;
};

/// Names one item of a table.
struct TableKey {
    Table table;
    Json key = Json();
};

/// The tables of one namespace. A cheap handle with its scope's timeout, stop token, rights and transaction.
class Tables {
public:
    /// Touches no database.
    template <class Backend, class Codec>
    explicit Tables(const Scope<Backend, Codec>& scope) : port_{port_of(scope).erased()} {}

    /// For the library's own use.
    explicit Tables(detail::AnyPort port) : port_{std::move(port)} {}

    /// Creates a table, whose name is 3 to 255 of `A-Z a-z 0-9 _ . -`. Throws `already_exists`.
    Table create(std::string_view name, const TableOptions& options = {}) const;

    /// The table, if there is one.
    [[nodiscard]] std::optional<Table> find(std::string_view name) const;

    /// The table. Throws `not_found`.
    [[nodiscard]] Table open(std::string_view name) const;

    /// Deletes a table at once, whatever its size, and disables its stream. Its items get no records.
    void remove(std::string_view name) const;

    /// The tables whose names start with `options.prefix`, in byte order. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<TableDescription> all(ListOptions options = {}) const;

    /// The item for each key, in the keys' order, from one snapshot of this namespace. The limits of a batch apply.
    [[nodiscard]] std::vector<std::optional<Json>> get_many(const std::vector<TableKey>& keys) const;

    /// Removes expired items, fills and frees indexes and counts tables, in short transactions. `Retention::maintain`
    /// does this too. Any number of processes may run it at once.
    TableMaintenance maintain(const TableBudget& budget = {}) const;

private:
    [[nodiscard]] Table handle(detail::TableDefinition table) const;

    detail::AnyPort port_;
};

}  // namespace weir
