#pragma once

#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/sqlite/user/alter.hpp>
#include <weir/backends/sqlite/user/statements.hpp>
#include <weir/backends/sqlite/user/triggers.hpp>

namespace weir::detail::sqlite {

/// There is one writer, so `n` is in commit order. A trigger cannot tell one transaction from the next: the only
/// boundary that is known is the highest `n` that a drain sees.
class UserStaging final : public sql::Registry<Connection> {
public:
    explicit UserStaging(Connection& connection) : Registry{connection}, statements_{connection} {}

    void enrol(std::string_view ns) override {
        if (const auto staging = add_row(ns, "blob")) create(*staging);
    }

    user::Registered lock(std::string_view ns) override {
        static constexpr sql::Statement read{"SELECT ns, staging, state FROM @captures WHERE ns = $1"};
        user::Registered captures = lock_row(ns, read);
        if (captures.lost_staging) create(captures.staging);
        return captures;
    }

    void lock_table(const user::Table& /*table*/) override {}

    void install(const user::Tap& tap) override {
        constexpr std::size_t columns_max = 1'998;  // SQLite's default limit, less `n` and `tag`
        require_within(tap.image->columns.size(), columns_max, "captured columns in one table");
        const std::string staging = staged(tap.staging);
        const sql::Words width = connection().ask("SELECT count(*) - 2 FROM pragma_table_info(:v1)", {staging}, 1);
        for (std::size_t at = std::stoul(width.at(0)); at < tap.image->columns.size(); ++at)
            statements_.run(fmt::format("ALTER TABLE {} ADD COLUMN c{}", staging, at));
        const std::vector<std::string> conditions = collisions(connection(), *tap.table);
        for (const std::string& text : text_for(tap).definitions(conditions)) statements_.run(text);
        // SQLite reads a trigger's body only when a write needs it. A fault there must be ours, not the application's.
        const std::string& table = tap.table->sql_name;
        const std::string key = sql::enclosed(sql::key_of(tap.table->columns).front().name);
        if (!conditions.empty() && tap.table->other_triggers.empty())
            statements_.prepared(fmt::format("INSERT INTO {} ({}) VALUES (NULL)", table, key));
    }

    void uninstall(const std::string& tap) override {
        const std::string name = connection().own_name(tap);
        for (const std::string_view suffix : trigger_suffixes)
            statements_.run(fmt::format("DROP TRIGGER IF EXISTS {}_{}", name, suffix));
        statements_.run(fmt::format("DROP TABLE IF EXISTS {}_rivals", name));
    }

    void alter(const std::string& statements) override {
        try {
            run_alteration(connection(), statements);
        } catch (const Error& error) {
            if (error.code() != Errc::storage) throw;
            throw Error{Errc::invalid_argument, fmt::format("the statement failed: {}", error.what()), error.details()};
        }
    }

    void mark(std::int64_t staging, std::int64_t shape, user::Op op, const std::string& note) override {
        statements_.run(fmt::format("INSERT INTO {} (tag, c0) VALUES (?1, ?2)", staged(staging)),
                        {tag_of(shape, op), note});
    }

    user::Values last_key(const user::Tap& tap) override {
        return statements_.first(statements_.prepared(select_keys(tap, whole_key(tap), "DESC")));
    }

    std::optional<user::Values> copy(const user::Tap& tap, const user::Values& after, const user::Values& until,
                                     std::size_t count) override {
        const std::string stage = text_for(tap).stage_rows(user::Op::copy);
        // No range holds a key with NULL. Such rows are only reported, so one step of them is enough.
        if (after.empty()) statements_.run(fmt::format("{} WHERE NOT ({}) LIMIT {}", stage, whole_key(tap), count));
        if (until.empty()) return std::nullopt;
        const std::vector<user::Column> key = sql::key_of(tap.table->columns);
        const std::string names = sql::names_of(key, "t.");
        std::string range = fmt::format("{} AND ({}) <= ({})", whole_key(tap), names, key_params(key));
        if (!after.empty()) range += fmt::format(" AND ({}) > ({})", names, key_params(key, key.size()));
        const auto bounds = [&](user::Values upper) {
            upper.insert(upper.end(), after.begin(), after.end());
            return upper;
        };
        user::Values last = statements_.first(
            statements_.prepared(fmt::format("{} OFFSET {}", select_keys(tap, range, "ASC"), count - 1)),
            bounds(until));
        statements_.run(fmt::format("{} WHERE {}", stage, range), bounds(last.empty() ? until : last));
        return last.empty() ? std::nullopt : std::optional{std::move(last)};
    }

