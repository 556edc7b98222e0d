#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weir/backends/postgres/user/catalogue.hpp>
#include <weir/backends/postgres/user/row_text.hpp>

namespace weir::detail::postgres {

/// Rows as one array of text for each column, so that any number of them is one statement.
class RowArrays {
public:
    RowArrays(std::vector<user::Column> columns, const user::Rows& rows)
        : columns_{std::move(columns)}, arrays_(columns_.size()) {
        for (const user::Values* row : rows) {
            for (std::size_t at = 0; at < columns_.size(); ++at) {
                const user::Value& value = (*row)[at];
                user::is_null(value) ? arrays_[at].add_null() : arrays_[at].add(input_text(value, columns_[at]));
            }
        }
    }

    /// For a FROM. Its last column is `place`, from 1.
    [[nodiscard]] std::string source() const {
        const auto numbered = [&](char lead) {
            return sql::joined(columns_, ", ",
                               [&](const user::Column&, std::size_t at) { return lead + std::to_string(at + 1); });
        };
        return fmt::format("unnest({}) WITH ORDINALITY u({}, place)", numbered('$'), numbered('c'));
    }

    [[nodiscard]] std::string values() const { return sql::joined(columns_, ", ", value); }

    /// For the columns of a key: the condition on the table `t`.
    [[nodiscard]] std::string same_key() const {
        return sql::joined(columns_, " AND ", [](const user::Column& column, std::size_t at) {
            return fmt::format("t.{} {} {}", sql::enclosed(column.name), column.comparison, value(column, at));
        });
    }

    [[nodiscard]] std::vector<sql::Param> params() {
        std::vector<sql::Param> params;
        params.reserve(arrays_.size());
        for (Texts& array : arrays_) params.push_back(array.param());
        return params;
    }

private:
    /// The type has no length, because a cast would cut the text short where an assignment refuses it.
    static std::string value(const user::Column& column, std::size_t at) {
        return fmt::format("u.c{}::{}", at + 1, column.native);
    }

    std::vector<user::Column> columns_;
    std::vector<Texts> arrays_;
};

class UserTargets final : public sql::Ownership<Connection> {
public:
    using Ownership::Ownership;

    void prepare() override { define_owners("bytea", ""); }

    void lock(const std::string& id) override {
        static constexpr sql::Statement take{"SELECT pg_advisory_xact_lock(hashtextextended('@mirror ' || $1, 0))"};
        connection().run(take, {id});
        connection().run_verbatim(fix_text_settings({user::Column{}}));
        // A table may grow from nothing inside one transaction, which its statistics do not show.
        connection().run_verbatim("SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)");
    }

    /// A record's own name for a type is only looked up, never put into a statement.
    std::string type_for(const user::Column& column, const std::string& database) override {
        constexpr auto general = std::to_array<std::string_view>(
            {"bigint", "double precision", "boolean", "text", "bytea", "numeric", "text"});
        require_short(column.name);
        require(!column.name.empty(), "a column's name is empty");
        if (database == "postgres") {
            const sql::Words built_in = connection().ask(
                "SELECT format_type(oid, -1) FROM pg_catalog.pg_type WHERE typnamespace = 'pg_catalog'::regnamespace "
                "AND typtype IN ('b', 'r', 'm') AND typname !~ '^_?reg' AND format_type(oid, -1) = :v1",
                {column.native}, 1);
            if (!built_in.empty()) return built_in.front();
        }
        return std::string{general.at(static_cast<std::size_t>(column.type))};
    }

    void create(const std::string& name, const std::vector<user::Column>& columns,
                const std::string& database) override {
        const auto type = [&](const user::Column& column) { return type_for(column, database); };
        connection().run_verbatim(sql::create_table_text(UserCatalogue{connection()}.identify(name), columns, type));
    }

    void add_column(const user::Table& table, const user::Column& column, const std::string& database) override {
        connection().run_verbatim(fmt::format("ALTER TABLE {} ADD COLUMN {} {}", table.sql_name,
                                              sql::enclosed(column.name), type_for(column, database)));
    }

    std::optional<Error> attempt(const std::function<void()>& work) override {
        std::optional<Error> refusal =
            attempt_unless(work, [](const Error& error) { return !reason_for(error).empty(); });
        if (!refusal || reason_for(*refusal).empty()) return refusal;
        return Error{Errc::invalid_argument,
                     fmt::format("{} (SQLSTATE {})", reason_for(*refusal), refusal->details().at("sqlstate")),
                     refusal->details()};
    }

    std::vector<std::optional<user::Values>> read(const user::Table& table, const user::Places& places,
                                                  const user::Rows& keys) override {
        const std::vector<user::Column> columns = sql::columns_at(table.columns, places);
        RowArrays wanted{sql::key_of(table.columns), keys};
        std::vector<std::optional<user::Values>> rows(keys.size());
        connection().run_verbatim(
            fmt::format("SELECT u.place, r.image FROM {}, LATERAL (SELECT {} AS image FROM {} t WHERE {} "
                        "FOR NO KEY UPDATE) r",
                        wanted.source(), row_text(columns, "t"), table.sql_name, wanted.same_key()),
            wanted.params(), [&](const Row& row) {
                rows[static_cast<std::size_t>(row.integer(0) - 1)] = read_row_text(row.bytes(1), columns);
                return true;
            });
        return rows;
    }

