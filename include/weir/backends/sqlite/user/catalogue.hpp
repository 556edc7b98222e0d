#pragma once

#include <boost/algorithm/string/case_conv.hpp>
#include <locale>
#include <optional>
#include <string>

#include <weir/backends/sql/user_tables.hpp>
#include <weir/backends/sqlite/connection.hpp>
#include <weir/core/detail/digest.hpp>

namespace weir::detail::sqlite {

/// As SQLite folds names: A to Z only.
inline std::string folded(const std::string& name) { return boost::to_lower_copy(name, std::locale::classic()); }

/// Follows SQLite's rules for a column's affinity, in their order.
inline user::Type type_named(const std::string& declared) {
    const std::string name = folded(declared);
    const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
    if (has("int")) return user::Type::integer;
    if (has("char") || has("clob") || has("text")) return user::Type::text;
    if (has("blob")) return user::Type::blob;
    if (has("real") || has("floa") || has("doub")) return user::Type::real;
    if (has("bool")) return user::Type::boolean;
    return has("dec") || has("numeric") ? user::Type::decimal : user::Type::other;
}

class UserCatalogue final : public user::Catalogue {
public:
    explicit UserCatalogue(Connection& connection) : connection_{connection} {}

    [[nodiscard]] std::string database() const override { return "sqlite"; }

    std::string identify(const std::string& name) override { return folded(name); }

    std::optional<user::Table> describe(const std::string& id, const std::string& tap) override {
        const sql::Words found = connection_.ask(
            "SELECT name, type = 'view' OR rootpage = 0, sql FROM sqlite_master "
            "WHERE type IN ('table', 'view') AND lower(name) = :v1",
            {id}, 3);
        if (found.empty()) return std::nullopt;
        user::Table table{.sql_name = sql::enclosed(found[0]), .ignores_case = true};
        const std::string prefix = connection_.own_name("");
        if (found[1] != "0") {
            table.unusable = "it is a view or a virtual table";
        } else if (id.starts_with("sqlite_") ||
                   (id.starts_with(prefix) && sql::is_own_table(id.substr(prefix.size())))) {
            table.unusable = "it is one of weir's own tables, or of SQLite's";
        } else {
            add_columns(table, id);
            add_dependents(table, id, connection_.own_name(tap), found[2]);
        }
        return table;
    }

private:
    void add_columns(user::Table& table, const std::string& id) {
        const sql::Words found = connection_.ask(
            "SELECT c.name, c.type, c.pk, c.hidden, coalesce((SELECT x.coll FROM pragma_index_list(:v1, 'main') i, "
            "pragma_index_xinfo(i.name, 'main') x WHERE i.origin = 'pk' AND x.key AND x.cid = c.cid), 'BINARY') "
            "FROM pragma_table_xinfo(:v1, 'main') c ORDER BY c.cid",
            {id}, 5);
        for (std::size_t at = 0; at < found.size(); at += 5) {
            table.columns.push_back({found[at], type_named(found[at + 1]), found[at + 1], std::stoul(found[at + 2]),
                                     found[at + 3] != "0", "COLLATE " + sql::enclosed(found[at + 4])});
        }
        if (user::key_places(table.columns).empty()) table.unusable = "it has no primary key";
    }

    void add_dependents(user::Table& table, const std::string& id, const std::string& tap, std::string definition) {
        const sql::Words found = connection_.ask(
            "SELECT name, sql, type = 'trigger' AND substr(name, 1, length(:v2) + 1) <> :v2 || '_' "
            "FROM sqlite_master WHERE lower(tbl_name) = :v1 AND (type = 'trigger' OR sql LIKE 'CREATE UNIQUE %') "
            "ORDER BY name",
            {id, tap}, 3);
        for (std::size_t at = 0; at < found.size(); at += 3) {
            if (found[at + 2] == "0") {
                definition += found[at + 1];
            } else if (!found[at].starts_with(connection_.own_name("capture_"))) {
                table.other_triggers.push_back(found[at]);
            }
        }
        table.fingerprint.definition = digest(definition);
        table.is_referenced = !connection_
                                   .ask(
                                       "SELECT 1 FROM sqlite_master m, pragma_foreign_key_list(m.name, 'main') k "
                                       "WHERE m.type = 'table' AND m.rootpage > 0 AND lower(k.\"table\") = :v1",
                                       {id}, 1)
                                   .empty();
    }

    Connection& connection_;
};

}  // namespace weir::detail::sqlite
