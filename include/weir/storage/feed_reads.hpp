#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/entry.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/page_gauge.hpp>

namespace weir::detail {

/// Where a namespace's feed ends. The newest version's rows are never removed, so no number is reused.
struct FeedState {
    std::string site{};        ///< This database's id, as the text of a UUID.
    std::int64_t version = 0;  ///< The newest numbered version.
    std::int64_t stamp = 0;    ///< Its random stamp.
    std::int64_t trims = 0;    ///< The count of announced removals.
    bool drained = true;       ///< No commit was left without a number, as far as this session can number.
};

/// Gives at most `limit` pending commits their versions, where the session may write, and says where the feed ends.
struct NumberFeed {
    using Result = FeedState;
    static constexpr std::string_view name = "number_feed";

    std::string_view ns{};
    std::size_t limit = 0;
};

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

    std::span<const EntryRange> ranges{};
    PageGauge page{};
    bool with_vectors = false;
    std::optional<std::size_t> bytes_at_most{};  ///< Of all the entries, if known: a backend then need not count them.
};

/// Sleeps until another connection may have committed in the namespace since `seen`, or the call is over, and gives
/// the value for the next `seen`. Without `seen` it only starts to watch. It is a hint: it may wake for nothing or
/// miss a commit, and it throws nothing for a lost connection.
struct AwaitCommit {
    using Result = std::uint64_t;
    static constexpr std::string_view name = "await_commit";

    std::string_view ns{};
    std::optional<std::uint64_t> seen{};
};

}  // namespace weir::detail
