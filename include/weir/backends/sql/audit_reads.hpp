#pragma once

#include <weir/backends/sql/rows.hpp>
#include <weir/storage/audit_reads.hpp>

namespace weir::detail::sql {

template <Connection C>
AuditHeads::Result execute(C& connection, const AuditHeads& list) {
    static constexpr Statement heads{
        "SELECT space, kind, name, @{head h}, length(state) AS size FROM @heads h "
        "WHERE ns = $1 AND (space, kind, name) > ($2, $3, $4) ORDER BY space, kind, name LIMIT (SELECT $5)",
        true};
    const Address after = list.after.value_or(Address{});
    const std::int64_t space = list.after ? static_cast<std::int64_t>(after.space) : -1;
    PageGauge page = list.page;
    AuditHeads::Result result;
    connection.run(heads, {list.ns, space, after.kind, after.name, page.limit.entries, page.limit.bytes},
                   [&](const auto& row) {
                       if (row.integer(0) != static_cast<std::uint8_t>(row.integer(0))) {
                           throw Error{Errc::corrupt, "a head is in no space that any format has"};
                       }
                       if (!page.take(static_cast<std::size_t>(row.integer(3 + head_columns)))) return false;
                       result.push_back(listed_head_at(row));
                       return true;
                   });
    return result;
}

template <Connection C>
TallyEntries::Result execute(C& connection, const TallyEntries& tally) {
    static constexpr Statement totals{
        "SELECT @{head h}, t.n, t.total FROM @heads h, (SELECT count(*) AS n, "
        "CAST(sum(length(attributes) + length(payload) + length(vectors)) AS bigint) AS total FROM @entries "
        "WHERE head = $1) t WHERE h.id = $1"};
    TallyEntries::Result result;
    connection.run(totals, {tally.head_id}, [&](const auto& row) {
        result = {head_at(row, 0), row.integer(head_columns), row.integer(head_columns + 1)};
        return false;
    });
    return result;
}

template <Connection C>
TallyQuota::Result execute(C& connection, const TallyQuota& tally) {
    static constexpr Statement totals{
        "SELECT counted, (SELECT CAST(sum(h.bytes) AS bigint) FROM @heads h WHERE h.ns = $1 AND "
        "(h.space BETWEEN $3 AND $4 OR h.space = $5)) FROM (SELECT max(bytes) AS counted FROM @heads "
        "WHERE ns = $1 AND space = $2) q WHERE counted IS NOT NULL OR $6 = 0"};
    TallyQuota::Result result;
    connection.run(
        totals,
        {tally.ns, Space::quota, Space::table, Space::annotation, Space::shard, std::int64_t{tally.needs_cap ? 1 : 0}},
        [&](const auto& row) {
            result = {row.integer(0), row.integer(1)};
            return false;
        });
    return result;
}

template <Connection C>
AuditRuns::Result execute(C& connection, const AuditRuns& read) {
    static constexpr Statement runs{
        "SELECT f.version, f.run, f.stamp, f.head, f.first_seq, f.last_seq, h.ns, h.space, h.seq, h.floor "
        "FROM @feed f @[heads h: h.id = f.head] "
        "WHERE f.ns = $1 AND (f.version, f.run) > ($2, $3) AND f.version <= $4 "
        "ORDER BY f.version, f.run LIMIT (SELECT $5)"};
    AuditRuns::Result result;
    connection.run(runs, {read.ns, read.version, read.run, read.until, read.limit}, [&](const auto& row) {
        result.push_back({.version = row.integer(0),
                          .run = row.integer(1),
                          .stamp = row.integer(2),
                          .head_id = row.integer(3),
                          .range = {row.integer(4), row.integer(5)},
                          .has_head = !row.is_null(6),
                          .foreign = !row.is_null(6) && row.bytes(6) != read.ns,
                          .space = static_cast<Space>(row.integer(7)),
                          .head_seq = row.integer(8),
                          .head_floor = row.integer(9)});
        return true;
    });
    return result;
}

template <Connection C>
LocateHead::Result execute(C& connection, const LocateHead& locate) {
    static constexpr Statement head{"SELECT space, kind, name, @{head h} FROM @heads h WHERE id = $1"};
    LocateHead::Result result;
    connection.run(head, {locate.head_id}, [&](const auto& row) {
        result = listed_head_at(row);
        return false;
    });
    return result;
}

template <Connection C>
ListUnnumbered::Result execute(C& connection, const ListUnnumbered& list) {
    static constexpr Statement waiting{
        "SELECT r[i], min(r[i + 1]) FROM "
        "(SELECT runs FROM @pending WHERE ns = $1 UNION ALL "
        "SELECT p.runs FROM @pending c JOIN @pending_parts p USING (first_ticket) WHERE c.ns = $1) calls, "
        "LATERAL (SELECT runs[:] AS r OFFSET 0) unpacked, generate_series(1, cardinality(r), 3) i "
        "WHERE r[i] > $2 GROUP BY 1 ORDER BY 1 LIMIT $3"};
    ListUnnumbered::Result result;
    connection.run(waiting, {list.ns, list.after_head_id, list.limit}, [&](const auto& row) {
        result.push_back({row.integer(0), row.integer(1)});
        return true;
    });
    return result;
}

template <Connection C>
ListOwners::Result execute(C& connection, const ListOwners& list) {
    // Hops from head to head through the index, so the cost does not grow with the entries.
    static constexpr Statement owners{
        "WITH RECURSIVE owners(head, n) AS (SELECT min(head), 1 FROM @entries WHERE head > $1 UNION ALL "
        "SELECT (SELECT min(e.head) FROM @entries e WHERE e.head > owners.head), n + 1 FROM owners "
        "WHERE head IS NOT NULL AND n < $2) "
        "SELECT head, (SELECT h.id FROM @heads h WHERE h.id = owners.head) FROM owners WHERE head IS NOT NULL "
        "ORDER BY n"};
    ListOwners::Result result;
    connection.run(owners, {list.after_head_id, list.limit}, [&](const auto& row) {
        result.push_back({row.integer(0), !row.is_null(1)});
        return true;
    });
    return result;
}

}  // namespace weir::detail::sql
