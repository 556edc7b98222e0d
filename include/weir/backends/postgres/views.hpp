#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/postgres/append_function.hpp>
#include <weir/backends/sql/views.hpp>

namespace weir::detail::postgres {

/// The tags, or the headers, of packed attributes as JSON.
inline constexpr std::string_view unpack_function = R"(CREATE FUNCTION @unpack_attributes(packed bytea, of_tags boolean)
RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog AS $$
DECLARE
    at integer := 0;
    place integer := 0;
    tags integer := 0;
    number integer;
    texts text[] := '{}';
BEGIN
    WHILE at < length(packed) LOOP
        number := 0;
        FOR shift IN 0 .. 28 BY 7 LOOP
            number := number + ((get_byte(packed, at) & 127) << shift);
            at := at + 1;
            EXIT WHEN get_byte(packed, at - 1) < 128;
        END LOOP;
        IF place = 0 THEN
            tags := number;
        ELSIF place <> tags + 1 THEN
            texts := texts || convert_from(substr(packed, at + 1, number), 'UTF8');
            at := at + number;
        END IF;
        place := place + 1;
    END LOOP;
    RETURN CASE WHEN of_tags THEN to_jsonb(texts[:tags]) ELSE jsonb_object(texts[tags + 1:]) END;
END $$)";

inline std::vector<std::string> view_functions() {
    return {std::string{unpack_function},
            std::string{pack_function},
            json_fault_function(),
            append_function(),
            "REVOKE ALL ON FUNCTION @append_record FROM PUBLIC",
            fmt::format("CREATE FUNCTION @refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                        "RAISE '{}' USING ERRCODE = 'feature_not_supported'; END $$",
                        sql::only_appends),
            "CREATE FUNCTION @refuse_as_replica() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE "
            "'read_only: nothing can be appended while session_replication_role is replica'; END $$"};
}

inline std::vector<sql::Extra> views() {
    const auto unpacked = [](std::string_view empty, bool of_tags) {
        return fmt::format("CASE WHEN e.attributes = '' THEN '{}' ELSE @unpack_attributes(e.attributes, {}) END", empty,
                           of_tags);
    };
    std::vector<sql::Extra> all = sql::shared_views({
        .id = "encode(e.id, 'hex')::uuid",
        // A product with an interval is a double, which holds microseconds exactly only until the year 2255.
        .time = "to_timestamp(e.created_at / 1000000) + e.created_at % 1000000 * interval '1 microsecond'",
        .tags = unpacked("[]", true),
        .headers = unpacked("{}", false),
        .text = "convert_from(e.payload, 'UTF8')",
    });
    for (auto& [name, statements] : all) {
        statements.push_back(
            fmt::format("CREATE TRIGGER refuse INSTEAD OF {}UPDATE OR DELETE ON @{} FOR EACH ROW "
                        "EXECUTE FUNCTION @refuse_write()",
                        name == "records" ? "" : "INSERT OR ", name));
    }
    std::vector<std::string>& records = all.front().statements;
    records.emplace_back(
        "CREATE TRIGGER append INSTEAD OF INSERT ON @records FOR EACH ROW EXECUTE FUNCTION @append_record()");
    // No trigger of a view fires in that role, and the row would be counted and dropped.
    records.emplace_back(
        "ALTER VIEW @records ALTER erased SET DEFAULT "
        "CASE WHEN current_setting('session_replication_role') = 'replica' THEN @refuse_as_replica() END");
    return all;
}

}  // namespace weir::detail::postgres
