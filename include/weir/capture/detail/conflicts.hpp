#pragma once

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weir/capture/detail/binding.hpp>

// Whether a row is still as the mirror left it.

namespace weir::detail::user {

/// Four bytes of a name's checksum, and four of its value's.
inline constexpr std::size_t column_hash_bytes = 8;

/// Each column has a hash of its own, so that one which is added or dropped changes no other.
inline std::string hashes_of(const Binding& binding, const Values& row) {
    std::string hashes;
    const auto add = [&](std::string_view text, bool is_present) {
        boost::crc_32_type crc;
        crc.process_byte(is_present ? 1 : 0);
        crc.process_bytes(text.data(), text.size());
        for (const unsigned shift : {0U, 8U, 16U, 24U}) hashes += static_cast<char>(crc.checksum() >> shift);
    };
    for (std::size_t at = 0; at < row.size(); ++at) {
        add(binding.table.columns[binding.columns[at]].name, true);
        add(text_of(row[at]), !is_null(row[at]));
    }
    return hashes;
}

inline bool differ(std::string_view noted, std::string_view found) {
    if (noted == found) return false;
    for (std::size_t left = 0; left < noted.size(); left += column_hash_bytes) {
        for (std::size_t right = 0; right < found.size(); right += column_hash_bytes) {
            const std::string_view was = noted.substr(left, column_hash_bytes);
            const std::string_view now = found.substr(right, column_hash_bytes);
            if (was != now && was.starts_with(now.substr(0, column_hash_bytes / 2))) return true;
        }
    }
    return false;
}

inline bool read_alike(const Values& left, const Values& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end(), [](const Value& a, const Value& b) {
        return is_null(a) == is_null(b) && text_of(a) == text_of(b);
    });
}

inline constexpr std::string_view local_writer = "local";

/// Who else wrote the row, if anybody. `wanted` is none for a delete, and `source` names whose change it is.
inline std::optional<std::string> rival_of(const Binding& binding, const std::optional<Values>& wanted,
                                           const std::optional<Values>& found, const std::optional<Owner>& owner,
                                           const Owner& source) {
    if (!wanted && !found) return std::nullopt;
    if (owner && owner->ns != source.ns) return fmt::format("{} in the namespace {}", owner->stream, owner->ns);
    if (owner && owner->stream != source.stream) return owner->stream;
    const bool is_as_left = owner ? found && !differ(owner->hashes, hashes_of(binding, *found)) : !found;
    if (is_as_left || (wanted && found && read_alike(*wanted, *found))) return std::nullopt;
    return std::string{local_writer};
}

}  // namespace weir::detail::user
