#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <weir/changes/detail/item_expiry.hpp>
#include <weir/changes/detail/table_counts.hpp>

// The housekeeping of live tables. It goes round them, with one step of each task for each, until none has work left.

namespace weir::detail {

/// Where that goes on.
struct TendingPlace {
    std::optional<Address> after{};  ///< The last table that had its turn.
    bool goes_round = false;         ///< One of those up to it has work left.
};

/// Takes a step, and says whether work is left. What an open transaction has locked waits for the next call, and
/// damage, which `verify` reports, must not stop the other tables.
template <class Step>
bool try_step(const Call& call, const Step& step) {
    try {
        return step();
    } catch (const Error& error) {
        if (call.over() || !(is_lock_conflict(error.code()) || is_unreadable(error))) throw;
        return false;
    }
}

/// One step of each task that a live table has. Says whether work is left.
inline bool tend_table(const AnyPort& port, const ListedHead& listed, const StoredEntry& revision, bool is_counted,
                       std::int64_t rows, TableMaintenance& report) {
    const auto table = std::make_shared<const TableDefinition>(read_table_definition(listed.address.name, revision));
    const auto settings = settings_in(*table, revision.content);
    const Call call = port.call();
    const auto noted = [&](const WalkStep& step) {
        report.visited += step.rows;
        return step.more;
    };
    const bool indexes =
        indexed_version(listed.head, table->id) < settings->reindexed_in &&
        try_step(call, [&] { return noted(index_some(port, *table, revision.header.version, rows, call)); });
    const bool expires = try_step(call, [&] {
        // A replica gets its source's deletions.
        if (!settings->expiry || !listed.head.site.empty()) return false;
        const std::int64_t expired = ItemExpiry{port, table, *settings->expiry, call}.run(rows);
        report.expired += expired;
        return expired > 0;
    });
    const bool counts =
        is_counted && try_step(call, [&] { return noted(count_some(port, table->id, *settings, rows, call)); });
    return indexes || expires || counts;
}

/// Gives the next tables a turn, until about `rows` items are dealt with. Says whether all is done for now.
inline bool tend_tables(const AnyPort& port, TendingPlace& place, std::int64_t rows, TableMaintenance& report) {
    constexpr std::int64_t tables_max = 64;
    constexpr std::int64_t step_items_max = 200;
    const Call call = port.call();
    const ListHeads::Result tables = port.list(
        {.space = Space::table, .after = place.after, .page = step_page(port, tables_max), .with_last = true}, call);
    const ListHeads requests{
        .space = Space::table_walk, .kind = std::string{TableWalk::counting}, .page = step_page(port, 1)};
    const bool counts = !tables.heads.empty() && !port.list(requests, call).heads.empty();
    const std::int64_t until = report.expired + report.visited + rows;
    for (const ListedHead& table : tables.heads) {
        if (report.expired + report.visited >= until) return false;
        const auto turn = [&] {
            return table.last && is_holder(table.last) &&
                   tend_table(port, table, *table.last, counts, std::min(rows, step_items_max), report);
        };
        if (try_step(port.call(), turn)) place.goes_round = true;
        place.after = table.address;
    }
    return !tables.more && !std::exchange(place, {}).goes_round;
}

inline TableMaintenance maintain_tables(const AnyPort& port, std::int64_t rows) {
    port.require_writable();
    require(!port.lent, "maintain commits by itself, so it takes no lent transaction");
    require(rows >= 1, "rows must be at least 1");
    TableMaintenance report{.more = true};
    for (TendingPlace place; report.more && report.expired + report.visited < rows;)
        report.more = !tend_tables(port, place, rows - report.expired - report.visited, report);
    return report;
}

}  // namespace weir::detail
