#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace weir::detail::postgres {

/// Leases, tables and documents also queue on an advisory lock, because shared row locks would overtake an exclusive
/// one for as long as writers overlap. A document that nobody else holds is locked without it: a batch may write more
/// documents than the server has advisory locks, and a transaction must not queue behind those who wait for it.
/// This is true once the head named `wanted` has its turn.
inline constexpr std::string_view take_turn = R"(CASE
    WHEN line IS NULL OR (mode = @#shared AND pg_try_advisory_xact_lock_shared(hashtextextended(line || wanted, of_space))) THEN true
    WHEN of_space = @#document AND NOT EXISTS (
        SELECT FROM heads d WHERE ns = of_ns AND space = @#document AND kind = of_kind AND name = wanted
        AND NOT EXISTS (SELECT FROM heads WHERE id = d.id FOR UPDATE SKIP LOCKED) OFFSET 0) THEN true
    WHEN mode = @#shared THEN pg_advisory_xact_lock_shared(hashtextextended(line || wanted, of_space)) IS NOT NULL
    ELSE pg_advisory_xact_lock(hashtextextended(line || wanted, of_space)) IS NOT NULL END)";

/// Holds the tag index of the namespace `of_ns` steady: its exclusive lock queues on the same advisory lock, and then
/// rewrites `meta`. A snapshot from before that fails to lock the row. Probing the head by an insert would make
/// serializable writers of unrelated tags end one another.
inline constexpr std::string_view hold_tag_index = R"(
            PERFORM pg_advisory_xact_lock_shared(hashtextextended(qualifier || 'queue/' || of_ns || '//', @#tag_index));
            IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
                BEGIN
                    PERFORM FROM meta FOR SHARE;
                    RAISE no_data_found;
                EXCEPTION WHEN no_data_found THEN NULL;
                END;
            END IF;)";

/// Locks the heads `alike`. Where all exist and none has a queue, that is one statement. Otherwise the first takes each
/// in its turn, and the second reads them from a newer snapshot. If a head is deleted while the one statement waits,
/// it is taken after those behind it: the server then finds any deadlock, and the call runs again.
inline constexpr std::string_view lock_set = R"(
            taken := 0;
            IF line IS NULL AND mode = @#exclusive AND loads[i] = 0 THEN
                RETURN QUERY SELECT i - 2 + n::integer, true, t.head, NULL::entries
                FROM unnest(alike) WITH ORDINALITY w(wanted, n), LATERAL (SELECT one AS head FROM heads one
                    WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted FOR UPDATE) t
                WHERE NOT EXISTS (SELECT FROM unnest(alike) w(wanted) WHERE NOT EXISTS (SELECT FROM heads
                    WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted OFFSET 0));
                GET DIAGNOSTICS taken = ROW_COUNT;
            END IF;
            IF taken < cardinality(alike) THEN
                WITH inserted AS (
                    INSERT INTO heads (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state)
                    SELECT of_ns, of_space, of_kind, wanted, 0, 1, 0, 0, 0, '', '' FROM unnest(alike) w(wanted)
                    WHERE CASE WHEN NOT {take_turn} THEN false WHEN mode = @#shared
                        THEN NOT EXISTS (SELECT FROM heads WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted FOR SHARE)
                        ELSE NOT EXISTS (SELECT FROM heads WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted FOR UPDATE) END
                    ON CONFLICT (ns, space, kind, name) DO UPDATE SET seq = 0 WHERE false RETURNING id)
                SELECT coalesce(array_agg(id ORDER BY id), '{{}}') INTO made FROM inserted;
                RETURN QUERY SELECT i - 2 + n::integer, made[width_bucket((t.head).id, made)] IS DISTINCT FROM (t.head).id, t.head,
                    (SELECT l FROM entries l WHERE loads[i] = 1 AND l.head = (t.head).id AND l.seq = (t.head).seq)
                FROM unnest(alike) WITH ORDINALITY w(wanted, n), LATERAL (SELECT one AS head FROM heads one
                    WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted OFFSET 0) t;
            END IF;)";

