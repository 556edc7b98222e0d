#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include <weir/backends/postgres/backend.hpp>
#include <weir/backends/postgres/numbering.hpp>
#include <weir/backends/postgres/plain_append.hpp>
#include <weir/backends/sql/feed_reads.hpp>

namespace weir::detail::postgres {

/// The operations that PostgreSQL does its own way, each through one of our functions and in one round trip.
class Connection final : public Numbering {
public:
    using Numbering::Numbering;

    /// For a session that is ours alone. Prepared statements outlive the sizes of their tables, so they are planned
    /// once, and by index. Stating the isolation level lets this run on a standby whose default is SERIALIZABLE.
    void configure_session() {
        static constexpr sql::Statement configure_planner{
            "SELECT set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false), "
            "set_config('jit', 'off', false), set_config('client_min_messages', 'warning', false), "
            "set_config('plan_cache_mode', 'force_generic_plan', false), set_config('default_transaction_isolation', "
            "'read committed', false), "
            "set_config('synchronous_commit', current_setting('synchronous_commit'), false)"};
        sql::in_transaction(*this, call().remaining(), [&] {
            queue(configure_planner, {});
            queue(configure_writes, {wanted_commit(), std::int64_t{0}});
            have_server_watch_client(false);
            return true;
        });
    }

    /// Rows that were copied without the values of their sequences would collide with new ones, or come after them.
    void catch_up_sequences() {
        static constexpr sql::Statement catch_up{
            "SELECT CASE WHEN NOT current_setting('transaction_read_only')::boolean THEN @catch_up() END"};
        sql::in_transaction(*this, call().remaining(), [&] {
            queue(take_schema_lock, {});
            queue(catch_up, {});
            return true;
        });
    }

    void lock(Workspace& workspace) {
        static constexpr sql::Statement after_locks{
            "SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint, "
            "(nullif(current_setting('weir.open', true), '')::jsonb -> ('@' || $1) ->> 2)::bigint, "
            "format, oldest_reader, oldest_writer FROM @meta"};
        // `lock_timeout` starts anew at each lock. A wait that outlasted the call would cost the application its
        // session.
        static constexpr sql::Statement bound_statement{
            "SELECT set_config('weir.outer_timeout', current_setting('statement_timeout'), true), "
            "set_config('statement_timeout', $1::text, true)"};
        static constexpr sql::Statement unbind_statement{
            "SELECT set_config('statement_timeout', current_setting('weir.outer_timeout'), true)"};
        const std::vector<HeldLock*> wanted = workspace.wanted();
        if (lent()) queue(bound_statement, {milliseconds_of(call().remaining() + std::chrono::milliseconds{20})});
        const std::size_t together = workspace.lock_singly ? 1 : wanted.size();
        for (std::size_t at = 0; at < wanted.size(); at += together)
            queue_locks(workspace, std::span{wanted}.subspan(at, together));
        if (lent()) queue(unbind_statement, {});
        if (lent()) ask_how_commit_waits();
        bool has_meta = false;
        queue(after_locks, {wanted.front()->ns}, [&](const Row& row) {
            has_meta = true;
            sql::require_writable_meta(row, 2);
            workspace.now = from_micros(row.integer(0));
            workspace.lent_bytes = static_cast<std::size_t>(row.integer(1));
            return false;
        });
        try {
            flush();
        } catch (const Error& error) {
            const bool server_gave_up = error.code() == Errc::timeout && error.details().contains("sqlstate");
            if (server_gave_up && call().over()) throw call().gave_up(Errc::busy, "a lock");
            throw;
        }
        if (!has_meta) throw sql::Emptied{};
    }

    void write(Workspace& workspace) {
        static constexpr sql::Statement store{
            "SELECT @write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, "
            "$21, $22, $23, $24, $25, $26, $27, $28, $29)"};
        HeadColumns h{workspace};
        VersionColumns v{workspace};
        std::size_t bytes = 0;
        for (const StagedEntry& entry : workspace.entries) bytes += entry.content->payload.size();
        ContentColumns c{workspace.entries.size(), bytes};
        Integers heads, seqs, times, versions, states, receipts;
        for (const StagedEntry& entry : workspace.entries) {
            const EntryHeader header = entry.stored_header();
            receipts.add(entry.receipt_id());
            heads.add(entry.lock->slot.head.id);
            seqs.add(header.seq);
            times.add(to_micros(header.created_at));
            versions.add(header.version);
            states.add(static_cast<std::int64_t>(header.state));
            c.add(header.id, *entry.content);
        }
        queue(store,
              {h.ids.param(),        h.seqs.param(),      h.floors.param(),     h.sizes.param(),   h.trims.param(),
               h.sites.param(),      h.states.param(),    h.expiries.param(),   h.unused.param(),  heads.param(),
               seqs.param(),         times.param(),       versions.param(),     states.param(),    c.ids.param(),
               c.kinds.param(),      c.encodings.param(), c.attributes.param(), c.vectors.param(), c.payloads.param(),
               v.namespaces.param(), v.sites.param(),     v.origins.param(),    v.sizes.param(),   v.ends.param(),
               v.runs.param(),       h.largest.param(),   wanted_commit(),      receipts.param()},
              [this, &workspace](const Row& row) {
                  if (row.integer(0) == 0) return false;
                  for (const auto& [key, held] : workspace.locks) {
                      if (held.slot.changed) notify_after_commit(held.ns);
                  }
                  return false;
              });
    }

