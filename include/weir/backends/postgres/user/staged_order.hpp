#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/postgres/connection.hpp>
#include <weir/backends/postgres/user/trigger.hpp>

// A trigger draws `n` while its transaction holds the row. So of two transactions that change one row, the one that
// commits later has the higher *last* `n`, whichever began first. That is the order in which they are taken.

namespace weir::detail::postgres {

/// The transactions that can be taken now, by their last `n`; or else just `unit`.
inline std::map<std::int64_t, std::int64_t> next_transactions(Connection& connection, const std::string& table,
                                                              std::int64_t unit, std::size_t count) {
    // A transaction's number is below its every `n`. So all beyond the window end after the first of them begins. Those
    // inside it that end later were all open at that moment, and a wide enough window has others.
    const std::string select = fmt::format(
        "WITH RECURSIVE w(txn) AS (SELECT min(txn) FROM {0} WHERE txn >= $1 UNION ALL "
        "SELECT (SELECT min(txn) FROM {0} WHERE txn > w.txn) FROM w WHERE txn IS NOT NULL) "
        "SELECT txn, (SELECT max(n) FROM {0} WHERE txn = w.txn) FROM w WHERE txn IS NOT NULL LIMIT $2",
        table);
    for (std::size_t window = unit == 0 ? count + 1 : 1;; window *= 2) {
        std::map<std::int64_t, std::int64_t> by_last;
        std::int64_t newest = 0;
        connection.run_verbatim(select, {unit == 0 ? -seq_max : unit, window}, [&](const Row& row) {
            newest = by_last[row.integer(1)] = row.integer(0);
            return true;
        });
        if (unit != 0) return newest == unit ? by_last : std::map<std::int64_t, std::int64_t>{};
        if (by_last.size() < window) return by_last;
        by_last.erase(by_last.upper_bound(newest), by_last.end());
        if (!by_last.empty()) return by_last;
    }
}

/// One staged row holds both images of an update.
inline void add_staged(std::vector<user::Staged>& out, const Row& row,
                       const std::map<std::int64_t, user::Image>& images) {
    const std::int64_t shape = row.integer(2);
    const auto op = static_cast<user::Op>(row.integer(3));
    const auto image = images.find(shape);
    if (image == images.end()) return;
    const bool has_old = op == user::Op::before || op == user::Op::remove;
    if (has_old) {
        out.push_back({shape, op, read_row_text(row.bytes(4), image->second.columns)});
    } else if (op != user::Op::insert && op != user::Op::copy) {
        out.push_back({shape, op, {row.text(4)}});
    }
    if (!row.is_null(5))
        out.push_back({shape, has_old ? user::Op::update : op, read_row_text(row.bytes(5), image->second.columns)});
}

/// As `Staging::take`.
inline std::vector<user::Staged> take_in_order(Connection& connection, const std::string& table, std::int64_t& unit,
                                               PageSize limit, const std::map<std::int64_t, user::Image>& images) {
    // A queue's statistics are never right.
    connection.run_verbatim(
        "SELECT set_config(name, 'off', true) FROM unnest('{enable_seqscan, enable_bitmapscan, jit}'::text[]) name");
    Integers transactions, lasts;
    for (const auto& [last, transaction] : next_transactions(connection, table, unit, limit.entries)) {
        transactions.add(transaction);
        lasts.add(last);
    }
    const std::string take = fmt::format(
        "WITH found AS (SELECT r.* FROM unnest($1) u(txn), LATERAL (SELECT ctid AS id, "
        "coalesce(octet_length(was), 0)::bigint + coalesce(octet_length(now), 0) AS size FROM {0} WHERE txn = u.txn "
        "ORDER BY n LIMIT $3) r LIMIT $3), "
        "counted AS (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS ahead FROM found), "
        "gone AS (DELETE FROM {0} WHERE ctid = ANY (ARRAY(SELECT id FROM counted WHERE ahead < $4)) RETURNING *) "
        "SELECT txn, n = last, shape, op, was, now FROM gone JOIN unnest($1, $2) u(txn, last) USING (txn) "
        "ORDER BY last, n",
        table);
    std::vector<user::Staged> taken;
    const bool was_open = std::exchange(unit, 0) != 0;
    if (was_open && transactions.size() == 0) return {{.ends = true}};
    connection.run_verbatim(take, {transactions.param(), lasts.param(), limit.entries, limit.bytes},
                            [&](const Row& row) {
                                add_staged(taken, row, images);
                                unit = row.integer(1) != 0 ? 0 : row.integer(0);
                                if (unit == 0) taken.push_back({.ends = true});
                                return true;
                            });
    return taken;
}

}  // namespace weir::detail::postgres
