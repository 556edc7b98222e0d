#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/sql/user_tables.hpp>

// A row travels as the text of `ROW(...)`, which is exact for every type, once the settings that shape it are fixed.

namespace weir::detail::postgres {

struct TextSetting {
    std::string_view name;
    std::string_view value;
};

/// Those that the text of these columns depends on.
inline std::vector<TextSetting> text_settings(const std::vector<user::Column>& columns) {
    const auto has = [&](auto test) { return std::any_of(columns.begin(), columns.end(), test); };
    const auto is_time = [](const user::Column& column) {
        return column.native == "date" || (column.native.starts_with("time") && column.native.ends_with(" time zone"));
    };
    const bool any = has([&](const user::Column& column) {
        const bool is_plain = column.native == "uuid" || column.native == "json" || column.native == "jsonb";
        return column.type == user::Type::other && !is_plain && !is_time(column);
    });
    std::vector<TextSetting> settings;
    if (any) settings = {{"IntervalStyle", "postgres"}, {"lc_monetary", "C"}};
    if (any || has(is_time)) settings.insert(settings.end(), {{"DateStyle", "ISO, MDY"}, {"TimeZone", "UTC"}});
    if (any || has([](const user::Column& column) { return column.type == user::Type::real; }))
        settings.push_back({"extra_float_digits", "3"});
    if (any || has([](const user::Column& column) { return column.type == user::Type::blob; }))
        settings.push_back({"bytea_output", "hex"});
    return settings;
}

/// A statement that fixes them until the transaction ends.
inline std::string fix_text_settings(const std::vector<user::Column>& columns) {
    return "SELECT " + sql::joined(text_settings(columns), ", ", [](const TextSetting& setting, std::size_t) {
               return fmt::format("set_config('{}', '{}', true)", setting.name, setting.value);
           });
}

/// SQL for the text of the row called `row`. Unless it `is_whole`, only the key is there.
inline std::string row_text(const std::vector<user::Column>& columns, const std::string& row, bool is_whole = true) {
    const auto field = [&](const user::Column& column, std::size_t) {
        return is_whole || column.key != 0 ? row + '.' + sql::enclosed(column.name) : "NULL::text";
    };
    return fmt::format("ROW({})::text", sql::joined(columns, ", ", field));
}

/// Text that is not of the type stays text: the column may have been changed behind our back.
inline user::Value value_from(std::string text, user::Type type) {
    const auto reads_as = [&](auto& number) {
        const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        return error == std::errc{} && stop == text.data() + text.size();
    };
    if (std::int64_t integer = 0; type == user::Type::integer && reads_as(integer)) return integer;
    if (double real = 0; type == user::Type::real && reads_as(real)) return real;
    if (type == user::Type::boolean && (text == "t" || text == "f")) return text == "t";
    if (type == user::Type::blob && text.starts_with("\\x")) {
        if (auto bytes = from_hex(std::string_view{text}.substr(2))) return user::Blob{std::move(*bytes)};
    }
    return text;
}

inline user::Values read_row_text(std::string_view text, const std::vector<user::Column>& columns) {
    user::Values values(columns.size());
    std::size_t at = 1;
    for (std::size_t column = 0; column < columns.size(); ++column, ++at) {
        const std::size_t start = at;
        std::string field;
        // Inside quotes, a quote or a backslash is doubled.
        for (bool is_quoted = false; at + 1 < text.size() && (is_quoted || text[at] != ','); ++at) {
            if (is_quoted && (text[at] == '\\' || (text[at] == '"' && text[at + 1] == '"'))) {
                field += text[++at];
            } else if (text[at] == '"') {
                is_quoted = !is_quoted;
            } else {
                field += text[at];
            }
        }
        if (at > start) values[column] = value_from(std::move(field), columns[column].type);
    }
    return values;
}

/// The text that the column's type reads as that value, which is not NULL.
inline std::string input_text(const user::Value& value, const user::Column& column) {
    const auto* blob = std::get_if<user::Blob>(&value);
    if ((blob != nullptr) != (column.type == user::Type::blob)) {
        throw Error{Errc::invalid_argument, fmt::format("the column '{}' is of the type {}, and the value is {} blob",
                                                        column.name, column.native, blob == nullptr ? "no" : "a")};
    }
    return blob == nullptr ? user::text_of(value) : "\\x" + to_hex(blob->bytes);
}

}  // namespace weir::detail::postgres
