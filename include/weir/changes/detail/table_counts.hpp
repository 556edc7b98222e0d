#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weir/changes/detail/table_walks.hpp>

// Writes count nothing. A small table is counted when someone asks, and a large one by a walk that housekeeping takes.

namespace weir::detail {

inline void add_to_size(TableSize& size, const TableSettings& settings, const std::vector<ListedHead>& items) {
    const auto add = [](ItemTotals& totals, const Json& item) {
        ++totals.items;
        totals.bytes += static_cast<std::int64_t>(item_size(item));
    };
    for (const ListedHead& listed : items) {
        const Json item = item_if_sound(listed.last, settings.keys);
        if (item.is_null()) continue;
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

/// It is part of a read, so it gives up rather than wait long for a writer. The next read asks again.
inline void ask_for_count(const AnyPort& port, const Uuid& table, Call call) {
    const Address request = TableWalk::address(TableWalk::counting, table);
    if (port.lent || port.read_only || port.core->traits.read_only || port.head(request, call)) return;
    Plan plan{.name = "ask_for_count", .locks = {{request}}};
    plan.decide = [&](Draft& draft) {
        if (!draft.at(request).exists) store_walk(draft, request, {});
    };
    if (port.core->traits.single_writer)
        call.deadline = std::min(call.deadline, deadline_after(std::chrono::milliseconds{500}));
    try {
        commit_or_yield(port, plan, call);
    } catch (const Error& error) {
        if (!is_lock_conflict(error.code()) && error.code() != Errc::timeout) throw;
    }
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
    const bool is_fresh = size.counted_at && now - *size.counted_at < std::chrono::minutes{1};
    if (!is_fresh) ask_for_count(port, table.id, call);
    return size;
}

}  // namespace weir::detail
