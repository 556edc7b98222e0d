#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include <weir/core/time.hpp>
#include <weir/feed/holder.hpp>

namespace weir {

/// What to keep of each stream whose name starts with `prefix`. An entry goes once it is past any of the limits and
/// no hold keeps it. A stream follows the policy with the longest prefix, so one without limits exempts its streams.
struct RetentionPolicy {
    std::string prefix{};
    std::optional<Duration> max_age{};
    std::optional<std::int64_t> max_entries{};  ///< 0 keeps only what a hold keeps.
    std::optional<std::int64_t> max_bytes{};
    /// Forgets the name of a stream that is empty and has had no write for at least this long. A name that is used
    /// again starts at 1, so set it only where names are used once. It needs `max_age`, or `max_entries` of 0.
    std::optional<Duration> forget_after{};

    bool operator==(const RetentionPolicy&) const = default;
};

/// Bounds the bytes of a namespace's entries, revisions and change records. Either or both may be set.
struct ByteCap {
    std::optional<std::int64_t> refuse_above{};       ///< A write that would pass it fails with `quota_exceeded`.
    std::optional<std::int64_t> drop_oldest_above{};  ///< `maintain` removes the oldest entries that no hold keeps.

    bool operator==(const ByteCap&) const = default;
};

/// How long the past of documents, items and annotations stays in the feed. None means for ever.
struct HistoryPolicy {
    /// A revision goes once its successor is this old, and a deleted table's items once the deletion is.
    std::optional<Duration> superseded = std::chrono::days{7};
    /// A deleted or erased key is forgotten this long after its last write.
    std::optional<Duration> delete_markers = std::chrono::days{30};
    /// A notice of an erasure or a handover goes once it is this old, and no sooner than a delete marker would.
    std::optional<Duration> notices = std::chrono::days{30};
    /// A cursor can be proved for at least this long after its version was written, at 8 bytes a swept version. An
    /// older one fails with `history_changed`, unless it has a hold or is within the newest 100,000 versions.
    std::optional<Duration> cursors = std::chrono::days{30};

    bool operator==(const HistoryPolicy&) const = default;
};

/// A reader for whose sake retention keeps data.
struct Hold {
    Holder holder = Holder::replica;
    std::string name{};
    std::optional<Duration> time_limit{};  ///< What is older than this is not held.
    std::int64_t version = 0;              ///< It has read everything up to this version. 0 for a table's reader.
    std::int64_t behind = 0;               ///< The versions, or a table's change records, that it has yet to read.
    std::optional<Timestamp> acknowledged_at{};  ///< When a replica last moved on, or was registered.
    std::optional<Timestamp> contacted_at{};     ///< When it last acknowledged, even the same version. To the minute.
};

/// How much one call of `maintain` may do. It stops after the first step that passes either bound.
struct Budget {
    std::int64_t rows = 10'000;  ///< Rows examined or removed.
    Duration time = std::chrono::seconds{1};
};

/// What one call of `maintain` did.
struct Maintenance {
    bool more = false;                 ///< Work remains: call again soon.
    std::int64_t entries_removed = 0;  ///< By policies, the cap, the history and the retention of change streams.
    std::int64_t names_forgotten = 0;
    std::int64_t expired = 0;  ///< Receipts, staged chunks, leases, and items past their time to live.
    std::int64_t feed_rows_removed = 0;
    std::int64_t erasure_steps = 0;  ///< Transactions spent on erasures that were left unfinished.
    std::set<std::string>
        held_by{};  ///< The holds that kept something which was due, as "replica NAME" or "group NAME".
    /// Work comes faster than these calls do it: call more often, or with a larger budget.
    bool falling_behind = false;
    std::int64_t landed = 0;  ///< Scheduled entries that were due.
};

/// How to erase.
struct EraseOptions {
    /// Also removes the stream's name or the document's key, and keeps it out of the notice. Its numbers start again.
    bool forget_name = false;
};

/// The outcome of an erasure.
struct Erased {
    bool found = false;     ///< The target was here. The notice is written either way, for the sake of replicas.
    bool finished = false;  ///< False only in a lent transaction, after whose commit `maintain` does the rest.
};

/// A stream after `truncate`.
struct Truncation {
    std::int64_t removed = 0;
    std::int64_t floor_seq = 1;
    std::int64_t head_seq = 0;

    bool operator==(const Truncation&) const = default;
};

}  // namespace weir
