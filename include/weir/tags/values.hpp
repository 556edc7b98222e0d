#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/core/time.hpp>
#include <weir/feed/change.hpp>
#include <weir/feed/cursor.hpp>
#include <weir/ledger/values.hpp>

namespace weir {
namespace detail {

/// How far a reader has come in one tag.
struct TagPlace {
    static constexpr std::int64_t earlier_done = -1;

    std::int64_t generation = 0;
    std::int64_t earlier_seq = 0;  ///< Among the pointers to what was there before the index.
    std::int64_t head_id = 0;      ///< With `seq`, among those that writers add. 0 while there are none.
    std::int64_t seq = 0;

    bool operator==(const TagPlace&) const = default;
};

struct FindPosition {
    Position feed{};  ///< Where a scan of the feed goes on. For a search of tags, it only names the history.
    std::string query_check{};
    std::vector<TagPlace> tags{};

    bool operator==(const FindPosition&) const = default;
};

}  // namespace detail

/// An entry matches if it has all of `tags`, and one of `kinds` unless that is empty. The first tag is the one that is
/// looked up, so name the rarest first.
struct Pattern {
    Tags tags{};
    std::vector<std::string> kinds{};
};

/// An entry matches if any of these does. 1 to 64.
using Patterns = std::vector<Pattern>;

/// Where a search goes on. It serves only the patterns, and the history of the database, that it came from.
class FindCursor {
public:
    /// At the oldest entry that is kept.
    FindCursor() = default;
    /// For the library's own use.
    explicit FindCursor(detail::FindPosition position) : position_{std::move(position)} {}
    bool operator==(const FindCursor&) const = default;

    /// ASCII text to store. Every later release reads it.
    [[nodiscard]] std::string to_string() const;

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static FindCursor parse(std::string_view text);

private:
    friend const detail::FindPosition& position_of(const FindCursor& cursor) { return cursor.position_; }
    static constexpr std::string_view prefix = "t1-";

    detail::FindPosition position_;
};

/// Which page of a search to read. Give the same options with each page's cursor.
struct FindOptions {
    FindCursor cursor{};
    FeedCursor after{};                ///< Only entries that follow this place in the feed.
    std::optional<Timestamp> since{};  ///< Only those created then or later,
    std::optional<Timestamp> until{};  ///< and before this.
    std::int64_t limit = 1'000;        ///< The entries to look at, so a page may hold fewer, or none.
    std::optional<std::size_t> max_bytes{};
    bool accept_loss = false;  ///< List what retention removed since the first page, instead of failing with `trimmed`.
};

/// Entries in the feed's order. None is erased. In a lent transaction, those that have no version yet come last, with
/// version 0.
struct FindPage {
    std::vector<Change> changes{};
    FindCursor cursor{};     ///< Goes on after this page.
    bool caught_up = false;  ///< All that was committed before the call has been looked at.
    std::vector<Loss> losses{};
};

/// Holds while no entry that matches `patterns` has come after `seen`. Each pattern needs a tag.
struct AppendCondition {
    Patterns patterns{};
    FindCursor seen{};         ///< By default nothing was seen, so no entry may match at all.
    bool accept_loss = false;  ///< Take entries that retention removed for no match, instead of failing with `trimmed`.
};

/// How to read for a decision.
struct DecideOptions {
    bool accept_loss =
        false;               ///< Decide without the entries that retention removed, instead of failing with `trimmed`.
    int attempts_max = 100;  ///< For `decide`.
};

/// All the entries that match, and the condition that no other has come since.
struct Matches {
    std::vector<Change> changes{};
    AppendCondition condition{};
};

/// A prefix whose tags are indexed.
struct IndexedTags {
    std::string prefix{};
    bool ready = false;  ///< Until what was there before is indexed too, a search for such a tag is refused.

    bool operator==(const IndexedTags&) const = default;
};

}  // namespace weir
