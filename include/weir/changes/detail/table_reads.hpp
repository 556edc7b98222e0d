#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/detail/item_member.hpp>
#include <weir/changes/values.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/request.hpp>

namespace weir::detail {

/// A live table, from one read of its head.
struct FoundTable {
    TableDefinition definition{};
    TableDescription description{};
};

inline FoundTable found_table(std::string_view ns, std::string_view name, const Head& head, const StoredEntry& last) {
    Json metadata;
    const TableDefinition table = read_table_revision(name, last, metadata);
    TableDescription description{table.name, table.id, table.keys, table.created_at, std::move(metadata)};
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

/// A deleted table's items linger, so a read of items proves afterwards that the table was still there.
inline void require_table_lives(const AnyPort& port, const TableDefinition& table, const Call& call) {
    const ReadEntries::Result found = port.head_with_newest(table_address(table.name), call);
    if (!ends_live(found) || found.entries.front().header.id != table.id) throw no_table(table.name);
}

inline std::optional<Json> get_item(const AnyPort& port, const TableDefinition& table, const Json& key) {
    const Address address = item_address(table.id, table.keys, checked_key(table.keys, key, port.limits()));
    const Call call = port.call();
    const ReadEntries::Result found = port.head_with_newest(address, call);
    require_table_lives(port, table, call);
    if (!ends_live(found)) return std::nullopt;
    return std::optional<Json>{std::in_place, parse_item(found.entries.front().content.payload)};
}

inline ItemPage scan_items(const AnyPort& port, const TableDefinition& table, const ItemScanOptions& options) {
    const std::string kind = to_string(table.id);
    ListHeads list{
        .space = Space::item, .kind = kind, .page = port.page(options.limit, options.max_bytes), .with_last = true};
    if (options.after) {
        validate_name(*options.after, "place to scan after");
        list.after = Address{Space::item, kind, *options.after};
    }
    const Call call = port.call();
    const ListHeads::Result found = port.list(std::move(list), call);
    require_table_lives(port, table, call);
    ItemPage page;
    if (found.more) page.next_after = found.heads.back().address.name;
    for (const ListedHead& item : found.heads) {
        if (!item.last || item.last->header.state != EntryState::live) continue;
        page.items.push_back(parse_item(item.last->content.payload));
    }
    return page;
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
