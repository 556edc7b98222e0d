#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace weir::detail::postgres {

/// SQL for each fact of a commit that is to wait for its version.
struct QueuedCommit {
    std::string_view joins{};  ///< Whether it continues what its transaction has written to the namespace.
    std::string_view ns{};
    std::string_view size{};
    std::string_view site{};
    std::string_view origin_version{};
    std::string_view runs{};
};

/// Draws a ticket and queues the commit. It needs the variables `qualifier`, `drawn`, `open`, `prior` and `ignored`.
inline std::string queue_commit_text(const QueuedCommit& commit) {
    return fmt::format(R"(
        drawn := nextval('tickets');
        prior := NULL;
        IF {0} THEN
            open := coalesce(nullif(current_setting('weir.open', true), ''), '{{}}');
            prior := open -> (qualifier || {1});
            ignored := set_config('weir.open', (open || jsonb_build_object(qualifier || {1}, jsonb_build_array(
                drawn, coalesce((prior ->> 1)::bigint, drawn), coalesce((prior ->> 2)::bigint, 0) + {2})))::text, true);
        END IF;
        IF prior IS NOT NULL THEN
            WITH moved AS (DELETE FROM pending WHERE ns = {1} AND ticket = (prior ->> 0)::bigint RETURNING ticket, runs)
            INSERT INTO pending_parts (first_ticket, ticket, runs) SELECT (prior ->> 1)::bigint, ticket, runs FROM moved;
        END IF;
        INSERT INTO pending (ticket, first_ticket, origin_version, ns, origin_site, runs)
        VALUES (drawn, (prior ->> 1)::bigint, {4}, {1}, {3}, {5});)",
                       commit.joins, commit.ns, commit.size, commit.site, commit.origin_version, commit.runs);
}

/// Stores what the plans decided, and says whether anyone listens. Tickets are drawn here, with all locks held.
/// A lent transaction keeps [last ticket, first ticket, bytes] for each namespace in `weir.open`, which savepoints
/// roll back together with the rows; each call moves its commit to a new ticket. From its second call on, it also
/// notes where the newest versions of a few heads lie, in `weir.id_N` and `weir.name_N`: an index leads through all
/// their earlier ones. All else is written as sets. The heads are joined by BETWEEN, which can only be a look-up each.
inline constexpr std::string_view write_text = R"(CREATE FUNCTION @write(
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
    noting boolean := wanted_commit = '' AND cardinality(ids) <= 64 AND coalesce(current_setting('weir.wrote', true), '') <> '';
    written tid;
    slot integer;
    together boolean := wanted_commit <> '' AND cardinality(v_nss) > 1;
BEGIN
    IF wanted_commit <> '' AND 'off' IN (wanted_commit, current_setting('synchronous_commit')) THEN
        ignored := set_config('synchronous_commit', wanted_commit, true);
    END IF;
    IF wanted_commit = '' THEN ignored := set_config('weir.wrote', 'yes', true); END IF;
    IF noting THEN
        FOR i IN 1 .. cardinality(ids) LOOP
            written := nullif(current_setting('weir.id_' || (ids[i] & 63), true), '');
            UPDATE heads SET seq = seqs[i], floor = floors[i], bytes = sizes[i], largest = largests[i],
                trimmed = trims[i], site = sites[i], state = states[i], expires_at = expiries[i]
            WHERE ctid = written AND id IS NOT DISTINCT FROM ids[i] RETURNING ctid, hashtext(name) & 63 INTO written, slot;
            IF NOT FOUND THEN
                UPDATE heads SET seq = seqs[i], floor = floors[i], bytes = sizes[i], largest = largests[i],
                    trimmed = trims[i], site = sites[i], state = states[i], expires_at = expiries[i]
                WHERE id = ids[i] RETURNING ctid, hashtext(name) & 63 INTO written, slot;
            END IF;
            ignored := set_config('weir.id_' || (ids[i] & 63), written::text, true)
                || set_config('weir.name_' || slot, written::text, true);
        END LOOP;
    ELSIF cardinality(ids) > 0 THEN
        UPDATE heads SET seq = seqs[i], floor = floors[i], bytes = sizes[i], largest = largests[i],
            trimmed = trims[i], site = sites[i], state = states[i], expires_at = expiries[i]
        FROM (SELECT generate_series(1, cardinality(ids))) places(i) WHERE id BETWEEN ids[i] AND ids[i];
    END IF;
    IF cardinality(unused) > 0 THEN DELETE FROM heads WHERE id = ANY (unused); END IF;
    IF cardinality(e_heads) > 0 THEN
        INSERT INTO entries (head, seq, created_at, version, state, id, kind, encoding, attributes, vectors, payload, receipt)
        SELECT unnest(e_heads), unnest(e_seqs), unnest(e_times), unnest(e_versions), unnest(e_states), unnest(e_ids),
               unnest(e_kinds), unnest(e_encodings), unnest(e_attributes), unnest(e_vectors), unnest(e_payloads),
               unnest(e_receipts);
    END IF;
    IF together THEN
        INSERT INTO pending (ticket, origin_version, ns, origin_site, runs)
        SELECT nextval('tickets'), v_origins[i], v_nss[i], v_sites[i], flat[coalesce(v_ends[i - 1], 0) + 1 : v_ends[i]]
        FROM (SELECT v_runs[:] AS flat OFFSET 0) unpacked, generate_series(1, cardinality(v_nss)) i;
    END IF;
    FOR i IN 1 .. CASE WHEN together THEN 0 ELSE cardinality(v_nss) END LOOP
QUEUE
    END LOOP;
    ignored := set_config('weir.pass', coalesce(outer_pass, ''), true);
    RETURN cardinality(e_heads) > 0 AND followed(home);
END $$)";

inline std::string write_function() {
    constexpr std::string_view placeholder = "QUEUE";
    std::string text{write_text};
    return text.replace(
        text.find(placeholder), placeholder.size(),
        queue_commit_text({"wanted_commit = '' AND v_sites[i] = ''", "v_nss[i]", "v_sizes[i]", "v_sites[i]",
                           "v_origins[i]", "v_runs[coalesce(v_ends[i - 1], 0) + 1 : v_ends[i]]"}));
}

}  // namespace weir::detail::postgres
