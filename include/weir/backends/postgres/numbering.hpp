#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/postgres/number_function.hpp>
#include <weir/backends/postgres/queue_marks.hpp>
#include <weir/backends/postgres/transactions.hpp>
#include <weir/backends/sql/feed_reads.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail::postgres {

/// Finds the commits that wait for their versions, and numbers them.
class Numbering : public Transactions {
public:
    using Transactions::Transactions;

    FeedState number_feed(const NumberFeed& operation) {
        FeedState state;
        if (lent() || settings().read_only || operation.limit == 0) {
            queue_feed_end(operation.ns, state);
            flush();
            return state;
        }
        const Backlog backlog = look_at_queue(operation.ns, state);
        if (!backlog.first) return state;
        std::optional<bool> drained = true;
        try {
            if (backlog.writable) drained = number_pass(operation, backlog, LargeCommit::refuse, state);
            if (!drained && !operation.briefly)
                drained = number_pass(operation, backlog, LargeCommit::in_pieces, state);
        } catch (const Error& error) {
            throw error.with(Disposition::not_committed);  // nothing of the caller's was being written
        }
        state.drained = drained.value_or(false);
        if (!state.drained || !backlog.writable) state.backlog = backlog.last - *backlog.first + 1;
        return state;
    }

    std::int64_t change_mark(Timestamp& now) {
        ServerView view;
        return look_at_server(view, now);
    }

    SurveyFeeds::Result survey_feeds(const SurveyFeeds& survey) {
        static constexpr sql::Statement ends{
            "SELECT f.version, f.stamp, (SELECT min(ticket) FROM @pending WHERE ns = w.ns AND ticket > w.floor) "
            "FROM unnest($1, $2) WITH ORDINALITY w(ns, floor, n) LEFT JOIN LATERAL (SELECT version, stamp FROM @feed "
            "WHERE ns = w.ns ORDER BY version DESC LIMIT 1) f ON true ORDER BY w.n"};
        std::vector<QueueMark> before;
        for (const std::string& ns : survey.namespaces) before.push_back(marks().find(ns));
        ServerView view;
        Timestamp clock;
        SurveyFeeds::Result result{look_at_server(view, clock)};
        if (result.mark == survey.seen) return result;
        const auto now = SteadyClock::now();
        Texts namespaces;
        Integers floors;
        for (std::size_t i = 0; i < before.size(); ++i) {
            if (!before[i].suits(view, now)) before[i] = {};
            namespaces.add(survey.namespaces[i]);
            floors.add(before[i].floor_in(view));
        }
        run(ends, {namespaces.param(), floors.param()}, [&](const Row& row) {
            const std::size_t at = result.ends.size();
            marks().keep(survey.namespaces.at(at), before.at(at).after(view, integer_at(row, 2), now));
            result.ends.push_back({row.integer(0), row.integer(1), !row.is_null(2)});
            return true;
        });
        return result;
    }

private:
    /// The tickets of the pending commits that one snapshot saw.
    struct Backlog {
        std::optional<std::int64_t> first{};
        std::int64_t last = 0;
        bool writable = false;
    };

    /// The columns that `read_view` reads, from `seen`. Takes the place of the parameter that is the witness.
    static std::string view_text(int witness) {
        return fmt::format(
            "seen.snapshot::text, seen.drawn, age(pg_snapshot_xmax(seen.snapshot)::xid), pg_backend_pid(), "
            "hashtextextended(concat_ws('/', date_part('epoch', pg_postmaster_start_time()), pg_is_in_recovery(), "
            "pg_relation_filenode(to_regclass('@pending_pkey')), (SELECT xmin FROM @meta LIMIT 1)), 0), "
            "${0} = pg_backend_pid() OR EXISTS (SELECT FROM pg_stat_get_activity(${0}::integer)) "
            "FROM (SELECT pg_current_snapshot() AS snapshot, CASE WHEN NOT pg_is_in_recovery() AND "
            "has_sequence_privilege('@tickets'::regclass, 'USAGE, SELECT') "
            "THEN coalesce(pg_sequence_last_value('@tickets'), 0) END AS drawn OFFSET 0) seen",
            witness);
    }

    static std::optional<std::int64_t> integer_at(const Row& row, int column) {
        return row.is_null(column) ? std::nullopt : std::optional{row.integer(column)};
    }

    [[nodiscard]] QueueMarks& marks() const { return settings().home->queue_marks; }

