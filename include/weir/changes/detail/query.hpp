#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include <weir/changes/detail/item_pages.hpp>

namespace weir::detail {

/// A caller's value for a key attribute, in canonical form.
inline Json condition_value(const KeyAttribute& key, const Json& given, std::size_t bytes_max, const Limits& limits) {
    const Json attributes = canonical_attributes(tagged_value(key.name, given), "a key condition", limits);
    try {
        return key_value(attributes, key, bytes_max);
    } catch (const Error& error) {
        throw error.with("rule", "query_key").with("attribute", key.name);
    }
}

inline SortKeys checked_sort_keys(const KeySchema& keys, const SortKeys& given, const Limits& limits) {
    using enum SortKeys::Test;
    require(given.test <= begins_with, "the test on the sort key is unknown");
    if (given.test == any) return {};
    if (!keys.sort) throw broken_rule("query_key", "the query tests a sort key, and there is none");
    SortKeys sort{given.test, condition_value(*keys.sort, given.value, sort_key_bytes_max, limits)};
    require_rule(sort.test != begins_with || keys.sort->type != KeyType::number, "begins_with_number",
                 "begins_with takes a string or a binary, not a number");
    if (sort.test != between) return sort;
    sort.upper = condition_value(*keys.sort, given.upper, sort_key_bytes_max, limits);
    require_rule(std::is_lteq(compare_values(sort.value, sort.upper)), "between_order",
                 "the lower bound of between is above the upper");
    return sort;
}

/// A caller's `after_key` in canonical form.
inline Json checked_start_key(const KeySchema& table, const KeySchema& index, const Json& given, const Limits& limits) {
    Json key = canonical_attributes(given, "after_key", limits);
    require_rule(has_key(key, table) && has_key(key, index) && keys_in(key, table, index).size() == key.size(),
                 "start_key", "after_key must hold the key attributes of the table and of the index, and no others");
    return key;
}

/// The rows that the order of a table would have, from the partition's own items. It is for a table of format 1 until
/// housekeeping has built that order, and its cost follows the partition.
inline IndexRows sort_partition(const IndexReader& reader, const Json& partition, const NameRange& range,
                                std::int64_t limit) {
    const TableDefinition& table = reader.table;
    ListHeads list{.space = Space::item,
                   .kind = to_string(table.id),
                   .prefix = name_part(partition) + '\t',
                   .page = step_page(reader.port, step_rows_max),
                   .with_last = true};
    std::map<std::string, std::string> first;
    IndexRows listed;
    for (bool more = true; more;) {
        const ListHeads::Result found = reader.port.list(list, reader.call);
        for (const auto& [address, head, last] : found.heads) {
            if (!is_holder(last)) continue;
            Json key = key_in_name(table.keys, address.name);
            if (key.is_null()) key = key_of(table.keys, parse_item(last.value().content.payload));
            std::string name = entry_name(table.keys, key, address.name);
            if (name >= range.first && name < range.end) first.emplace(std::move(name), address.name);
            if (std::ssize(first) <= limit) continue;
            first.erase(reader.backwards ? first.begin() : std::prev(first.end()));
            listed.more = true;
        }
        more = found.more;
        if (more) list.after = found.heads.back().address;
    }
    for (auto& [name, item] : first) listed.rows.push_back({name, std::move(item)});
    if (reader.backwards) std::reverse(listed.rows.begin(), listed.rows.end());
    return listed;
}

inline ItemPage query_items(const AnyPort& port, const TableDefinition& table, const ItemQuery& query) {
    const Limits& limits = port.limits();
    static_cast<void>(port.page(query.limit));
    const Call call = port.call();
    // A table without a sort key has no order, and its one read proves that it lives.
    const bool is_get = !query.index && !table.keys.sort;
    const LiveTable live = is_get ? LiveTable{} : live_table(port, table, call);
    const StoredIndex index =
        query.index ? live.ready_index(*query.index) : StoredIndex{.schema = {.keys = table.keys}};
    const KeySchema& keys = index.schema.keys;
    const Json partition = condition_value(keys.partition, query.partition, partition_key_bytes_max, limits);
    NameRange range = names_of(partition_text(partition), checked_sort_keys(keys, query.sort, limits));
    if (!query.after_key.is_null()) {
        const Json key = checked_start_key(table.keys, keys, query.after_key, limits);
        require_rule(same_value(key.at(keys.partition.name), partition), "start_key_partition",
                     "after_key lies in another partition");
        const std::string name = entry_name(keys, key, item_name(table.keys, key));
        require_rule(name >= range.first && name < range.end, "start_key_range",
                     "after_key lies outside the range of sort keys");
        pass_name(range, name, query.backwards);
    }
    PageBuilder page{table.keys, index.schema, query.select, query.limit, query.size_max};
    if (is_get) {
        const Json key = tagged_value(keys.partition.name, partition);
        std::optional<Json> item = std::move(get_items(port, {{&table, &key}}).front());
        if (item && query.after_key.is_null()) page.take(std::move(*item));
        return page.finish();
    }
    IndexReader reader{port, table, index, call, query.backwards};
    if (!live.has_filled(index)) {
        reader.list = [&](const NameRange& rest, std::int64_t limit) {
            return sort_partition(reader, partition, rest, limit);
        };
    }
    reader.read(std::move(range), page);
    return page.finish();
}

}  // namespace weir::detail
