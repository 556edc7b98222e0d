#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/sqlite/user/catalogue.hpp>

// REPLACE removes the rows that collide with a new one, and fires no trigger for them. These conditions find them
// first.

namespace weir::detail::sqlite {

/// What only the text of a CREATE INDEX tells.
struct IndexText {
    std::vector<std::string> terms{};  ///< Without ASC or DESC.
    std::string filter{};              ///< With its WHERE; empty for none.
};

/// The length of the quoted text, comment, word or single character that starts `text`.
inline std::size_t token_length(std::string_view text) {
    const auto through = [&](std::string_view end, std::size_t from) {
        return std::min(text.find(end, from), text.size() - end.size()) + end.size();
    };
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80; };
    if (text.starts_with("--")) return through("\n", 2);
    if (text.starts_with("/*")) return through("*/", 2);
    if (text.starts_with('[')) return through("]", 1);
    if (text.find_first_of("'\"`") == 0) return through(text.substr(0, 1), 1);
    const auto word = static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_letter) - text.begin());
    return std::max<std::size_t>(word, 1);
}

inline IndexText read_index_text(std::string_view text) {
    IndexText index;
    bool in_filter = false;
    for (int depth = 0; !text.empty();) {
        std::string token{text.substr(0, token_length(text))};
        text.remove_prefix(token.size());
        if (token.starts_with("--") || token.starts_with("/*")) token = " ";
        if (token == ")" && depth > 0) --depth;
        if (in_filter) {
            index.filter += token;
        } else if (depth == 0 ? token == "(" : depth == 1 && token == ",") {
            index.terms.emplace_back();
        } else if (depth == 0) {
            in_filter = token == ")";
        } else if (depth > 1 || (folded(token) != "asc" && folded(token) != "desc")) {
            index.terms.back() += token;
        }
        if (token == "(") ++depth;
    }
    index.filter.erase(0, index.filter.find_first_not_of(" \t\r\n"));
    return index;
}

/// A column's default as an expression. SQLite takes a lone name there for a string.
inline std::string default_expression(const std::string& text) {
    const std::string word = folded(text);
    const bool is_keyword = word == "null" || word == "true" || word == "false" || word.starts_with("current_");
    if (text.find_first_of("\"`[") == 0 && token_length(text) == text.size())
        return sql::enclosed(text.substr(1, text.size() - 2), '\'');
    const bool is_name =
        std::isalpha(static_cast<unsigned char>(text.front())) != 0 && token_length(text) == text.size();
    return is_name && !is_keyword ? sql::enclosed(text, '\'') : '(' + text + "\n)";
}

/// SQL for what each column of NEW will hold. Where NULL is not allowed, REPLACE puts the default in its place.
inline sql::Words new_values(Connection& connection, const user::Table& table) {
    sql::Words values = connection.ask(
        "SELECT CASE WHEN c.\"notnull\" THEN coalesce(c.dflt_value, '') ELSE '' END "
        "FROM sqlite_master t, pragma_table_xinfo(t.name, 'main') c "
        "WHERE t.type = 'table' AND '\"' || replace(t.name, '\"', '\"\"') || '\"' = :v1 ORDER BY c.cid",
        {table.sql_name}, 1);
    for (std::size_t at = 0; at < values.size(); ++at) {
        const std::string given = "NEW." + sql::enclosed(table.columns.at(at).name);
        values[at] =
            values[at].empty() ? given : fmt::format("coalesce({}, {})", given, default_expression(values[at]));
    }
    return values;
}

/// The condition for one unique index. `text` is empty for a constraint's, which has only plain columns.
inline std::string index_collision(Connection& connection, const user::Table& table, const std::string& name,
                                   const std::string& text, const sql::Words& values) {
    const IndexText index = read_index_text(text);
    const sql::Words terms =
        connection.ask("SELECT cid, coll FROM pragma_index_xinfo(:v1, 'main') WHERE key ORDER BY seqno", {name}, 2);
    const std::string new_row = sql::joined(table.columns, ", ", [&](const user::Column& column, std::size_t at) {
        return fmt::format("{} AS {}", values.at(at), sql::enclosed(column.name));
    });
    // The filter lets the partial index serve the search, and keeps an expression from values that it may fail on.
    const std::string filter = index.filter.empty() ? "1" : "(" + index.filter.substr(std::size("WHERE") - 1) + ")";
    std::string condition = filter;
    for (std::size_t at = 0; at < terms.size(); at += 2) {
        const std::string collation = sql::enclosed(terms[at + 1]);
        if (terms[at].starts_with('-')) {
            condition +=
                fmt::format(" AND ({0}) = (SELECT CASE WHEN {1} THEN {0} END FROM (SELECT {2}) AS {3}) COLLATE {4}",
                            index.terms.at(at / 2), filter, new_row, table.sql_name, collation);
        } else {
            const std::size_t column = std::stoul(terms[at]);
            condition += fmt::format(" AND {}.{} = {} COLLATE {}", table.sql_name,
                                     sql::enclosed(table.columns.at(column).name), values.at(column), collation);
        }
    }
    return condition;
}

/// Empty where only a row with the very same key can collide.
inline std::vector<std::string> collisions(Connection& connection, const user::Table& table) {
    const sql::Words indexes = connection.ask(
        "SELECT i.name, coalesce((SELECT sql FROM sqlite_master WHERE type = 'index' AND name = i.name), ''), "
        "i.origin = 'pk' AND EXISTS (SELECT 1 FROM pragma_index_xinfo(i.name, 'main') WHERE cid = -1) "
        "FROM sqlite_master t, pragma_index_list(t.name, 'main') i "
        "WHERE t.type = 'table' AND '\"' || replace(t.name, '\"', '\"\"') || '\"' = :v1 AND i.\"unique\"",
        {table.sql_name}, 3);
    const sql::Words values = new_values(connection, table);
    std::vector<std::string> conditions;
    for (std::size_t at = 0; at < indexes.size(); at += 3) {
        conditions.push_back(index_collision(connection, table, indexes[at], indexes[at + 1], values));
        if (indexes[at + 2] == "0") continue;
        // The table has a rowid beside its key, and a statement may name that.
        for (const std::string_view rowid : {"rowid", "_rowid_", "oid"}) {
            const auto hides = [&](const user::Column& column) { return folded(column.name) == rowid; };
            if (std::any_of(table.columns.begin(), table.columns.end(), hides)) continue;
            conditions.push_back(fmt::format("{0}.{1} = NEW.{1}", table.sql_name, rowid));
            break;
        }
    }
    return conditions;
}

}  // namespace weir::detail::sqlite
