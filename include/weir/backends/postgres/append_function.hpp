#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include <weir/backends/common/format.hpp>
#include <weir/backends/postgres/lock_function.hpp>
#include <weir/backends/postgres/write_function.hpp>
#include <weir/backends/sql/record_rules.hpp>

// What an INSERT into the view `records` runs. These bodies hold no backslash, since a session's settings say how
// one is read.

namespace weir::detail::postgres {

/// Packs tags and headers as `pack_attributes` does. A size takes three bytes at most within the limit.
inline constexpr std::string_view pack_function =
    R"(CREATE FUNCTION @pack_attributes(tags jsonb, headers jsonb) RETURNS bytea
LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN (
    WITH texts(part, n, value) AS (
        SELECT 2, n, convert_to(tag, 'UTF8') FROM jsonb_array_elements_text(tags) WITH ORDINALITY t(tag, n)
        UNION ALL SELECT 4, row_number() OVER (ORDER BY key COLLATE "C", side), convert_to(one, 'UTF8')
        FROM jsonb_each_text(headers), unnest(ARRAY[key, value]) WITH ORDINALITY h(one, side)
    ), items(part, n, size, value) AS (
        SELECT 1, 0, jsonb_array_length(tags), ''::bytea
        UNION ALL SELECT 3, 0, count(*)::integer, '' FROM jsonb_object_keys(headers)
        UNION ALL SELECT part, n, length(value), value FROM texts
    )
    SELECT string_agg(CASE WHEN size < 128 THEN substr(int4send(size), 4)
        WHEN size < 16384 THEN substr(int4send(((size & 127 | 128) << 8) + (size >> 7)), 3)
        ELSE substr(int4send(((size & 127 | 128) << 16) + ((size >> 7 & 127 | 128) << 8) + (size >> 14)), 2) END
        || value, '' ORDER BY part, n) FROM items);
END $$)";

/// Why weir's codecs could not read JSON that the server takes, or NULL. It works on the text, because `jsonb` would
/// drop a repeated name, and with it the fault.
inline std::string json_fault_function() {
    return fmt::format(R"(CREATE FUNCTION @json_fault(record text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    marked text COLLATE "C" := replace(replace(replace(record, chr(92) || chr(92), '_'), chr(92) || '"', '_'), chr(92), chr(1));
    bare text COLLATE "C" := regexp_replace(marked, '"[^"]*"', '', 'g');
BEGIN
    IF regexp_replace(marked, chr(1) || 'ud[89ab]..' || chr(1) || 'ud[c-f]', '', 'gi') ~* (chr(1) || 'ud[89a-f]') THEN
        RETURN '{lone_surrogate}';
    END IF;
    BEGIN
        PERFORM n[1]::float8 FROM regexp_matches(bare, '[0-9][-+.0-9eE]{{4,}}', 'g') n WHERE n[1] !~ '[eE]-' OR length(n[1]) > 300;
    EXCEPTION WHEN numeric_value_out_of_range THEN
        RETURN '{huge_number}';
    END;
    bare := regexp_replace(translate(bare, '{{}}', '[]'), '[^][]+', '', 'g');
    FOR level IN 1 .. {depth} LOOP
        EXIT WHEN bare = '';
        bare := replace(bare, '[]', '');
    END LOOP;
    RETURN CASE WHEN bare <> '' THEN '{too_deep}' END;
END $$)",
                       fmt::arg("lone_surrogate", sql::lone_surrogate), fmt::arg("huge_number", sql::huge_number),
                       fmt::arg("too_deep", sql::too_deep), fmt::arg("depth", Limits{}.json_depth));
}

