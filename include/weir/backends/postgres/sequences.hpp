#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

// Logical replication and other tools copy rows without the values of their sequences. A sequence that is behind its
// rows leaps 2^40 past them, and so also past the ids of removed heads, which the feed may still name.

namespace weir::detail::postgres {

/// Run by each new connection. It takes no argument and its body is bound when it is created, so it can lend its
/// owner's right to set a sequence. Finding the last ticket hops from namespace to namespace through the index.
inline constexpr std::string_view catch_up_function = R"(CREATE FUNCTION @catch_up() RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp RETURN (
    WITH RECURSIVE waiting(ns) AS (
        SELECT min(ns) FROM @pending
        UNION ALL SELECT (SELECT min(p.ns) FROM @pending p WHERE p.ns > waiting.ns) FROM waiting WHERE ns IS NOT NULL
    ), used(counter, top) AS MATERIALIZED (
        SELECT pg_get_serial_sequence('@heads'::regclass::text, 'id')::regclass, (SELECT max(id) FROM @heads)
        UNION ALL SELECT '@tickets'::regclass, max((SELECT max(ticket) FROM @pending p WHERE p.ns = waiting.ns)) FROM waiting
    )
    SELECT count(setval(counter, top + (1::bigint << 40))) FROM used WHERE top > coalesce(pg_sequence_last_value(counter), 0)
))";

/// Keeps a subscriber's sequences ahead as rows arrive, for connections that a pooler moves there without their
/// knowing.
inline constexpr std::string_view follow_sequence_function =
    R"(CREATE FUNCTION @follow_sequence() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    counter regclass;
    used bigint;
BEGIN
    IF TG_TABLE_NAME = 'heads' THEN
        counter := pg_get_serial_sequence(TG_RELID::regclass::text, 'id');
        used := NEW.id;
    ELSE
        counter := format('%I.tickets', TG_TABLE_SCHEMA);
        used := NEW.ticket;
    END IF;
    IF used > coalesce(pg_sequence_last_value(counter), 0) THEN PERFORM setval(counter, used + (1::bigint << 40)); END IF;
    RETURN NULL;
END $$)";

/// It is enabled for replication alone. The condition keeps it idle after a restore has enabled all triggers.
inline std::string follow_sequence_trigger(std::string_view table) {
    return fmt::format(
        "CREATE TRIGGER follow_sequence AFTER INSERT ON @{} FOR EACH ROW "
        "WHEN (current_setting('session_replication_role') = 'replica') EXECUTE FUNCTION @follow_sequence()",
        table);
}

}  // namespace weir::detail::postgres
