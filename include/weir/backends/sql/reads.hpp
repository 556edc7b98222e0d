#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include <weir/backends/sql/rows.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/storage/reads.hpp>

namespace weir::detail::sql {

template <Connection C>
ReadEntries::Result execute(C& connection, const ReadEntries& read) {
    static constexpr Statement head_alone{
        "SELECT @{head h} FROM @heads h WHERE ns = $1 AND space = $2 AND kind = $3 AND name = $4"};
    const Address& at = read.address;
    ReadEntries::Result result;
    PageGauge page = read.page;
    if (page.limit.entries == 0) {
        connection.run(head_alone, {read.ns, at.space, at.kind, at.name}, [&](const auto& row) {
            result.head = head_at(row, 0);
            return false;
        });
        return result;
    }
    const auto on_row = [&](const auto& row) {
        if (!result.head) {
            const Head& head = result.head.emplace(head_at(row, 0));
            result.now = connection.clock(&row);
            const std::int64_t ahead = read.backwards ? head.seq : head.seq - (read.from_seq - 1);
            if (ahead <= 0) return false;
            result.entries.reserve(std::min(page.limit.entries, static_cast<std::size_t>(ahead)));
            return true;
        }
        StoredEntry entry = entry_at(row, 0, read.with_vectors);
        if (!page.take(entry.content.size())) return false;
        result.entries.push_back(std::move(entry));
        return !page.is_full();
    };
    const std::array<Param, 8> params{read.ns,
                                      at.space,
                                      at.kind,
                                      at.name,
                                      read.from_seq,
                                      page.limit.entries,
                                      std::int64_t{read.with_vectors ? 1 : 0},
                                      page.limit.bytes};
    connection.read_entries(read.backwards, params, std::cref(on_row));
    return result;
}

template <Connection C>
ReadNewest::Result newest_together(C& connection, const ReadNewest& read, std::size_t bytes_max) {
    ReadNewest::Result result;
    result.reserve(read.addresses.size());
    std::size_t bytes = 0;
    connection.read_together(read, bytes_max, [&](const auto& row) {
        std::optional<StoredEntry>& newest = result.emplace_back();
        if (!row.is_null(0)) bytes += newest.emplace(entry_at(row, 0, false)).content.size();
        return bytes <= bytes_max;
    });
    return result;
}

template <Connection C>
ReadNewest::Result execute(C& connection, const ReadNewest& read) {
    if (read.together_bytes) return newest_together(connection, read, *read.together_bytes);
    static constexpr Statement newest_entry{
        "SELECT @{entry e}, e.vectors FROM @heads h @[entries e: e.head = h.id AND e.seq = h.seq] "
        "WHERE h.ns = $1 AND h.space = $2 AND h.kind = $3 AND h.name = $4"};
    ReadNewest::Result result(read.addresses.size());
    std::vector<typename C::Step> steps;
    for (const Address& at : read.addresses) {
        const auto on_row = [&newest = result[steps.size()]](const auto& row) {
            if (!row.is_null(0)) newest = entry_at(row, 0, true);
            return false;
        };
        steps.push_back({&newest_entry, {read.ns, at.space, at.kind, at.name}, on_row});
    }
    connection.run_all(steps);
    return result;
}

template <Connection C>
ListHeads::Result execute(C& connection, const ListHeads& list) {
    // The page starts at (kind, name), or just after it, and ends with the space or the prefix.
    static constexpr Statement of_space{
        "SELECT h.kind, h.name, @{head h}, @{entry e}, "
        "length(h.state) + coalesce(length(e.attributes) + length(e.payload), 0) AS size "
        "FROM @heads h @[entries e: $6 = 1 AND e.head = h.id AND e.seq = h.seq] "
        "WHERE h.ns = $1 AND h.space = $2 AND (h.kind, h.name) >= ($3, $4) "
        "AND ($5 = 0 OR h.kind <> $3 OR h.name <> $4) ORDER BY h.kind, h.name LIMIT (SELECT $7)",
        true};
    static const std::string kind_text =
        "SELECT h.kind, h.name, @{head h}, @{entry e}, "
        "length(h.state) + coalesce(length(e.attributes) + length(e.payload), 0) AS size "
        "FROM @heads h @[entries e: $6 = 1 AND e.head = h.id AND e.seq = h.seq] "
        "WHERE h.ns = $1 AND h.space = $2 AND h.kind = $3 AND h.name >= $4 AND h.name < $8 "
        "AND ($5 = 0 OR h.name <> $4) ORDER BY h.name ";
    static const std::string rising = kind_text + "LIMIT (SELECT $7)";
    static const std::string falling = kind_text + "DESC LIMIT (SELECT $7)";
    static const Statement of_kind{rising, true};
    static const Statement backwards{falling, true};
    const bool resumes = list.after && (!list.kind || list.after->name >= list.prefix);
    Address start = resumes ? *list.after : Address{list.space, list.kind.value_or(""), list.kind ? list.prefix : ""};
    std::string end = list.kind && !list.range ? prefix_end(list.prefix, address_bytes_max) : "";
    if (list.range) std::tie(start.name, end) = std::tie(list.range->first, list.range->end);
    const Statement& within_kind = list.backwards ? backwards : of_kind;
    PageGauge page = list.page;
    std::vector<Param> params{list.ns,
                              list.space,
                              list.kind ? *list.kind : start.kind,
                              start.name,
                              std::int64_t{resumes ? 1 : 0},
                              std::int64_t{list.with_last ? 1 : 0},
                              page.limit.entries};
    if (list.kind) params.emplace_back(end);
    params.emplace_back(page.limit.bytes);
    ListHeads::Result result;
    connection.execute(list.kind ? within_kind : of_space, params, [&](const auto& row) {
        constexpr int last_at = 2 + head_columns;
        result.more = !page.take(static_cast<std::size_t>(row.integer(last_at + entry_columns - 1)));
        if (result.more) return false;
        result.heads.push_back({{list.space, row.text(0), row.text(1)}, head_at(row, 2)});
        if (!row.is_null(last_at)) result.heads.back().last = entry_at(row, last_at, false);
        result.more = page.is_full();
        return !result.more;
    });
    return result;
}

template <Connection C>
FindKinds::Result execute(C& connection, const FindKinds& find) {
    // Hops from kind to kind through the index, so the cost does not grow with the documents.
    static constexpr Statement kinds{
        "WITH RECURSIVE kinds(kind) AS (SELECT min(kind) FROM @heads WHERE ns = $1 AND space = $2 UNION ALL "
        "SELECT (SELECT min(h.kind) FROM @heads h WHERE h.ns = $1 AND h.space = $2 AND h.kind > kinds.kind) FROM kinds "
        "WHERE kind IS NOT NULL) "
        "SELECT kinds.kind FROM kinds @[heads h: h.ns = $1 AND h.space = $2 AND h.kind = kinds.kind AND h.name = $3] "
        "WHERE h.id IS NOT NULL ORDER BY kinds.kind"};
    FindKinds::Result result;
    connection.run(kinds, {find.ns, find.space, find.head_name}, [&](const auto& row) {
        result.push_back(row.text(0));
        return true;
    });
    return result;
}

template <Connection C>
CountEntries::Result execute(C& connection, const CountEntries& count) {
    static constexpr Statement counted{
        "SELECT @{head h}, (SELECT count(*) FROM @entries e WHERE e.head = h.id) FROM @heads h "
        "WHERE ns = $1 AND space = $2 AND kind = $3 AND name = $4"};
    CountEntries::Result result;
    connection.run(counted, {count.ns, count.address.space, count.address.kind, count.address.name},
                   [&](const auto& row) {
                       result = {head_at(row, 0), row.integer(head_columns)};
                       return false;
                   });
    return result;
}

template <Connection C>
ListVectors::Result execute(C& connection, const ListVectors& list) {
    // The rest of a stream has its own statement: in the join, a server would sort it again for each page.
    static constexpr Statement rest_of_stream{
        "SELECT $3, $4, seq, id, vectors FROM @entries WHERE head = (SELECT id FROM @heads "
        "WHERE ns = $1 AND space = $2 AND kind = $3 AND name = $4) AND seq > $5 AND length(vectors) > 0 "
        "ORDER BY seq LIMIT (SELECT $6)"};
    static constexpr Statement later_heads{
        "SELECT h.kind, h.name, e.seq, e.id, e.vectors FROM @heads h JOIN @entries e ON e.head = h.id AND "
        "e.seq >= CASE WHEN h.space = $5 THEN 1 ELSE h.seq END AND length(e.vectors) > 0 "
        "WHERE h.ns = $1 AND h.space = $2 AND (h.kind, h.name) > ($3, $4) ORDER BY h.kind, h.name, e.seq LIMIT $6"};
    const Address& after = list.after;
    ListVectors::Result result;
    const typename C::OnRow keep = [&](const auto& row) {
        result.push_back(
            {{after.space, row.text(0), row.text(1)}, row.integer(2), uuid_from_bytes(row.bytes(3)), row.text(4)});
        return true;
    };
    if (after.space == Space::stream) {
        connection.run(rest_of_stream, {list.ns, after.space, after.kind, after.name, list.after_seq, list.limit},
                       keep);
    }
    if (result.size() < list.limit) {
        connection.run(later_heads,
                       {list.ns, after.space, after.kind, after.name, Space::stream, list.limit - result.size()}, keep);
    }
    return result;
}

template <Connection C>
ListNamespaces::Result execute(C& connection, const ListNamespaces& list) {
    static constexpr Statement names{
        "WITH RECURSIVE names(ns, n) AS (SELECT min(ns), 1 FROM @heads WHERE ns > $1 UNION ALL "
        "SELECT (SELECT min(h.ns) FROM @heads h WHERE h.ns > names.ns), n + 1 FROM names "
        "WHERE ns IS NOT NULL AND n < $2) SELECT ns FROM names WHERE ns IS NOT NULL ORDER BY n"};
    ListNamespaces::Result result;
    connection.run(names, {list.after, list.limit}, [&](const auto& row) {
        result.push_back(row.text(0));
        return true;
    });
    return result;
}

template <Connection C>
Timestamp execute(C& connection, const ReadClock& /*read*/) {
    return connection.clock(nullptr);
}

}  // namespace weir::detail::sql
