#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/lifecycle.hpp>
#include <weir/changes/detail/table_reads.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// One table of JSON items. A cheap handle that is safe to share between threads. It knows nothing of the stream:
/// each write learns that in its own transaction. Once the table is deleted its calls throw `not_found`, even if
/// the name is used again. A key is an object that holds the key attributes and no others.
class Table {
public:
    /// The table's name.
    [[nodiscard]] const std::string& name() const { return table_->name; }

    /// The attributes that identify an item.
    [[nodiscard]] const KeySchema& keys() const { return table_->keys; }

    /// The same table through another handle on its namespace: a lent transaction, or another timeout.
    template <class Backend, class Codec>
    [[nodiscard]] Table in(const Scope<Backend, Codec>& scope) const {
        detail::require(scope.name() == port_.ns(), "the scope is of another namespace than the table");
        return Table{detail::Gate::access(scope), table_};
    }

    /// Stores the item whole, in place of any with its key.
    ItemReceipt put(const Json& item, const ItemOptions& options = {}) const {
        return write("put_item", Action::put, item, {}, options);
    }

    /// Changes some attributes of an item, under its lock.
    ItemReceipt update(const Json& key, const ItemUpdate& changes, const ItemOptions& options = {}) const {
        return write("update_item", Action::update, key, changes, options);
    }

    /// Deletes the item, if there is one.
    ItemReceipt remove(const Json& key, const ItemOptions& options = {}) const {
        return write("delete_item", Action::remove, key, {}, options);
    }

    /// A put, for `Batch::add`. A batch names each item once. The member's receipt has version 0 if nothing changed.
    [[nodiscard]] BatchMember putting(const Json& item, const ItemOptions& options = {}) const {
        return member(Action::put, item, {}, options);
    }

    /// An update, for `Batch::add`.
    [[nodiscard]] BatchMember updating(const Json& key, const ItemUpdate& changes,
                                       const ItemOptions& options = {}) const {
        return member(Action::update, key, changes, options);
    }

    /// A deletion, for `Batch::add`.
    [[nodiscard]] BatchMember removing(const Json& key, const ItemOptions& options = {}) const {
        return member(Action::remove, key, {}, options);
    }

    /// A condition that must hold until a batch commits, on an item that the batch does not write.
    [[nodiscard]] BatchMember checking(const Json& key, const ItemCondition& condition) const {
        return member(Action::check, key, {}, {.condition = condition});
    }

    /// The item, if there is one. It sees every write that was acknowledged before the call.
    [[nodiscard]] std::optional<Json> get(const Json& key) const { return detail::get_item(port_, *table_, key); }

    /// One page of items. After `enable_stream`, every item is in a scan's pages or in the stream.
    [[nodiscard]] ItemPage scan(const ItemScanOptions& options = {}) const {
        return detail::scan_items(port_, *table_, options);
    }

    /// All items. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<Json> items(ItemScanOptions options = {}) const {
        return PagedView<Json>{[table = *this, options = std::move(options)](std::vector<Json>& out) mutable {
            ItemPage page = table.scan(options);
            out = std::move(page.items);
            return (options.after = page.next_after).has_value();
        }};
    }

    /// The table and its latest stream, as they are now.
    [[nodiscard]] TableDescription describe() const {
        auto found = detail::find_table(port_, name(), port_.call());
        if (!found || found->definition.id != table_->id) throw detail::no_table(name());
        return std::move(found->description);
    }

    /// Replaces what the application keeps with the definition.
    void set_metadata(const Json& metadata) const { detail::replace_table_metadata(port_, *table_, metadata); }

    /// Starts a new stream, which records every change from now on. Throws `already_exists` while one is enabled.
    StreamId enable_stream(const StreamOptions& options = {}) const {
        return detail::enable_table_stream(port_, *table_, options);
    }

    /// Closes every shard, after the writes in progress. The stream stays readable. Throws `not_found` without one.
    StreamId disable_stream() const { return detail::disable_table_stream(port_, *table_); }

    /// Closes an open shard and shares its keys among new ones, whose ids it returns.
    std::vector<std::string> split_shard(std::string_view shard, std::size_t children = 2) const {
        return detail::split_table_shard(port_, *table_, shard, children);
    }

    /// Closes an open shard and hands all its keys to one child, whose id it returns.
    std::string roll_over(std::string_view shard) const { return split_shard(shard, 1).front(); }

private:
    friend class Tables;
    using Action = detail::ItemMember::Action;

    Table(detail::TableAccess port, std::shared_ptr<const detail::TableDefinition> table)
        : port_{std::move(port)}, table_{std::move(table)} {}

    BatchMember member(Action action, const Json& subject, const ItemUpdate& changes,
                       const ItemOptions& options) const {
        detail::require(!options.idempotency_key, "give the idempotency key to the batch, not to a member");
        detail::require(!options.return_items, "a batch member cannot return items");
        return detail::Gate::make<BatchMember>(
            std::make_shared<detail::ItemMember>(table_, action, subject, changes, options, port_.limits()));
    }

    ItemReceipt write(std::string_view operation, Action action, const Json& subject, const ItemUpdate& changes,
                      const ItemOptions& options) const {
        const auto only =
            std::make_shared<detail::ItemMember>(table_, action, subject, changes, options, port_.limits());
        return only->receipt_from(port_.commit(
            {.name = operation, .members = {only}, .idempotency_key = options.idempotency_key, .is_batch = false}));
    }

    detail::TableAccess port_;
    std::shared_ptr<const detail::TableDefinition> table_;
};

/// The tables of one namespace. A cheap handle with its scope's timeout, stop token, rights and transaction.
class Tables {
public:
    /// Touches no database.
    template <class Backend, class Codec>
    explicit Tables(const Scope<Backend, Codec>& scope) : port_{detail::Gate::access(scope)} {}

    /// Creates a table, whose name is 3 to 255 of `A-Z a-z 0-9 _ . -`. Throws `already_exists`.
    Table create(std::string_view name, const TableOptions& options = {}) const {
        return handle(detail::create_table(port_, name, options));
    }

    /// The table, if there is one.
    [[nodiscard]] std::optional<Table> find(std::string_view name) const {
        auto found = detail::find_table(port_, name, port_.call());
        if (!found) return std::nullopt;
        return handle(std::move(found->definition));
    }

    /// The table. Throws `not_found`.
    [[nodiscard]] Table open(std::string_view name) const {
        std::optional<Table> table = find(name);
        if (!table) throw detail::no_table(name);
        return std::move(*table);
    }

    /// Deletes a table at once, whatever its size, and disables its stream. Its items get no records.
    void remove(std::string_view name) const { detail::delete_table(port_, *open(name).table_); }

    /// The tables whose names start with `options.prefix`, in byte order. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<TableDescription> all(ListOptions options = {}) const {
        return PagedView<TableDescription>{
            [port = port_, options = std::move(options)](std::vector<TableDescription>& out) mutable {
                return detail::list_tables(port, options, out);
            }};
    }

private:
    friend struct detail::Gate;

    explicit Tables(detail::TableAccess port) : port_{std::move(port)} {}

    [[nodiscard]] Table handle(detail::TableDefinition table) const {
        return Table{port_, std::make_shared<const detail::TableDefinition>(std::move(table))};
    }

    detail::TableAccess port_;
};

}  // namespace weir
