#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/common/format.hpp>
#include <weir/backends/sql/views.hpp>
#include <weir/backends/sqlite/guards.hpp>
#include <weir/backends/sqlite/text_checks.hpp>

// A trigger has no variables, so the one on `records` hands its row to the one on `records_checked`, with the defaults
// filled in. A statement's OR IGNORE or OR REPLACE also rules the statements of its triggers. So none of these can meet
// a conflict, and each refusal is a RAISE that comes before the first write.

namespace weir::detail::sqlite {

inline std::string raise_for(const std::vector<sql::Refusal>& refusals) {
    std::string text;
    for (const auto& [when, message] : refusals)
        text += fmt::format("SELECT RAISE(ABORT, '{}') WHERE {};\n", message, when);
    return text;
}

inline std::string prepare_trigger() {
    const auto is_not = [](std::string_view text, std::string_view type, std::string_view or_else) {
        return fmt::format(
            "{0} IS NOT NULL AND CASE WHEN typeof({0}) <> 'text' OR {1} THEN 1 ELSE json_type({0}) <> '{2}' OR "
            "EXISTS (SELECT 1 FROM json_each({0}) WHERE type <> 'text'{3}) END",
            text, is_bad_json(text), type, or_else);
    };
    constexpr std::string_view both = "(coalesce(NEW.tags, '') || coalesce(NEW.headers, ''))";
    const std::string long_name = fmt::format(" OR length(CAST(key AS BLOB)) > {}", name_bytes_max);
    return fmt::format(
        R"(CREATE TRIGGER @records_insert INSTEAD OF INSERT ON @records BEGIN
{}INSERT INTO @records_checked SELECT coalesce(CAST(NEW.namespace AS TEXT), 'local'), CAST(NEW.stream AS TEXT), NEW.seq, NEW.id,
    NEW.created_at, NEW.erased, coalesce(CAST(NEW.kind AS TEXT), 'observation'), {}, {},
    coalesce(CAST(NEW.encoding AS TEXT), iif(NEW.record IS NULL, 'bytes', 'json')), CAST(NEW.record AS TEXT),
    CAST(NEW.bytes AS BLOB), coalesce(length(CAST(NEW.record AS BLOB)), length(CAST(NEW.bytes AS BLOB)));
END)",
        raise_for(
            {sql::invalid_when(is_not("NEW.tags", "array", ""), sql::bad_tags),
             sql::invalid_when(is_not("NEW.headers", "object", long_name), sql::bad_headers),
             sql::invalid_when(fmt::format(R"(instr(replace({}, '\\', '_'), '\u0000'))", both), sql::not_utf8),
             sql::invalid_when(has_lone_surrogate(both), sql::lone_surrogate),
             {"NEW.tags IS NOT NULL AND EXISTS (SELECT 1 FROM @heads h, json_each(NEW.tags) t WHERE h.ns = "
              "coalesce(CAST(NEW.namespace AS TEXT), 'local') AND h.space = @#tag_index AND h.kind = 'prefix' AND "
              "substr(t.value, 1, length(h.name)) = h.name)",
              std::string{sql::tag_is_indexed}}}),
        both, packed_attributes());
}

inline constexpr std::string_view new_stream =
    "ns = NEW.namespace AND space = @#stream AND kind = '' AND name = NEW.stream";
inline constexpr std::string_view new_quota = "ns = NEW.namespace AND space = @#quota AND kind = '' AND name = ''";
inline constexpr std::string_view new_size = "(NEW.size + length(NEW.attributes))";

inline std::vector<sql::Refusal> append_refusals() {
    std::vector<sql::Refusal> refusals =
        sql::shape_refusals("length(CAST({} AS BLOB))", "NEW.namespace GLOB '*[^-A-Za-z0-9_.:]*'", "NEW.attributes");
    refusals.push_back(sql::invalid_when(
        is_bad_text("(NEW.namespace || ' ' || NEW.stream || ' ' || NEW.kind || ' ' || NEW.encoding || ' ' || "
                    "NEW.labels || ' ' || coalesce(NEW.record, ''))"),
        sql::not_utf8));
    for (sql::Refusal& refusal : record_refusals()) refusals.push_back(std::move(refusal));
    const auto head_has = [](std::string_view head, const std::string& condition) {
        return fmt::format("EXISTS (SELECT 1 FROM @heads WHERE {} AND {})", head, condition);
    };
    refusals.insert(
        refusals.end(),
        {{"NOT EXISTS (SELECT 1 FROM @meta)", std::string{sql::tables_are_empty}},
         {fmt::format("(SELECT oldest_writer FROM @meta) > {}", current_format.version),
          std::string{sql::format_is_newer}},
         {head_has(new_stream, fmt::format("seq = {}", seq_max)), std::string{sql::numbers_used_up}},
         {fmt::format("NEW.seq <> CAST(1 + coalesce((SELECT seq FROM @heads WHERE {}), 0) AS INTEGER)", new_stream),
          "seq_conflict: seq is not the next number of the stream"},
         {head_has(new_stream, "site <> ''"), std::string{sql::written_elsewhere}},
         {head_has(new_quota, fmt::format("{0} > 0 AND bytes + {0} > {1}", new_size, unpacked_number("state"))),
          "quota_exceeded: the namespace would hold more bytes than its cap"}});
    return refusals;
}

