#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/backends/postgres/user/catalogue.hpp>
#include <weir/backends/postgres/user/staged_order.hpp>

namespace weir::detail::postgres {

class UserStaging final : public sql::Registry<Connection> {
public:
    using Registry::Registry;

    void enrol(std::string_view ns) override {
        const bool is_first = !connection().has_own_table("captures");
        const std::optional<std::int64_t> staging = add_row(ns, "bytea");
        if (!staging) return;
        if (is_first) grant_like_heads(connection().own_name("captures"));
        create(*staging);
    }

    user::Registered lock(std::string_view ns) override {
        static constexpr sql::Statement select{"SELECT ns, staging, state FROM @captures WHERE ns = $1 FOR UPDATE"};
        user::Registered captures = lock_row(ns, select);
        if (captures.lost_staging) create(captures.staging);
        run(wait_for_writers);
        return captures;
    }

    void lock_table(const user::Table& table) override {
        run(fmt::format("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", table.sql_name));
    }

    void install(const user::Tap& tap) override {
        const std::string function = connection().own_name(tap.name);
        run(trigger_function(tap, function, names(tap.staging)));
        run(fmt::format("REVOKE ALL ON FUNCTION {}() FROM PUBLIC", function));
        const auto add = [&](const std::string& table, std::string_view suffix, std::string_view event,
                             std::string_view each, std::string_view argument) {
            const std::string name =
                sql::enclosed(fmt::format("{:.30}_{}_{}", connection().schema(), tap.name, suffix));
            run(fmt::format("CREATE TRIGGER {} {} ON {} FOR EACH {} EXECUTE FUNCTION {}({})", name, event, table, each,
                            function, argument));
            run(fmt::format("ALTER TABLE {} ENABLE ALWAYS TRIGGER {}", table, name));
        };
        const std::string& table = tap.table->sql_name;
        add(table, "rows", "AFTER INSERT OR UPDATE OR DELETE", "ROW", "");
        add(table, "truncate", "BEFORE TRUNCATE", "STATEMENT", "");
        // Partitions inherit only row triggers.
        const std::string leaves =
            "SELECT oid::regclass::text FROM (SELECT * FROM tree OFFSET 1) t WHERE relkind = 'r'";
        for (const std::string& leaf : connection().ask(std::string{with_tree} + leaves, {table}, 1))
            add(leaf, "truncate", "BEFORE TRUNCATE", "STATEMENT", "'part'");
    }

    void uninstall(const std::string& tap) override {
        // This waits for readers too, with the writers already shut out.
        run("SET LOCAL lock_timeout = '50ms'");
        run(fmt::format("DROP FUNCTION IF EXISTS {}() CASCADE", connection().own_name(tap)));
        run(wait_for_writers);
    }

    void alter(const std::string& statements) override {
        try {
            // EXECUTE takes several statements, and none that ends the transaction. These messages quote no row.
            run("DO " +
                literal(fmt::format(
                    "BEGIN EXECUTE {}; EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported "
                    "OR dependent_objects_still_exist THEN PERFORM set_config('weir.refusal', SQLERRM, true); END",
                    literal(statements))));
            run("SELECT current_setting('weir.refusal', true)", {}, [](const Row& row) {
                require(row.bytes(0).empty(), "the statement failed: " + row.text(0));
                return false;
            });
        } catch (const Error& error) {
            const auto state = error.details().find("sqlstate");
            if (error.code() != Errc::storage || state == error.details().end()) throw;
            throw Error{Errc::invalid_argument, fmt::format("the statement failed with SQLSTATE {}", state->second),
                        error.details()};
        }
    }

    void mark(std::int64_t staging, std::int64_t shape, user::Op op, const std::string& note) override {
        const StagingNames at = names(staging);
        run(fmt::format("INSERT INTO {} (txn, shape, op, was) VALUES ({}, $1, $2, $3)", at.table, at.transaction()),
            {shape, static_cast<std::int64_t>(op), note});
    }

    user::Values last_key(const user::Tap& tap) override { return find_key(tap, "true", {}, "DESC", 0); }

