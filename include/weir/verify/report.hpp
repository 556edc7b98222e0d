#pragma once

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/printing.hpp>

namespace weir {

/// Which invariant the stored data breaks. Later releases add values at the end.
enum class Damage : std::uint8_t {
    bad_head,           ///< A head's numbers contradict each other, or it is of no known type.
    bad_state,          ///< The stored form of a lease, a receipt, a checkpoint or the like cannot be read.
    missing_entry,      ///< A number between the floor and the head has no entry, and no removal accounts for it.
    stray_entry,        ///< An entry lies below the floor, above the head or in a recorded hole.
    bad_entry,          ///< An entry's id, state, tags, vectors or JSON cannot be read, or erased content remains.
    broken_revisions,   ///< The versions of a document or an item do not rise.
    wrong_size,         ///< A head's byte count is not the sum of its entries.
    wrong_quota,        ///< What a namespace's cap counts is not what it holds.
    unpublished_entry,  ///< The feed has no row for an entry, so its readers would skip it.
    feed_order,         ///< The feed lists an entry twice, or out of its stream's order.
    bad_feed_row,       ///< A row of the feed names entries that never existed here, or has a foreign stamp.
    orphan_entries,     ///< Entries belong to no stream or document.
    broken_shard,       ///< A change stream's shard is missing, or does not end where the stream says.
    broken_capture,     ///< A captured table's changes are being missed.
    broken_tag_index,   ///< The tag index lacks an entry, or leads to a wrong one. Remove the prefix and add it again.
    broken_schedule,    ///< A scheduled entry would never land, or cannot be cancelled.
    stray_snapshot,     ///< A snapshot has outlived its stream.
    broken_index,       ///< An index lacks an item, or holds one that it should not.
};

/// The enumerator's name, such as "missing_entry".
constexpr std::string_view to_string(Damage damage) {
    constexpr auto names = std::to_array<std::string_view>(
        {"bad_head", "bad_state", "missing_entry", "stray_entry", "bad_entry", "broken_revisions", "wrong_size",
         "wrong_quota", "unpublished_entry", "feed_order", "bad_feed_row", "orphan_entries", "broken_shard",
         "broken_capture", "broken_tag_index", "broken_schedule", "stray_snapshot", "broken_index"});
    static_assert(names.size() == static_cast<std::size_t>(Damage::broken_index) + 1);
    return names[static_cast<std::size_t>(damage)];
}

/// Writes the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, Damage damage) { return out << to_string(damage); }

/// One broken invariant. It names a place, and never holds a record.
struct Problem {
    Damage damage = Damage::bad_head;
    std::string ns{};    ///< Empty for `orphan_entries`.
    std::string type{};  ///< What is damaged: "stream", "document", "lease", "feed" and so on.
    std::string kind{};
    std::string name{};
    std::int64_t seq = 0;  ///< The first number concerned; in the feed, the version. 0 for the whole.
    std::string message{};
};

/// What a check covered and found.
struct VerifyReport {
    std::int64_t namespaces = 0;
    std::int64_t heads = 0;  ///< Streams, documents, items, shards and rows of bookkeeping.
    std::int64_t entries = 0;
    std::int64_t bytes = 0;
    std::int64_t feed_rows = 0;
    std::int64_t problem_count = 0;
    std::vector<Problem> problems{};  ///< The first `problems_max` of them.

    /// Whether nothing is damaged.
    [[nodiscard]] bool ok() const { return problem_count == 0; }
};

/// How to check. The memory used is one page, and about 32 bytes for each of `heads_per_pass`.
struct VerifyOptions {
    std::size_t problems_max = 100;                          ///< Further problems are only counted.
    std::size_t heads_per_pass = 1'000'000;                  ///< The feed is read once for each so many heads.
    std::function<void(const VerifyReport&)> on_progress{};  ///< Gets the totals so far, after each page.
};

}  // namespace weir

template <>
struct fmt::formatter<weir::Damage> : weir::detail::TextFormatter {};
