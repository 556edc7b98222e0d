#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/feed/detail/cursor_form.hpp>
#include <weir/feed/detail/steps.hpp>
#include <weir/storage/feed_reads.hpp>
#include <weir/storage/tag_index.hpp>

namespace weir::detail {

/// One entry of a tag, and what it leads to.
struct Pointed {
    std::int64_t number = 0;  ///< In its tag's head.
    bool is_blank = false;    ///< Housekeeping found its entry gone.
    std::int64_t head_id = 0;
    TagPointer at{};  ///< Once it is followed, `version` is 0 only if that is not known.

    const ListedHead* stream = nullptr;  ///< Set if the entry is kept, though it may be erased.
    std::int64_t lost_at = 0;            ///< If retention removed it: the count of removals by then.

    static Pointed of(const StoredEntry& entry) {
        const bool is_blank = entry.header.state == EntryState::erased;
        return {entry.header.seq, is_blank, entry.header.version,
                is_blank ? TagPointer{} : TagPointer::unpack(entry.content.payload)};
    }

    /// The feed's order. What has no version yet follows all that has, as it was written.
    [[nodiscard]] auto order() const {
        return at.version > 0 ? std::tuple{at.version, at.run, at.seq} : std::tuple{seq_max, at.turn, at.seq};
    }

    /// Whether it is known to lie at that position or before it.
    [[nodiscard]] bool lies_through(const Position& position) const {
        const auto end = position.complete ? std::tuple{position.version, seq_max, seq_max}
                                           : std::tuple{position.version, position.run, position.seq};
        return at.version > 0 && order() <= end;
    }

    [[nodiscard]] EntryRange range() const { return {head_id, {at.seq, at.seq}}; }
};

/// Finds the pointers' streams and places in the feed. They refer to the result.
template <class Backend>
[[nodiscard]] std::map<std::int64_t, ListedHead> follow_pointers(const Port<Backend>& port,
                                                                 std::span<Pointed* const> pointers, std::int64_t trims,
                                                                 const Call& call) {
    std::set<std::int64_t> marks;
    std::set<std::int64_t> head_ids;
    for (const Pointed* one : pointers) {
        if (one->is_blank) continue;
        if (one->at.mark != 0) marks.insert(one->at.mark);
        head_ids.insert(one->head_id);
    }
    if (head_ids.empty()) return {};
    // Marks are read first, so one that housekeeping has swept is of an entry that is seen to be gone.
    ReadPlaces::Result places =
        port.perform(ReadPlaces{port.ns, {marks.begin(), marks.end()}, {head_ids.begin(), head_ids.end()}}, call);
    std::map<std::int64_t, bool> erased;
    for (Pointed* one : pointers) {
        if (one->is_blank) continue;
        if (const auto mark = places.marks.find(one->at.mark); mark != places.marks.end()) {
            one->at.version = mark->second.version;
            one->at.stamp = mark->second.stamp;
            one->at.run += mark->second.run;
        }
        const auto stream = places.heads.find(one->head_id);
        const bool has_head = stream != places.heads.end();
        if (has_head && one->at.seq >= stream->second.head.floor) {
            one->stream = &stream->second;
            continue;
        }
        const auto [known, is_new] = erased.try_emplace(one->head_id);
        if (is_new) known->second = port.head(erased_stream_address(one->head_id), call).has_value();
        if (!known->second) one->lost_at = std::max<std::int64_t>(has_head ? stream->second.head.trim : trims, 1);
    }
    return std::move(places.heads);
}

/// A page of a tag's pointers after `seq`.
template <class Backend>
std::vector<Pointed> pointers_after(const Port<Backend>& port, const Address& tag, std::int64_t seq, std::int64_t rows,
                                    const Call& call) {
    std::vector<Pointed> pointers;
    for (const StoredEntry& entry :
         port.read({.address = tag, .from_seq = seq + 1, .page = step_page(port, rows)}, call).entries)
        pointers.push_back(Pointed::of(entry));
    return pointers;
}

inline std::vector<Pointed*> addresses_of(std::vector<Pointed>& pointers) {
    std::vector<Pointed*> all;
    all.reserve(pointers.size());
    for (Pointed& one : pointers) all.push_back(&one);
    return all;
}

/// The id of a tag's head, and the number of a pointer that lies at `position` or before it: the last such, unless
/// many around it are of removed entries. A binary search.
template <class Backend>
std::pair<std::int64_t, std::int64_t> last_pointer_through(const Port<Backend>& port, const Address& tag,
                                                           const Position& position, const Call& call) {
    constexpr std::int64_t probe_rows = 16;
    const Head head = position.version > 0 ? port.head(tag, call).value_or(Head{}) : Head{};
    std::int64_t found = 0;
    for (SeqRange open{head.floor, head.seq}; open.first <= open.last;) {
        const std::int64_t probe = open.first + ((open.last - open.first) / 2);
        std::vector<Pointed> pointers = pointers_after(port, tag, probe - 1, probe_rows, call);
        const auto streams = follow_pointers(port, addresses_of(pointers), 0, call);
        const auto last = std::find_if(pointers.rbegin(), pointers.rend(),
                                       [&](const Pointed& one) { return one.lies_through(position); });
        if (last == pointers.rend()) {
            open.last = probe - 1;
        } else {
            open.first = (found = last->number) + 1;
        }
    }
    return {head.id, found};
}

/// Takes `stream` from each pointer whose entry is erased.
template <class Backend>
void pass_over_erased(const Port<Backend>& port, std::vector<Pointed*> pointers, const Call& call) {
    std::erase_if(pointers, [](const Pointed* one) { return one->stream == nullptr; });
    if (pointers.empty()) return;
    std::vector<EntryRange> ranges;
    ranges.reserve(pointers.size());
    for (const Pointed* one : pointers) ranges.emplace_back(one->range()).by_kind = true;
    const std::vector<std::string> no_kind{""};
    const ReadRanges states{
        .ns = port.ns, .ranges = ranges, .page = step_page(port, std::ssize(ranges)), .kinds = no_kind};
    for (const auto& [range, entry] : port.perform(states, call).entries) {
        if (entry.header.state == EntryState::erased) pointers[range]->stream = nullptr;
    }
}

}  // namespace weir::detail
