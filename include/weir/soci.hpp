#pragma once

/// \file
/// Lets `soci::use` and `soci::into` take weir's ids, times and cursors, for columns of your own tables.

#include <soci/soci.h>

#include <concepts>
#include <string>

#include <weir/ledger.hpp>

namespace weir {

class ExportCursor;
class Watermark;

namespace detail {

template <class Value>
concept TextCursor =
    std::same_as<Value, FeedCursor> || std::same_as<Value, Watermark> || std::same_as<Value, ExportCursor>;

/// A NULL must never pass for a default value: a default cursor starts again from the oldest.
inline void require_value(soci::indicator indicator) {
    require(indicator != soci::i_null, "the column is NULL: read it as text or as a number, with a soci::indicator");
}

}  // namespace detail
}  // namespace weir

/// The usual 36 characters, for a column of type `text` or `uuid`.
template <>
struct soci::type_conversion<weir::Uuid> {
    using base_type = std::string;

    static void from_base(const std::string& text, indicator present, weir::Uuid& id) {
        weir::detail::require_value(present);
        const auto parsed = weir::parse_uuid(text);
        weir::detail::require(parsed.has_value(), "the column holds no UUID");
        id = *parsed;
    }

    static void to_base(const weir::Uuid& id, std::string& text, indicator& present) {
        text = to_string(id);
        present = i_ok;
    }
};

/// Microseconds since 1970, for a column of type `bigint`.
template <>
struct soci::type_conversion<weir::Timestamp> {
    using base_type = long long;

    static void from_base(long long micros, indicator present, weir::Timestamp& time) {
        weir::detail::require_value(present);
        time = weir::Timestamp{weir::Duration{micros}};
    }

    static void to_base(const weir::Timestamp& time, long long& micros, indicator& present) {
        micros = time.time_since_epoch().count();
        present = i_ok;
    }
};

/// The text of a FeedCursor, a Watermark or an ExportCursor. The last two need `<weir/replication.hpp>`.
template <weir::detail::TextCursor Cursor>
struct soci::type_conversion<Cursor> {
    using base_type = std::string;

    static void from_base(const std::string& text, indicator present, Cursor& cursor) {
        weir::detail::require_value(present);
        cursor = Cursor::parse(text);
    }

    static void to_base(const Cursor& cursor, std::string& text, indicator& present) {
        text = cursor.to_string();
        present = i_ok;
    }
};
