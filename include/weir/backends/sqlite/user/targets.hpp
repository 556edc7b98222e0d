#pragma once

#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/sqlite/user/catalogue.hpp>
#include <weir/backends/sqlite/user/statements.hpp>

namespace weir::detail::sqlite {

/// Whether the text is a decimal that neither a 64-bit integer nor a double is sure to hold.
inline bool is_long_decimal(std::string text) {
    constexpr std::size_t digits_of_a_double = 15;
    std::int64_t whole = 0;
    const char* end = text.data() + text.size();
    if (const auto [stop, error] = std::from_chars(text.data(), end, whole); error == std::errc{} && stop == end)
        return false;
    if (text.find_first_not_of("-.0123456789") != std::string::npos || text.find('-', 1) != std::string::npos)
        return false;
    std::erase(text, '.');
    const std::size_t first = text.find_first_of("123456789");
    return first != std::string::npos && text.find_last_of("123456789") - first >= digits_of_a_double;
}

class UserTargets final : public sql::Ownership<Connection> {
public:
    explicit UserTargets(Connection& connection) : Ownership{connection}, statements_{connection} {}

    void prepare() override { define_owners("blob", "WITHOUT ROWID"); }
    void lock(const std::string& /*id*/) override {}

    /// A record's own name for a type is never put into a statement.
    std::string type_for(const user::Column& column, const std::string& database) override {
        const bool is_from_sqlite = database == "sqlite";
        switch (column.type) {
            case user::Type::integer:
                // A key that is declared INTEGER is the rowid, which takes nothing else.
                return is_from_sqlite && column.key != 0 && folded(column.native) != "integer" ? "INT" : "INTEGER";
            case user::Type::real:
                return "REAL";
            case user::Type::boolean:
                return "BOOLEAN";
            case user::Type::blob:
                return "BLOB";
            case user::Type::decimal:
                return is_from_sqlite ? "NUMERIC" : "TEXT";
            case user::Type::other:
                return is_from_sqlite ? "" : "TEXT";
            default:
                return "TEXT";
        }
    }

    void create(const std::string& name, const std::vector<user::Column>& columns,
                const std::string& database) override {
        const auto type = [&](const user::Column& column) { return type_for(column, database); };
        statements_.run(sql::create_table_text(sql::enclosed(name), columns, type));
    }

    void add_column(const user::Table& table, const user::Column& column, const std::string& database) override {
        statements_.run(fmt::format("ALTER TABLE {} ADD COLUMN {} {}", table.sql_name, sql::enclosed(column.name),
                                    type_for(column, database)));
    }

    std::optional<Error> attempt(const std::function<void()>& work) override {
        return attempt_unless(work, [](const Error& error) {
            const auto found = error.details().find("sqlite_code");
            const int code = found == error.details().end() ? 0 : std::stoi(found->second) & 0xFF;
            return code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG ||
                   code == SQLITE_ERROR;
        });
    }

    std::vector<std::optional<user::Values>> read(const user::Table& table, const user::Places& columns,
                                                  const user::Rows& keys) override {
        sqlite3_stmt* select = statements_.prepared(
            fmt::format("SELECT {} FROM {}", sql::names_of(sql::columns_at(table.columns, columns)), by_key(table)));
        std::vector<std::optional<user::Values>> rows(keys.size());
        for (std::size_t at = 0; at < keys.size(); ++at) {
            if (user::Values row = statements_.first(select, *keys[at]); !row.empty()) rows[at] = std::move(row);
        }
        return rows;
    }

    void write(const user::Table& table, const user::Places& places, const user::Rows& rows, bool overwrite) override {
        const std::vector<user::Column> columns = sql::columns_at(table.columns, places);
        // OR ABORT overrides a table's own ON CONFLICT, which would drop a row in silence.
        sqlite3_stmt* insert = statements_.prepared(
            fmt::format("INSERT OR ABORT INTO {} ({}) VALUES ({}){}", table.sql_name, sql::names_of(columns),
                        sql::joined(columns, ", ", [](const user::Column&, std::size_t) { return "?"; }),
                        overwrite ? sql::overwriting(table, columns) : ""));
        for (const user::Values* row : rows) {
            for (std::size_t at = 0; at < columns.size(); ++at) require_fit((*row)[at], columns[at]);
            statements_.run(insert, *row);
        }
    }

