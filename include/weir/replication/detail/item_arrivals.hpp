#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/indexing.hpp>
#include <weir/feed/detail/steps.hpp>

// Index entries are not copied. A replica makes its own, in the transaction in which their items land.

namespace weir::detail {

/// The heads of the tables whose ids are among `kinds`. An item's address has only its table's id.
template <class Backend>
std::vector<Address> tables_with_ids(const Port<Backend>& port, std::set<std::string> kinds, const Call& call) {
    std::vector<Address> tables;
    ListHeads list{.space = Space::table, .page = step_page(port, step_rows_max), .with_last = true};
    for (bool more = true; more && !kinds.empty();) {
        const ListHeads::Result page = port.list(list, call);
        for (const auto& [address, head, last] : page.heads) {
            if (last && kinds.erase(to_string(last->header.id)) > 0) tables.push_back(address);
            list.after = address;
        }
        more = page.more;
    }
    return tables;
}

/// Runs `land`, and then brings the entries of the items up to date.
inline void land_and_index(Draft& draft, const std::function<void(Draft&)>& land, const std::set<Address>& tables,
                           const std::set<Address>& items) {
    std::map<Address, Slot> before;
    for (const Address& table : tables) before[table] = draft.at(table);
    land(draft);
    std::map<std::string, std::optional<TableSettings>> settings;
    for (const auto& [table, was] : before) {
        const Slot& slot = draft.at(table);
        if (!slot.has_holder()) continue;
        const auto& now = settings[to_string(slot.last.id)] = settings_if_sound(table.name, slot.last_content->payload);
        // A table that has just arrived from its first revision on has no items but those in this transaction.
        const bool is_new = slot.last.id != was.last.id && slot.head.seq - was.head.seq >= slot.last.version;
        if (is_new && now && now->reindexed_in > 0) note_indexed(draft, table, slot.last.version);
    }
    std::vector<Reindexing> changes;
    changes.reserve(items.size());
    for (const Address& item : items) changes.push_back(reindexing_of(draft, item, settings[item.kind]));
    reindex(draft, changes);
}

/// Makes a plan that lands a source's versions keep the indexes too. Call it after the checkpoint was read.
template <class Backend>
void index_arrivals(const Port<Backend>& port, Plan& plan, const Call& call) {
    std::set<Address> tables;
    std::set<Address> items;
    std::set<std::string> kinds;
    for (const Lock& lock : plan.locks) {
        if (lock.address.space == Space::table) tables.insert(lock.address);
        if (lock.address.space != Space::item) continue;
        items.insert(lock.address);
        kinds.insert(lock.address.kind);
    }
    for (const Address& table : tables_with_ids(port, std::move(kinds), call)) {
        if (tables.insert(table).second) plan.locks.push_back({table, LockMode::shared, true});
    }
    if (tables.empty() && items.empty()) return;
    plan.decide = [land = std::move(plan.decide), tables = std::move(tables), items = std::move(items)](Draft& draft) {
        land_and_index(draft, land, tables, items);
    };
}

}  // namespace weir::detail
