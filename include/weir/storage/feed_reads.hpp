#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/entry.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/page_gauge.hpp>
#include <weir/storage/reads.hpp>

namespace weir::detail {

/// Where a namespace's feed ends. The newest version's rows are never removed, so no number is reused.
struct FeedState {
    std::string site{};        ///< This database's id, as the text of a UUID.
    std::int64_t version = 0;  ///< The newest numbered version.
    std::int64_t stamp = 0;    ///< Its random stamp.
    std::int64_t trims = 0;    ///< The count of announced removals.
    bool drained = true;       ///< No commit was left without a number, as far as this session can number.
    std::int64_t backlog = 0;  ///< Grows with the commits that were left without one. 0 if none is known of.
};

/// Gives pending commits their versions, where the session may write, until about `limit` rows of the feed are written,
/// and says where the feed ends. A limit of 0 only reads.
struct NumberFeed {
    using Result = FeedState;
    static constexpr std::string_view name = "number_feed";

    std::string_view ns{};
    std::size_t limit = 0;
    bool briefly = false;  ///< Stops at a commit that is too large for one pass.
    bool proved =
        false;  ///< With a limit of 0: a server that may have been deposed, or just elected, proves its answer.
};

/// A row of the feed with this for its head is a mark of the tag index. Its first number is the index's generation,
/// and its last is the mark, which is random.
inline constexpr std::int64_t mark_head_id = 0;
inline constexpr std::int64_t lowest_mark = std::int64_t{1} << 62U;

/// One row of the feed: consecutive entries of one head within one version, with that head as it is now.
struct FeedRun {
    std::int64_t version = 0;
    std::int64_t run = 0;  ///< Its place in the version, from 0. Housekeeping leaves gaps.
    std::int64_t stamp = 0;
    Origin origin{};
    SeqRange range{};
    bool has_head = false;
    Address address{};
    Head head{};

    [[nodiscard]] bool is_mark() const { return !has_head && range.last >= lowest_mark; }
};

/// The feed's rows from (`version`, `run`) on, up to and including version `until`.
struct ReadRuns {
    using Result = std::vector<FeedRun>;
    static constexpr std::string_view name = "read_runs";

    std::string_view ns{};
    std::int64_t version = 0;
    std::int64_t run = 0;
    std::int64_t until = 0;
    std::size_t limit = 0;
};

struct EntryRange {
    std::int64_t head_id = 0;  ///< From a read that was keyed by the caller's namespace, never from a cursor.
    SeqRange range{};
    bool by_kind = false;  ///< `ReadRanges::kinds` applies.
};

/// The entries of the ranges, in order, until the page is full. Those that are gone are left out.
struct ReadRanges {
    struct Found {
        std::size_t range = 0;  ///< An index into `ranges`.
        StoredEntry entry{};
    };
    struct Result {
        std::vector<Found> entries;
        bool full = false;  ///< An entry was left out for lack of room.
    };
    static constexpr std::string_view name = "read_ranges";

    std::string_view ns{};
    std::span<const EntryRange> ranges{};
    PageGauge page{};
    bool with_vectors = false;
    std::optional<std::size_t> bytes_at_most{};  ///< Of all the entries, if known: a backend then need not count them.
    std::span<const std::string> kinds{};  ///< Where it applies, an entry of another kind comes without its bytes.
};

/// Where marks stand in the feed, and then the heads with some ids. What is not found is left out.
struct ReadPlaces {
    struct Place {
        std::int64_t version = 0;
        std::int64_t run = 0;
        std::int64_t stamp = 0;
    };
    struct Result {
        std::map<std::int64_t, Place> marks;
        std::map<std::int64_t, ListedHead> heads;
    };
    static constexpr std::string_view name = "read_places";

    std::string_view ns{};
    std::vector<std::int64_t> marks{};
    std::vector<std::int64_t> head_ids{};
};

/// The receipts that are still stored of the calls that wrote these entries. The caller bounds the ranges.
struct ReadReceipts {
    struct Found {
        Uuid entry_id{};
        ListedHead
            receipt{};  ///< Without its state, unless that was asked for. Its key may have been used again since.
    };
    using Result = std::vector<Found>;
    static constexpr std::string_view name = "read_receipts";

    std::string_view ns{};
    std::span<const EntryRange> ranges{};
    bool with_states = false;
};

}  // namespace weir::detail
