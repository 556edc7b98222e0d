#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/sql/record_rules.hpp>
#include <weir/backends/sqlite/packing.hpp>

// SQLite stores any bytes as text, and takes JSON that weir's codecs cannot read. One such record would stop every
// reader of its stream, so the view checks what SQLite does not.

namespace weir::detail::sqlite {

/// SQL for whether the text holds U+0000 or is not UTF-8. Each leading byte becomes a letter for what must follow it,
/// and GLOB then reads each other high byte as a character by itself. A to H are cleared first, to stand for:
/// one more byte; two, after E0, ED or another; three, after F0, F4 or another; a byte that starts nothing.
inline std::string is_bad_text(std::string_view text) {
    const std::string letters = "aaaaaaaaHH" + std::string(30, 'A') + "BDDDDDDDDDDDDCDDEGGGF" + std::string(11, 'H');
    const auto then = [](std::string_view start, int first = 0x80, int last = 0xBF, std::string_view end = "]*") {
        return fmt::format(" OR t GLOB '*{}' || char({}, 45, {}) || '{}'", start, first, last, end);
    };
    const std::string too_few = then("[A-G][^") + then("[B-G]?[^") + then("[E-G]??[^");
    const std::string too_many = then("[^A-G", 0x80, 0xBF, "][' || char(128, 45, 191) || ']*") + then("A?[") +
                                 then("[B-D]??[") + then("[E-G]???[");
    const std::string out_of_range =
        then("B[", 0x80, 0x9F) + then("C[", 0xA0) + then("E[", 0x80, 0x8F) + then("F[", 0x90);
    return fmt::format(
        R"(instr(CAST({0} AS BLOB), x'00') OR ({0} GLOB '*[^' || char(1, 45, 127) || ']*' AND EXISTS (
    WITH RECURSIVE marked(n, t) AS (SELECT 1, ' ' || {0} || ' ' UNION ALL
        SELECT n + 1, replace(t, substr(CAST('ABCDEFGH' || {1} AS BLOB), n, 1), substr('{2}', n, 1)) FROM marked WHERE n <= {3})
    SELECT 1 FROM marked WHERE n > {3} AND (t GLOB '*H*'{4}))))",
        text, bytes_from(0xC0), letters, letters.size(), too_few + too_many + out_of_range);
}

/// SQL for whether JSON text is malformed. Older versions take an array or an object as a member's name. Changing the
/// signs of that shows it, and does no harm inside a string.
inline std::string is_bad_json(std::string_view text) {
    return fmt::format(
        "(NOT json_valid({0}) OR NOT json_valid(replace(replace(replace(replace(replace(replace({0}, ' ', ''), "
        "char(9), ''), char(10), ''), char(13), ''), ']:', '?'), '}}:', '?')))",
        text);
}

/// SQL for whether JSON text escapes one half of a surrogate pair without the other.
inline std::string has_lone_surrogate(std::string_view text) {
    std::string marked = fmt::format(R"(replace(lower({}), '\\', '_'))", text);
    for (const char digit : std::string_view{"89abcdef"})
        marked = fmt::format(R"(replace({}, '\ud{}', '{}'))", marked, digit, digit < 'c' ? 'H' : 'L');
    return fmt::format(R"({} GLOB '*\u[dD]*' AND EXISTS (SELECT 1 FROM (SELECT '   ' || {} AS t LIMIT 1) )"
                       "WHERE t GLOB '*H??[^L]*' OR t GLOB '*[^H]??L*')",
                       text, marked);
}

/// In this order, since the later ones throw on malformed JSON.
inline std::vector<sql::Refusal> record_refusals() {
    return {
        sql::invalid_when("NEW.record IS NOT NULL AND " + is_bad_json("NEW.record"), sql::bad_json),
        sql::invalid_when(has_lone_surrogate("NEW.record"), sql::lone_surrogate),
        sql::invalid_when("EXISTS (SELECT 1 FROM json_tree(NEW.record) "
                          "WHERE type IN ('integer', 'real') AND atom IN (9e999, -9e999))",
                          sql::huge_number),
        sql::invalid_when(
            fmt::format(
                R"(length(NEW.record) - length(replace(replace(NEW.record, '[', ''), '{{', '')) > {0} AND EXISTS (
    WITH RECURSIVE levels(level, id) AS (SELECT 0, NULL UNION ALL SELECT level + 1, nested.id FROM levels,
        (SELECT id, parent FROM json_tree(NEW.record) WHERE type IN ('array', 'object') LIMIT -1) nested
        WHERE nested.parent IS levels.id AND level <= {0})
    SELECT 1 FROM levels WHERE level > {0}))",
                Limits{}.json_depth),
            sql::too_deep),
    };
}

}  // namespace weir::detail::sqlite