    std::optional<user::Values> copy(const user::Tap& tap, const user::Values& after, const user::Values& until,
                                     std::size_t count) override {
        if (until.empty()) return std::nullopt;
        const std::vector<user::Column> key = sql::key_of(tap.table->columns);
        const auto beside = [&](std::string_view order, std::size_t taken) {
            const std::string params = sql::joined(key, ", ", [&](const user::Column& column, std::size_t at) {
                return fmt::format("${}::{}", taken + at + 1, column.native);
            });
            return fmt::format("({}) {} ({})", sql::names_of(key, "t."), order, params);
        };
        const std::string range = beside("<=", 0) + (after.empty() ? "" : " AND " + beside(">", key.size()));
        const auto bounds = [&](const user::Values& upper) {
            sql::Words texts;
            for (const user::Values* bound : {&upper, &after}) {
                for (std::size_t at = 0; at < bound->size(); ++at) texts.push_back(input_text((*bound)[at], key[at]));
            }
            return texts;
        };
        // The range is fixed first, since a row's key may move while we wait for its lock. Without the lock, the old
        // value of a row would be staged after an open writer's new one.
        user::Values last = find_key(tap, range, bounds(until), "ASC", count - 1);
        const sql::Words texts = bounds(last.empty() ? until : last);
        const StagingNames at = names(tap.staging);
        run("SET LOCAL lock_timeout = '100ms'");
        run("SELECT " + at.transaction());
        run(fmt::format("INSERT INTO {} (txn, shape, op, now) SELECT current_setting('{}')::bigint, {}, {}, image "
                        "FROM (SELECT {} AS image FROM {} t WHERE {} FOR SHARE) locked",
                        at.table, at.setting, tap.shape, static_cast<int>(user::Op::copy),
                        row_text(tap.image->columns, "t", tap.image->new_image), tap.table->sql_name, range),
            {texts.begin(), texts.end()});
        return last.empty() ? std::nullopt : std::optional{std::move(last)};
    }

    std::optional<SeqRange> waiting(std::int64_t staging) override {
        if (!has_staging(staging)) return SeqRange{};
        std::optional<SeqRange> found;
        run(fmt::format("SELECT min(txn), max(txn) FROM {}", names(staging).table), {}, [&](const Row& row) {
            if (!row.is_null(0)) found = {row.integer(0), row.integer(1)};
            return false;
        });
        return found;
    }

    std::set<std::int64_t> shapes(std::int64_t staging) override {
        std::set<std::int64_t> found;
        run(fmt::format("SELECT DISTINCT coalesce(shape, 0) FROM {}", names(staging).table), {}, [&](const Row& row) {
            found.insert(row.integer(0));
            return true;
        });
        return found;
    }

    std::vector<user::Staged> take(std::int64_t staging, std::int64_t& unit, PageSize limit,
                                   const std::map<std::int64_t, user::Image>& images) override {
        return take_in_order(connection(), names(staging).table, unit, limit, images);
    }

    void discard_own(std::int64_t staging, std::int64_t shape, std::int64_t /*since*/) override {
        const StagingNames at = names(staging);
        run(fmt::format("DELETE FROM {} WHERE txn = nullif(current_setting('{}', true), '')::bigint AND shape = $1",
                        at.table, at.setting),
            {shape});
    }

private:
    /// Writers queue behind a lock that we wait for. This is also below the time at which a deadlock would end theirs.
    static constexpr const char* wait_for_writers = "SET LOCAL lock_timeout = '500ms'";

    void create(std::int64_t staging) {
        const std::string table = names(staging).table;
        // With a cache of more than 1, a later change could draw a lower number.
        run(fmt::format("CREATE SEQUENCE IF NOT EXISTS {}_n CACHE 1", table));
        run(fmt::format(
            "CREATE TABLE IF NOT EXISTS {0} (txn bigint, n bigint DEFAULT nextval('{0}_n'), shape integer, op "
            "smallint, "
            "was text, now text, PRIMARY KEY (txn, n)) "
            "WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off)",
            table));
        grant_like_heads(table);
    }

    /// Roles that got their rights before this table was made must still be able to erase and to verify.
    void grant_like_heads(const std::string& table) {
        run(fmt::format(
            "DO $$ DECLARE given record; BEGIN FOR given IN SELECT privilege_type, "
            "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role "
            "FROM pg_catalog.pg_class c, aclexplode(c.relacl) WHERE c.oid = '{}'::regclass "
            "AND privilege_type IN ('SELECT', 'UPDATE', 'DELETE') "
            "LOOP EXECUTE format('GRANT %s ON {} TO %s', given.privilege_type, given.role); END LOOP; END $$",
            connection().own_name("heads"), table));
    }

    void run(const std::string& text, const std::vector<sql::Param>& params = {}, OnRow on_row = {}) {
        connection().run_verbatim(text, params, std::move(on_row));
    }

    [[nodiscard]] StagingNames names(std::int64_t staging) const {
        return {connection().own_name(fmt::format("staged_{}", staging)),
                fmt::format("weir.txn_{}_{}", connection().schema(), staging)};
    }

    user::Values find_key(const user::Tap& tap, const std::string& condition, const sql::Words& texts,
                          std::string_view direction, std::size_t offset) {
        const std::vector<user::Column> key = sql::key_of(tap.table->columns);
        const std::string order = sql::joined(key, ", ", [&](const user::Column& column, std::size_t) {
            return fmt::format("t.{} {}", sql::enclosed(column.name), direction);
        });
        user::Values found;
        run(fix_text_settings(tap.image->columns));
        run(fmt::format("SELECT {} FROM {} t WHERE {} ORDER BY {} LIMIT 1 OFFSET {}", row_text(key, "t"),
                        tap.table->sql_name, condition, order, offset),
            {texts.begin(), texts.end()}, [&](const Row& row) {
                found = read_row_text(row.bytes(0), key);
                return false;
            });
        return found;
    }
};

}  // namespace weir::detail::postgres
