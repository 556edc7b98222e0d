#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <weir/backends/mongodb/bson.hpp>
#include <weir/storage/head.hpp>

// All lies in one collection, so that a namespace lies on one shard. `_id` is text, which sorts by byte: a letter for
// the sort of document, the namespace, and what orders it there. Each document also has its namespace in `ns`.

namespace weir::detail::mongodb {

enum class Sort : char {
    part = 'b',     ///< Of an entry that is too large for one document: head, number, place.
    entry = 'e',    ///< Head, number.
    feed = 'f',     ///< Version, run.
    head = 'h',     ///< Space, kind, U+0000, name.
    meta = 'm',     ///< The format and the site. It alone is in no namespace.
    ledger = 'n',   ///< The namespace's copy of `meta`, and where its feed ends.
    pending = 'p',  ///< Rows of the feed that wait for their versions: writer, count.
    claim = 'w',    ///< A writer that keeps losing asks others to wait.
};

inline constexpr const char* heads_index = "heads";
inline constexpr const char* expiry_index = "expiry";
inline constexpr const char* marks_index = "marks";
inline constexpr const char* tickets_index = "tickets";

inline constexpr std::size_t number_size = 16;
inline constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;
inline constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();

/// Sorts as the number does.
inline std::string number_text(std::int64_t number) {
    return fmt::format("{:016x}", static_cast<std::uint64_t>(number) ^ sign_bit);
}

template <class... Numbers>
std::string key_of(Sort sort, std::string_view ns, Numbers... numbers) {
    std::string key{static_cast<char>(sort), ' '};
    key.append(ns).push_back(' ');
    ((key += number_text(numbers)), ...);
    return key;
}

/// Sorts after every key of that sort in the namespace.
inline std::string end_of(Sort sort, std::string_view ns) {
    std::string key = key_of(sort, ns);
    ++key.back();
    return key;
}

/// What follows the namespace.
inline std::string_view tail_of(std::string_view key) { return key.substr(key.find(' ', 2) + 1); }

inline std::uint64_t parse_hex(std::string_view digits, std::size_t size) {
    std::uint64_t value = 0;
    const char* end = digits.data() + std::min(size, digits.size());
    if (digits.size() < size || std::from_chars(digits.data(), end, value, 16).ptr != end)
        throw Error{Errc::corrupt, "a document in weir's collection has a malformed key"};
    return value;
}

/// The first number after the namespace, or the second.
inline std::int64_t number_in(std::string_view key, std::size_t place) {
    const std::string_view tail = tail_of(key);
    return static_cast<std::int64_t>(parse_hex(tail.substr(std::min(place * number_size, tail.size())), number_size) ^
                                     sign_bit);
}

inline std::string space_key(std::string_view ns, unsigned space) {
    return fmt::format("{}{:02x}", key_of(Sort::head, ns), space);
}

inline std::string head_key(std::string_view ns, const Address& address) {
    return space_key(ns, static_cast<unsigned>(address.space)) + address.kind + '\0' + address.name;
}

inline std::string end_of_space(std::string_view ns, Space space) {
    return space_key(ns, static_cast<unsigned>(space) + 1);
}

inline std::string end_of_kind(std::string_view ns, Space space, const std::string& kind) {
    return space_key(ns, static_cast<unsigned>(space)) + kind + '\1';
}

inline Address address_in(std::string_view key) {
    const std::string_view tail = tail_of(key);
    const auto space = static_cast<Space>(parse_hex(tail, 2));
    const std::size_t end = tail.find('\0');
    if (end == std::string_view::npos) throw Error{Errc::corrupt, "a head has a malformed key"};
    return {space, std::string{tail.substr(2, end - 2)}, std::string{tail.substr(end + 1)}};
}

inline Bson key_is(const std::string& key) { return {{"_id", key}}; }
inline Bson key_in(const Array& keys) { return {{"_id", Bson{{"$in", keys}}}}; }

/// From `first` to `last`, both included.
inline Bson keys_between(const std::string& first, const std::string& last) {
    return {{"_id", Bson{{"$gte", first}, {"$lte", last}}}};
}

/// From `first`, or just after it, to just before `end`.
inline Bson keys_before(const std::string& first, const std::string& end, bool after = false) {
    return {{"_id", Bson{{after ? "$gt" : "$gte", first}, {"$lt", end}}}};
}

inline Bson keys_of_entries(std::string_view ns, std::int64_t head_id, SeqRange range) {
    return keys_between(key_of(Sort::entry, ns, head_id, range.first), key_of(Sort::entry, ns, head_id, range.last));
}

inline Bson keys_of_parts(std::string_view ns, std::int64_t head_id, SeqRange range) {
    return keys_between(key_of(Sort::part, ns, head_id, range.first),
                        key_of(Sort::part, ns, head_id, range.last, highest));
}

inline Bson by_key(bool backwards = false) { return {{"_id", backwards ? -1 : 1}}; }

}  // namespace weir::detail::mongodb
