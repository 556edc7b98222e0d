#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <weir/backends/sql/user_tables.hpp>
#include <weir/backends/sqlite/connection.hpp>

namespace weir::detail::sqlite {

/// Runs statements that name the user's tables and columns, so their text is taken as it is. Values keep their types.
class UserStatements {
public:
    /// Takes a row, and says whether it wants the next.
    using OnValues = std::function<bool(user::Values&)>;

    explicit UserStatements(Connection& connection) : connection_{connection} {}

    /// Valid as long as this object.
    sqlite3_stmt* prepared(const std::string& text) {
        Prepared& statement = prepared_[text];
        std::string_view rest = text;
        if (statement == nullptr) statement = connection_.prepare_verbatim(rest);
        return statement.get();
    }

    void run(const std::string& text, const user::Values& params = {}, const OnValues& on_row = {}) {
        run(prepared(text), params, on_row);
    }

    void run(sqlite3_stmt* statement, const user::Values& params, const OnValues& on_row = {}) {
        int place = 0;
        for (const user::Value& value : params) {
            if (const int code = bind(statement, ++place, value); code != SQLITE_OK) throw translate(code);
        }
        connection_.run_bound(statement, [&](const NativeRow&) {
            if (!on_row) return true;
            user::Values row(static_cast<std::size_t>(sqlite3_column_count(statement)));
            int column = 0;
            for (user::Value& value : row) value = value_at(statement, column++);
            return on_row(row);
        });
    }

    /// The first row; empty if there is none.
    user::Values first(sqlite3_stmt* statement, const user::Values& params = {}) {
        user::Values found;
        run(statement, params, [&](user::Values& row) {
            found = std::move(row);
            return false;
        });
        return found;
    }

private:
    static int bind(sqlite3_stmt* statement, int place, const user::Value& value) {
        if (const auto* integer = std::get_if<std::int64_t>(&value))
            return sqlite3_bind_int64(statement, place, *integer);
        if (const auto* text = std::get_if<std::string>(&value))
            return sqlite3_bind_text64(statement, place, text->data(), text->size(), nullptr, SQLITE_UTF8);
        if (const auto* blob = std::get_if<user::Blob>(&value))
            return sqlite3_bind_blob64(statement, place, blob->bytes.data(), blob->bytes.size(), nullptr);
        if (const auto* real = std::get_if<double>(&value)) return sqlite3_bind_double(statement, place, *real);
        if (const auto* truth = std::get_if<bool>(&value)) return sqlite3_bind_int(statement, place, *truth ? 1 : 0);
        return sqlite3_bind_null(statement, place);
    }

    static user::Value value_at(sqlite3_stmt* statement, int column) {
        const NativeRow row{statement};
        switch (sqlite3_column_type(statement, column)) {
            case SQLITE_INTEGER:
                return row.integer(column);
            case SQLITE_FLOAT:
                return sqlite3_column_double(statement, column);
            case SQLITE_TEXT:
                return row.text(column);
            case SQLITE_BLOB:
                return user::Blob{row.text(column)};
            default:
                return {};
        }
    }

    Connection& connection_;
    std::map<std::string, Prepared> prepared_;
};

/// One parameter for each column of a key, from the place after `taken`, each compared as the key's index does.
inline std::string key_params(const std::vector<user::Column>& key, std::size_t taken = 0) {
    return sql::joined(key, ", ", [&](const user::Column& column, std::size_t at) {
        return fmt::format("?{} {}", taken + at + 1, column.comparison);
    });
}

}  // namespace weir::detail::sqlite
