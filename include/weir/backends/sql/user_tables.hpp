#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/sql/connection.hpp>
#include <weir/storage/user_tables.hpp>

// What the two databases share of capture and mirrors.

namespace weir::detail::sql {

/// Between two of `mark`, which is doubled inside.
inline std::string enclosed(std::string_view text, char mark = '"') {
    std::string out{mark};
    for (const char c : text) out.append(c == mark ? 2 : 1, c);
    return out += mark;
}

template <class Items, class Text>
std::string joined(const Items& items, std::string_view separator, Text text) {
    std::string out;
    std::size_t index = 0;
    for (const auto& item : items) {
        if (index > 0) out += separator;
        out += text(item, index++);
    }
    return out;
}

inline std::vector<user::Column> columns_at(const std::vector<user::Column>& columns, const user::Places& places) {
    std::vector<user::Column> chosen;
    chosen.reserve(places.size());
    for (const std::size_t at : places) chosen.push_back(columns[at]);
    return chosen;
}

inline std::vector<user::Column> key_of(const std::vector<user::Column>& columns) {
    return columns_at(columns, user::key_places(columns));
}

/// The quoted names, each behind `lead`.
inline std::string names_of(const std::vector<user::Column>& columns, const std::string& lead = "") {
    return joined(columns, ", ", [&](const user::Column& column, std::size_t) { return lead + enclosed(column.name); });
}

/// The end of an INSERT that overwrites the row with its key.
inline std::string overwriting(const user::Table& table, std::vector<user::Column> columns) {
    std::erase_if(columns, [](const user::Column& column) { return column.key != 0; });
    const std::string updates = joined(columns, ", ", [](const user::Column& column, std::size_t) {
        return fmt::format("{0} = excluded.{0}", enclosed(column.name));
    });
    return fmt::format(" ON CONFLICT ({}) DO {}", names_of(key_of(table.columns)),
                       updates.empty() ? "NOTHING" : "UPDATE SET " + updates);
}

/// Takes a name without our prefix or schema.
inline bool is_own_table(std::string_view name) {
    constexpr auto names = std::to_array<std::string_view>(
        {"meta", "heads", "entries", "feed", "pending", "pending_parts", "records_pass", "captures", "mirrored"});
    const auto is_numbered = [&](std::string_view stem) {
        return name.starts_with(stem) && name.find_first_of("0123456789") == stem.size();
    };
    return std::find(names.begin(), names.end(), name) != names.end() || is_numbered("staged_") ||
           is_numbered("capture_");
}

/// The table `captures`, which has a row for each namespace.
template <class C>
class Registry : public user::Staging {
public:
    explicit Registry(C& connection) : connection_{connection} {}

    std::vector<user::Registered> registered(std::optional<std::string_view> ns) override {
        static constexpr Statement all{"SELECT ns, staging, state FROM @captures WHERE ns <> $1"};
        static constexpr Statement one{"SELECT ns, staging, state FROM @captures WHERE ns = $1"};
        if (!connection_.has_own_table("captures")) return {};
        return read(ns ? one : all, ns.value_or(""));
    }

    void save(const user::Registered& captures) override {
        static constexpr Statement update{"UPDATE @captures SET state = $2 WHERE ns = $1"};
        connection_.run(update, {captures.ns, Bytes{captures.state}});
    }

protected:
    [[nodiscard]] C& connection() const { return connection_; }

    /// Gives the new row's `staging`, unless the namespace has a row. `bytes` is the database's type for those.
    std::optional<std::int64_t> add_row(std::string_view ns, std::string_view bytes) {
        static constexpr Statement insert{
            "INSERT INTO @captures SELECT $1, coalesce(max(staging), 0) + 1, $2 FROM @captures WHERE true "
            "ON CONFLICT DO NOTHING RETURNING staging"};
        connection_.lock_schema();
        connection_.define(
            fmt::format("CREATE TABLE IF NOT EXISTS @captures (ns text PRIMARY KEY, staging bigint, state {})", bytes));
        return connection_.integer(insert, {ns, Bytes{}});
    }

