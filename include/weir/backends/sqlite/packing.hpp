#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

// SQL that reads and writes weir's packed values with only the functions that every SQLite has.

namespace weir::detail::sqlite {

/// SQL for a blob of the bytes from `first` to 255. SQLite converts between a byte and its number only through one.
inline std::string bytes_from(int first) {
    std::string hex;
    for (int byte = first; byte < 256; ++byte) hex += fmt::format("{:02x}", byte);
    return fmt::format("x'{}'", hex);
}

/// The seven bits that the byte at a place adds to a number.
inline std::string bits_at(std::string_view blob, std::string_view place) {
    return fmt::format("((instr({}, substr({}, {}, 1)) - 1) & 127)", bytes_from(0), blob, place);
}

/// The number that is all of `blob`.
inline std::string unpacked_number(std::string_view blob) {
    return fmt::format(
        "(SELECT sum({} << 7 * (column1 - 1)) FROM (VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9)) "
        "WHERE column1 <= length({}))",
        bits_at(blob, "column1"), blob);
}

/// The tags, or the headers, of the entry `e` as JSON. The walk takes a step for each byte of a number, and one for the
/// text that follows. A `shift` of -1 says that the number is whole.
inline std::string unpacked_attributes(bool of_tags) {
    return fmt::format(
        R"(CASE WHEN length(e.attributes) = 0 THEN '{1}' ELSE (
    WITH RECURSIVE walk(at, place, tags, number, shift, name) AS (SELECT 1, 0, 0, 0, 0, NULL UNION ALL SELECT
        at + iif(shift >= 0, 1, iif(place IN (0, tags + 1), 0, number)), place + (shift < 0),
        iif(shift < 0 AND place = 0, number, tags), iif(shift < 0, 0, number + ({0} << shift)),
        iif(shift < 0, 0, iif(substr(e.attributes, at, 1) < x'80', -1, shift + 7)), iif(shift < 0, {2}, name)
        FROM walk WHERE at <= length(e.attributes))
    SELECT {3} AND shift < 0) END)",
        bits_at("e.attributes", "at"), of_tags ? "[]" : "{}", "CAST(substr(e.attributes, at, number) AS TEXT)",
        of_tags ? "json_group_array(CAST(substr(e.attributes, at, number) AS TEXT)) FROM walk "
                  "WHERE place BETWEEN 1 AND tags"
                : "json_group_object(name, CAST(substr(e.attributes, at, number) AS TEXT)) FROM walk "
                  "WHERE place > tags + 1 AND (place - tags) % 2 = 1");
}

/// Packs `NEW.tags` and `NEW.headers` as `pack_attributes` does. A size takes three bytes at most within the limit.
/// Before 3.37 `group_concat` ends at a zero byte, so that is written as three bytes which no size or text holds.
inline std::string packed_attributes() {
    return fmt::format(
        R"(iif(NEW.tags IS NULL AND NEW.headers IS NULL, x'', (
    WITH headers AS (SELECT key, value, max(id) FROM json_each(NEW.headers) GROUP BY key),
    items(part, n, side, count, value) AS (
        SELECT 1, 0, 0, count(*), '' FROM json_each(NEW.tags) UNION ALL SELECT 2, key, 0, 0, value FROM json_each(NEW.tags)
        UNION ALL SELECT 3, 0, 0, count(*), '' FROM headers
        UNION ALL SELECT 4, key, 0, 0, key FROM headers UNION ALL SELECT 4, key, 1, 0, value FROM headers)
    SELECT iif(count(*) = 2, x'', CAST(replace(group_concat(CASE WHEN size = 0 THEN x'ffffff'
        WHEN size < 128 THEN char(size) WHEN size < 16384 THEN substr(high, 1 + size % 128, 1) || char(size >> 7)
        ELSE substr(high, 1 + size % 128, 1) || substr(high, 1 + (size >> 7) % 128, 1) || char(size >> 14) END
        || value, ''), x'ffffff', x'00') AS BLOB))
    FROM (SELECT count + length(CAST(value AS BLOB)) AS size, value, {} AS high FROM items ORDER BY part, n, side LIMIT -1))))",
        bytes_from(128));
}

}  // namespace weir::detail::sqlite
