#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/table_reads.hpp>

// Two tasks go through all of a table's items in bounded steps: bringing their index entries up to date, and counting
// them. A step is true from wherever it starts, so any number of processes may take them.

namespace weir::detail {

inline constexpr auto totals_form = stored::fields(&ItemTotals::items, &ItemTotals::bytes);

/// The state of a head in `Space::table_walk`.
struct TableWalk {
    std::string after{};
    std::int64_t version = 0;  ///< Of the table, when a walk for its indexes began.
    TableSize size{};

    static constexpr std::string_view indexing = "index";  ///< The heads' kinds: a walk for the indexes,
    static constexpr std::string_view counting = "count";  ///< a count that is asked for or under way,
    static constexpr std::string_view counted = "size";    ///< and the last count.
    /// That of a deleted table is left to expire.
    static constexpr std::chrono::days lifetime{30};

    static Address address(std::string_view kind, const Uuid& table) {
        return {Space::table_walk, std::string{kind}, to_string(table)};
    }
    [[nodiscard]] std::string encode() const;
    static TableWalk decode(std::string_view bytes);
};

inline constexpr auto table_walk_layout = walk_layout<TableWalk>(
    &TableWalk::version,
    stored::member(&TableWalk::size,
                   stored::fields(stored::member(&TableSize::table, totals_form),
                                  stored::member(&TableSize::indexes, stored::counted(totals_form)),
                                  stored::member(&TableSize::counted_at, stored::maybe(stored::plain)))));

inline std::string TableWalk::encode() const { return table_walk_layout.pack(*this); }
inline TableWalk TableWalk::decode(std::string_view bytes) {
    return bytes.empty() ? TableWalk{} : table_walk_layout.unpack<TableWalk>(bytes);
}

inline void store_walk(Draft& draft, const Address& address, const TableWalk& walk) {
    draft.set_state(address, walk.encode(), draft.now() + TableWalk::lifetime);
}

/// Whether a walk may note a locked item's name. An erasure looks for the name only after it has blanked the item.
inline bool may_be_named(const Slot& item) {
    return item.last_content != nullptr && item.last.state != EntryState::erased;
}

inline ListHeads items_after(const Uuid& table, const std::string& after, PageGauge page) {
    ListHeads list{.space = Space::item, .kind = to_string(table), .page = page};
    if (!after.empty()) list.after = Address{Space::item, to_string(table), after};
    return list;
}

/// What one step did.
struct WalkStep {
    std::int64_t rows = 0;
    bool more = false;
};

inline void finish_indexing(const AnyPort& port, const TableDefinition& table, std::int64_t version, const Call& call) {
    const Address head = table_address(table.name);
    const Address walk = TableWalk::address(TableWalk::indexing, table.id);
    Plan plan{.name = "index_table", .locks = {{head, LockMode::exclusive, true}, {walk}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        if (draft.at(head).has_holder() && draft.at(head).last.id == table.id) note_indexed(draft, head, version);
        if (TableWalk::decode(draft.at(walk).head.state).version <= version) draft.remove(walk);
    };
    commit_or_yield(port, plan, call);
}

/// Gives the next items the entries that they are to have. `version` is one that the table had before this call: every
/// write since keeps that version's indexes, so they are complete once the walk has ended.
inline WalkStep index_some(const AnyPort& port, const TableDefinition& table, std::int64_t version, std::int64_t rows,
                           const Call& call) {
    const Address head = table_address(table.name);
    const Address address = TableWalk::address(TableWalk::indexing, table.id);
    const std::string seen = port.head(address, call).value_or(Head{}).state;
    TableWalk walk = seen.empty() ? TableWalk{.version = version} : TableWalk::decode(seen);
    const ListHeads::Result found = port.list(items_after(table.id, walk.after, step_page(port, rows)), call);
    Plan plan{.name = "index_items", .locks = {{head, LockMode::shared, true}, {address}}, .solo = true};
    std::vector<Address> items;
    StepRoom room{.rows = rows};
    for (auto item = found.heads.begin(); item != found.heads.end() && !room.spent(); ++item) {
        room.take(item->head, 1);
        plan.locks.push_back({items.emplace_back(item->address), LockMode::exclusive, true});
    }
    bool moved = false;
    plan.decide = [&](Draft& draft) {
        const Slot& slot = draft.at(head);
        moved = false;
        if (!slot.has_holder() || slot.last.id != table.id) return;
        const std::optional<TableSettings> settings = read_table_settings(table.name, slot.last_content->payload);
        std::vector<Reindexing> changes;
        for (const Address& item : items) {
            changes.push_back(reindexing_of(draft, item, settings));
            if (!may_be_named(draft.at(item))) continue;
            walk.after = item.name;
            moved = true;
        }
        reindex(draft, changes);
        if (moved && draft.at(address).head.state == seen) store_walk(draft, address, walk);
    };
    if (!items.empty()) commit_or_yield(port, plan, call);
    if (found.more || items.size() < found.heads.size()) return {std::ssize(items), moved};
    finish_indexing(port, table, walk.version, call);
    return {std::ssize(items), walk.version < version};
}

inline void add_to_size(TableSize& size, const TableSettings& settings, const std::vector<ListedHead>& items) {
    const auto add = [](ItemTotals& totals, const Json& item) {
        ++totals.items;
        totals.bytes += static_cast<std::int64_t>(item_size(item));
    };
    for (const ListedHead& listed : items) {
        if (!listed.last || !is_holder(listed.last)) continue;
        const Json item = parse_item(listed.last->content.payload);
        add(size.table, item);
        for (const auto& [number, since, index] : settings.indexes) {
            if (has_key(item, index.keys)) add(size.indexes[index.name], shown_by(index, settings.keys, item));
        }
    }
}

/// Counts the next items, if a count is asked for.
inline WalkStep count_some(const AnyPort& port, const Uuid& table, const TableSettings& settings, std::int64_t rows,
                           const Call& call) {
    const Address address = TableWalk::address(TableWalk::counting, table);
    const Address result = TableWalk::address(TableWalk::counted, table);
    const std::optional<Head> seen = port.head(address, call);
    if (!seen) return {};
    TableWalk walk = TableWalk::decode(seen->state);
    ListHeads list = items_after(table, walk.after, step_page(port, rows));
    list.with_last = true;
    ListHeads::Result found = port.list(std::move(list), call);
    const auto is_erased = [](const ListedHead& item) {
        return !item.last || item.last->header.state == EntryState::erased;
    };
    std::erase_if(found.heads, is_erased);
    if (found.more && found.heads.empty()) return {};
    add_to_size(walk.size, settings, found.heads);
    Plan plan{.name = "count_items", .locks = {{address}, {result}}, .solo = true};
    if (found.more) plan.locks.push_back({found.heads.back().address, LockMode::shared, true});
    walk.after = found.more ? found.heads.back().address.name : "";
    plan.decide = [&](Draft& draft) {
        if (draft.at(address).head.state != seen->state) return;
        if (!found.more) {
            walk.size.counted_at = draft.now();
            store_walk(draft, result, walk);
            draft.remove(address);
        } else if (may_be_named(draft.at(found.heads.back().address))) {
            store_walk(draft, address, walk);
        }
    };
    commit_or_yield(port, plan, call);
    return {std::ssize(found.heads), found.more};
}

inline TableSize size_of_table(const AnyPort& port, const TableDefinition& table) {
    constexpr std::int64_t keys_max = 1'000;
    const Call call = port.call();
    ListHeads list = items_after(table.id, "", step_page(port, keys_max + 1));
    list.with_last = true;
    const ListHeads::Result found = port.list(std::move(list), call);
    const LiveTable live = live_table(port, table, call);
    const Timestamp now = port.now(call);
    TableSize size;
    if (found.more) {
        const auto last = port.head(TableWalk::address(TableWalk::counted, table.id), call);
        size = TableWalk::decode(last.value_or(Head{}).state).size;
    }
    if (!size.counted_at) add_to_size(size, *live.settings, found.heads);
    if (!found.more) size.counted_at = now;
    std::erase_if(size.indexes, [&](const auto& index) { return live.settings->find(index.first) == nullptr; });
    const Address request = TableWalk::address(TableWalk::counting, table.id);
    const bool is_fresh = size.counted_at && now - *size.counted_at < std::chrono::minutes{1};
    if (is_fresh || port.lent || port.read_only || port.core->traits.read_only || port.head(request, call)) return size;
    Plan plan{.name = "ask_for_count", .locks = {{request}}};
    plan.decide = [&](Draft& draft) {
        if (!draft.at(request).exists) store_walk(draft, request, {});
    };
    port.commit(plan, call);
    return size;
}

}  // namespace weir::detail
