#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <weir/changes/detail/query.hpp>

namespace weir::detail {

inline constexpr std::int64_t segments_max = 1'000'000;

inline ItemPage scan_index(const AnyPort& port, const TableDefinition& table, const std::string& name,
                           const ItemScanOptions& options) {
    const PageGauge gauge = port.page(options.limit, options.max_bytes);
    const Call call = port.call();
    const StoredIndex index = live_table(port, table, call).ready_index(name);
    NameRange range = names_of_segment(options.segment, options.segments);
    if (options.after) pass_name(range, *options.after, false);
    if (!options.after_key.is_null()) {
        const Json key = checked_start_key(table.keys, index.schema.keys, options.after_key, port.limits());
        pass_name(range, entry_name(index.schema.keys, key, item_name(table.keys, key)), false);
    }
    PageBuilder builder{table.keys, index.schema, options.select, options.limit, options.size_max.value_or(SIZE_MAX)};
    auto last = IndexReader{port, table, index, call, false, gauge.limit.bytes}.read(std::move(range), builder);
    ItemPage page = builder.finish();
    page.next_after = std::move(last);
    return page;
}

/// The key of a listed item, or null for a deleted one whose name does not spell it out.
inline Json key_of_listed(const KeySchema& keys, const ListedHead& item) {
    if (item.last && is_holder(item.last)) return key_of(keys, parse_item(item.last->content.payload));
    return key_in_name(keys, item.address.name);
}

/// Reads a table in the order of its items' names.
class TableScan {
public:
    /// It refers to its arguments.
    TableScan(const AnyPort& port, const TableDefinition& table, const ItemScanOptions& options)
        : port_{port},
          table_{table},
          options_{options},
          builder_{table.keys, whole_, options.select, options.limit, options.size_max.value_or(SIZE_MAX)},
          list_{.space = Space::item, .kind = to_string(table.id), .with_last = true},
          room_{port.page(options.limit, options.max_bytes).limit.bytes} {
        if (options.after) list_.after = Address{Space::item, to_string(table.id), *options.after};
        if (options.after_key.is_null()) return;
        if (options.passed_max == 0 && options.after_key.contains("") && options.after_key.at("").is_string()) {
            list_.after = Address{Space::item, to_string(table.id), tagged_text(options.after_key.at(""))};
            validate_name(list_.after->name, "place to scan after");
            return;
        }
        const Json key = checked_start_key(table.keys, table.keys, options.after_key, port.limits());
        list_.after = item_address(table.id, table.keys, key);
    }

    ItemPage read() && {
        const Call call = port_.call();
        while (read_some(call)) {
        }
        require_table_lives(port_, table_, call);
        ItemPage page = builder_.finish();
        if (!has_ended_ && list_.after) page.next_after = list_.after->name;
        if (!has_ended_ && page.last_key.is_null()) page.last_key = std::move(last_key_);
        return page;
    }

private:
    [[nodiscard]] std::int64_t rows_left() const {
        return builder_.items_left() - std::max<std::int64_t>(passed_ - options_.passed_max, 0);
    }

    /// Says whether the page needs more.
    bool read_some(const Call& call) {
        // What was passed so far is the best guess at what will be. Past its limit, a page seeks a key to end at.
        const std::int64_t rows = rows_left() > 0 ? rows_left() + std::min(passed_, options_.passed_max) : passed_;
        list_.page = port_.page(std::min(rows, static_cast<std::int64_t>(port_.limits().page_entries)),
                                std::min(room_, builder_.size_left()));
        const ListHeads::Result found = port_.list(list_, call);
        for (const ListedHead& item : found.heads) {
            list_.after = item.address;
            room_ -= std::min(room_, item.last ? item.last->content.size() : 0);
            const bool is_ours = options_.segments == 1 ||
                                 segment_of(partition_hash(item.address.name), options_.segments) == options_.segment;
            if (item.last && is_holder(item.last) && is_ours) {
                builder_.take(parse_item(item.last->content.payload));
            } else {
                ++passed_;
            }
            if (builder_.is_full() || (rows_left() <= 0 && ends_at(item))) return false;
        }
        has_ended_ = !found.more;
        // Short of its rows, a page has met the byte limit that it was given.
        const bool met_bytes = found.heads.size() < list_.page.limit.entries && room_ <= builder_.size_left();
        return found.more && !((met_bytes || room_ == 0) && ends_at(found.heads.back()));
    }

    /// Where only a key's digest is left, the item's name stands in, under a name that no attribute has. A caller that
    /// lets keys be passed wants a true one.
    bool ends_at(const ListedHead& item) {
        last_key_ = key_of_listed(table_.keys, item);
        if (last_key_.is_null() && options_.passed_max == 0) last_key_ = tagged_value("", item.address.name);
        return !last_key_.is_null();
    }

    const AnyPort& port_;
    const TableDefinition& table_;
    const ItemScanOptions& options_;
    IndexSchema whole_;
    PageBuilder builder_;
    ListHeads list_;
    std::size_t room_;  // for items as they are stored
    std::int64_t passed_ = 0;
    Json last_key_;
    bool has_ended_ = false;
};

inline ItemPage scan_items(const AnyPort& port, const TableDefinition& table, const ItemScanOptions& options) {
    require_rule(options.segments <= segments_max && options.segment >= 0 && options.segment < options.segments,
                 "segment", "a scan has 1 to 1,000,000 segments, which are counted from 0");
    require(options.passed_max >= 0, "passed_max must not be negative");
    require(!options.after || options.after_key.is_null(), "give a scan after or after_key, not both");
    if (options.after) validate_name(*options.after, "place to scan after", address_bytes_max - 64);
    return options.index ? scan_index(port, table, *options.index, options) : TableScan{port, table, options}.read();
}

}  // namespace weir::detail
