#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/feed/detail/feed.hpp>
#include <weir/tags/detail/patterns.hpp>
#include <weir/tags/detail/pointers.hpp>
#include <weir/tags/detail/prefixes.hpp>

namespace weir::detail {

/// The next pointers of one tag: of its earlier head until that is used up, and then of the one that writers add to.
struct TagLane {
    const std::string* tag = nullptr;
    TagPlace place{};
    bool is_earlier = false;
    Head head{};
    std::vector<Pointed> pointers{};
    std::size_t taken = 0;
    bool has_more = false;  ///< Than `pointers`.

    [[nodiscard]] std::int64_t& seq() { return is_earlier ? place.earlier_seq : place.seq; }
};

/// One page of a search in which each pattern has a tag. It merges the tags' pointers by their places in the feed.
template <class Backend>
class TagSearch {
public:
    TagSearch(const Port<Backend>& port, const CheckedPatterns& patterns, const FindOptions& options, const Call& call)
        : port_{port}, patterns_{patterns}, options_{options}, call_{call} {}

    /// `from` is bound to the history of `state`. None if an entry was removed under its feet: read again.
    std::optional<FindPage> read(const TagIndexState& index, const FeedState& state, const FindPosition& from) && {
        state_ = state;
        horizon_ = std::max(from.feed.horizon, index.forgiven);
        const PageGauge page = port_.page(options_.limit, options_.max_bytes);
        const Tags& tags = patterns_.first_tags();
        require(from.tags.empty() || from.tags.size() == tags.size(), "the cursor is of another search");
        for (std::size_t at = 0; at < tags.size(); ++at) {
            lanes_.push_back({&tags[at], from.tags.empty() ? TagPlace{} : from.tags[at]});
            load(lanes_.back(), index.require_ready(tags[at]),
                 std::max<std::size_t>(page.limit.entries / tags.size(), 1));
        }
        std::vector<Pointed*> pointers;
        for (TagLane& lane : lanes_) {
            for (Pointed& pointer : lane.pointers) pointers.push_back(&pointer);
        }
        const auto streams = follow_pointers(port_, pointers, state.trims, call_);
        for (TagLane& lane : lanes_) drop_later(lane);
        const bool took_all = merge(page.limit.entries);
        const std::size_t served = serve(page);
        if (served == 0 && !picks_.empty()) return std::nullopt;

        FindPosition end{newest_position(state), patterns_.check()};
        end.feed.horizon = horizon_;
        for (const TagLane& lane : lanes_) end.tags.push_back(lane.place);
        page_.cursor = FindCursor{std::move(end)};
        page_.caught_up = took_all && served == picks_.size();
        return std::move(page_);
    }

private:
    struct Pick {
        TagLane* lane = nullptr;
        const Pointed* pointer = nullptr;
        bool is_wanted = false;
    };

    [[nodiscard]] TagPlace first_place(const std::string& tag, const Filling& filling) const {
        TagPlace place{filling.generation, TagPlace::earlier_done};
        const Position& after = CursorGate::position(options_.after);
        const Address address = tag_address(filling.generation, tag);
        std::tie(place.head_id, place.seq) = last_pointer_through(port_, address, after, call_);
        if (place.seq == 0 && filling.has_pointers)
            place.earlier_seq = last_pointer_through(port_, earlier_tag_address(address), after, call_).second;
        return place;
    }

    void load(TagLane& lane, const Filling& filling, std::size_t limit) {
        TagPlace& place = lane.place;
        if (place.generation == 0) place = first_place(*lane.tag, filling);
        if (place.generation != filling.generation)
            throw Error{Errc::history_changed, "the tag was indexed anew since the cursor was made: search again"};
        const Address address = tag_address(place.generation, *lane.tag);
        const PageGauge page = step_page(port_, static_cast<std::int64_t>(limit));
        const auto read_after = [&](Address at, std::int64_t seq) {
            auto found = port_.read({.address = std::move(at), .from_seq = seq + 1, .page = page}, call_);
            lane.head = found.head.value_or(Head{});
            return std::move(found.entries);
        };
        std::vector<StoredEntry> entries;
        if (place.earlier_seq != TagPlace::earlier_done) {
            entries = read_after(earlier_tag_address(address), place.earlier_seq);
            lane.is_earlier = lane.head.seq > place.earlier_seq;
            if (!lane.is_earlier) place.earlier_seq = TagPlace::earlier_done;
        }
        if (!lane.is_earlier) {
            entries = read_after(address, place.seq);
            // Housekeeping removes a head once all its entries are erased, and the next one starts at 1.
            if (std::exchange(place.head_id, lane.head.id) != lane.head.id && std::exchange(place.seq, 0) > 0)
                entries = read_after(address, 0);
            place.head_id = lane.head.id;
        }
        std::int64_t last = lane.seq();
        if (last < lane.head.floor - 1)
            lane.pointers.push_back({.number = last = lane.head.floor - 1, .is_blank = true});
        for (const StoredEntry& entry : entries) {
            if (entry.header.seq != ++last) throw missing_entry("a tag's index", last);
            lane.pointers.push_back(Pointed::of(entry));
        }
        if (entries.empty() && last < lane.head.seq) throw missing_entry("a tag's index", last + 1);
        lane.has_more = lane.is_earlier || last < lane.head.seq;
    }