    user::Registered lock_row(std::string_view ns, const Statement& statement) {
        const std::vector<user::Registered> found = read(statement, ns);
        if (found.empty()) throw Error{Errc::not_found, "nothing is captured in this namespace"};
        user::Registered captures = found.front();
        captures.lost_staging = !has_staging(captures.staging);
        return captures;
    }

    bool has_staging(std::int64_t staging) { return connection_.has_own_table(fmt::format("staged_{}", staging)); }

private:
    std::vector<user::Registered> read(const Statement& statement, std::string_view ns) {
        std::vector<user::Registered> found;
        connection_.run(statement, {ns}, [&](const auto& row) {
            found.push_back({row.text(0), row.integer(1), row.text(2)});
            return true;
        });
        return found;
    }

    C& connection_;
};

/// The table `mirrored`, and the savepoint of an attempt.
template <class C>
class Ownership : public user::Targets {
public:
    explicit Ownership(C& connection) : connection_{connection} {}

    bool is_prepared() override { return connection_.has_own_table("mirrored"); }

    std::vector<std::string> stale(const std::string& id, const user::Owner& like, std::size_t count) override {
        static constexpr Statement list{
            "SELECT key FROM @mirrored WHERE target = $1 AND key > $2 AND ns = $3 AND stream = $4 AND copy < $5 "
            "ORDER BY key LIMIT $6"};
        std::vector<std::string> keys;
        connection_.run(list, {id, Bytes{like.key}, like.ns, like.stream, like.copy, count}, [&](const auto& row) {
            keys.push_back(row.text(0));
            return true;
        });
        return keys;
    }

    void disown_all(const std::string& id, std::string_view ns) override {
        static constexpr Statement remove{"DELETE FROM @mirrored WHERE target = $1 AND ns = $2"};
        connection_.run(remove, {id, ns});
    }

protected:
    [[nodiscard]] C& connection() const { return connection_; }

    /// Whether a mirror has written rows of that table.
    bool is_mirrored(const std::string& id) {
        static constexpr Statement any{"SELECT 1 FROM @mirrored WHERE target = $1 LIMIT 1"};
        return connection_.integer(any, {id}).has_value();
    }

    [[noreturn]] static void refuse_cascade(const std::string& child) {
        throw Error{Errc::invalid_argument,
                    fmt::format("its deletion would cascade to rows of {} that the source has not removed", child)};
    }

    void define_owners(std::string_view bytes, std::string_view options) {
        connection_.lock_schema();
        connection_.define(
            fmt::format("CREATE TABLE IF NOT EXISTS @mirrored (target text, key {0}, ns text, stream text, "
                        "copy bigint, hashes {0}, PRIMARY KEY (target, key)) {1}",
                        bytes, options));
    }

    std::optional<Error> attempt_unless(const std::function<void()>& work, bool (*blames_values)(const Error&)) {
        static constexpr Statement begin{"SAVEPOINT weir_rows"};
        static constexpr Statement undo{"ROLLBACK TO weir_rows"};
        static constexpr Statement end{"RELEASE weir_rows"};
        std::optional<Error> refusal;
        connection_.run(begin);
        try {
            work();
        } catch (const Error& error) {
            if (error.code() != Errc::invalid_argument && !blames_values(error)) throw;
            refusal = error;
            connection_.run(undo);
        }
        connection_.run(end);
        return refusal;
    }

private:
    C& connection_;
};

/// `type` gives the SQL for a column's type.
template <class Type>
std::string create_table_text(const std::string& sql_name, const std::vector<user::Column>& columns, Type type) {
    const std::string definitions = joined(columns, ", ", [&](const user::Column& column, std::size_t) {
        return fmt::format("{} {}", enclosed(column.name), type(column));
    });
    return fmt::format("CREATE TABLE {} ({}, PRIMARY KEY ({}))", sql_name, definitions, names_of(key_of(columns)));
}

}  // namespace weir::detail::sql
