#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <weir/backends/sql/census.hpp>

namespace weir::detail::sql {

/// The statements that make a view or its like. It is left out where its name is taken: the data must open all the
/// same.
struct Extra {
    std::string name{};
    std::vector<std::string> statements{};
};

/// The statements that take a database from the format before to this one, in one transaction.
struct Migration {
    Format format{};
    std::vector<std::string> statements{};
    bool readers_need_it = true;  ///< Otherwise a read-only engine opens the format before as it is.
    std::vector<Extra> extras{};
};

/// The format of a database, and what its `meta` says of that.
struct FoundFormat : Format {
    std::int64_t recorded = 0;  ///< 0 when the row is missing.
};

/// The format that the tables were built in. Dumps and replication move rows and definitions apart, so from format 2 on
/// the name of an index tells it.
inline std::int64_t built_format(const Words& catalogue) {
    const auto has = [&](std::string_view name) {
        return std::find(catalogue.begin(), catalogue.end(), name) != catalogue.end();
    };
    constexpr std::string_view marker = "meta_format_";
    if (!has("meta")) {
        if (!has("heads_address")) return 0;
        throw Error{Errc::corrupt, "weir's table meta was dropped: restore the database, or drop the other tables too"};
    }
    if (!has("heads_address")) {
        throw Error{Errc::corrupt,
                    "some of weir's tables or indexes are missing: let the restore finish, or repeat it"};
    }
    std::int64_t built = 1;
    for (const std::string& name : catalogue) {
        if (name.starts_with(marker)) built = std::max<std::int64_t>(built, std::atoll(&name[marker.size()]));
    }
    return built;
}

template <Connection C>
FoundFormat stored_format(C& connection) {
    const std::int64_t built = built_format(connection.catalogue());
    FoundFormat found{built == current_format.version ? current_format : Format{built, built, built}};
    if (built == 0) return found;
    const Words row = connection.ask("SELECT format, oldest_reader, oldest_writer FROM @meta", {}, 3);
    if (row.empty()) return found;
    const Format format{std::atoll(row[0].c_str()), std::atoll(row[1].c_str()), std::atoll(row[2].c_str())};
    if (format.version < 1) throw Error{Errc::corrupt, "weir's meta table names no format"};
    if (format.version == built || format.version > std::max(built, current_format.version)) found = {format};
    found.recorded = format.version;
    return found;
}

/// How an engine may open its database.
struct OpenMode {
    bool create = true;
    bool read_only = false;
};

/// No entry leads to the receipts of format 1, so each namespace that has any is marked until they expire.
template <Connection C>
void mark_unlinked_receipts(C& connection) {
    static constexpr Statement mark{
        "INSERT INTO @heads (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state, expires_at) "
        "SELECT ns, $1, $2, '', 0, 1, 0, 0, 0, '', $3, max(expires_at) + 1 FROM @heads "
        "WHERE expires_at IS NOT NULL AND space = @#receipt GROUP BY ns ON CONFLICT (ns, space, kind, name) DO "
        "NOTHING"};
    const Address marker = unlinked_receipts_address();
    connection.admit(Pass::write);
    connection.run(mark, {marker.space, marker.kind, Bytes{}});
}

template <Connection C>
void define_extras(C& connection, const std::vector<Extra>& extras) {
    const Words taken = extras.empty() ? Words{} : connection.catalogue();
    for (const auto& [name, statements] : extras) {
        if (std::find(taken.begin(), taken.end(), name) != taken.end()) continue;
        for (const std::string& statement : statements) connection.define(statement);
    }
}

/// Applies the next missing migration, or all of them where there are no tables yet. False when none is missing.
template <Connection C>
bool migrate(C& connection, std::span<const Migration> migrations) {
    connection.lock_schema();
    const FoundFormat found = stored_format(connection);
    require_admitted(found, migrations.back().format.version, true);
    Format reached = found;
    for (const Migration& step : migrations) {
        if (step.format.version <= found.version) continue;
        for (const std::string& statement : step.statements) connection.define(statement);
        define_extras(connection, step.extras);
        reached = step.format;
        if (found.version > 0) break;
    }
    if (found.recorded == 1) mark_unlinked_receipts(connection);
    if (found.recorded == 0) start_anew(connection, reached);
    connection.ask("UPDATE @meta SET format = :v1, oldest_reader = :v2, oldest_writer = :v3",
                   {std::to_string(reached.version), std::to_string(reached.oldest_reader),
                    std::to_string(reached.oldest_writer)});
    return reached.version < migrations.back().format.version;
}

/// A step that gave way to a lock is tried again, after a pause in which running programs go on.
template <Connection C>
void migrate_all(C& connection, std::span<const Migration> migrations, const Call& call) {
    constexpr std::chrono::milliseconds pause{800};
    bool more = true;
    while (more) {
        try {
            in_transaction(connection, call.remaining(), [&] {
                more = migrate(connection, migrations);
                return true;
            });
        } catch (const Error& error) {
            if (error.code() != Errc::busy || call.remaining() <= pause) throw;
            std::this_thread::sleep_for(pause);
        }
    }
}

/// Checks the stored format and applies the migrations that it lacks. One that is up to date is only read.
template <Connection C>
void open_format(C& connection, std::span<const Migration> migrations, OpenMode mode, const Call& call) {
    const std::int64_t ours = migrations.back().format.version;
    const FoundFormat found = stored_format(connection);
    require_admitted(found, ours, !mode.read_only);
    if (found.version >= ours && found.recorded >= ours) return;
    if (found.version == 0 && (!mode.create || mode.read_only))
        throw Error{Errc::not_found, "the database holds none of weir's tables"};
    if (mode.read_only) {
        const auto is_needed = [&](const Migration& step) {
            return step.format.version > found.version && step.readers_need_it;
        };
        if (std::any_of(migrations.begin(), migrations.end(), is_needed))
            throw Error{Errc::unsupported_format, "the database has an older format: open it once for writing"};
        if (found.recorded == 0) require_whole(take_census(connection));
        return;
    }
    try {
        migrate_all(connection, migrations, call);
    } catch (const Error& error) {
        if (error.code() != Errc::permission_denied || found.version == 0 || found.version >= ours) throw;
        throw Error{Errc::permission_denied,
                    fmt::format("the database has format {}, and this role may not upgrade it: open it once as the "
                                "owner of weir's tables",
                                found.version),
                    error.details()};
    }
}

/// The migrations as statements, which the caller makes atomic. `new_site` is SQL for a random UUID, so that one
/// script can make many sites.
inline std::string script_of(std::span<const Migration> migrations, std::string_view qualifier,
                             std::string_view new_site) {
    std::string script;
    const auto add = [&](const std::vector<std::string>& statements) {
        for (const std::string& statement : statements) script += expand_names(statement, qualifier, false) + ";\n";
    };
    for (const Migration& step : migrations) {
        add(step.statements);
        for (const Extra& extra : step.extras) add(extra.statements);
    }
    const Format& format = migrations.back().format;
    return script + fmt::format(
                        "INSERT INTO {}meta (format, oldest_reader, oldest_writer, site) "
                        "VALUES ({}, {}, {}, {});\n",
                        qualifier, format.version, format.oldest_reader, format.oldest_writer, new_site);
}

/// A schema's name or a table prefix goes into SQL text, so only plain lower-case names are taken.
inline void validate_identifier(std::string_view name, std::string_view subject) {
    const auto plain = [](char c) { return (c >= 'a' && c <= 'z') || is_digit(c) || c == '_'; };
    require(
        !name.empty() && name.size() <= 48 && !is_digit(name.front()) && std::all_of(name.begin(), name.end(), plain),
        fmt::format("the {} must be 1 to 48 of a-z 0-9 _, and not start with a digit", subject));
}

}  // namespace weir::detail::sql
