#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <weir/core/detail/bytes.hpp>

// The application's own tables and their rows, as capture and mirrors see them on any SQL database.

namespace weir::detail::user {

struct Blob {
    std::string bytes;

    bool operator==(const Blob&) const = default;
};

/// Text need not be UTF-8. The indexes are stored.
using Value = std::variant<std::monostate, std::int64_t, double, bool, std::string, Blob>;
using Values = std::vector<Value>;

inline bool is_null(const Value& value) { return value.index() == 0; }

/// Text that a database reads back as the same value; a blob's bytes; nothing for NULL.
inline std::string text_of(const Value& value) {
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
    if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
    if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "1" : "0";
    return is_null(value) ? "" : std::get<Blob>(value).bytes;
}

/// Equal only for values of the same types and bits. A boolean is packed as its integer, which is all that SQLite has.
inline std::string pack(const Values& values) {
    ByteWriter out;
    for (const Value& value : values) {
        if (const auto* truth = std::get_if<bool>(&value)) {
            out.number(1).number(*truth ? 1 : 0);
            continue;
        }
        out.count(value.index());
        if (const auto* integer = std::get_if<std::int64_t>(&value)) {
            out.number(*integer);
        } else if (const auto* real = std::get_if<double>(&value)) {
            out.number(std::bit_cast<std::int64_t>(*real));
        } else {
            out.text(text_of(value));
        }
    }
    return out.take();
}

inline Values unpack(std::string_view packed) {
    Values values;
    for (ByteReader in{packed, "a row's stored key"}; !in.done();) {
        Value& value = values.emplace_back();
        const std::int64_t index = in.number();
        if (index == 1) {
            value = in.number();
        } else if (index == 2) {
            value = std::bit_cast<double>(in.number());
        } else if (const std::string_view bytes = in.text(); index != 0) {
            value = index == 4 ? Value{std::string{bytes}} : Value{Blob{std::string{bytes}}};
        }
    }
    return values;
}

/// What a column holds, in terms that both databases have. The values are stored.
enum class Type : std::uint8_t { integer, real, boolean, text, blob, decimal, other };

struct Column {
    std::string name{};
    Type type = Type::other;
    std::string native{};  ///< The database's own name for the type.
    std::size_t key = 0;   ///< Its place in the primary key, from 1.
    bool generated = false;
    std::string comparison{};  ///< How the key's index compares it: SQL for a collation, or for an operator.
};

/// The places of the key's columns, in the key's order.
inline std::vector<std::size_t> key_places(const std::vector<Column>& columns) {
    std::vector<std::size_t> places;
    for (std::size_t at = 0; at < columns.size(); ++at) {
        if (columns[at].key == 0) continue;
        if (places.size() < columns[at].key) places.resize(columns[at].key);
        places[columns[at].key - 1] = at;
    }
    return places;
}

/// Stands for all of a table's definition that a capture relies on, its triggers included.
struct Fingerprint {
    std::string definition{};
    /// These two change together when the database rewrites the rows. Each alone changes for harmless reasons.
    std::string storage{};
    std::string attributes{};

    [[nodiscard]] bool matches(const Fingerprint& other) const {
        return definition == other.definition && (storage == other.storage || attributes == other.attributes);
    }
};

struct Table {
    std::string sql_name{};  ///< Quoted.
    std::vector<Column> columns{};
    std::string unusable{};      ///< Why it can be neither captured nor written, if so.
    std::string uncapturable{};  ///< Why it cannot be captured, if so.
    Fingerprint fingerprint{};
    std::vector<std::string> other_triggers{};
    bool is_referenced = false;  ///< By a foreign key.
    bool ignores_case = false;   ///< In the names of its columns.
};

}  // namespace weir::detail::user