    Commit::Result append_plain(const Commit& commit) {
        std::vector<PlainAppends> namespaces = sort_plain_appends(commit);
        sql::in_transaction(*this, commit.lock_wait, [&] {
            if (settings().pooled) queue(configure_writes, {wanted_commit(), std::int64_t{1}});
            for (PlainAppends& appends : namespaces) {
                appends.send(std::to_string(lock_wait_ms()),
                             [&](const sql::Statement& statement, std::initializer_list<sql::Param> params,
                                 OnRow on_row) { queue(statement, params, std::move(on_row)); });
            }
            return true;
        });
        for (const PlainAppends& appends : namespaces) {
            appends.confirm();
            if (appends.has_listeners()) notify_after_commit(appends.ns());
        }
        notify_followers();
        Commit::Result refusals(commit.plans.size());
        for (std::size_t i = 0; i < refusals.size(); ++i) {
            if (commit.plans[i]->plain->first_seq == 0) refusals[i] = Commit::needs_plan();
        }
        return refusals;
    }

    void read_shelves(const SurveyHeads& survey, const OnRow& on_row) {
        static constexpr sql::Statement heads{
            "SELECT s.n - 1, h.name, @{head h} FROM unnest($1, $2, $3) WITH ORDINALITY s(ns, space, kind, n), "
            "LATERAL (SELECT * FROM @heads WHERE ns = s.ns AND space = s.space AND kind = s.kind OFFSET 0) h"};
        Texts namespaces, kinds;
        Integers spaces;
        for (const auto& [ns, space, kind] : survey.shelves) {
            namespaces.add(ns);
            spaces.add(static_cast<std::int64_t>(space));
            kinds.add(kind);
        }
        run(heads, {namespaces.param(), spaces.param(), kinds.param()}, on_row);
    }

    void read_ranges(const ReadRanges& operation, const OnRow& on_row) {
        static constexpr std::string_view text =
            "SELECT r.n - 1 AS n, e.*, length(e.attributes) + length(e.payload) + length(e.vectors) AS size "
            "FROM unnest($1, $2, $3) WITH ORDINALITY r(head, first_seq, last_seq, n), "
            "LATERAL (SELECT @{entry e}, CASE WHEN $4 = 1 THEN vectors ELSE '' END AS vectors FROM @entries e "
            "WHERE head = r.head AND seq BETWEEN r.first_seq AND r.last_seq ORDER BY seq) e OFFSET 0";
        static constexpr sql::Statement counted{.text = text, .byte_limited = true, .many_rows = true};
        // Defaults travel as NULL, which is cheaper.
        static constexpr sql::Statement whole{
            .text =
                "SELECT r.n - 1, e.* FROM unnest($1, $2, $3) WITH ORDINALITY r(head, first_seq, last_seq, n), "
                "LATERAL (SELECT seq, id, created_at, nullif(version, 0), nullif(state, 0::smallint), kind, encoding, "
                "nullif(attributes, ''), payload, CASE WHEN $4 = 1 THEN vectors END FROM @entries "
                "WHERE head = r.head AND seq BETWEEN r.first_seq AND r.last_seq ORDER BY seq) e",
            .many_rows = true};
        static constexpr sql::Statement sifted{
            .text =
                "SELECT r.n - 1 AS n, e.*, length(e.attributes) + length(e.payload) + length(e.vectors) AS size "
                "FROM unnest($1, $2, $3, $5) WITH ORDINALITY r(head, first_seq, last_seq, by_kind, n), "
                "LATERAL (SELECT seq, id, created_at, version, state, kind, encoding, "
                "CASE WHEN wanted THEN attributes ELSE '' END AS attributes, "
                "CASE WHEN wanted THEN payload ELSE '' END AS payload, "
                "CASE WHEN wanted AND $4 = 1 THEN vectors ELSE '' END AS vectors FROM @entries, "
                "LATERAL (SELECT r.by_kind = 0 OR textsend(kind) = ANY ($6) AS wanted) w "
                "WHERE head = r.head AND seq BETWEEN r.first_seq AND r.last_seq ORDER BY seq) e OFFSET 0",
            .byte_limited = true,
            .many_rows = true};
        // Counting costs a third of a page, so it is for ranges that may lie far beyond the limit.
        const bool is_near = operation.bytes_at_most && *operation.bytes_at_most / 2 <= operation.page.limit.bytes;
        Integers heads, firsts, lasts, by_kinds;
        for (const auto& [head_id, range, by_kind] : operation.ranges) {
            by_kinds.add(std::int64_t{by_kind ? 1 : 0});
            heads.add(head_id);
            firsts.add(range.first);
            lasts.add(range.last);
        }
        const std::int64_t vectors = operation.with_vectors ? 1 : 0;
        const std::size_t bytes = operation.page.limit.bytes;
        if (operation.kinds.empty())
            return run(is_near ? whole : counted, {heads.param(), firsts.param(), lasts.param(), vectors, bytes},
                       on_row);
        Blobs kinds;
        for (const std::string& kind : operation.kinds) kinds.add(kind);
        run(sifted, {heads.param(), firsts.param(), lasts.param(), vectors, by_kinds.param(), kinds.param(), bytes},
            on_row);
    }

