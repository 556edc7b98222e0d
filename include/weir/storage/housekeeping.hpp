#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <weir/storage/feed_reads.hpp>
#include <weir/storage/reads.hpp>

namespace weir::detail {

/// A row of the feed, with the time and state of its last entry.
struct AgedRun : FeedRun {
    std::optional<Timestamp> written_at{};  ///< None when that entry is gone.
    EntryState last_state = EntryState::live;
};

/// The feed's rows from (`version`, `run`) on: forwards up to and including version `until`, or backwards.
struct ReadAgedRuns {
    using Result = std::vector<AgedRun>;
    static constexpr std::string_view name = "read_aged_runs";

    std::string_view ns{};
    std::int64_t version = 0;
    std::int64_t run = 0;
    std::int64_t until = 0;
    std::size_t limit = 0;
    bool backwards = false;
};

/// The sizes of the entries in each range, in order, without their bytes. The caller bounds the ranges.
struct ReadSizes {
    struct Size {
        std::int64_t seq = 0;
        std::int64_t bytes = 0;
    };
    using Result = std::vector<std::vector<Size>>;
    static constexpr std::string_view name = "read_sizes";

    std::string_view ns{};
    std::span<const EntryRange> ranges{};
};

/// The heads that expired by `now`, earliest first, without their states.
struct ListExpired {
    using Result = std::vector<ListedHead>;
    static constexpr std::string_view name = "list_expired";

    std::string_view ns{};
    Timestamp now{};
    std::size_t limit = 0;
};

/// Changes rows of the feed whose entries are gone, in one transaction.
struct RewriteFeed {
    enum class Action : std::uint8_t {
        remove,
        widen,   ///< Makes it start at number 1, so that it stands for the head's earlier rows too.
        forget,  ///< Points it at `forgotten`.
    };
    struct Edit {
        std::int64_t version = 0;
        std::int64_t run = 0;
        Action action = Action::remove;
    };
    struct Result {};
    static constexpr std::string_view name = "rewrite_feed";

    std::string_view ns{};
    std::vector<Edit> edits{};
    Address forgotten{};
    Duration lock_wait{};
};

/// Gives up to `pages` free pages back to the file system, where the store does that. True while more remain.
struct ReclaimSpace {
    using Result = bool;
    static constexpr std::string_view name = "reclaim_space";

    std::size_t pages = 0;
};

}  // namespace weir::detail
