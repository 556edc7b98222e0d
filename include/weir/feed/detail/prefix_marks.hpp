#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/digest.hpp>
#include <weir/core/detail/uuids.hpp>

// Whoever has the digest of a forgotten name can test guesses against it, so an export under a prefix must not send it.
// Nor can it leave the notice out, as the source no longer knows whether the name lay under that prefix.
//
// So a notice has a random key and a mark for each length N: the name's digest for N, masked by the keyed digest of the
// name's first N bytes. An export takes the mask of its own prefix off that mark, and sends the result without the key.
// That is the name's digest if the name has the prefix, and otherwise noise. With the key, a guess at part of the name
// still cannot be tested.

namespace weir::detail {

inline constexpr std::size_t mark_key_bytes = 16;
inline constexpr std::size_t mark_bytes = 8;

/// `label` is the length of the prefix, and a colon.
inline std::string labelled_digest(std::string_view label, std::string_view name) {
    return digest(std::string{label}.append(name)).substr(0, mark_bytes);
}

inline std::string mark_label(std::size_t length) { return std::to_string(length) + ":"; }

inline std::string toggle_mask(std::string mark, std::string_view key, std::string_view prefix) {
    const std::string mask = digest(std::string{key}.append(prefix).append(key));
    for (std::size_t at = 0; at < mark.size(); ++at) mark[at] = static_cast<char>(mark[at] ^ mask[at]);
    return mark;
}

/// In hex. Random marks follow the true ones, so that their count tells little of the name's length.
inline std::string new_prefix_marks(std::string_view name) {
    constexpr std::size_t step = 32;
    std::string bytes(mark_key_bytes + (((name.size() / step) + 1) * step * mark_bytes), '\0');
    fill_random(bytes.data(), bytes.size());
    const std::string key = bytes.substr(0, mark_key_bytes);
    for (std::size_t length = 1; length <= name.size(); ++length) {
        bytes.replace(mark_key_bytes + ((length - 1) * mark_bytes), mark_bytes,
                      toggle_mask(labelled_digest(mark_label(length), name), key, name.substr(0, length)));
    }
    return to_hex(bytes);
}

/// What stands for the name under a prefix that is not empty. None if the name is shorter than that.
inline std::optional<std::string> digest_under(std::string_view prefix, std::string_view marks) {
    const std::string bytes = from_hex(marks).value_or("");
    const std::size_t end = mark_key_bytes + (prefix.size() * mark_bytes);
    if (bytes.size() < end) return std::nullopt;
    return mark_label(prefix.size()) +
           to_hex(toggle_mask(bytes.substr(end - mark_bytes, mark_bytes), bytes.substr(0, mark_key_bytes), prefix));
}

/// Whether `text` is the plain digest of the name, or one from `digest_under`.
inline bool is_digest_of(std::string_view text, std::string_view name) {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return text == to_hex(digest(name));
    return text.substr(colon + 1) == to_hex(labelled_digest(text.substr(0, colon + 1), name));
}

}  // namespace weir::detail
