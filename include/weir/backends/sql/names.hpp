#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <weir/storage/plan.hpp>

namespace weir::detail::sql {

/// Takes "head alias" or "entry alias".
inline std::string column_list(std::string_view wanted) {
    const std::string_view alias = wanted.substr(wanted.find(' ') + 1);
    if (wanted.starts_with("head")) {
        return fmt::format(
            "{0}.id, {0}.seq, {0}.floor, {0}.bytes, {0}.trimmed, {0}.site, {0}.state, {0}.expires_at, "
            "{0}.largest",
            alias);
    }
    return fmt::format(
        "{0}.seq, {0}.id, {0}.created_at, {0}.version, {0}.state, {0}.kind, {0}.encoding, "
        "{0}.attributes, {0}.payload",
        alias);
}

/// The number that is stored for a space, a lock's mode or an entry's state.
inline int constant_named(std::string_view name) {
    if (name == "shared") return static_cast<int>(LockMode::shared);
    if (name == "if_present") return static_cast<int>(LockMode::if_present);
    if (name == "exclusive") return static_cast<int>(LockMode::exclusive);
    if (name == "steady") return static_cast<int>(LockMode::steady);
    if (name == "erased") return static_cast<int>(EntryState::erased);
    for (const auto& [space, known] : space_names) {
        if (known == name) return static_cast<int>(space);
    }
    throw Error{Errc::storage, "a statement names a constant that does not exist"};
}

/// Replaces each `@` with what qualifies our names, and spells out the constants, the column lists and the look-up
/// joins.
inline std::string expand_names(std::string_view text, std::string_view qualifier, bool lateral) {
    std::string out;
    for (std::size_t at = text.find('@'); at != std::string_view::npos; at = text.find('@')) {
        out += text.substr(0, at);
        text.remove_prefix(at + 1);
        if (text.starts_with('(')) {
            // A list of numbers, given as the text of a JSON array, as a table with the column `value`.
            const std::size_t end = text.find(')');
            const std::string_view list = text.substr(1, end - 1);
            out += lateral ? fmt::format("(SELECT json_array_elements_text({}::text::json)::bigint AS value)", list)
                           : fmt::format("json_each({})", list);
            text.remove_prefix(end + 1);
            continue;
        }
        if (text.starts_with('{')) {
            const std::size_t end = text.find('}');
            out += column_list(text.substr(1, end - 1));
            text.remove_prefix(end + 1);
            continue;
        }
        if (text.starts_with('#')) {
            const std::size_t end = std::min(text.find_first_not_of("#_abcdefghijklmnopqrstuvwxyz"), text.size());
            out += std::to_string(constant_named(text.substr(1, end - 1)));
            text.remove_prefix(end);
            continue;
        }
        if (!text.starts_with('[')) {
            out += qualifier;
            continue;
        }
        const std::size_t colon = text.find(':');
        const std::size_t end = text.find(']');
        const std::string_view table = text.substr(1, colon - 1);
        const std::string_view condition = text.substr(colon + 1, end - colon - 1);
        out += lateral ? fmt::format("LEFT JOIN LATERAL (SELECT * FROM {}{} WHERE{} LIMIT 1){} ON true", qualifier,
                                     table, condition, table.substr(table.find(' ')))
                       : fmt::format("LEFT JOIN {}{} ON{}", qualifier, table, condition);
        text.remove_prefix(end + 1);
    }
    return out += text;
}

}  // namespace weir::detail::sql
