#pragma once

#include <vector>

#include <weir/backends/sql/rows.hpp>
#include <weir/storage/housekeeping.hpp>

namespace weir::detail::sql {

template <Connection C>
ReadAgedRuns::Result execute(C& connection, const ReadAgedRuns& read) {
    static constexpr Statement forwards{
        "SELECT f.version, f.run, f.origin_site, f.first_seq, f.last_seq, e.created_at, e.state, h.space, "
        "h.kind, h.name, f.stamp, @{head h} FROM @feed f @[heads h: h.id = f.head] "
        "@[entries e: e.head = f.head AND e.seq = f.last_seq] "
        "WHERE f.ns = $1 AND (f.version, f.run) >= ($2, $3) AND f.version <= $5 ORDER BY f.version, f.run "
        "LIMIT (SELECT $4)"};
    static constexpr Statement backwards{
        "SELECT f.version, f.run, f.origin_site, f.first_seq, f.last_seq, e.created_at, e.state, h.space, "
        "h.kind, h.name, f.stamp, @{head h} FROM @feed f @[heads h: h.id = f.head] "
        "@[entries e: e.head = f.head AND e.seq = f.last_seq] "
        "WHERE f.ns = $1 AND (f.version, f.run) <= ($2, $3) ORDER BY f.version DESC, f.run DESC LIMIT (SELECT $4)"};
    std::vector<Param> params{read.ns, read.version, read.run, read.limit};
    if (!read.backwards) params.emplace_back(read.until);
    ReadAgedRuns::Result result;
    connection.execute(read.backwards ? backwards : forwards, params, [&](const auto& row) {
        AgedRun& run = result.emplace_back();
        run.version = row.integer(0);
        run.run = row.integer(1);
        run.origin.site = row.text(2);
        run.range = {row.integer(3), row.integer(4)};
        if (!row.is_null(5)) run.written_at = from_micros(row.integer(5));
        run.last_state = static_cast<EntryState>(row.integer(6));
        run.has_head = !row.is_null(7);
        run.address = {static_cast<Space>(row.integer(7)), row.text(8), row.text(9)};
        run.stamp = row.integer(10);
        run.head = head_at(row, 11);
        return true;
    });
    return result;
}

template <Connection C>
ReadSizes::Result execute(C& connection, const ReadSizes& read) {
    static constexpr Statement sizes{
        "SELECT seq, length(attributes) + length(payload) + length(vectors) FROM @entries "
        "WHERE head = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq"};
    ReadSizes::Result result(read.ranges.size());
    std::vector<typename C::Step> steps;
    for (const auto& [head_id, range, by_kind] : read.ranges) {
        const auto on_row = [&found = result[steps.size()]](const auto& row) {
            found.push_back({row.integer(0), row.integer(1)});
            return true;
        };
        steps.push_back({&sizes, {head_id, range.first, range.last}, on_row});
    }
    if (!steps.empty()) connection.run_all(steps);
    return result;
}

template <Connection C>
ListExpired::Result execute(C& connection, const ListExpired& list) {
    static constexpr Statement expired{
        "SELECT space, kind, name, id, seq, floor, bytes, expires_at FROM @heads "
        "WHERE ns = $1 AND expires_at IS NOT NULL AND expires_at <= $2 ORDER BY expires_at LIMIT (SELECT $3)"};
    ListExpired::Result result;
    connection.run(expired, {list.ns, to_micros(list.now), list.limit}, [&](const auto& row) {
        result.push_back({{static_cast<Space>(row.integer(0)), row.text(1), row.text(2)},
                          {row.integer(3), row.integer(4), row.integer(5), row.integer(6)}});
        result.back().head.expires_at = from_micros(row.integer(7));
        return true;
    });
    return result;
}

template <Connection C>
RewriteFeed::Result execute(C& connection, const RewriteFeed& rewrite) {
    static constexpr Statement remove{"DELETE FROM @feed WHERE ns = $1 AND version = $2 AND run = $3"};
    static constexpr Statement widen{"UPDATE @feed SET first_seq = 1 WHERE ns = $1 AND version = $2 AND run = $3"};
    static constexpr Statement forget{
        "UPDATE @feed SET first_seq = 1, "
        "head = (SELECT id FROM @heads WHERE ns = $1 AND space = $4 AND kind = $5 AND name = $6) "
        "WHERE ns = $1 AND version = $2 AND run = $3"};
    using Action = RewriteFeed::Action;
    const Address& to = rewrite.forgotten;
    std::vector<typename C::Step> steps;
    for (const auto& [version, run, action] : rewrite.edits) {
        if (action == Action::forget) {
            steps.push_back({&forget, {rewrite.ns, version, run, to.space, to.kind, to.name}});
        } else {
            steps.push_back({action == Action::remove ? &remove : &widen, {rewrite.ns, version, run}});
        }
    }
    if (steps.empty()) return {};
    in_transaction(connection, rewrite.lock_wait, [&] {
        connection.admit(Pass::remove);
        connection.run_all(steps);
        return true;
    });
    return {};
}

template <Connection C>
ReclaimSpace::Result execute(C& connection, const ReclaimSpace& reclaim) {
    if constexpr (requires { connection.reclaim_space(reclaim.pages); }) return connection.reclaim_space(reclaim.pages);
    return false;
}

}  // namespace weir::detail::sql
