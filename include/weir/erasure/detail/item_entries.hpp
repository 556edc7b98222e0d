#pragma once

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/draft.hpp>
#include <weir/storage/stored_state.hpp>

// An item has one head in `Space::index` for each index that holds it: its *index entry*, whose state is the item's
// name. The item's own state lists them, so whoever removes an item needs no table's definition to find them. Only a
// live item has any, and they are locked only under the item's lock, so nobody ever waits for one.

namespace weir::detail {

/// An index entry, as its item lists it.
struct IndexPlace {
    std::int64_t index = 0;
    std::string name{};

    auto operator<=>(const IndexPlace&) const = default;
};

/// By rising index.
using IndexPlaces = std::vector<IndexPlace>;

inline constexpr auto index_places_layout = stored::layout(
    changes_format, "an item's index entries", stored::to_end(stored::fields(&IndexPlace::index, &IndexPlace::name)));

inline IndexPlaces index_places(const Head& item) {
    return item.state.empty() ? IndexPlaces{} : index_places_layout.unpack<IndexPlaces>(item.state);
}

inline std::string index_kind(const std::string& table_id, std::int64_t index) {
    return table_id + '/' + std::to_string(index);
}

inline Address index_address(const Address& item, const IndexPlace& place) {
    return {Space::index, index_kind(item.kind, place.index), place.name};
}

/// The entries that an item is to have.
struct Reindexing {
    Address item{};
    IndexPlaces wanted{};

    /// Those that come or go.
    [[nodiscard]] IndexPlaces differences(const Draft& draft) const {
        const IndexPlaces held = index_places(draft.at(item).head);
        IndexPlaces places;
        std::set_symmetric_difference(held.begin(), held.end(), wanted.begin(), wanted.end(),
                                      std::back_inserter(places));
        return places;
    }

    void add_locks(const Draft& draft, std::vector<Lock>& locks) const {
        for (const IndexPlace& place : differences(draft)) locks.push_back({index_address(item, place)});
    }
};

/// Gives each item, which the plan has locked, just the entries that it is to have.
inline void reindex(Draft& draft, const std::vector<Reindexing>& items) {
    std::vector<Lock> locks;
    for (const Reindexing& one : items) one.add_locks(draft, locks);
    if (locks.empty()) return;
    draft.require_locks(locks);
    for (const Reindexing& one : items) {
        const IndexPlaces places = one.differences(draft);
        for (const IndexPlace& place : places) {
            if (std::binary_search(one.wanted.begin(), one.wanted.end(), place)) {
                draft.set_state(index_address(one.item, place), one.item.name);
            } else {
                draft.remove(index_address(one.item, place));
            }
        }
        if (!places.empty())
            draft.edit(one.item).state = one.wanted.empty() ? "" : index_places_layout.pack(one.wanted);
    }
}

/// The start of the state of a head in `Space::table_walk`, whose name is its table's id.
struct WalkStart {
    std::string after{};  ///< The name of the last item that is dealt with.
};

/// The layout of a walk's state: its place, and then `rest`.
template <class Walk>
constexpr auto walk_layout(auto... rest) {
    return stored::layout(changes_format, "a walk through a table", &Walk::after, rest...);
}

}  // namespace weir::detail
