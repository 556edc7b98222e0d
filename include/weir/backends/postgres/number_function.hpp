#pragma once

#include <cstdint>
#include <string_view>

namespace weir::detail::postgres {

/// What `number` does with a commit whose earlier calls alone are more than a pass.
enum class LargeCommit : std::uint8_t {
    whole = 0,      ///< As format 1 asks.
    refuse = 1,     ///< Gives NULL, and numbers nothing.
    in_pieces = 2,  ///< Gives NULL until it is done: call again in the same transaction.
};

/// Gives the pending commits of a namespace between two tickets their versions, in ticket order, until about `most`
/// rows of the feed are written, and says whether none is left. Each statement takes a new snapshot, so those after the
/// lock see all that the last holder numbered. Between the pieces of a commit, `weir.begun` holds
/// [its ticket, its first ticket, the version before it, its next run, the ticket of its last part that is done].
inline constexpr std::string_view number_function = R"(CREATE FUNCTION @number(
    of_ns text, most bigint, seed bigint, wait_ms bigint, after_ticket bigint DEFAULT 0,
    last_ticket bigint DEFAULT 9223372036854775807, large bigint DEFAULT 0, HOME)
RETURNS boolean AS $$
DECLARE
    begun bigint[] := nullif(current_setting('weir.begun', true), '');
    ignored text;
    one record;
    part record;
    drained boolean := true;
    work bigint := 0;
    earlier bigint;
    bound bigint := after_ticket;
    part_bound bigint := 9223372036854775807;
    newest bigint;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN RETURN true; END IF;
    ignored := set_config('weir.pass', 'write', true) || set_config('lock_timeout', wait_ms::text, true);
    IF current_setting('synchronous_commit') = 'off' THEN ignored := set_config('synchronous_commit', 'on', true); END IF;
    IF begun IS NULL THEN
        PERFORM pg_advisory_xact_lock(hashtextextended(qualifier || 'feed/' || of_ns, 0));
        newest := coalesce((SELECT max(version) FROM feed WHERE ns = of_ns), 0);
        FOR one IN SELECT ticket, first_ticket, cardinality(runs) / 3 AS size FROM pending
                   WHERE ns = of_ns AND ticket > after_ticket AND ticket <= last_ticket ORDER BY ticket LOOP
            earlier := 0;
            IF one.first_ticket IS NOT NULL AND large > 0 THEN
                FOR part IN SELECT cardinality(runs) / 3 AS size FROM pending_parts
                            WHERE first_ticket = one.first_ticket ORDER BY ticket LOOP
                    earlier := earlier + part.size;
                    EXIT WHEN earlier > most;
                END LOOP;
            END IF;
            IF work >= most OR earlier > most THEN
                drained := false;
                IF work = 0 THEN begun := ARRAY[one.ticket, one.first_ticket, newest, 0, 0]; END IF;
                EXIT;
            END IF;
            work := work + earlier + one.size;
            bound := one.ticket;
        END LOOP;
        IF begun IS NOT NULL AND large = 1 THEN RETURN NULL; END IF;
    END IF;
    IF begun IS NOT NULL THEN
        newest := begun[3];
        after_ticket := begun[1] - 1;
        FOR part IN SELECT ticket, cardinality(runs) / 3 AS size FROM pending_parts
                    WHERE first_ticket = begun[2] AND ticket > begun[5] ORDER BY ticket LOOP
            work := work + part.size;
            part_bound := part.ticket;
            EXIT WHEN work >= most;
        END LOOP;
        -- The commit's own row is its last piece.
        bound := CASE WHEN work = 0 THEN begun[1] ELSE after_ticket END;
        drained := CASE WHEN work = 0 THEN false END;
        ignored := set_config('weir.begun', CASE WHEN work = 0 THEN ''
            ELSE ARRAY[begun[1], begun[2], newest, begun[4] + work, part_bound]::text END, true);
    END IF;
    WITH waiting AS (
        DELETE FROM pending WHERE ns = of_ns AND ticket > after_ticket AND ticket <= bound RETURNING *
    ), parts AS (
        DELETE FROM pending_parts
        WHERE first_ticket = ANY (ARRAY(SELECT first_ticket FROM waiting WHERE first_ticket IS NOT NULL) || begun[2])
        AND ticket > coalesce(begun[5], 0) AND ticket <= part_bound RETURNING *
    ), calls AS (
        SELECT *, max(ticket) OVER (PARTITION BY coalesce(first_ticket, ticket)) AS commit_ticket FROM (
            SELECT first_ticket, ticket, commits, origin_site, origin_version, runs FROM waiting
            UNION ALL SELECT first_ticket, ticket, 1, '', 0, runs FROM parts) both_tables
    ), spread AS MATERIALIZED (
        -- Each subscript of the stored array would unpack all of it.
        SELECT commit_ticket, ticket, commits, origin_site, origin_version, i, r[i] AS head, r[i + 1] AS first_seq,
               r[i + 2] AS last_seq
        FROM calls, LATERAL (SELECT runs[:] AS r OFFSET 0) unpacked, generate_series(1, cardinality(r), 3) i
    ), numbered AS (
        SELECT newest + dense_rank() OVER (ORDER BY commit_ticket, CASE WHEN commits > 1 THEN i END) AS version, * FROM spread
    )
    INSERT INTO feed (version, run, stamp, head, first_seq, last_seq, origin_version, ns, origin_site)
    SELECT version, coalesce(begun[4], 0) + row_number() OVER (PARTITION BY version ORDER BY ticket, i) - 1,
           hashint8extended(version, seed), head, first_seq, last_seq, origin_version, of_ns, origin_site FROM numbered;
    RETURN drained;
END $$)";

}  // namespace weir::detail::postgres