/// Inside a trigger the last rowid is the trigger's own, so inserting the pass opens the guards until the next insert.
inline std::string append_trigger() {
    return fmt::format(
        R"(CREATE TRIGGER @records_checked_insert INSTEAD OF INSERT ON @records_checked BEGIN
{refusals}{pass}
INSERT INTO @heads (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state)
    SELECT NEW.namespace, @#stream, '', NEW.stream, 0, 1, 0, 0, 0, '', x'' WHERE NOT EXISTS (SELECT 1 FROM @heads WHERE {stream});
{pass}
UPDATE @heads SET bytes = bytes + {size} WHERE {quota};
UPDATE @heads SET seq = seq + 1, bytes = bytes + {size}, largest = max(largest, {size}) WHERE {stream};
INSERT INTO @feed (ns, version, run, stamp, head, first_seq, last_seq, origin_site, origin_version)
    SELECT ns, 1 + coalesce((SELECT max(version) FROM @feed WHERE ns = NEW.namespace), 0), 0, random(), id, seq, seq, '', 0
    FROM @heads WHERE {stream};
INSERT INTO @entries (head, seq, id, created_at, version, state, kind, encoding, attributes, vectors, payload)
    SELECT id, seq, CAST(randomblob(6) || char(64 + (random() & 15)) || randomblob(1)
        || substr({high}, 1 + (random() & 63), 1) || randomblob(7) AS BLOB),
        strftime('%s', 'now') * 1000000 + substr(strftime('%f', 'now'), 4) * 1000, 0, 0, NEW.kind, NEW.encoding,
        NEW.attributes, x'', coalesce(NEW.bytes, CAST(NEW.record AS BLOB)) FROM @heads WHERE {stream};
END)",
        fmt::arg("refusals", raise_for(append_refusals())),
        fmt::arg("pass", fmt::format("INSERT INTO @records_pass VALUES ({}); DELETE FROM @records_pass;", write_pass)),
        fmt::arg("stream", new_stream), fmt::arg("quota", new_quota), fmt::arg("size", new_size),
        fmt::arg("high", bytes_from(128)));
}

inline std::vector<sql::Extra> views() {
    constexpr std::string_view micros = "((e.created_at % 1000000 + 1000000) % 1000000)";
    std::vector<sql::Extra> all = sql::shared_views({
        .id = "lower(printf('%s-%s-%s-%s-%s', hex(substr(e.id, 1, 4)), hex(substr(e.id, 5, 2)), "
              "hex(substr(e.id, 7, 2)), hex(substr(e.id, 9, 2)), hex(substr(e.id, 11))))",
        .time = fmt::format("strftime('%Y-%m-%dT%H:%M:%S', (e.created_at - {0}) / 1000000, 'unixepoch') || "
                            "printf('.%06dZ', {0})",
                            micros),
        .tags = unpacked_attributes(true),
        .headers = unpacked_attributes(false),
        .text = "CAST(e.payload AS TEXT)",
    });
    for (auto& [name, statements] : all) {
        for (const std::string_view event : {"insert", "update", "delete"}) {
            statements.push_back(
                name == "records" && event == "insert"
                    ? prepare_trigger()
                    : fmt::format(
                          "CREATE TRIGGER @{0}_{1} INSTEAD OF {1} ON @{0} BEGIN SELECT RAISE(ABORT, '{2}'); END", name,
                          event, sql::only_appends));
        }
    }
    all.push_back({"records_pass", {"CREATE TABLE @records_pass (id INTEGER PRIMARY KEY)"}});
    all.push_back(
        {"records_checked",
         {"CREATE VIEW @records_checked (namespace, stream, seq, id, created_at, erased, kind, labels, attributes, "
          "encoding, record, bytes, size) AS SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, "
          "NULL, NULL, NULL WHERE 0",
          append_trigger()}});
    return all;
}

}  // namespace weir::detail::sqlite