/// Locks the head `wanted`. One that the transaction has written is found where `write` left it.
inline constexpr std::string_view lock_one = R"(
            IF line IS NOT NULL AND NOT (mode = @#shared AND pg_try_advisory_xact_lock_shared(hashtextextended(line || wanted, of_space))) THEN
                PERFORM {take_turn};
            END IF;
            present := false;
            IF wrote THEN written := nullif(current_setting('weir.name_' || (hashtext(wanted) & 63), true), ''); END IF;
            IF written IS NOT NULL AND mode <> @#shared THEN
                SELECT * INTO h FROM heads WHERE ctid = written
                    AND (ns, space, kind, name) IS NOT DISTINCT FROM (of_ns, of_space, of_kind, wanted) FOR UPDATE;
                present := FOUND;
            END IF;
            WHILE NOT present LOOP
                IF mode = @#shared THEN
                    SELECT * INTO h FROM heads WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted FOR SHARE;
                ELSE
                    SELECT * INTO h FROM heads WHERE ns = of_ns AND space = of_space AND kind = of_kind AND name = wanted FOR UPDATE;
                END IF;
                present := FOUND;
                EXIT WHEN present OR mode = @#if_present;
                INSERT INTO heads (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state)
                VALUES (of_ns, of_space, of_kind, wanted, 0, 1, 0, 0, 0, '', '')
                ON CONFLICT (ns, space, kind, name) DO NOTHING RETURNING * INTO h;
                EXIT WHEN FOUND;
            END LOOP;
            e := NULL;
            IF present AND loads[i] = 1 THEN SELECT * INTO e FROM entries WHERE head = h.id AND seq = h.seq; END IF;
            place := i - 1;
            RETURN NEXT;)";

/// Locks heads in the order given. An absent one is held by inserting a row, which a stale snapshot cannot get past;
/// `write` deletes it again unless it is used. `ends` gives each lock the last of those that differ from it only in
/// their names: they are taken as a set. A lent transaction that has written before takes up to 64 one by one.
inline constexpr std::string_view lock_heads = R"(CREATE FUNCTION @lock_heads(
    nss text[], spaces bigint[], kinds text[], names text[], modes bigint[], loads bigint[], wait_ms bigint, idle_ms bigint,
    ends bigint[], HOME)
RETURNS TABLE (place integer, present boolean, h @heads, e @entries) AS $$
#variable_conflict use_column
DECLARE
    outer_pass text := current_setting('weir.pass', true);
    ignored text := set_config('weir.pass', 'write', true) || set_config('lock_timeout', wait_ms::text, true);
    wrote boolean := idle_ms = 0 AND coalesce(current_setting('weir.wrote', true), '') <> '';
    i integer := 1;
    of_ns text;
    of_space bigint;
    of_kind text;
    mode bigint;
    wanted text;
    line text;
    alike text[];
    taken bigint;
    made bigint[];
    written tid;
BEGIN
    IF idle_ms > 0 THEN ignored := set_config('idle_in_transaction_session_timeout', idle_ms::text, true); END IF;
    WHILE i <= cardinality(nss) LOOP
        of_ns := nss[i];
        of_space := spaces[i];
        of_kind := kinds[i];
        mode := modes[i];
        line := CASE WHEN of_space IN (@#tag_index, @#lease, @#table, @#document) THEN qualifier || 'queue/' || of_ns || '/' || of_kind || '/' END;
        IF mode = @#steady THEN{hold_tag_index}
            SELECT * INTO h FROM heads WHERE ns = of_ns AND space = @#tag_index AND kind = '' AND name = '';
            present := FOUND;
            e := NULL;
            place := i - 1;
            RETURN NEXT;
            i := i + 1;
        ELSIF ends[i] - i >= (CASE WHEN wrote THEN 64 ELSE 2 END) THEN
            alike := names[i:ends[i]];{lock_set}
            i := ends[i] + 1;
        ELSE
            wanted := names[i];{lock_one}
            IF of_space = @#tag_index AND of_kind = '' THEN UPDATE meta SET format = format; END IF;
            i := i + 1;
        END IF;
    END LOOP;
    ignored := set_config('weir.pass', coalesce(outer_pass, ''), true);
END $$)";

inline std::string lock_function() {
    const auto with_turn = [](std::string_view part) {
        return fmt::format(fmt::runtime(part), fmt::arg("take_turn", take_turn));
    };
    const std::string set = with_turn(lock_set);
    const std::string one = with_turn(lock_one);
    return fmt::format(fmt::runtime(lock_heads), fmt::arg("lock_set", set), fmt::arg("lock_one", one),
                       fmt::arg("hold_tag_index", hold_tag_index));
}

}  // namespace weir::detail::postgres