    void read_together(const ReadNewest& operation, std::size_t bytes_max, const OnRow& on_row) {
        static constexpr sql::Statement newest{
            "SELECT @{entry e}, coalesce(length(e.attributes) + length(e.payload), 0) AS size "
            "FROM unnest($2, $3, $4) a(space, kind, name) "
            "@[heads h: h.ns = $1 AND h.space = a.space AND h.kind = a.kind AND h.name = a.name] "
            "@[entries e: e.head = h.id AND e.seq = h.seq] OFFSET 0",
            true};
        Integers spaces;
        Texts kinds, names;
        for (const auto& [space, kind, name] : operation.addresses) {
            spaces.add(static_cast<std::int64_t>(space));
            kinds.add(kind);
            names.add(name);
        }
        run(newest, {operation.ns, spaces.param(), kinds.param(), names.param(), bytes_max}, on_row);
    }

    void read_entries(bool backwards, sql::Params params, const OnRow& on_row) {
        execute(read_entries_statement(backwards), params, on_row);
    }

    [[nodiscard]] const sql::Statement& census_statement() const {
        static const std::string text = sql::census_text("EXISTS (SELECT FROM @pending)");
        static const sql::Statement census{text};
        return census;
    }

    /// The head, with the clock, and the entries share columns, since each column costs on every row.
    /// The limit is inside the index scan. Sizes are added up only where the head's largest entry says that the byte
    /// limit may end the page. Defaults travel as NULL, which is cheaper.
    static const sql::Statement& read_entries_statement(bool backwards) {
        const auto text = [](std::string_view side, std::string_view order, std::string_view further) {
            return fmt::format(
                "SELECT page.* FROM @heads h, LATERAL ("
                "SELECT h.id, int8send(h.seq), h.floor, h.bytes, h.trimmed, h.site, h.state, int8send(h.expires_at), "
                "int8send(h.largest), int8send((date_part('epoch', clock_timestamp()) * 1000000)::bigint) UNION ALL ("
                "SELECT seq, id, created_at, nullif(version, 0), nullif(state, 0::smallint)::bigint, kind, "
                "textsend(encoding), nullif(attributes, ''), payload, CASE WHEN $7 = 1 THEN vectors END "
                "FROM @entries WHERE head = h.id AND seq {0} $5 ORDER BY seq {1} "
                "LIMIT CASE WHEN least($6 - 1, {2}) <= $8 / greatest(h.largest, 1) THEN $6 "
                "ELSE @fitting(h.id, $5, '{1}' = 'DESC', $6, $7, $8) END)) page "
                "WHERE h.ns = $1 AND h.space = $2 AND h.kind = $3 AND h.name = $4",
                side, order, further);
        };
        static const std::array texts{text(">=", "ASC", "h.seq - $5"),
                                      text("<=", "DESC", "least($5, h.seq) - h.floor")};
        static const std::array statements{sql::Statement{.text = texts[0], .many_rows = true},
                                           sql::Statement{.text = texts[1], .many_rows = true}};
        return statements[backwards ? 1 : 0];
    }

