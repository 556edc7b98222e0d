#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <weir/changes/detail/item_expiry.hpp>
#include <weir/changes/detail/table_walks.hpp>

// The housekeeping of live tables. It goes round them, with one step of each task for each, until none has work left.

namespace weir::detail {

/// Where that goes on.
struct TendingPlace {
    std::optional<Address> after{};  ///< The last table that had its turn.
    bool goes_round = false;         ///< One of those up to it has work left.
};

/// One step of each task that a table has. Says whether work is left.
inline bool tend_table(const AnyPort& port, const ListedHead& listed, bool is_counted, std::int64_t rows,
                       TableMaintenance& report) {
    if (!listed.last || !is_holder(listed.last)) return false;
    const auto settings = settings_if_sound(listed.address.name, listed.last->content.payload);
    if (!settings) return false;
    const auto table =
        std::make_shared<const TableDefinition>(read_table_definition(listed.address.name, *listed.last));
    const Call call = port.call();
    bool more = false;
    const auto walk = [&](const auto& step) {
        try {
            const WalkStep done = step();
            report.visited += done.rows;
            more = more || done.more;
        } catch (const Error& error) {
            // What an open transaction has locked waits for the next call.
            if (!is_lock_conflict(error.code()) || call.over()) throw;
        }
    };
    if (indexed_version(listed.head, table->id) < settings->reindexed_in)
        walk([&] { return index_some(port, *table, listed.last->header.version, rows, call); });
    // A replica gets its source's deletions.
    if (settings->expiry && listed.head.site.empty()) {
        const std::int64_t expired = ItemExpiry{port, table, *settings->expiry, call}.run(rows);
        report.expired += expired;
        more = more || expired > 0;
    }
    if (is_counted) walk([&] { return count_some(port, table->id, *settings, rows, call); });
    return more;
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
        const std::int64_t left = until - report.expired - report.visited;
        if (left <= 0) return false;
        if (tend_table(port, table, counts, std::min(rows, step_items_max), report)) place.goes_round = true;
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
