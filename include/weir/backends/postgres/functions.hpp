#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include <weir/storage/head.hpp>

namespace weir::detail::postgres {

/// Completes a definition. `HOME` stands for the last parameter, which no caller gives: the function's own schema, by
/// its id. A body that spelled the name would write to another schema once this one is renamed.
inline std::string at_home(std::string_view definition, std::string_view schema) {
    constexpr std::string_view placeholder = "HOME";
    std::string text{definition};
    return text.replace(text.find(placeholder), placeholder.size(),
                        fmt::format("home regnamespace DEFAULT '\"{}\"'", schema));
}

/// Also starts the body's declarations with `qualifier`, as a client spells it, and puts the schema on the search path.
/// A plan made while a table was small would scan it for as long as the session lives, so these plan only by index.
/// The clauses for `lock_timeout` and `search_path` give the session its own values back when the function returns.
inline std::string engine_function(std::string_view definition, std::string_view schema) {
    constexpr std::string_view declare = "DECLARE\n";
    std::string text = at_home(definition, schema);
    text.insert(text.find(declare) + declare.size(),
                "    path text := set_config('search_path', home::text || ', pg_temp', true);\n"
                "    qualifier text := '\"' || btrim(home::text, '\"') || '\".';\n");
    return text +
           " LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off "
           "SET plan_cache_mode = force_generic_plan SET lock_timeout = 0 SET search_path = pg_catalog";
}

/// Lets a statement through only while the transaction-local `weir.pass` admits it.
inline constexpr std::string_view guard_function = R"(CREATE FUNCTION @guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('weir.pass', true) IN (TG_ARGV[1], 'remove') THEN RETURN NULL; END IF;
    RAISE EXCEPTION '%: only weir writes this table', TG_ARGV[0] USING ERRCODE = 'integrity_constraint_violation';
END $$)";

/// Listeners hold this lock shared, so that writers pay for NOTIFY only while somebody follows.
inline constexpr std::string_view listened_function =
    R"(CREATE FUNCTION @listened(HOME) RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE WHEN pg_try_advisory_lock(hashtextextended('"' || btrim(home::text, '"') || '".listeners', 0))
                THEN NOT pg_advisory_unlock(hashtextextended('"' || btrim(home::text, '"') || '".listeners', 0)) ELSE true END
$$)";

/// How many entries a page needs: those within its byte limit, and the one that crosses it. It shares its caller's
/// snapshot, and stops within one fetch of 50 rows.
inline constexpr std::string_view fitting_function = R"(CREATE FUNCTION @fitting(
    of_head bigint, from_seq bigint, backwards boolean, most bigint, with_vectors bigint, room bigint, HOME)
RETURNS bigint STABLE AS $$
DECLARE
    taken bigint := 0;
    size bigint;
BEGIN
    IF backwards THEN
        FOR size IN SELECT length(attributes) + length(payload) + length(vectors) * with_vectors FROM entries
                    WHERE head = of_head AND seq <= from_seq ORDER BY seq DESC LIMIT most LOOP
            taken := taken + 1;
            room := room - size;
            EXIT WHEN room < 0;
        END LOOP;
    ELSE
        FOR size IN SELECT length(attributes) + length(payload) + length(vectors) * with_vectors FROM entries
                    WHERE head = of_head AND seq >= from_seq ORDER BY seq LIMIT most LOOP
            taken := taken + 1;
            room := room - size;
            EXIT WHEN room < 0;
        END LOOP;
    END IF;
    RETURN taken;
END $$)";

/// Locks heads in the order given. An absent one is held by inserting a row, which a stale snapshot cannot get past;
/// `write` deletes it again unless it is used. Leases, tables and documents also queue on an advisory lock, because
/// shared row locks would overtake an exclusive one for as long as writers overlap. A document that nobody else holds
/// is locked without it: a batch may write more documents than the server has advisory locks, and a transaction must
/// not queue behind those who wait for it. A head that the transaction has written is found where `write` left it.
inline constexpr std::string_view lock_function = R"(CREATE FUNCTION @lock_heads(
    nss text[], spaces bigint[], kinds text[], names text[], modes bigint[], loads bigint[], wait_ms bigint, idle_ms bigint,
    HOME)
