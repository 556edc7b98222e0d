#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/detail/table_walks.hpp>
#include <weir/verify/detail/findings.hpp>

namespace weir::detail {

/// Holds items against their index entries. It takes heads in the order of their addresses. A flaw counts only if a
/// second look shows that no writer came between its reads.
template <class Backend>
class IndexAudit {
public:
    IndexAudit(const Port<Backend>& port, const Findings& findings) : port_{port}, findings_{findings} {}

    void check(const ListedHead& listed) try {
        const Address& address = listed.address;
        if (address.space == Space::table) note_table(address);
        if (address.space == Space::item) check_item(listed);
        if (address.space == Space::index) check_entry(listed);
    } catch (const Error& error) {
        // What cannot be read is reported as such by the other checks.
        if (!is_unreadable(error)) throw;
    }

private:
    struct IndexedTable {
        Address address{};
        TableSettings settings{};
        std::int64_t indexed = 0;
        std::int64_t seq = 0;
    };

    void note_table(const Address& address) {
        const ReadEntries::Result found = port_.head_with_newest(address, port_.call());
        if (!found.head || !ends_live(found)) return;
        const StoredEntry& revision = found.entries.front();
        tables_[to_string(revision.header.id)] = {address, read_table_settings(address.name, revision.content.payload),
                                                  indexed_version(*found.head, revision.header.id), found.head->seq};
    }

    [[nodiscard]] bool is_unchanged(const Address& address, const Head& seen) const {
        const Head now = port_.head(address, port_.call()).value_or(Head{});
        return now.id == seen.id && now.seq == seen.seq && now.state == seen.state;
    }

    void check_item(const ListedHead& listed) const {
        const Address& address = listed.address;
        const auto known = tables_.find(address.kind);
        const IndexedTable* table = known == tables_.end() ? nullptr : &known->second;
        if (listed.head.state.empty() && (table == nullptr || table->settings.kept().empty())) return;
        const ReadEntries::Result item = port_.head_with_newest(address, port_.call());
        if (!item.head) return;
        const std::string_view flaw = flaw_of(address, index_places(*item.head), item, table);
        if (flaw.empty() || !is_unchanged(address, *item.head)) return;
        if (table != nullptr && port_.head(table->address, port_.call()).value_or(Head{}).seq != table->seq) return;
        findings_.add(Damage::broken_index, address, 0, std::string{flaw});
    }

    [[nodiscard]] std::string_view flaw_of(const Address& address, const IndexPlaces& held,
                                           const ReadEntries::Result& item, const IndexedTable* table) const {
        if (!ends_live(item)) return held.empty() ? "" : "it is deleted or erased, and an index still holds it";
        for (const IndexPlace& place : held) {
            if (port_.head(index_address(address, place), port_.call()).value_or(Head{}).state != address.name)
                return "one of its index entries is missing";
        }
        if (table == nullptr) return "";
        const IndexPlaces wanted =
            places_of(table->settings, parse_item(item.entries.front().content.payload), address.name);
        for (const StoredIndex* index : table->settings.kept()) {
            const auto name_in = [&](const IndexPlaces& places) {
                const auto is_it = [&](const IndexPlace& place) { return place.index == index->number; };
                const auto found = std::find_if(places.begin(), places.end(), is_it);
                return found == places.end() ? std::string{} : found->name;
            };
            if (name_in(held) == name_in(wanted)) continue;
            if (!name_in(held).empty()) return "an index holds it under another key";
            if (index->since <= table->indexed) return "an index lacks it";
        }
        return "";
    }

    void check_entry(const ListedHead& entry) const {
        const std::string& kind = entry.address.kind;
        const bool is_name = is_utf8(entry.head.state) && entry.head.state.find('\0') == std::string::npos;
        const Address item{Space::item, kind.substr(0, kind.find('/')), is_name ? entry.head.state : ""};
        const IndexPlaces held = index_places(port_.head(item, port_.call()).value_or(Head{}));
        const auto is_it = [&](const IndexPlace& place) { return index_address(item, place) == entry.address; };
        if (std::any_of(held.begin(), held.end(), is_it) || !is_unchanged(entry.address, entry.head)) return;
        findings_.add(Damage::broken_index, item, 0, "an index has an entry for it that it does not list");
    }

    const Port<Backend>& port_;
    const Findings& findings_;
    std::map<std::string, IndexedTable> tables_;  // by id
};

}  // namespace weir::detail