    [[nodiscard]] ServerView read_view(const Row& row, int at, const QueueMarks::Epoch& asked) const {
        ServerView view{.drawn = integer_at(row, at + 1)};
        view.read_snapshot(row.text(at));
        view.next = view.xmax + row.integer(at + 2);
        view.epoch = marks().observe(asked, row.integer(at + 5) != 0, row.integer(at + 4), row.integer(at + 3));
        return view;
    }

    /// Gives the ChangeMark. A standby's snapshot does not list what is running, so its place in the log counts too.
    std::int64_t look_at_server(ServerView& view, Timestamp& now) {
        static const std::string text =
            "SELECT hashtextextended(concat(seen.snapshot, pg_last_wal_replay_lsn()), 0), "
            "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint, " +
            view_text(1);
        static const sql::Statement look{text};
        const QueueMarks::Epoch asked = marks().epoch();
        std::int64_t mark = 0;
        run(look, {asked.witness}, [&](const Row& row) {
            view = read_view(row, 2, asked);
            now = from_micros(row.integer(1));
            mark = row.integer(0) ^ view.epoch;
            return false;
        });
        return mark;
    }

    /// Reads the feed's end and the backlog from one snapshot: in one statement, unless a late commit may lie lower.
    Backlog look_at_queue(std::string_view ns, FeedState& state) {
        static const std::string text = fmt::format(
            "SELECT f.*, q.first, CASE WHEN q.first > 0 THEN (SELECT max(ticket) FROM @pending WHERE ns = $1) END, "
            "NOT current_setting('transaction_read_only')::boolean, {}, ({}) f, "
            "(SELECT min(ticket) AS first FROM @pending WHERE ns = $1 AND ticket > $3) q",
            view_text(4), sql::feed_end.text);
        static const sql::Statement look{text};
        QueueMark mark = marks().find(ns);
        for (std::int64_t floor = mark.likely_floor();;) {
            const QueueMarks::Epoch asked = marks().epoch();
            Backlog backlog;
            ServerView view;
            run(look, {ns, seq_max, floor, asked.witness}, [&](const Row& row) {
                state = sql::feed_state_at(row);
                backlog = {integer_at(row, 4), row.integer(5), row.integer(6) != 0};
                view = read_view(row, 7, asked);
                return false;
            });
            const auto now = SteadyClock::now();
            if (!mark.suits(view, now)) mark = {};
            if (const std::int64_t needed = mark.floor_in(view); needed < floor) {
                floor = needed;
                continue;
            }
            marks().keep(ns, mark.after(view, backlog.first, now));
            return backlog;
        }
    }

    void queue_feed_end(std::string_view ns, FeedState& state) {
        queue(sql::feed_end, {ns, seq_max}, [&state](const Row& row) {
            state = sql::feed_state_at(row);
            return false;
        });
    }

    /// Whether the backlog is gone, or nothing if it starts with a large commit that was refused. The pass stops at
    /// the backlog's last ticket: a later one may follow a late commit that lies below its first.
    std::optional<bool> number_pass(const NumberFeed& operation, const Backlog& backlog, LargeCommit large,
                                    FeedState& state) {
        static constexpr sql::Statement number{"SELECT @number($1, $2, $3, $4, $5, $6, $7)"};
        const std::int64_t seed = random_int64();
        const Duration time = call().remaining();
        std::optional<bool> drained;
        const auto queue_number = [&] {
            queue(number,
                  {operation.ns, operation.limit, seed, lock_wait_ms(), backlog.first.value_or(1) - 1, backlog.last,
                   static_cast<std::int64_t>(large)},
                  [&](const Row& row) {
                      if (!row.is_null(0)) drained = row.integer(0) != 0;
                      return false;
                  });
        };
        sql::in_transaction(*this, time, [&] {
            // Ending its wait for a standby would show readers versions that a failover can take back.
            spare_backend();
            queue_number();
            while (large == LargeCommit::in_pieces) {
                flush();
                if (drained) break;
                if (call().stop.stop_requested()) throw call().gave_up(Errc::timeout, "the feed to be numbered");
                // Each piece gets the whole time, or a large enough commit would stop the feed for good.
                serve({.deadline = deadline_after(time), .stop = call().stop});
                queue_number();
            }
            queue_feed_end(operation.ns, state);
            return true;
        });
        return drained;
    }
};

}  // namespace weir::detail::postgres
