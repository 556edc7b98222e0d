#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/lifecycle.hpp>
#include <weir/changes/detail/scan.hpp>
#include <weir/changes/detail/tending.hpp>
#include <weir/changes/tables.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/ledger/detail/basic_scope.hpp>

namespace weir {

WEIR_INLINE const std::string& Table::name() const { return table_->name; }

WEIR_INLINE const KeySchema& Table::keys() const { return table_->keys; }

WEIR_INLINE ItemReceipt Table::put(const Json& item, const ItemOptions& options) const {
    return commit(writing(Action::put, item, {}, options));
}

WEIR_INLINE ItemReceipt Table::update(const Json& key, const ItemUpdate& changes, const ItemOptions& options) const {
    return commit(writing(Action::update, key, changes, options));
}

WEIR_INLINE ItemReceipt Table::remove(const Json& key, const ItemOptions& options) const {
    return commit(writing(Action::remove, key, {}, options));
}

WEIR_INLINE BatchMember Table::putting(const Json& item, const ItemOptions& options) const {
    return member(Action::put, item, {}, options);
}

WEIR_INLINE BatchMember Table::updating(const Json& key, const ItemUpdate& changes, const ItemOptions& options) const {
    return member(Action::update, key, changes, options);
}

WEIR_INLINE BatchMember Table::removing(const Json& key, const ItemOptions& options) const {
    return member(Action::remove, key, {}, options);
}

WEIR_INLINE BatchMember Table::checking(const Json& key, const ItemCondition& condition) const {
    return member(Action::check, key, {}, {.condition = condition});
}

WEIR_INLINE std::optional<Json> Table::get(const Json& key) const try {
    return std::move(detail::get_items(port_, {{table_.get(), &key}}).front());
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE std::vector<std::optional<Json>> Table::get_many(const std::vector<Json>& keys) const try {
    std::vector<detail::KeyInTable> wanted;
    wanted.reserve(keys.size());
    for (const Json& key : keys) wanted.push_back({table_.get(), &key});
    return detail::get_items(port_, wanted);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE ItemPage Table::query(const ItemQuery& query) const try {
    return detail::query_items(port_, *table_, query);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE PagedView<Json> Table::query_all(ItemQuery query) const {
    return PagedView<Json>{[table = *this, query = std::move(query)](std::vector<Json>& out) mutable {
        ItemPage page = table.query(query);
        out = std::move(page.items);
        return !(query.after_key = std::move(page.last_key)).is_null();
    }};
}

WEIR_INLINE ItemPage Table::scan(const ItemScanOptions& options) const try {
    return detail::scan_items(port_, *table_, options);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE PagedView<Json> Table::items(ItemScanOptions options) const {
    return PagedView<Json>{[table = *this, options = std::move(options)](std::vector<Json>& out) mutable {
        ItemPage page = table.scan(options);
        out = std::move(page.items);
        options.after_key = nullptr;
        return (options.after = page.next_after).has_value();
    }};
}

WEIR_INLINE TableDescription Table::describe() const {
    auto found = detail::find_table(port_, name(), port_.call());
    if (!found || found->definition.id != table_->id) throw detail::no_table(name());
    return std::move(found->description);
}

WEIR_INLINE void Table::set_metadata(const Json& metadata) const {
    detail::validate_json(metadata, port_.limits().json_depth);
    detail::revise_table(port_, *table_, [&](auto& settings, auto /*version*/) { settings.metadata = metadata; });
}

WEIR_INLINE void Table::change_tags(const TableTags& set, const std::vector<std::string>& remove) const {
    detail::revise_table(port_, *table_,
                         [&](auto& settings, auto /*version*/) { detail::change_tags_of(settings, set, remove); });
}

WEIR_INLINE void Table::add_index(const IndexSchema& index) const {
    detail::revise_table(port_, *table_,
                         [&](auto& settings, auto version) { detail::add_index_to(settings, index, version); });
}

WEIR_INLINE void Table::drop_index(std::string_view index) const {
    detail::revise_table(port_, *table_,
                         [&](auto& settings, auto version) { detail::drop_index_from(settings, index, version); });
}

WEIR_INLINE void Table::set_time_to_live(const std::optional<std::string>& attribute) const {
    detail::revise_table(port_, *table_,
                         [&](auto& settings, auto version) { detail::set_expiry_of(settings, attribute, version); });
}

WEIR_INLINE TableSize Table::size() const { return detail::size_of_table(port_, *table_); }

WEIR_INLINE StreamId Table::enable_stream(const StreamOptions& options) const {
    return detail::enable_table_stream(port_, *table_, options);
}

WEIR_INLINE StreamId Table::disable_stream() const { return detail::disable_table_stream(port_, *table_); }

WEIR_INLINE std::vector<std::string> Table::split_shard(std::string_view shard, std::size_t children) const {
    return detail::split_table_shard(port_, *table_, shard, children);
}

WEIR_INLINE BatchMember Table::member(Action action, const Json& subject, const ItemUpdate& changes,
                                      const ItemOptions& options) const try {
    detail::require(!options.idempotency_key, "give the idempotency key to the batch, not to a member");
    detail::require(!options.return_items, "a batch member cannot return items");
    return BatchMember(std::make_shared<detail::ItemMember>(table_, action, subject, changes, options, port_.limits()));
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE detail::ItemWrite Table::writing(Action action, const Json& subject, const ItemUpdate& changes,
                                             const ItemOptions& options) const try {
    constexpr std::array<std::string_view, 3> names{"put_item", "update_item", "delete_item"};
    const auto only = std::make_shared<detail::ItemMember>(table_, action, subject, changes, options, port_.limits());
    return {{.name = names.at(static_cast<std::size_t>(action)),
             .is_batch = false,
             .members = {only},
             .idempotency_key = options.idempotency_key},
            [only](const BatchReceipt& stored) { return only->receipt_from(stored); }};
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE ItemReceipt Table::commit(detail::ItemWrite write) const try {
    const BatchReceipt stored = detail::commit_atomic(port_, detail::request_of(std::move(write.parts)));
    return detail::within_memory([&] { return write.receipt_from(stored); }, Disposition::unknown);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE Table Tables::create(std::string_view name, const TableOptions& options) const {
    return handle(detail::create_table(port_, name, options));
}

WEIR_INLINE std::optional<Table> Tables::find(std::string_view name) const {
    auto found = detail::find_table(port_, name, port_.call());
    if (!found) return std::nullopt;
    return handle(std::move(found->definition));
}

WEIR_INLINE Table Tables::open(std::string_view name) const {
    std::optional<Table> table = find(name);
    if (!table) throw detail::no_table(name);
    return std::move(*table);
}

WEIR_INLINE void Tables::remove(std::string_view name) const { detail::delete_table(port_, *open(name).table_); }

WEIR_INLINE PagedView<TableDescription> Tables::all(ListOptions options) const {
    return PagedView<TableDescription>{
        [port = port_, options = std::move(options)](std::vector<TableDescription>& out) mutable {
            return detail::list_tables(port, options, out);
        }};
}

WEIR_INLINE std::vector<std::optional<Json>> Tables::get_many(const std::vector<TableKey>& keys) const try {
    std::vector<detail::KeyInTable> wanted;
    wanted.reserve(keys.size());
    for (const auto& [table, key] : keys) {
        detail::require(table.port_.ns == port_.ns, "a table is of another namespace");
        wanted.push_back({table.table_.get(), &key});
    }
    return detail::get_items(port_, wanted);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE TableMaintenance Tables::maintain(const TableBudget& budget) const {
    return detail::maintain_tables(port_, budget.rows);
}

WEIR_INLINE Table Tables::handle(detail::TableDefinition table) const {
    return Table{port_, std::make_shared<const detail::TableDefinition>(std::move(table))};
}

}  // namespace weir