/// Fills in the defaults, and leaves the reason for a refusal in `fault`. Most records plainly need no `json_fault`.
inline std::string check_record_text() {
    std::string cases;
    for (const auto& [when, message] :
         sql::shape_refusals("octet_length({})", R"(NEW.namespace COLLATE "C" ~ '[^-A-Za-z0-9_.:]')", "packed")) {
        cases += fmt::format("\n        WHEN {} THEN '{}'", when, message);
    }
    return fmt::format(R"(
    NEW.namespace := coalesce(NEW.namespace, 'local');
    NEW.kind := coalesce(NEW.kind, 'observation');
    NEW.encoding := coalesce(NEW.encoding, CASE WHEN NEW.record IS NULL THEN 'bytes' ELSE 'json' END);
    NEW.tags := coalesce(NEW.tags, '[]');
    NEW.headers := coalesce(NEW.headers, '{{}}');
    BEGIN
        IF NEW.tags <> '[]' OR NEW.headers <> '{{}}' THEN
            fault := CASE WHEN jsonb_typeof(NEW.tags) <> 'array' THEN '{bad_tags}'
                WHEN jsonb_typeof(NEW.headers) <> 'object' THEN '{bad_headers}' END;
            fault := coalesce(fault,
                (SELECT '{bad_tags}' FROM jsonb_array_elements(NEW.tags) WHERE jsonb_typeof(value) <> 'string' LIMIT 1),
                (SELECT '{bad_headers}' FROM jsonb_each(NEW.headers)
                 WHERE jsonb_typeof(value) <> 'string' OR octet_length(key) > {name_bytes} LIMIT 1));
            IF fault IS NULL THEN packed := pack_attributes(NEW.tags, NEW.headers); END IF;
        END IF;
        fault := coalesce('invalid_argument: ' || fault, CASE{cases} END);
        content := coalesce(NEW.bytes, convert_to(NEW.record, 'UTF8'));
        IF fault IS NULL AND convert_to(concat_ws(' ', NEW.stream, NEW.kind, NEW.encoding), 'UTF8') IS NOT NULL
            AND NEW.record::json IS NOT NULL AND (NEW.record COLLATE "C" ~ '([eE][+]?[0-9]{{3}}|[0-9]{{24}})[-+.0-9eE]*([],}}[:space:]]|$)|u[dD][89a-fA-F]'
                OR 2 * length(content) - octet_length(replace(NEW.record, '[', '')) - octet_length(replace(NEW.record, '{{', '')) > {depth}) THEN
            fault := 'invalid_argument: ' || json_fault(NEW.record);
        END IF;
    EXCEPTION
        WHEN character_not_in_repertoire THEN fault := 'invalid_argument: {not_utf8}';
        WHEN invalid_text_representation THEN fault := 'invalid_argument: {bad_json}';
        WHEN statement_too_complex THEN fault := 'invalid_argument: {too_deep}';
    END;)",
                       fmt::arg("bad_tags", sql::bad_tags), fmt::arg("bad_headers", sql::bad_headers),
                       fmt::arg("name_bytes", name_bytes_max), fmt::arg("cases", cases),
                       fmt::arg("depth", Limits{}.json_depth), fmt::arg("not_utf8", sql::not_utf8),
                       fmt::arg("bad_json", sql::bad_json), fmt::arg("too_deep", sql::too_deep));
}

