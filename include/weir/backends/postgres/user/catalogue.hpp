#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <weir/backends/postgres/connection.hpp>
#include <weir/backends/sql/user_tables.hpp>

namespace weir::detail::postgres {

inline user::Type type_named(std::string_view name) {
    if (name == "bigint" || name == "integer" || name == "smallint") return user::Type::integer;
    if (name == "double precision" || name == "real") return user::Type::real;
    if (name == "text" || name == "character varying" || name == "bpchar") return user::Type::text;
    if (name == "boolean") return user::Type::boolean;
    if (name == "bytea") return user::Type::blob;
    return name == "numeric" ? user::Type::decimal : user::Type::other;
}

/// The server would cut a longer name short.
inline void require_short(const std::string& name) { require_within(name.size(), 63, "bytes in a PostgreSQL name"); }

/// Defines `tree`: the table that `:v1` names, and its partitions. It takes no lock.
inline constexpr std::string_view with_tree =
    "WITH RECURSIVE tree AS (SELECT oid, relkind, relpersistence, relfilenode FROM pg_catalog.pg_class "
    "WHERE oid = to_regclass(:v1) UNION ALL SELECT c.oid, c.relkind, c.relpersistence, c.relfilenode "
    "FROM tree, pg_catalog.pg_inherits i, pg_catalog.pg_class c WHERE i.inhparent = tree.oid AND c.oid = i.inhrelid) ";

class UserCatalogue final : public user::Catalogue {
public:
    explicit UserCatalogue(Connection& connection) : connection_{connection} {}

    [[nodiscard]] std::string database() const override { return "postgres"; }

    /// The id is the qualified and quoted name. A dot parts the schema from the table only if that schema exists.
    std::string identify(const std::string& name) override {
        const std::size_t dot = name.find('.');
        const sql::Words found = connection_.ask(
            "SELECT coalesce((SELECT nspname FROM pg_catalog.pg_class c, pg_catalog.pg_namespace n "
            "WHERE c.oid = to_regclass(quote_ident(:v1)) AND n.oid = c.relnamespace), ''), "
            "coalesce((SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname::text = :v2), ''), "
            "coalesce(current_schema(), 'public')",
            {name, dot == std::string::npos ? "" : name.substr(0, dot)}, 3);
        const bool is_qualified = found.at(0).empty() && !found[1].empty();
        const std::string table = is_qualified ? name.substr(dot + 1) : name;
        require_short(table);
        require(!table.empty(), "the table's name is empty");
        const std::string& schema = found[0].empty() ? found[is_qualified ? 1 : 2] : found[0];
        return sql::enclosed(schema) + '.' + sql::enclosed(table);
    }