    std::optional<SeqRange> waiting(std::int64_t staging) override {
        if (!has_staging(staging)) return SeqRange{};
        const user::Values ends = statements_.first(statements_.prepared(
            fmt::format("SELECT (SELECT min(n) FROM {0}), (SELECT max(n) FROM {0})", staged(staging))));
        if (user::is_null(ends.at(0))) return std::nullopt;
        return SeqRange{std::get<std::int64_t>(ends[0]), std::get<std::int64_t>(ends[1])};
    }

    std::set<std::int64_t> shapes(std::int64_t staging) override {
        std::set<std::int64_t> found;
        statements_.run(fmt::format("SELECT DISTINCT tag / {} FROM {}", tags_per_shape, staged(staging)), {},
                        [&](const user::Values& row) {
                            const auto* shape = std::get_if<std::int64_t>(row.data());
                            found.insert(shape == nullptr ? 0 : *shape);
                            return true;
                        });
        return found;
    }

    std::vector<user::Staged> take(std::int64_t staging, std::int64_t& unit, PageSize limit,
                                   const std::map<std::int64_t, user::Image>& /*images*/) override {
        if (unit == 0) unit = waiting(staging).value_or(SeqRange{}).last;
        std::vector<user::Staged> taken;
        std::int64_t last = 0;
        std::size_t bytes = 0;
        bool is_full = false;
        const auto add = [&](user::Values& row) {
            last = std::get<std::int64_t>(row[0]);
            const std::int64_t tag = std::get<std::int64_t>(row[1]);
            const auto op = static_cast<user::Op>(tag % tags_per_shape);
            row.erase(row.begin(), row.begin() + 2);
            for (const user::Value& value : row) bytes += size_of(value);
            taken.push_back({tag / tags_per_shape, op, std::move(row)});
            is_full = op != user::Op::before && last < unit && (taken.size() >= limit.entries || bytes >= limit.bytes);
            return !is_full;
        };
        statements_.run(fmt::format("SELECT * FROM {} WHERE n <= ?1 ORDER BY n", staged(staging)), {unit}, add);
        statements_.run(fmt::format("DELETE FROM {} WHERE n <= ?1", staged(staging)), {last});
        if (is_full) return taken;
        unit = 0;
        taken.push_back({.ends = true});
        return taken;
    }

    void discard_own(std::int64_t staging, std::int64_t shape, std::int64_t since) override {
        statements_.run(fmt::format("DELETE FROM {} WHERE n > ?1 AND tag / {} = ?2", staged(staging), tags_per_shape),
                        {since, shape});
    }

private:
    void create(std::int64_t staging) {
        statements_.run(fmt::format("CREATE TABLE IF NOT EXISTS {} (n INTEGER PRIMARY KEY, tag, c0)", staged(staging)));
    }

    static std::size_t size_of(const user::Value& value) {
        if (const auto* blob = std::get_if<user::Blob>(&value)) return blob->bytes.size();
        const auto* text = std::get_if<std::string>(&value);
        return text == nullptr ? sizeof(user::Value) : text->size();
    }

    static std::string whole_key(const user::Tap& tap) {
        return sql::joined(sql::key_of(tap.table->columns), " AND ", [](const user::Column& column, std::size_t) {
            return fmt::format("+t.{} IS NOT NULL", sql::enclosed(column.name));
        });
    }

    static std::string select_keys(const user::Tap& tap, const std::string& condition, std::string_view direction) {
        const std::vector<user::Column> key = sql::key_of(tap.table->columns);
        const std::string order = sql::joined(key, ", ", [&](const user::Column& column, std::size_t) {
            return fmt::format("t.{} {} {}", sql::enclosed(column.name), column.comparison, direction);
        });
        return fmt::format("SELECT {} FROM {} t WHERE {} ORDER BY {} LIMIT 1", sql::names_of(key, "t."),
                           tap.table->sql_name, condition, order);
    }

    [[nodiscard]] std::string staged(std::int64_t staging) const {
        return connection().own_name(fmt::format("staged_{}", staging));
    }

    [[nodiscard]] TriggerText text_for(const user::Tap& tap) const {
        return {tap, connection().own_name(tap.name), staged(tap.staging)};
    }

    UserStatements statements_;
};

}  // namespace weir::detail::sqlite