/// Locks in the usual order: the cap, then the stream. A refusal takes the statement back, so it may follow a write.
inline constexpr std::string_view move_head_text = R"(
    IF is_capped THEN
        UPDATE heads h SET bytes = h.bytes + size WHERE ns = NEW.namespace AND space = @#quota AND h.kind = '' AND name = ''
        RETURNING h.bytes, state INTO used, packed_cap;
    END IF;
    IF wrote THEN
        UPDATE heads h SET seq = h.seq + 1, bytes = h.bytes + size, largest = greatest(largest, size)
        WHERE ctid = nullif(current_setting('weir.name_' || (hashtext(NEW.stream) & 63), true), '')::tid
        AND (ns, space, h.kind, name) IS NOT DISTINCT FROM (NEW.namespace, @#stream, '', NEW.stream) AND h.seq < {seq_max}
        RETURNING h.id, h.seq, site, ctid INTO of_head, next_seq, writer, written;
    END IF;
    IF of_head IS NULL THEN
        UPDATE heads h SET seq = h.seq + 1, bytes = h.bytes + size, largest = greatest(largest, size)
        WHERE ns = NEW.namespace AND space = @#stream AND h.kind = '' AND name = NEW.stream AND h.seq < {seq_max}
        RETURNING h.id, h.seq, site, ctid INTO of_head, next_seq, writer, written;
    END IF;
    IF of_head IS NULL THEN
        INSERT INTO heads AS h (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state)
        VALUES (NEW.namespace, @#stream, '', NEW.stream, 1, 1, size, size, 0, '', '')
        ON CONFLICT (ns, space, kind, name) DO UPDATE SET seq = h.seq + 1, bytes = h.bytes + size, largest = greatest(h.largest, size)
        WHERE h.seq < {seq_max} RETURNING h.id, h.seq, site, ctid INTO of_head, next_seq, writer, written;
    END IF;
    fault := CASE WHEN of_head IS NULL THEN '{numbers_used_up}'
        WHEN NEW.seq <> next_seq THEN format('seq_conflict: seq is %s, but the next number is %s', NEW.seq, next_seq)
        WHEN writer <> '' THEN '{written_elsewhere}' END;
    IF packed_cap <> '' AND size > 0 AND fault IS NULL THEN
        SELECT format('quota_exceeded: the namespace would hold %s bytes, over its cap of %s', used, cap) INTO fault FROM (
            SELECT sum((get_byte(packed_cap, i) & 127)::bigint << 7 * i) AS cap FROM generate_series(0, length(packed_cap) - 1) i) c
        WHERE used > cap;
    END IF;
    IF fault IS NOT NULL THEN RAISE '%', fault; END IF;)";

/// It has its owner's rights, so that a role needs only the view. It finds the tables through the view's schema, which
/// may have been renamed, and so serves no view but its owner's. It does what `followed` does without the cost of that
/// call.
inline std::string append_function() {
    return fmt::format(
        R"(CREATE FUNCTION @append_record() RETURNS trigger AS $$
DECLARE
    outer_pass text := current_setting('weir.pass', true);
    wrote boolean := current_setting('weir.wrote', true) <> '';
    qualifier text := '"' || TG_TABLE_SCHEMA || '".';
    listeners bigint := hashtextextended(qualifier || 'listeners', 0);
    packed bytea := '';
    ignored text; of_ns text; fault text; writer text; content bytea; packed_cap bytea; written tid; is_capped boolean;
    oldest bigint; size bigint; used bigint; of_head bigint; next_seq bigint; drawn bigint; open jsonb; prior jsonb;
BEGIN
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true)
    FROM pg_catalog.pg_class WHERE oid = TG_RELID AND pg_has_role(relowner, current_user, 'MEMBER');
    IF NOT FOUND THEN
        RAISE 'permission_denied: the view and the function append_record must have one owner' USING ERRCODE = 'insufficient_privilege';
    END IF;{check}
    IF fault IS NOT NULL THEN RAISE '%', fault USING ERRCODE = 'invalid_parameter_value'; END IF;
    SELECT oldest_writer, EXISTS (SELECT FROM heads h WHERE ns = NEW.namespace AND space = @#quota AND h.kind = '' AND name = '')
    INTO oldest, is_capped FROM meta;
    IF NOT FOUND THEN RAISE '{tables_are_empty}'; END IF;
    IF oldest > {format} THEN RAISE '{format_is_newer}'; END IF;
    size := length(content) + length(packed);
    ignored := set_config('weir.pass', 'write', true);
    IF NEW.tags <> '[]' THEN
        of_ns := NEW.namespace;{hold_tag_index}
        IF EXISTS (SELECT FROM heads h, jsonb_array_elements_text(NEW.tags) t(tag) WHERE ns = of_ns AND space = @#tag_index
            AND h.kind = 'prefix' AND starts_with(tag COLLATE "C", name)) THEN
            RAISE '{tag_is_indexed}' USING ERRCODE = 'invalid_parameter_value';
        END IF;
    END IF;{move_head}
    NEW.seq := next_seq;
    NEW.id := gen_random_uuid();
    NEW.created_at := clock_timestamp();
    NEW.erased := false;
    INSERT INTO entries (head, seq, created_at, version, state, id, kind, encoding, attributes, vectors, payload)
    VALUES (of_head, next_seq, date_part('epoch', NEW.created_at) * 1000000, 0, 0, uuid_send(NEW.id), NEW.kind, NEW.encoding, packed, '', content);{queue}
    IF size + (prior ->> 2)::bigint > {version_bytes} THEN
        RAISE 'invalid_argument: bytes in one version are over the limit of {version_bytes}' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF wrote THEN ignored := set_config('weir.name_' || (hashtext(NEW.stream) & 63), written::text, true); END IF;
    ignored := set_config('weir.wrote', 'yes', true) || set_config('weir.pass', coalesce(outer_pass, ''), true);
    IF NOT (pg_try_advisory_lock(listeners) AND pg_advisory_unlock(listeners)) THEN
        PERFORM pg_notify('weir', qualifier || NEW.namespace);
    END IF;
    RETURN NEW;
END $$ LANGUAGE plpgsql SECURITY DEFINER SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET search_path = pg_catalog, pg_temp)",
        fmt::arg("check", check_record_text()), fmt::arg("tables_are_empty", sql::tables_are_empty),
        fmt::arg("hold_tag_index", hold_tag_index), fmt::arg("tag_is_indexed", sql::tag_is_indexed),
        fmt::arg("format", current_format.version), fmt::arg("format_is_newer", sql::format_is_newer),
        fmt::arg("move_head", fmt::format(fmt::runtime(move_head_text), fmt::arg("seq_max", seq_max),
                                          fmt::arg("numbers_used_up", sql::numbers_used_up),
                                          fmt::arg("written_elsewhere", sql::written_elsewhere))),
        fmt::arg("queue",
                 queue_commit_text({"true", "NEW.namespace", "size", "''", "0", "ARRAY[of_head, next_seq, next_seq]"})),
        fmt::arg("version_bytes", Limits{}.version_bytes));
}

}  // namespace weir::detail::postgres
