#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weir/changes/detail/comparison.hpp>
#include <weir/changes/detail/keys.hpp>
#include <weir/changes/query.hpp>
#include <weir/storage/reads.hpp>

// The name of an index entry sorts by byte as its key does: a digest of the partition key, the sort key at six bits to
// a character, '!', and a digest of the item's name. The longest has 1,431 bytes.

namespace weir::detail {

inline constexpr char key_end = '!';        ///< Below every character of a sort key.
inline constexpr char past_key_end = '#';   ///< Likewise, and above `key_end`.
inline constexpr char partition_end = '~';  ///< Above them all.

/// Bytes that sort as the numbers do: the sign, the magnitude, the digits.
inline std::string number_bytes(const Decimal& number) {
    if (number.digits.empty()) return "\2";
    const auto magnitude = static_cast<std::uint16_t>(number.magnitude() + 0x8000);
    std::string bytes = std::string{static_cast<char>(magnitude >> 8U), static_cast<char>(magnitude)} + number.digits;
    if (!number.negative) return '\3' + bytes;
    for (char& byte : bytes) byte = static_cast<char>(~byte);
    // The last byte puts -1.5 before -1.
    return '\1' + bytes + '\xFF';
}

/// Requires a string, a number or a binary.
inline std::string sort_bytes(const Json& value) {
    if (value.is_string()) return tagged_text(value);
    return is_number_value(value) ? number_bytes(decimal_of(value)) : bytes_of(value);
}

/// Text that sorts as the bytes do, and that an address may hold.
inline std::string sort_text(std::string_view bytes) {
    std::string text;
    text.reserve((bytes.size() * 4 / 3) + 1);
    unsigned bits = 0;
    unsigned count = 0;
    const auto emit = [&](unsigned six) { text.push_back(static_cast<char>('0' + (six & 0x3FU))); };
    for (const char byte : bytes) {
        bits = (bits << 8U) | static_cast<unsigned char>(byte);
        for (count += 8; count >= 6;) emit(bits >> (count -= 6));
    }
    if (count > 0) emit(bits << (6 - count));
    return text;
}

inline std::string partition_text(const Json& value) { return to_hex(digest(value.dump())); }

/// The name of an item's entry, less its last part. A key without a partition, as for expiry, has an empty name there.
inline std::string key_text(const KeySchema& keys, const Json& item) {
    std::string text = keys.partition.name.empty() ? "" : partition_text(item.at(keys.partition.name));
    if (keys.sort) text += sort_text(sort_bytes(item.at(keys.sort->name)));
    return text + key_end;
}

inline std::string entry_name(const KeySchema& keys, const Json& item, std::string_view item_name) {
    return key_text(keys, item) + to_hex(digest(item_name));
}

/// The names of one partition's entries that pass a test on canonical values.
inline NameRange names_of(const std::string& partition, const SortKeys& sort) {
    using enum SortKeys::Test;
    NameRange range{partition, partition + partition_end};
    if (sort.test == any) return range;
    std::string bytes = sort_bytes(sort.value);
    const std::string key = partition + sort_text(bytes);
    if (sort.test != below && sort.test != at_most) range.first = key + (sort.test == above ? past_key_end : key_end);
    if (sort.test == below) range.end = key + key_end;
    if (sort.test == equal || sort.test == at_most) range.end = key + past_key_end;
    if (sort.test == between) range.end = partition + sort_text(sort_bytes(sort.upper)) + past_key_end;
    if (sort.test != begins_with) return range;
    while (bytes.ends_with('\xFF')) bytes.pop_back();
    if (bytes.empty()) return range;
    bytes.back() = static_cast<char>(static_cast<unsigned char>(bytes.back()) + 1U);
    range.end = partition + sort_text(bytes) + key_end;
    return range;
}

/// Leaves out an entry, and those that are read before it.
inline void pass_name(NameRange& range, const std::string& name, bool backwards) {
    if (backwards) {
        range.end = std::min(range.end, name);
    } else {
        range.first = std::max(range.first, name + key_end);
    }
}

/// Which of so many segments has a partition with this hash.
constexpr std::int64_t segment_of(std::uint32_t hash, std::int64_t segments) {
    return static_cast<std::int64_t>((hash * static_cast<std::uint64_t>(segments)) >> 32U);
}

/// The names of a segment's entries.
inline NameRange names_of_segment(std::int64_t segment, std::int64_t segments) {
    const auto edge = [&](std::int64_t at) {
        if (at == segments) return std::string{partition_end};
        return fmt::format("{:08x}", ((at * (std::int64_t{1} << 32U)) + segments - 1) / segments);
    };
    return {edge(segment), edge(segment + 1)};
}

}  // namespace weir::detail