    void write(const user::Table& table, const user::Places& places, const user::Rows& rows, bool overwrite) override {
        const std::vector<user::Column> columns = sql::columns_at(table.columns, places);
        RowArrays given{columns, rows};
        connection().run_verbatim(fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {}{}",
                                              table.sql_name, sql::names_of(columns), given.values(), given.source(),
                                              overwrite ? sql::overwriting(table, columns) : ""),
                                  given.params());
    }

    void erase(const user::Table& table, const user::Rows& keys) override {
        RowArrays wanted{sql::key_of(table.columns), keys};
        const sql::Words& cascades = cascades_from(table);
        for (std::size_t at = 0; at < cascades.size(); at += 2) {
            if (!is_mirrored(cascades[at])) continue;
            connection().run_verbatim(
                fmt::format("SELECT FROM {}, {} t, {} c WHERE {} AND {} AND (c.tableoid, c.ctid) <> (t.tableoid, "
                            "t.ctid) LIMIT 1",
                            wanted.source(), table.sql_name, cascades[at], wanted.same_key(), cascades[at + 1]),
                wanted.params(), [&](const Row&) -> bool { refuse_cascade(cascades[at]); });
        }
        connection().run_verbatim(
            fmt::format("DELETE FROM {} t USING {} WHERE {}", table.sql_name, wanted.source(), wanted.same_key()),
            wanted.params());
    }

    std::vector<std::optional<user::Owner>> owners(const std::string& id, const user::Keys& keys) override {
        static constexpr sql::Statement select{
            "SELECT u.place, m.* FROM unnest($2) WITH ORDINALITY u(key, place), LATERAL (SELECT key, ns, stream, copy, "
            "hashes FROM @mirrored WHERE target = $1 AND key = u.key LIMIT 1) m"};
        std::vector<std::optional<user::Owner>> found(keys.size());
        connection().run(select, {id, array_of(keys).param()}, [&](const Row& row) {
            found[static_cast<std::size_t>(row.integer(0) - 1)] = {row.text(1), row.text(2), row.text(3),
                                                                   row.integer(4), row.text(5)};
            return true;
        });
        return found;
    }

    void own(const std::string& id, const std::vector<user::Owner>& owners) override {
        static constexpr sql::Statement put{
            "INSERT INTO @mirrored SELECT $1, * FROM unnest($2, $3, $4, $5, $6) ON CONFLICT (target, key) DO UPDATE "
            "SET ns = excluded.ns, stream = excluded.stream, copy = excluded.copy, hashes = excluded.hashes"};
        Blobs keys, hashes;
        Texts namespaces, streams;
        Integers copies;
        for (const user::Owner& owner : owners) {
            keys.add(owner.key);
            namespaces.add(owner.ns);
            streams.add(owner.stream);
            copies.add(owner.copy);
            hashes.add(owner.hashes);
        }
        connection().run(put, {id, keys.param(), namespaces.param(), streams.param(), copies.param(), hashes.param()});
    }

    void disown(const std::string& id, const user::Keys& keys) override {
        static constexpr sql::Statement remove{"DELETE FROM @mirrored WHERE target = $1 AND key = ANY ($2)"};
        connection().run(remove, {id, array_of(keys).param()});
    }

private:
    /// Pairs of a child table's id, and the condition under which its row `c` refers to the row `t`.
    const sql::Words& cascades_from(const user::Table& table) {
        const auto [known, is_new] = cascades_.try_emplace(table.sql_name);
        if (!is_new || !table.is_referenced) return known->second;
        return known->second = connection().ask(
                   "SELECT concat('\"', replace(n.nspname, '\"', '\"\"'), '\".\"', replace(r.relname, '\"', '\"\"'), "
                   "'\"'), "
                   "(SELECT string_agg(format('t.%I = c.%I', p.attname, a.attname), ' AND ') "
                   "FROM unnest(k.conkey, k.confkey) u(child, parent), pg_catalog.pg_attribute a, "
                   "pg_catalog.pg_attribute p "
                   "WHERE a.attrelid = k.conrelid AND a.attnum = u.child AND p.attrelid = k.confrelid AND p.attnum = "
                   "u.parent) "
                   "FROM pg_catalog.pg_constraint k, pg_catalog.pg_class r, pg_catalog.pg_namespace n "
                   "WHERE k.confrelid = to_regclass(:v1) AND k.confdeltype IN ('c', 'n', 'd') AND r.oid = k.conrelid "
                   "AND n.oid = r.relnamespace",
                   {table.sql_name}, 2);
    }

    static Blobs array_of(const user::Keys& keys) {
        Blobs array;
        for (const std::string_view key : keys) array.add(key);
        return array;
    }

    /// Empty unless the error lies in what was written.
    static std::string_view reason_for(const Error& error) {
        static constexpr auto reasons = std::to_array<std::pair<std::string_view, std::string_view>>({
            {"22021", "PostgreSQL takes neither U+0000 nor text that is not UTF-8"},
            {"22", "a value is not of its column's type, or too large for it"},
            {"23", "a constraint refused it"},
            {"21", "two keys are one to this table"},
            {"428C9", "an identity column cannot be updated"},
            {"42701", "a column's name is taken"},
            {"54", "it is past a limit of PostgreSQL's"},
            {"P0", "a trigger refused it"},
        });
        const auto state = error.details().find("sqlstate");
        for (const auto& [start, reason] : reasons) {
            if (state != error.details().end() && state->second.starts_with(start)) return reason;
        }
        return {};
    }

    std::map<std::string, sql::Words> cascades_;
};

}  // namespace weir::detail::postgres
