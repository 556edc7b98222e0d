#pragma once

#include <fmt/ranges.h>

#include <weir/backends/sql/meta.hpp>
#include <weir/backends/sql/rows.hpp>

namespace weir::detail::sql {

/// Takes (namespace, the highest version to see) and gives the row that `feed_state_at` reads.
inline constexpr Statement feed_end{
    "SELECT m.site, f.version, f.stamp, (SELECT trimmed FROM @heads "
    "WHERE ns = $1 AND space = @#trims AND kind = '' AND name = '') "
    "FROM @meta m LEFT JOIN (SELECT version, stamp FROM @feed WHERE ns = $1 AND version <= $2 "
    "ORDER BY version DESC LIMIT 1) f ON true"};

template <class Row>
FeedState feed_state_at(const Row& row) {
    return {row.text(0), row.integer(1), row.integer(2), row.integer(3)};
}

template <Connection C>
FeedState execute(C& connection, const NumberFeed& number) {
    FeedState state = connection.number_feed(number);
    if (state.site.empty()) throw Emptied{};
    return state;
}

template <Connection C>
ReadRuns::Result execute(C& connection, const ReadRuns& read) {
    static constexpr Statement runs{
        "SELECT f.version, f.run, f.stamp, f.origin_site, f.origin_version, f.first_seq, f.last_seq, h.space, "
        "h.kind, h.name, @{head h} FROM @feed f @[heads h: h.id = f.head] "
        "WHERE f.ns = $1 AND (f.version, f.run) >= ($2, $3) AND f.version <= $4 ORDER BY f.version, f.run "
        "LIMIT (SELECT $5)"};
    ReadRuns::Result result;
    connection.run(runs, {read.ns, read.version, read.run, read.until, read.limit}, [&](const auto& row) {
        result.push_back({row.integer(0),
                          row.integer(1),
                          row.integer(2),
                          {row.text(3), row.integer(4)},
                          {row.integer(5), row.integer(6)},
                          !row.is_null(7),
                          {static_cast<Space>(row.integer(7)), row.text(8), row.text(9)},
                          head_at(row, 10)});
        return true;
    });
    return result;
}

template <Connection C>
ReadRanges::Result execute(C& connection, const ReadRanges& read) {
    ReadRanges::Result result;
    PageGauge page = read.page;
    std::size_t expected = 0;
    for (const EntryRange& wanted : read.ranges)
        expected += static_cast<std::size_t>(wanted.range.last - wanted.range.first + 1);
    result.entries.reserve(std::min(expected, page.limit.entries));
    connection.read_ranges(read, [&](const auto& row) {
        StoredEntry entry = entry_at(row, 1, read.with_vectors);
        result.full = !page.take(entry.content.size());
        if (!result.full) result.entries.push_back({static_cast<std::size_t>(row.integer(0)), std::move(entry)});
        return !result.full;
    });
    result.full = result.full || (page.is_full() && result.entries.size() < expected);
    return result;
}

/// Finds a mark, and no other row of the feed. SQLite would scan the namespace unless it has all that is read.
inline constexpr std::string_view marks_index = "feed_marks ON @feed (ns, last_seq, stamp, head) WHERE head = 0";
static_assert(mark_head_id == 0);

template <Connection C>
ReadPlaces::Result execute(C& connection, const ReadPlaces& read) {
    static constexpr Statement marks{
        "SELECT n.value, f.version, f.run, f.stamp FROM @($2) n "
        "@[feed f: f.head = 0 AND f.ns = $1 AND f.last_seq = n.value]"};
    static constexpr Statement heads{
        "SELECT h.space, h.kind, h.name, @{head h}, h.ns FROM @($1) n @[heads h: h.id = n.value]"};
    ReadPlaces::Result result;
    const auto on_mark = [&](const auto& row) {
        if (!row.is_null(1)) result.marks[row.integer(0)] = {row.integer(1), row.integer(2), row.integer(3)};
        return true;
    };
    const auto on_head = [&](const auto& row) {
        constexpr int ns_column = 12;
        if (!row.is_null(0) && row.text(ns_column) == read.ns) result.heads[row.integer(3)] = listed_head_at(row);
        return true;
    };
    const std::string mark_list = fmt::format("[{}]", fmt::join(read.marks, ","));
    const std::string id_list = fmt::format("[{}]", fmt::join(read.head_ids, ","));
    const std::vector<typename C::Step> steps{{&marks, {read.ns, mark_list}, on_mark}, {&heads, {id_list}, on_head}};
    connection.run_all(steps);
    return result;
}

template <Connection C>
ReadReceipts::Result execute(C& connection, const ReadReceipts& read) {
    static constexpr Statement receipts{
        "SELECT e.id, h.name, h.id, h.expires_at, CASE WHEN $4 = 1 THEN h.state END FROM "
        "(SELECT receipt, max(seq) AS seq FROM @entries "
        "WHERE head = $1 AND seq BETWEEN $2 AND $3 AND receipt IS NOT NULL GROUP BY receipt) linked "
        "@[entries e: e.head = $1 AND e.seq = linked.seq] @[heads h: h.id = linked.receipt] "
        "WHERE h.space = @#receipt ORDER BY linked.seq"};
    ReadReceipts::Result result;
    const auto on_row = [&](const auto& row) {
        result.push_back({uuid_from_bytes(row.bytes(0)),
                          {{Space::receipt, {}, row.text(1)},
                           {.id = row.integer(2), .state = row.text(4), .expires_at = from_micros(row.integer(3))}}});
        return true;
    };
    std::vector<typename C::Step> steps;
    for (const auto& [head_id, range, by_kind] : read.ranges)
        steps.push_back(
            {&receipts, {head_id, range.first, range.last, std::int64_t{read.with_states ? 1 : 0}}, on_row});
    connection.run_all(steps);
    return result;
}

}  // namespace weir::detail::sql