    /// What was committed during the call waits for the next, or it could overtake an entry of a tag that was read
    /// before. A lent transaction cannot give versions, and must see its own writes.
    void drop_later(TagLane& lane) const {
        const auto is_numbered = [&](const Pointed& one) {
            return one.at.version > 0 && one.at.version <= state_.version;
        };
        const auto is_later = [&](const Pointed& one) { return one.stream != nullptr && !is_numbered(one); };
        const auto later = std::find_if(lane.pointers.begin(), lane.pointers.end(), is_later);
        if (std::any_of(later, lane.pointers.end(), is_numbered))
            throw Error{Errc::corrupt, "the feed has lost the mark of an indexed entry: index the prefix anew"};
        if (port_.lent) {
            for (auto one = later; one != lane.pointers.end(); ++one) one->at.version = 0;
        } else if (later != lane.pointers.end()) {
            lane.pointers.erase(later, lane.pointers.end());
            lane.has_more = false;
        }
    }

    [[nodiscard]] bool is_passed(const Pointed& one) const {
        return !one.is_blank &&
               (!is_in_time(options_, one.at.created_at) || one.lies_through(CursorGate::position(options_.after)));
    }

    /// Picks pointers in order for as long as every tag's next one is known. True if none is left.
    bool merge(std::size_t limit) {
        for (;;) {
            TagLane* first = nullptr;
            for (TagLane& lane : lanes_) {
                if (lane.taken == lane.pointers.size()) {
                    if (lane.has_more) return false;
                    continue;
                }
                const Pointed& next = lane.pointers[lane.taken];
                const Pointed* best = first == nullptr ? nullptr : &first->pointers[first->taken];
                const bool is_gone = next.stream == nullptr;
                if (best == nullptr || is_gone || (best->stream != nullptr && next.order() < best->order()))
                    first = &lane;
            }
            if (first == nullptr || picks_.size() == limit) return first == nullptr;
            const Pointed& next = first->pointers[first->taken++];
            picks_.push_back({first, &next, next.stream != nullptr && !is_passed(next)});
        }
    }

    /// Fetches the picked entries, and moves the lanes past those that it deals with. Says how many that is.
    std::size_t serve(const PageGauge& page) {
        std::vector<EntryRange> ranges;
        std::size_t bytes = 0;
        for (const Pick& pick : picks_) {
            if (!pick.is_wanted) continue;
            ranges.emplace_back(pick.pointer->range()).by_kind = !patterns_.kinds().empty();
            bytes += static_cast<std::size_t>(pick.pointer->stream->head.largest);
        }
        ReadRanges::Result fetched;
        if (!ranges.empty())
            fetched = port_.perform(ReadRanges{port_.ns, ranges, page, false, bytes, patterns_.kinds()}, call_);
        std::size_t served = 0;
        for (std::size_t next = 0; served < picks_.size(); ++served) {
            const auto& [lane, pointer, is_wanted] = picks_[served];
            if (is_wanted) {
                if (next == fetched.entries.size() || fetched.entries[next].range != next) break;
                offer(*lane, *pointer, std::move(fetched.entries[next++].entry));
            } else if (!passes_loss(*lane, *pointer)) {
                break;
            }
            lane->seq() = pointer->number;
        }
        return served;
    }

    /// An entry with several of the tags is met once for each, and served for the first pattern that it matches.
    void offer(const TagLane& lane, const Pointed& pointer, StoredEntry entry) {
        const TagPointer& at = pointer.at;
        const Position after{site_of(state_), at.version, at.stamp, false, at.run, at.seq, horizon_};
        Change change = to_change({.version = at.version, .address = pointer.stream->address}, std::move(entry),
                                  at.version > 0 ? after : Position{});
        change.ends_version = false;
        const Pattern* match = patterns_.first_match(change);
        if (match != nullptr && match->tags.front() == *lane.tag) page_.changes.push_back(std::move(change));
    }

    /// What came before a loss is served first; the next call starts at the loss and throws.
    bool passes_loss(const TagLane& lane, const Pointed& pointer) {
        if ((pointer.is_blank ? lane.head.trim : pointer.lost_at) <= horizon_ || is_passed(pointer)) return true;
        if (options_.accept_loss) note_loss(page_.losses, {.stream = *lane.tag, .forgotten = true});
        if (options_.accept_loss || !page_.changes.empty()) return options_.accept_loss;
        throw Error{Errc::trimmed,
                    "retention has removed entries with a tag of the search: keep them, or accept the loss",
                    {{"tag", *lane.tag}}};
    }

    const Port<Backend>& port_;
    const CheckedPatterns& patterns_;
    const FindOptions& options_;
    const Call& call_;
    FeedState state_;
    std::int64_t horizon_ = 0;
    std::vector<TagLane> lanes_;
    std::vector<Pick> picks_;
    FindPage page_;
};

}  // namespace weir::detail
