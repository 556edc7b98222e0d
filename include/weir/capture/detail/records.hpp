#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/base64.hpp>
#include <weir/policies/detail/json_text.hpp>
#include <weir/storage/user_rows.hpp>

// The entries of a capture stream. They come from other sites, so whatever is malformed throws `invalid_argument`.

namespace weir::detail::user {

namespace kinds {
inline constexpr std::string_view insert = "row.insert";
inline constexpr std::string_view update = "row.update";
inline constexpr std::string_view remove = "row.delete";
inline constexpr std::string_view copy = "row.copy";
inline constexpr std::string_view truncate = "table.truncate";
inline constexpr std::string_view shape = "table.shape";
inline constexpr std::string_view copied = "table.copied";
inline constexpr std::string_view gap = "table.gap";
inline constexpr std::string_view end = "capture.end";
inline constexpr std::array all{insert, update, remove, copy, truncate, shape, copied, gap, end};
}  // namespace kinds

/// Marks an entry after which no source transaction is half told.
inline constexpr std::string_view ends_tag = "ends";

inline constexpr auto type_names =
    std::to_array<std::string_view>({"integer", "real", "boolean", "text", "blob", "decimal", "other"});

inline Json to_json(const Value& value) {
    if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
    if (const auto* text = std::get_if<std::string>(&value))
        return is_utf8(*text) ? Json(*text) : Json::object({{"text_base64", to_base64(*text)}});
    if (const auto* real = std::get_if<double>(&value)) {
        if (std::isfinite(*real)) return *real;
        if (std::isnan(*real)) return Json::object({{"real", "NaN"}});
        return Json::object({{"real", *real > 0 ? "Infinity" : "-Infinity"}});
    }
    if (const auto* truth = std::get_if<bool>(&value)) return *truth;
    return is_null(value) ? Json{} : Json::object({{"base64", to_base64(std::get<Blob>(value).bytes)}});
}

inline Value value_of(const Json& json) {
    using Real = std::numeric_limits<double>;
    if (json.is_string()) return json.get<std::string>();
    if (json.is_number_float()) return json.get<double>();
    if (json.is_boolean()) return json.get<bool>();
    if (json.is_null()) return {};
    if (json.is_number()) {
        require(!json.is_number_unsigned() || json.get<std::uint64_t>() <= seq_max, "an integer has over 64 bits");
        return json.get<std::int64_t>();
    }
    if (json.is_object() && json.size() == 1 && json.front().is_string()) {
        const std::string& form = json.begin().key();
        const auto& text = json.front().get_ref<const std::string&>();
        if (form == "real" && text == "NaN") return Real::quiet_NaN();
        if (form == "real" && text == "Infinity") return Real::infinity();
        if (form == "real" && text == "-Infinity") return -Real::infinity();
        if (auto bytes = from_base64(text); bytes && form == "base64") return Blob{std::move(*bytes)};
        if (auto bytes = from_base64(text); bytes && form == "text_base64") return std::move(*bytes);
    }
    throw Error{Errc::invalid_argument, "a value in the record is malformed"};
}

/// Writes the records of one table's rows, with the columns in the table's order.
class RowRecords {
public:
    RowRecords(const std::string& table, const std::vector<Column>& columns)
        : start_{"{\"table\":" + Json(table).dump()}, key_{key_places(columns)} {
        for (const Column& column : columns) {
            all_.push_back(labels_.size());
            labels_.push_back(Json(column.name).dump() + ':');
        }
    }

    [[nodiscard]] Values key(const Values& row) const {
        Values key;
        for (const std::size_t at : key_) key.push_back(row.at(at));
        return key;
    }

    /// `end` is further members, each behind its comma.
    [[nodiscard]] std::string record(const Values* keyed, const Values* was, const Values* now,
                                     std::string_view end = {}) const {
        std::string text = start_;
        if (keyed != nullptr) add(text, "key", *keyed, key_);
        if (was != nullptr) add(text, "old", *was, all_);
        if (now != nullptr) add(text, "new", *now, all_);
        return (text += end) += '}';
    }

private:
    void add(std::string& text, std::string_view name, const Values& row,
             const std::vector<std::size_t>& places) const {
        ((text += ",\"") += name) += "\":{";
        for (const std::size_t at : places) ((text += labels_[at]) += to_json(row.at(at)).dump()) += ',';
        text.back() = '}';
    }

    std::string start_;
    std::vector<std::size_t> key_;
    std::vector<std::size_t> all_;
    std::vector<std::string> labels_;
};

inline Json shape_record(const std::string& table, const std::vector<Column>& columns, const std::string& database) {
    Json listed = Json::array();
    for (const Column& column : columns) {
        listed.push_back({{"name", column.name},
                          {"type", type_names.at(static_cast<std::size_t>(column.type))},
                          {"native", column.native}});
        if (column.key != 0) listed.back()["key"] = column.key;
    }
    return {{"table", table}, {"database", database}, {"columns", std::move(listed)}};
}

inline const Json& member_of(const Json& object, std::string_view name, Json::value_t type) {
    const auto found = object.find(name);
    if (found == object.end() || found->type() != type)
        throw Error{Errc::invalid_argument, fmt::format("the record's '{}' is missing or malformed", name)};
    return *found;
}

inline const std::string& text_in(const Json& object, std::string_view name) {
    return member_of(object, name, Json::value_t::string).get_ref<const std::string&>();
}

/// Whether the record is plainly of another table. A row's starts with the name, so this parses nothing.
inline bool is_of_other_table(std::string_view record, std::string_view table) {
    constexpr std::string_view start = R"({"table":")";
    if (!record.starts_with(start)) return false;
    const std::size_t end = record.find_first_of("\"\\", start.size());
    return end != std::string_view::npos && record[end] == '"' &&
           record.substr(start.size(), end - start.size()) != table;
}

inline Json read_record(std::string_view text) {
    // A record has three levels. Copying one with very many would exhaust the stack.
    require(json_text_depth(text) <= 8, "the record is nested too deeply");
    return parse_json(text, Errc::invalid_argument);
}

inline std::vector<Column> read_shape(const Json& record) {
    constexpr std::size_t columns_max = 2'000;
    const Json& listed = member_of(record, "columns", Json::value_t::array);
    require_within(listed.size(), columns_max, "columns in a table");
    std::vector<Column> columns;
    std::set<std::string> names;
    std::multiset<std::size_t> places;
    for (const Json& one : listed) {
        Column& column = columns.emplace_back(Column{.name = text_in(one, "name"), .native = text_in(one, "native")});
        validate_name(column.name, "name of a column");
        validate_name(column.native, "name of a type");
        require(names.insert(column.name).second, "the record names a column twice");
        // A later release may know further types.
        const auto* known = std::find(type_names.begin(), type_names.end() - 1, text_in(one, "type"));
        column.type = static_cast<Type>(known - type_names.begin());
        if (one.contains("key")) column.key = member_of(one, "key", Json::value_t::number_unsigned).get<std::size_t>();
        if (column.key != 0) places.insert(column.key);
    }
    require(!places.empty(), "the record names no key");
    std::size_t next = 1;
    for (const std::size_t place : places) require(place == next++, "the places of the key's columns are not 1, 2, 3");
    return columns;
}

/// The value of a column in one of a record's images.
inline Value value_in(const Json& image, const std::string& column) {
    const auto found = image.find(column);
    if (found == image.end()) require(false, fmt::format("the record lacks the column '{}'", column));
    return value_of(*found);
}

}  // namespace weir::detail::user
