#pragma once

#include <string>
#include <string_view>

#include <weir/backends/sql/meta.hpp>

// Other tools empty and fill tables one at a time. All empty is a new database; some empty is damage.

namespace weir::detail::sql {

/// Which tables have rows, from one snapshot.
struct Census {
    bool meta = false;
    bool heads = false;
    bool entries = false;
    bool feed = false;           ///< Or commits that wait for their versions.
    bool owns_entries = false;   ///< One of the first heads says that it has entries.
    bool has_published = false;  ///< One of the first heads has entries that the feed must list.
};

/// The statement for a Census, in constant time. `unnumbered` is SQL for whether any commit waits for its version.
inline std::string census_text(std::string_view unnumbered) {
    return fmt::format(
        "WITH sample AS (SELECT space, bytes FROM @heads ORDER BY id LIMIT 100) "
        "SELECT EXISTS (SELECT 1 FROM @meta), EXISTS (SELECT 1 FROM sample), EXISTS (SELECT 1 FROM @entries), "
        "EXISTS (SELECT 1 FROM @feed) OR {}, EXISTS (SELECT 1 FROM sample WHERE bytes > 0 AND space <> @#quota), "
        "EXISTS (SELECT 1 FROM sample WHERE bytes > 0 AND space BETWEEN @#table AND @#notice)",
        unnumbered);
}

template <Connection C>
Census take_census(C& connection) {
    Census census;
    connection.run(connection.census_statement(), {}, [&](const auto& row) {
        const auto has = [&](int column) { return row.integer(column) != 0; };
        census = {has(0), has(1), has(2), has(3), has(4), has(5)};
        return false;
    });
    return census;
}

/// Throws `corrupt` if a table is empty that the others show to have had rows.
inline void require_whole(const Census& has) {
    const auto refuse = [](const std::string& table) {
        throw Error{Errc::corrupt,
                    fmt::format("the database is half emptied or half restored: weir's table {} is empty and others "
                                "are not. Restore all of weir's tables, or empty them all",
                                table),
                    {{"empty_table", table}}};
    };
    if (!has.meta && (has.heads || has.entries || has.feed)) refuse("meta");
    if (!has.heads && (has.entries || has.feed)) refuse("heads");
    if (!has.entries && has.owns_entries) refuse("entries");
    if (!has.feed && has.has_published) refuse("feed");
}

/// Inside a transaction: makes empty tables a new database, with a site id of its own.
template <Connection C>
void start_anew(C& connection, const Format& format) {
    static constexpr Statement record{
        "INSERT INTO @meta (format, oldest_reader, oldest_writer, site) VALUES ($1, $2, $3, $4) "
        "ON CONFLICT DO NOTHING"};
    require_whole(take_census(connection));
    connection.run(record, {format.version, format.oldest_reader, format.oldest_writer, to_string(new_uuid())});
}

}  // namespace weir::detail::sql