RETURNS TABLE (place integer, present boolean, h @heads, e @entries) AS $$
DECLARE
    outer_pass text := current_setting('weir.pass', true);
    ignored text := set_config('weir.pass', 'write', true) || set_config('lock_timeout', wait_ms::text, true);
    queue bigint;
    written tid;
BEGIN
    IF idle_ms > 0 THEN ignored := set_config('idle_in_transaction_session_timeout', idle_ms::text, true); END IF;
    FOR i IN 1 .. cardinality(nss) LOOP
        IF spaces[i] IN (@#lease, @#table, @#document) THEN
            queue := hashtextextended(qualifier || 'queue/' || nss[i] || '/' || kinds[i] || '/' || names[i], spaces[i]);
            IF modes[i] = @#shared AND pg_try_advisory_xact_lock_shared(queue) THEN
                NULL;
            ELSIF spaces[i] = @#document AND NOT EXISTS (
                SELECT FROM heads d WHERE ns = nss[i] AND space = @#document AND kind = kinds[i] AND name = names[i]
                AND NOT EXISTS (SELECT FROM heads WHERE id = d.id FOR UPDATE SKIP LOCKED)
            ) THEN
                NULL;
            ELSIF modes[i] = @#shared THEN
                PERFORM pg_advisory_xact_lock_shared(queue);
            ELSE
                PERFORM pg_advisory_xact_lock(queue);
            END IF;
        END IF;
        present := false;
        IF idle_ms = 0 THEN written := nullif(current_setting('weir.name_' || (hashtext(names[i]) & 63), true), ''); END IF;
        IF written IS NOT NULL AND modes[i] <> @#shared THEN
            SELECT * INTO h FROM heads WHERE ctid = written
                AND (ns, space, kind, name) IS NOT DISTINCT FROM (nss[i], spaces[i], kinds[i], names[i]) FOR UPDATE;
            present := FOUND;
        END IF;
        WHILE NOT present LOOP
            IF modes[i] = @#shared THEN
                SELECT * INTO h FROM heads WHERE ns = nss[i] AND space = spaces[i] AND kind = kinds[i] AND name = names[i] FOR SHARE;
            ELSE
                SELECT * INTO h FROM heads WHERE ns = nss[i] AND space = spaces[i] AND kind = kinds[i] AND name = names[i] FOR UPDATE;
            END IF;
            present := FOUND;
            EXIT WHEN present OR modes[i] = @#if_present;
            INSERT INTO heads (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state)
            VALUES (nss[i], spaces[i], kinds[i], names[i], 0, 1, 0, 0, 0, '', '')
            ON CONFLICT (ns, space, kind, name) DO NOTHING RETURNING * INTO h;
            EXIT WHEN FOUND;
        END LOOP;
        e := NULL;
        IF present AND loads[i] = 1 THEN SELECT * INTO e FROM entries WHERE head = h.id AND seq = h.seq; END IF;
        place := i - 1;
        RETURN NEXT;
    END LOOP;
    ignored := set_config('weir.pass', coalesce(outer_pass, ''), true);
END $$)";

/// Stores what the plans decided, and says whether anyone listens. Tickets are drawn here, with all locks held.
/// A lent transaction keeps [last ticket, first ticket, bytes] for each namespace in `weir.open`, which savepoints
/// roll back together with the rows; each call moves its commit to a new ticket. It also notes where the newest
/// versions of a few heads lie, in `weir.id_N` and `weir.name_N`: an index leads through all their earlier ones.
inline constexpr std::string_view write_function = R"(CREATE FUNCTION @write(
    ids bigint[], seqs bigint[], floors bigint[], sizes bigint[], trims bigint[], sites text[], states bytea[], expiries bigint[],
    unused bigint[], e_heads bigint[], e_seqs bigint[], e_times bigint[], e_versions bigint[], e_states bigint[], e_ids bytea[],
    e_kinds text[], e_encodings text[], e_attributes bytea[], e_vectors bytea[], e_payloads bytea[],
    v_nss text[], v_sites text[], v_origins bigint[], v_sizes bigint[], v_ends bigint[], v_runs bigint[],
    largests bigint[], wanted_commit text, e_receipts bigint[] DEFAULT '{}', HOME)
