#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <utility>

#include <weir/core/detail/checks.hpp>
#include <weir/feed/detail/cursor.hpp>
#include <weir/storage/feed_reads.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

/// Orders the positions of one history.
inline auto feed_order(const Position& at) { return std::tuple{at.version, at.complete, at.run, at.seq}; }

/// The last number of `run` that a reader at `at` has passed; one before its first if there is none.
inline std::int64_t passed_in(const FeedRun& run, const Position& at) {
    if (at.version > run.version || (at.version == run.version && (at.complete || at.run > run.run))) {
        return run.range.last;
    }
    const bool is_inside = at.version == run.version && at.run == run.run;
    return std::clamp(is_inside ? at.seq : 0, run.range.first - 1, run.range.last);
}

/// How far one partition has read a change stream. A shard is known by its ordinal, and ordinals have no gaps, so
/// a shard that came and went unread is noticed.
struct ShardProgress {
    static constexpr std::int64_t finished = seq_max;

    std::int64_t unseen = 0;                         ///< This partition's first shard that is not accounted for.
    std::map<std::int64_t, std::int64_t> reading{};  ///< The last number read, of each earlier one that is unfinished.
    bool sealed = false;                             ///< The stream is disabled, and all its shards are accounted for.

    bool operator==(const ShardProgress&) const = default;

    [[nodiscard]] std::int64_t after(std::int64_t ordinal) const {
        if (ordinal >= unseen) return 0;
        const auto found = reading.find(ordinal);
        return found == reading.end() ? finished : found->second;
    }

    void advance(std::int64_t ordinal, std::int64_t seq, std::size_t partitions) {
        for (; unseen <= ordinal; unseen += static_cast<std::int64_t>(partitions)) reading.emplace(unseen, 0);
        const auto found = reading.find(ordinal);
        if (found == reading.end()) return;
        found->second = std::max(found->second, seq);
        if (seq == finished) reading.erase(found);
    }
};

/// Where a partition goes on. A group uses one of the two members.
struct Checkpoint {
    Position feed{};
    ShardProgress shards{};

    bool operator==(const Checkpoint&) const = default;

    void advance(const Position& to) {
        if (feed_order(to) > feed_order(feed)) feed = to;
    }

    /// Moves on to wherever `other` is ahead.
    void merge(const Checkpoint& other) {
        advance(other.feed);
        ShardProgress merged{.unseen = std::max(shards.unseen, other.shards.unseen)};
        for (const auto& reading : {shards.reading, other.shards.reading}) {
            for (const auto& [ordinal, unused] : reading) {
                const std::int64_t after = std::max(shards.after(ordinal), other.shards.after(ordinal));
                if (after != ShardProgress::finished) merged.reading[ordinal] = after;
            }
        }
        shards = std::move(merged);
    }

    static constexpr auto form = stored::fields(
        &Checkpoint::feed,
        stored::member(&Checkpoint::shards,
                       stored::fields(&ShardProgress::unseen, &ShardProgress::sealed,
                                      stored::member(&ShardProgress::reading, stored::counted(stored::plain)))));
};

}  // namespace weir::detail
