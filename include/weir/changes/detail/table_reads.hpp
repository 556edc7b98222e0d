#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/table_changes.hpp>
#include <weir/changes/values.hpp>
#include <weir/feed/detail/steps.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/document_reads.hpp>
#include <weir/ledger/detail/request.hpp>

namespace weir::detail {

/// A live table, from one read of its head.
struct FoundTable {
    TableDefinition definition{};
    TableDescription description{};
};

inline FoundTable found_table(std::string_view ns, std::string_view name, const Head& head, const StoredEntry& last) {
    const TableDefinition table = read_table_definition(name, last);
    const auto settings = settings_in(table, last.content);
    TableDescription description{table.name, table.id, table.keys, table.created_at, settings->metadata};
    for (const StoredIndex& index : settings->indexes)
        description.indexes.push_back({index.schema, index.since <= indexed_version(head, table.id)});
    description.time_to_live = settings->time_to_live();
    description.tags = settings->tags;
    const TableState state = TableState::decode(head.state);
    if (state.streamed_table == table.id) {
        description.latest_stream = StreamId{std::string{ns}, table.name, stream_label(state.label_millis)};
    }
    if (state.captures(table.id)) description.view = state.view;
    return {table, std::move(description)};
}

inline bool ends_live(const ReadEntries::Result& newest) {
    return !newest.entries.empty() && newest.entries.front().header.state == EntryState::live;
}

inline std::optional<FoundTable> find_table(const AnyPort& port, std::string_view name, const Call& call) {
    const ReadEntries::Result found = port.head_with_newest(table_address(name), call);
    if (!found.head || !ends_live(found)) return std::nullopt;
    return found_table(port.ns, name, *found.head, found.entries.front());
}

/// A deleted table's items linger, so a read of items proves, with them or afterwards, that the table was still there.
inline const StoredEntry& revision_of(const TableDefinition& table, const std::optional<StoredEntry>& newest) {
    if (!newest || !is_holder(newest) || newest->header.id != table.id) throw no_table(table.name);
    return *newest;
}

inline void require_table_lives(const AnyPort& port, const TableDefinition& table, const Call& call) {
    revision_of(table, port.newest(table_address(table.name), call));
}

inline Error index_filling(const std::string& name) {
    return broken_rule("index_filling",
                       fmt::format("the index '{}' is not ready: housekeeping has yet to fill it", name))
        .with("index", name);
}

/// A table's indexes, as one read found them.
struct LiveTable {
    std::shared_ptr<const TableSettings> settings{};
    std::int64_t indexed = 0;

    [[nodiscard]] bool has_filled(const StoredIndex& index) const { return index.since <= indexed; }

    [[nodiscard]] StoredIndex ready_index(const std::string& name) const {
        const StoredIndex& index = index_named(*settings, name);
        if (!has_filled(index)) throw index_filling(name);
        return index;
    }
};

inline LiveTable live_table(const AnyPort& port, const TableDefinition& table, const Call& call) {
    const ReadEntries::Result found = port.head_with_newest(table_address(table.name), call);
    if (!found.head || !ends_live(found) || found.entries.front().header.id != table.id) throw no_table(table.name);
    return {settings_in(table, found.entries.front().content), indexed_version(*found.head, table.id)};
}

/// A caller's key, and its table.
struct KeyInTable {
    const TableDefinition* table = nullptr;
    const Json* key = nullptr;
};

/// The items and their tables' revisions, from one snapshot.
inline std::vector<std::optional<Json>> get_items(const AnyPort& port, const std::vector<KeyInTable>& keys) {
    const Limits& limits = port.limits();
    require_within(keys.size(), limits.batch_members, "keys in one read");
    ReadNewest read{.ns = port.ns, .together_bytes = limits.batch_bytes};
    std::vector<const TableDefinition*> tables;
    for (const KeyInTable& wanted : keys) {
        const auto is_same = [&](const TableDefinition* other) { return other->id == wanted.table->id; };
        if (std::any_of(tables.begin(), tables.end(), is_same)) continue;
        tables.push_back(wanted.table);
        read.addresses.push_back(table_address(wanted.table->name));
    }
    for (const auto& [table, key] : keys)
        read.addresses.push_back(item_address(table->id, table->keys, checked_key(table->keys, *key, limits)));
    if (keys.empty()) return {};
    const ReadNewest::Result found = port.perform(read, port.call());
    if (found.size() < read.addresses.size())
        require_within(limits.batch_bytes + 1, limits.batch_bytes, "bytes, at least, in the items of one read");
    for (std::size_t at = 0; at < tables.size(); ++at) revision_of(*tables[at], found[at]);
    std::vector<std::optional<Json>> items(keys.size());
    for (std::size_t at = 0; at < keys.size(); ++at) {
        const std::optional<StoredEntry>& newest = found[tables.size() + at];
        if (newest && is_holder(newest)) items[at].emplace(parse_item(newest->content.payload));
    }
    return items;
}

/// Adds one page of tables, moves `options.after` past it, and says whether more may follow.
inline bool list_tables(const AnyPort& port, ListOptions& options, std::vector<TableDescription>& out) {
    validate_name(options.prefix, "prefix");
    ListHeads list{.space = Space::table,
                   .kind = "",
                   .prefix = options.prefix,
                   .page = port.page(options.limit),
                   .with_last = true};
    if (options.after) {
        validate_name(*options.after, "name to list after");
        list.after = Address{Space::table, {}, *options.after};
    }
    const ListHeads::Result found = port.list(std::move(list), port.call());
    for (const auto& [address, head, last] : found.heads) {
        options.after = address.name;
        if (!last || last->header.state != EntryState::live) continue;
        out.push_back(found_table(port.ns, address.name, head, *last).description);
    }
    return found.more;
}

}  // namespace weir::detail
