#pragma once

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <locale>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/capture/detail/capture_state.hpp>
#include <weir/core/detail/names.hpp>

// Whether a captured table is still as its triggers expect.

namespace weir::detail::user {

inline const Column* find_column(const Table& table, const std::string& name) {
    for (const Column& column : table.columns) {
        if (table.ignores_case ? boost::iequals(column.name, name, std::locale::classic()) : column.name == name)
            return &column;
    }
    return nullptr;
}

inline std::size_t place_of(const Table& table, const Column& column) {
    return static_cast<std::size_t>(&column - table.columns.data());
}

/// Why the table cannot be captured with those options; empty if it can.
inline std::string obstacle_to(const CapturedTable& captured, const std::optional<Table>& table) {
    if (!table) return "it does not exist: it may have been dropped or renamed";
    if (!table->unusable.empty()) return table->unusable;
    if (!table->uncapturable.empty()) return table->uncapturable;
    for (std::size_t at = 0; at < captured.exclude.size(); ++at) {
        const std::string& name = captured.exclude[at];
        const Column* column = find_column(*table, name);
        if (column == nullptr) return fmt::format("'{}' is excluded, and is no column of it", name);
        if (column->key != 0) return fmt::format("'{}' is in its key, and cannot be excluded", name);
        if (at < captured.exclude_places.size() && place_of(*table, *column) > captured.exclude_places[at])
            return fmt::format("the excluded '{}' is another column now, so its values may have a new name", name);
    }
    const auto is_named = [](const Column& column) { return is_utf8(column.name) && is_utf8(column.native); };
    return std::all_of(table->columns.begin(), table->columns.end(), is_named) ? "" : "a column's name is not UTF-8";
}

struct Checkup {
    CapturedTable captured{};
    std::optional<Table> table{};
    std::string gap{};  ///< Why changes may be missed, if so.
    bool can_mend = true;
};

inline Checkup check_up(const Tables& tables, const CapturedTable& captured) {
    Checkup found{captured, tables.catalogue.describe(captured.id, captured.tap)};
    found.gap = obstacle_to(captured, found.table);
    found.can_mend = found.gap.empty();
    if (!found.can_mend || !found.table) return found;
    const bool is_same = found.table->fingerprint.matches(captured.fingerprint);
    found.gap = is_same ? captured.gap : "its definition or its triggers were changed without weir";
    return found;
}

/// Checks every table without a lock.
inline std::vector<Checkup> check_all(const Tables& tables, std::string_view ns, CaptureState& state) {
    for (state = CaptureState::read(tables, ns);;) {
        std::vector<Checkup> found;
        found.reserve(state.tables.size());
        for (const CapturedTable& captured : state.tables) found.push_back(check_up(tables, captured));
        if (std::all_of(found.begin(), found.end(), [](const Checkup& one) { return one.gap.empty(); })) return found;
        // What looks like a gap may be triggers that another call has renewed meanwhile.
        state = CaptureState::read(tables, ns);
        const auto is_current = [&](const Checkup& one) { return state.with_shape(one.captured.shape) != nullptr; };
        if (std::all_of(found.begin(), found.end(), is_current)) return found;
    }
}

}  // namespace weir::detail::user
