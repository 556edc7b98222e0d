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

}  // namespace weir::detail
