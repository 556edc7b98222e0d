#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weir/backends/sql/connection.hpp>

namespace weir::detail::sql {

/// What the table `meta` says of a database. An additive migration raises only `version`.
struct Format {
    std::int64_t version = 0;
    std::int64_t oldest_reader = 0;
    std::int64_t oldest_writer = 0;
};

/// The statements that take a database from the format before to this one, in one transaction.
struct Migration {
    Format format{};
    std::vector<std::string> statements{};
};

/// What opening a database needs beyond a Connection.
class Migratable : public Connection {
public:
    [[nodiscard]] virtual bool has_meta_table() = 0;
    /// Inside a transaction: keeps every other opener out until its end.
    virtual void lock_schema() = 0;
    /// Runs a statement that is not worth preparing. `@` is expanded.
    virtual void run_once(const std::string& text) = 0;
};

inline Format stored_format(Migratable& connection) {
    static constexpr Statement read{"SELECT format, oldest_reader, oldest_writer FROM @meta"};
    Format format;
    if (!connection.has_meta_table()) return format;
    connection.run(read, {}, [&](const Row& row) {
        format = {row.integer(0), row.integer(1), row.integer(2)};
        return false;
    });
    if (format.version < 1) throw Error{Errc::corrupt, "weir's meta table names no format"};
    return format;
}

inline void require_admitted(const Format& stored, std::int64_t ours, bool writes) {
    const std::int64_t needed = writes ? std::max(stored.oldest_writer, stored.oldest_reader) : stored.oldest_reader;
    if (needed <= ours) return;
    throw Error{
        Errc::unsupported_format,
        fmt::format("the database has the newer format {}: to {} it takes a release of format {}, and this one has {}",
                    stored.version, writes ? "write" : "read", needed, ours),
        {{"format", std::to_string(stored.version)}, {"supported_format", std::to_string(ours)}}};
}

/// How an engine may open its database.
struct OpenMode {
    bool create = true;
    bool read_only = false;
};

/// Checks the stored format and applies the migrations that it lacks. One that is up to date is only read.
inline void open_format(Migratable& connection, std::span<const Migration> migrations, OpenMode mode,
                        const Call& call) {
    static constexpr Statement first{
        "INSERT INTO @meta (format, oldest_reader, oldest_writer, site) VALUES ($1, $2, $3, $4)"};
    static constexpr Statement later{"UPDATE @meta SET format = $1, oldest_reader = $2, oldest_writer = $3"};
    const std::int64_t ours = migrations.back().format.version;
    const Format found = stored_format(connection);
    require_admitted(found, ours, !mode.read_only);
    if (found.version >= ours) return;
    if (found.version == 0 && (!mode.create || mode.read_only))
        throw Error{Errc::not_found, "the database holds none of weir's tables"};
    if (mode.read_only)
        throw Error{Errc::unsupported_format, "the database has an older format: open it once for writing"};
    for (const Migration& step : migrations) {
        in_transaction(connection, call.remaining(), [&] {
            connection.lock_schema();
            const Format now = stored_format(connection);
            require_admitted(now, ours, true);
            const auto& [version, oldest_reader, oldest_writer] = step.format;
            if (now.version >= version) return false;
            for (const std::string& statement : step.statements) connection.run_once(statement);
            if (now.version == 0) connection.run(first, {version, oldest_reader, oldest_writer, to_string(new_uuid())});
            if (now.version != 0) connection.run(later, {version, oldest_reader, oldest_writer});
            return true;
        });
    }
}

/// The migrations as one transaction. `new_site` is SQL for a random UUID, so that one script can make many sites.
inline std::string script_of(std::span<const Migration> migrations, std::string_view qualifier,
                             std::string_view new_site) {
    std::string script = "BEGIN;\n";
    for (const Migration& step : migrations) {
        for (const std::string& statement : step.statements)
            script += expand_names(statement, qualifier, false) + ";\n";
    }
    const Format& format = migrations.back().format;
    return script +
           fmt::format(
               "INSERT INTO {}meta (format, oldest_reader, oldest_writer, site) VALUES ({}, {}, {}, {});\nCOMMIT;\n",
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
