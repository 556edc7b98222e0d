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
inline constexpr std::string_view followed_function =
    R"(CREATE FUNCTION @followed(HOME) RETURNS boolean LANGUAGE sql AS $$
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

}  // namespace weir::detail::postgres