    Timestamp clock(const Row* page_row) {
        static constexpr sql::Statement now{"SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint"};
        return from_micros(page_row != nullptr ? page_row->integer(sql::entry_columns - 1) : integer(now).value_or(0));
    }

    Loan begin_loan(Duration idle_timeout) {
        // The user's statements meet the guards, and get the server's own planner settings back.
        static constexpr sql::Statement set_up{
            "SELECT set_config('weir.pass', '', true), "
            "CASE WHEN $1::bigint > 0 THEN set_config('idle_in_transaction_session_timeout', $1::text, true) END, "
            "set_config('enable_seqscan', NULL, true), set_config('enable_bitmapscan', NULL, true), "
            "set_config('jit', NULL, true), set_config('plan_cache_mode', NULL, true), "
            "CASE WHEN 'off' IN ($2, current_setting('synchronous_commit')) "
            "THEN set_config('synchronous_commit', $2, true) END"};
        begin(call().remaining());
        run(set_up, {idle_timeout > Duration{0} ? milliseconds_of(idle_timeout) : 0, wanted_commit()});
        if (borrower_ == nullptr) borrower_ = std::make_shared<Connection>(nullptr, native(), settings());
        lend_to(*borrower_);
        return {&owned_session(), borrower_, native(), Postgres::handle_name};
    }

    [[nodiscard]] sql::Words catalogue() {
        // The catalog is read by a query, because a name lookup may be answered from a cache that predates our lock.
        return ask(
            "SELECT c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
            "WHERE n.nspname = :v1",
            {std::string{schema()}}, 1);
    }

    [[nodiscard]] bool has_own_table(std::string_view name) {
        static constexpr sql::Statement find{
            "SELECT 1::bigint FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
            "WHERE n.nspname = $1::name AND c.relname = $2::name"};
        return integer(find, {schema(), name}).has_value();
    }

    void lock_schema() {
        queue(take_schema_lock, {});
        // A migration that waits for one table, as behind a dump, holds the others against every writer.
        ask("SELECT set_config('lock_timeout', '200ms', true)", {}, 1);
        // IF NOT EXISTS would need the right to create schemas even when an administrator has made ours.
        if (ask("SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname = :v1", {std::string{schema()}}, 1).empty())
            define(fmt::format("CREATE SCHEMA \"{}\"", schema()));
    }

    [[nodiscard]] std::string_view schema() const {
        return std::string_view{settings().qualifier}.substr(1, settings().qualifier.size() - 3);
    }

private:
    void queue_locks(Workspace& workspace, std::span<HeldLock* const> wanted) {
        static constexpr sql::Statement take{
            "SELECT place, present, @{head (h)}, @{entry (e)} FROM @lock_heads($1, $2, $3, $4, $5, $6, $7, $8, $9)"};
        Texts namespaces, kinds, names;
        Integers spaces, modes, loads;
        for (const HeldLock* held : wanted) {
            namespaces.add(held->ns);
            spaces.add(static_cast<std::int64_t>(held->address->space));
            kinds.add(held->address->kind);
            names.add(held->address->name);
            modes.add(static_cast<std::int64_t>(held->mode));
            loads.add(std::int64_t{held->load_last ? 1 : 0});
        }
        Integers ends = ends_of_like_locks(wanted);
        // Should this process stall or vanish with the locks held, the server frees them soon after the deadline.
        const std::int64_t idle_ms = lent() ? 0 : milliseconds_of(call().remaining() + std::chrono::seconds{1});
        queue(take,
              {namespaces.param(), spaces.param(), kinds.param(), names.param(), modes.param(), loads.param(),
               lock_wait_ms(), idle_ms, ends.param()},
              [&workspace, wanted](const Row& row) {
                  HeldLock& held = *wanted[static_cast<std::size_t>(row.integer(0))];
                  const bool holds_absence = !held.slot.exists && held.slot.head.id != 0;
                  if (row.integer(1) != 0 && !holds_absence) sql::load_lock(workspace, held, row, 2);
                  held.slot.head.id = row.integer(2);
                  return held.taken = true;
              });
    }

    static constexpr sql::Statement take_schema_lock{"SELECT pg_advisory_xact_lock(hashtextextended('@schema', 0))"};

    /// Takes the wanted `synchronous_commit`, and whether this is for one transaction only.
    static constexpr sql::Statement configure_writes{
        "SELECT set_config('weir.pass', 'write', $2 = 1), "
        "CASE WHEN 'off' IN ($1, current_setting('synchronous_commit')) THEN set_config('synchronous_commit', $1, $2 = "
        "1) END"};

    std::shared_ptr<Connection> borrower_;
};

}  // namespace weir::detail::postgres