RETURNS boolean AS $$
DECLARE
    outer_pass text := current_setting('weir.pass', true);
    ignored text := set_config('weir.pass', 'write', true);
    open jsonb;
    prior jsonb;
    drawn bigint;
    noting boolean := wanted_commit = '' AND cardinality(ids) <= 64;
    written tid;
    slot integer;
BEGIN
    IF wanted_commit <> '' AND 'off' IN (wanted_commit, current_setting('synchronous_commit')) THEN
        ignored := set_config('synchronous_commit', wanted_commit, true);
    END IF;
    FOR i IN 1 .. cardinality(ids) LOOP
        IF noting THEN
            written := nullif(current_setting('weir.id_' || (ids[i] & 63), true), '');
            UPDATE heads SET seq = seqs[i], floor = floors[i], bytes = sizes[i], largest = largests[i],
                trimmed = trims[i], site = sites[i], state = states[i], expires_at = expiries[i]
            WHERE ctid = written AND id IS NOT DISTINCT FROM ids[i] RETURNING ctid, hashtext(name) & 63 INTO written, slot;
        END IF;
        IF NOT noting OR NOT FOUND THEN
            UPDATE heads SET seq = seqs[i], floor = floors[i], bytes = sizes[i], largest = largests[i],
                trimmed = trims[i], site = sites[i], state = states[i], expires_at = expiries[i]
            WHERE id = ids[i] RETURNING ctid, hashtext(name) & 63 INTO written, slot;
        END IF;
        IF noting THEN
            ignored := set_config('weir.id_' || (ids[i] & 63), written::text, true)
                || set_config('weir.name_' || slot, written::text, true);
        END IF;
    END LOOP;
    IF cardinality(unused) > 0 THEN DELETE FROM heads WHERE id = ANY (unused); END IF;
    IF cardinality(e_heads) > 0 THEN
        INSERT INTO entries (head, seq, created_at, version, state, id, kind, encoding, attributes, vectors, payload, receipt)
        SELECT unnest(e_heads), unnest(e_seqs), unnest(e_times), unnest(e_versions), unnest(e_states), unnest(e_ids),
               unnest(e_kinds), unnest(e_encodings), unnest(e_attributes), unnest(e_vectors), unnest(e_payloads),
               unnest(e_receipts);
    END IF;
    FOR i IN 1 .. cardinality(v_nss) LOOP
        drawn := nextval('tickets');
        prior := NULL;
        IF wanted_commit = '' AND v_sites[i] = '' THEN
            open := coalesce(nullif(current_setting('weir.open', true), ''), '{}');
            prior := open -> (qualifier || v_nss[i]);
            ignored := set_config('weir.open', (open || jsonb_build_object(qualifier || v_nss[i], jsonb_build_array(
                drawn, coalesce((prior ->> 1)::bigint, drawn), coalesce((prior ->> 2)::bigint, 0) + v_sizes[i])))::text, true);
        END IF;
        IF prior IS NOT NULL THEN
            WITH moved AS (DELETE FROM pending WHERE ns = v_nss[i] AND ticket = (prior ->> 0)::bigint RETURNING ticket, runs)
            INSERT INTO pending_parts (first_ticket, ticket, runs) SELECT (prior ->> 1)::bigint, ticket, runs FROM moved;
        END IF;
        INSERT INTO pending (ticket, first_ticket, origin_version, ns, origin_site, runs)
        VALUES (drawn, (prior ->> 1)::bigint, v_origins[i], v_nss[i], v_sites[i], v_runs[coalesce(v_ends[i - 1], 0) + 1 : v_ends[i]]);
    END LOOP;
    ignored := set_config('weir.pass', coalesce(outer_pass, ''), true);
    RETURN cardinality(e_heads) > 0 AND listened(home);
END $$)";

}  // namespace weir::detail::postgres