    std::optional<user::Table> describe(const std::string& id, const std::string& tap) override {
        // A trigger's xmin tells that it was turned off meanwhile, even if it is on again.
        static const std::string select =
            std::string{with_tree} +
            "SELECT c.relname, (c.relnamespace = to_regnamespace(:v3))::int, "
            "CASE WHEN c.relkind NOT IN ('r', 'p') THEN 'it is a view, or no ordinary table' "
            "WHEN k.oid IS NULL THEN 'it has no primary key' "
            "WHEN EXISTS (SELECT FROM pg_catalog.pg_attribute a, pg_catalog.pg_type y WHERE a.attrelid = c.oid AND "
            "a.attnum = ANY (k.conkey) AND y.oid = a.atttypid AND y.typtype = 'd' AND y.typcategory = 'E') "
            "THEN 'its key is a domain over an enum, which PostgreSQL cannot compare' "
            "WHEN k.condeferrable THEN 'its primary key is deferrable' ELSE '' END, "
            "CASE WHEN EXISTS (SELECT FROM tree WHERE relpersistence <> 'p') THEN 'it is unlogged' "
            "WHEN c.relkind = 'r' AND (SELECT count(*) FROM tree) > 1 THEN 'it has heirs: other tables inherit from "
            "it' "
            "WHEN row_security_active(c.oid) THEN 'its row security applies to the role that weir uses' "
            "WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN 'not owned' ELSE '' END, "
            "md5(concat(k.oid, (SELECT array_agg(oid ORDER BY oid) FROM tree), "
            "(SELECT array_agg(ROW(attnum, attname, atttypid, atttypmod)::text ORDER BY attnum) "
            "FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped), "
            "(SELECT array_agg(ROW(g.oid, g.xmin, g.tgenabled, p.xmin)::text ORDER BY g.oid) FROM tree, "
            "pg_catalog.pg_trigger g, pg_catalog.pg_proc p WHERE g.tgrelid = tree.oid AND p.oid = g.tgfoid "
            "AND p.proname::text = :v2 AND p.pronamespace = to_regnamespace(:v3)))), "
            "(SELECT md5(array_agg(relfilenode ORDER BY oid)::text) FROM tree), "
            "(SELECT md5(concat(array_agg(xmin::text ORDER BY attnum))) FROM pg_catalog.pg_attribute "
            "WHERE attrelid = c.oid AND attnum > 0), "
            "EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE confrelid = c.oid)::int "
            "FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p' "
            "WHERE c.oid = (SELECT oid FROM tree LIMIT 1)";
        const std::string schema = sql::enclosed(connection_.schema());
        const sql::Words found = connection_.ask(select, {id, tap, schema}, 8);
        if (found.empty()) return std::nullopt;
        const bool is_own = found[1] == "1" && sql::is_own_table(found[0]);
        return user::Table{
            .sql_name = id,
            .columns = columns_of(id),
            .unusable = is_own ? "it is one of weir's own tables" : found[2],
            .uncapturable = found[3] == "not owned" ? std::string{user::not_owned} : found[3],
            .fingerprint = {found[4], found[5], found[6]},
            .other_triggers = connection_.ask(
                "SELECT tgname FROM pg_catalog.pg_trigger g, pg_catalog.pg_proc p WHERE tgrelid = to_regclass(:v1) "
                "AND NOT tgisinternal AND p.oid = tgfoid AND NOT (p.pronamespace = to_regnamespace(:v2) "
                "AND starts_with(p.proname, 'capture_')) ORDER BY tgname",
                {id, schema}, 1),
            .is_referenced = found[7] == "1"};
    }

private:
    /// A domain counts as its base. The key's equality is looked for where its operator class is, as for `citext`.
    std::vector<user::Column> columns_of(const std::string& id) {
        const sql::Words found = connection_.ask(
            "SELECT a.attname, format_type(b.oid, -1), coalesce(k.place, 0), (a.attgenerated <> '')::int, "
            "coalesce(k.nspname, '') FROM pg_catalog.pg_attribute a CROSS JOIN LATERAL (WITH RECURSIVE up AS ("
            "SELECT oid, typbasetype FROM pg_catalog.pg_type WHERE oid = a.atttypid UNION ALL "
            "SELECT t.oid, t.typbasetype FROM up, pg_catalog.pg_type t WHERE t.oid = up.typbasetype) "
            "SELECT oid FROM up WHERE typbasetype = 0) b LEFT JOIN LATERAL (SELECT place, nspname "
            "FROM pg_catalog.pg_index i, unnest(i.indkey::int2[], i.indclass::oid[]) WITH ORDINALITY u(attnum, class, "
            "place), pg_catalog.pg_opclass o, pg_catalog.pg_namespace n WHERE i.indrelid = a.attrelid AND "
            "i.indisprimary AND u.attnum = a.attnum AND o.oid = u.class AND n.oid = o.opcnamespace) k ON true "
            "WHERE a.attrelid = to_regclass(:v1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
            {id}, 5);
        std::vector<user::Column> columns;
        for (std::size_t at = 0; at < found.size(); at += 5) {
            columns.push_back({found[at], type_named(found[at + 1]), found[at + 1], std::stoul(found[at + 2]),
                               found[at + 3] == "1", fmt::format("OPERATOR({}.=)", sql::enclosed(found[at + 4]))});
        }
        return columns;
    }

    Connection& connection_;
};

}  // namespace weir::detail::postgres