    void erase(const user::Table& table, const user::Rows& keys) override {
        sqlite3_stmt* remove = statements_.prepared("DELETE FROM " + by_key(table));
        const Cascades& cascades = cascades_from(table);
        for (const user::Values* key : keys) {
            for (const auto& [child, select] : cascades) {
                if (!statements_.first(select, *key).empty() && is_mirrored(folded(child))) refuse_cascade(child);
            }
            statements_.run(remove, *key);
        }
    }

    std::vector<std::optional<user::Owner>> owners(const std::string& id, const user::Keys& keys) override {
        static constexpr sql::Statement select{
            "SELECT ns, stream, copy, hashes FROM @mirrored WHERE target = $1 AND key = $2"};
        std::vector<std::optional<user::Owner>> found(keys.size());
        for (std::size_t at = 0; at < keys.size(); ++at) {
            connection().run(select, {id, sql::Bytes{keys[at]}}, [&](const NativeRow& row) {
                found[at] = {std::string{keys[at]}, row.text(0), row.text(1), row.integer(2), row.text(3)};
                return false;
            });
        }
        return found;
    }

    void own(const std::string& id, const std::vector<user::Owner>& owners) override {
        static constexpr sql::Statement put{"REPLACE INTO @mirrored VALUES ($1, $2, $3, $4, $5, $6)"};
        for (const auto& [key, ns, stream, copy, hashes] : owners)
            connection().run(put, {id, sql::Bytes{key}, ns, stream, copy, sql::Bytes{hashes}});
    }

    void disown(const std::string& id, const user::Keys& keys) override {
        static constexpr sql::Statement remove{"DELETE FROM @mirrored WHERE target = $1 AND key = $2"};
        for (const std::string_view key : keys) connection().run(remove, {id, sql::Bytes{key}});
    }

private:
    /// Each is a child table, and a statement that takes a key and finds a row of that table which refers to it.
    using Cascades = std::vector<std::pair<std::string, sqlite3_stmt*>>;

    const Cascades& cascades_from(const user::Table& table) {
        const auto [known, is_new] = cascades_.try_emplace(table.sql_name);
        if (!is_new || !table.is_referenced) return known->second;
        const sql::Words found = connection().ask(
            "SELECT m.name, k.seq, k.\"from\", coalesce(k.\"to\", '') FROM sqlite_master m, "
            "pragma_foreign_key_list(m.name, 'main') k WHERE m.type = 'table' AND m.rootpage > 0 "
            "AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT') "
            "AND '\"' || replace(k.\"table\", '\"', '\"\"') || '\"' = :v1 COLLATE NOCASE ORDER BY m.name, k.id, k.seq",
            {table.sql_name}, 4);
        const std::vector<user::Column> key = sql::key_of(table.columns);
        for (std::size_t at = 0; at < found.size();) {
            const std::string& child = found[at];
            std::string select = fmt::format("SELECT 1 FROM {} c, {} t WHERE ({}) = ({})", sql::enclosed(child),
                                             table.sql_name, sql::names_of(key, "t."), key_params(key));
            if (sql::enclosed(child) == table.sql_name)
                select += fmt::format(" AND ({}) <> ({})", sql::names_of(key, "c."), sql::names_of(key, "t."));
            do {
                const std::string& parent =
                    found[at + 3].empty() ? key.at(std::stoul(found[at + 1])).name : found[at + 3];
                select += fmt::format(" AND t.{} = c.{}", sql::enclosed(parent), sql::enclosed(found[at + 2]));
                at += 4;
            } while (at < found.size() && found[at + 1] != "0");
            known->second.emplace_back(child, statements_.prepared(select));
        }
        return known->second;
    }

    static std::string by_key(const user::Table& table) {
        const std::vector<user::Column> key = sql::key_of(table.columns);
        return fmt::format("{} WHERE ({}) = ({})", table.sql_name, sql::names_of(key), key_params(key));
    }

    /// Refuses what SQLite would change without a word.
    static void require_fit(const user::Value& value, const user::Column& column) {
        const auto refuse = [&](std::string_view why) {
            throw Error{Errc::invalid_argument, fmt::format("the column '{}' {}", column.name, why)};
        };
        if (const auto* real = std::get_if<double>(&value); real != nullptr && std::isnan(*real))
            refuse("cannot hold NaN");
        const auto* text = std::get_if<std::string>(&value);
        if (text == nullptr || column.type == user::Type::text || column.type == user::Type::blob) return;
        if (!column.native.empty() && folded(column.native) != "any" && is_long_decimal(*text))
            refuse("would round the decimal: declare it TEXT");
    }

    UserStatements statements_;
    std::map<std::string, Cascades> cascades_;
};

}  // namespace weir::detail::sqlite
