#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/checks.hpp>

// What a row that is inserted into the view `records` must satisfy, in words that both databases share.

namespace weir::detail::sql {

struct Refusal {
    std::string when{};     ///< SQL on the trigger's row, `NEW`.
    std::string message{};  ///< It starts with the error's code.
};

inline Refusal invalid_when(std::string when, std::string_view why) {
    return {std::move(when), fmt::format("invalid_argument: {}", why)};
}

inline constexpr std::string_view not_utf8 = "some text is not valid UTF-8, or holds U+0000";
inline constexpr std::string_view bad_tags = "tags must be a JSON array of strings";
inline constexpr std::string_view bad_headers =
    "headers must be a JSON object of strings, with names of at most 512 bytes";
inline constexpr std::string_view bad_json = "the record is malformed JSON";
inline constexpr std::string_view lone_surrogate = "a string in the JSON holds half of a surrogate pair";
inline constexpr std::string_view huge_number = "a number in the record is out of range";
inline constexpr std::string_view too_deep = "the record is nested more than 256 levels deep";
static_assert(Limits{}.json_depth == 256 && name_bytes_max == 512);

inline constexpr std::string_view tables_are_empty =
    "not_found: the tables of weir are empty: open the database once for writing";
inline constexpr std::string_view format_is_newer =
    "unsupported_format: the database has a newer format than this view";
inline constexpr std::string_view written_elsewhere = "foreign_writer: another site writes this stream";
inline constexpr std::string_view numbers_used_up = "exhausted: the stream has used its last number";
inline constexpr std::string_view tag_is_indexed =
    "invalid_argument: one of the tags is indexed, and only the library can append with such a tag";
inline constexpr std::string_view only_appends = "read_only: only an INSERT into the view of records is taken";

/// `size` is the format of SQL for the bytes in a text, and `packed` is SQL for the packed tags and headers.
/// The defaults are filled in by then.
inline std::vector<Refusal> shape_refusals(std::string_view size, std::string_view odd_character,
                                           std::string_view packed) {
    const auto bytes_in = [&](std::string_view text) { return fmt::format(fmt::runtime(size), text); };
    const auto over = [](const std::string& bytes, std::size_t limit, std::string_view subject) {
        return invalid_when(fmt::format("{} > {}", bytes, limit),
                            fmt::format("bytes in the {} are over the limit of {}", subject, limit));
    };
    return {
        invalid_when("NEW.stream IS NULL", "the stream is NULL"),
        invalid_when("(NEW.record IS NULL) = (NEW.bytes IS NULL)", "give either record or bytes"),
        invalid_when("(NEW.encoding = 'json') = (NEW.record IS NULL)",
                     "JSON goes in record, and every other encoding in bytes"),
        invalid_when("NEW.id IS NOT NULL OR NEW.created_at IS NOT NULL OR NEW.erased IS NOT NULL",
                     "id, created_at and erased cannot be given"),
        invalid_when(fmt::format("{} OR ':' || NEW.namespace || ':' LIKE '%::%'", odd_character),
                     "a namespace is one or more segments of A-Z a-z 0-9 - _ . joined by single colons"),
        invalid_when("NEW.kind = ''", "the kind is empty"),
        over(bytes_in("NEW.namespace"), namespace_bytes_max, "namespace"),
        over(bytes_in("NEW.stream"), name_bytes_max, "stream name"),
        over(bytes_in("NEW.kind"), kind_bytes_max, "kind"),
        over(bytes_in("NEW.encoding"), kind_bytes_max, "encoding"),
        over(fmt::format("coalesce({}, length(NEW.bytes))", bytes_in("NEW.record")), Limits{}.record_bytes, "record"),
        over(fmt::format("length({})", packed), Limits{}.attribute_bytes, "tags and headers"),
    };
}

}  // namespace weir::detail::sql
