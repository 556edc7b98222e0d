#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/ledger/detail/losses.hpp>
#include <weir/ledger/detail/port_calls.hpp>
#include <weir/ledger/detail/stored_page.hpp>
#include <weir/ledger/options.hpp>

namespace weir::detail {

inline Address checked_stream(std::string_view stream) {
    validate_name(stream, "stream name");
    return stream_address(stream);
}

inline Error missing_entry(std::string_view stream, std::int64_t seq) {
    return Error{Errc::corrupt,
                 fmt::format("entry {} of '{}' is missing, and no removal accounts for it", seq, stream),
                 {{"stream", std::string{stream}}, {"seq", std::to_string(seq)}}};
}

/// The first number from `seq` on that is neither below the floor nor in a hole.
inline std::int64_t first_kept(const Head& head, const std::vector<SeqRange>& holes, std::int64_t seq) {
    seq = std::max(seq, head.floor);
    for (const SeqRange& hole : holes) {
        if (hole.first <= seq && seq <= hole.last) seq = std::min(hole.last, seq_max - 1) + 1;
    }
    return seq;
}

/// The last number up to `seq` that is in no hole.
inline std::int64_t last_kept(const std::vector<SeqRange>& holes, std::int64_t seq) {
    for (auto hole = holes.rbegin(); hole != holes.rend(); ++hole) {
        if (hole->first <= seq && seq <= hole->last) seq = hole->first - 1;
    }
    return seq;
}

/// Keeps the entries that follow one another from `first`. A page never reaches across a gap.
inline void keep_dense(std::vector<StoredEntry>& entries, std::int64_t first, std::int64_t step,
                       std::string_view stream) {
    std::size_t count = 0;
    while (count < entries.size() && entries[count].header.seq - first == step * static_cast<std::int64_t>(count))
        ++count;
    if (count == 0) throw missing_entry(stream, first);
    entries.resize(count);
}

template <class Backend>
StoredPage read_stream(const Port<Backend>& port, std::string_view stream, const ReadOptions& options) {
    const std::int64_t after = options.after.value_or(0);
    require(after >= 0, "after must not be negative");
    auto found = port.perform(ReadEntries{.ns = port.ns,
                                          .address = checked_stream(stream),
                                          .from_seq = std::min(after, seq_max - 1) + 1,
                                          .page = port.page(options.limit, options.max_bytes)});
    const Head head = std::move(found.head).value_or(Head{});
    StoredPage page{.head_seq = head.seq, .floor_seq = head.floor};
    if (after >= head.seq) return page;
    const std::int64_t first = first_kept(head, holes_of(Space::stream, head), after + 1);
    if (options.after && first > after + 1) {
        page.loss = Loss{std::string{stream}, after + 1, first - 1};
        if (!options.accept_loss) throw trimmed_error(*page.loss);
    }
    if (first > head.seq) return page;
    keep_dense(found.entries, first, 1, stream);
    page.next_after = port.core->rules.next_after(found.entries.back().header.seq, head.seq);
    page.entries = std::move(found.entries);
    return page;
}

template <class Backend>
StoredPage read_stream_backwards(const Port<Backend>& port, std::string_view stream,
                                 const ReadBackwardsOptions& options) {
    require(options.before.value_or(1) >= 1, "before must be at least 1");
    const std::int64_t from = options.before ? *options.before - 1 : seq_max;
    auto found = port.perform(ReadEntries{.ns = port.ns,
                                          .address = checked_stream(stream),
                                          .from_seq = from,
                                          .backwards = true,
                                          .page = port.page(options.limit, options.max_bytes)});
    const Head head = std::move(found.head).value_or(Head{});
    StoredPage page{.head_seq = head.seq, .floor_seq = head.floor};
    const std::vector<SeqRange> holes = holes_of(Space::stream, head);
    const std::int64_t wanted = std::min(from, head.seq);
    const std::int64_t first = last_kept(holes, wanted);
    if (first < head.floor) return page;
    if (first < wanted) page.loss = Loss{std::string{stream}, first + 1, wanted};
    keep_dense(found.entries, first, -1, stream);
    const std::int64_t last = found.entries.back().header.seq;
    if (last_kept(holes, last - 1) >= head.floor) page.next_before = last;
    page.entries = std::move(found.entries);
    return page;
}

/// The first number in `range` whose entry was created at `time` or later; one past the range if there is none.
/// It is a binary search, and looks at the oldest entry first.
template <class Backend>
std::int64_t first_seq_since(const Port<Backend>& port, const Address& address, SeqRange range, Timestamp time,
                             const Call& call) {
    for (std::int64_t probe = range.first; range.first <= range.last;) {
        const auto found = port.read({.address = address, .from_seq = probe, .page = port.page(1)}, call);
        if (!found.head) break;
        const std::int64_t kept = first_kept(*found.head, holes_of(address.space, *found.head), probe);
        if (kept <= found.head->seq && found.entries.empty()) throw missing_entry(address.name, kept);
        // A replica's hole goes with the entry after it, so that a read from there is told of the loss.
        if (probe < found.head->floor || (!found.entries.empty() && found.entries.front().header.created_at < time)) {
            range.first = probe + 1;
        } else {
            range.last = probe - 1;
        }
        probe = range.first + ((range.last - range.first) / 2);
    }
    return range.first;
}

template <class Backend>
StreamStat stat_stream(const Port<Backend>& port, std::string_view stream, const StatOptions& options) {
    if (options.recount) {
        const auto counted = port.perform(CountEntries{port.ns, checked_stream(stream)});
        const Head head = counted.head.value_or(Head{});
        return {head.seq, counted.count, head.floor, head.bytes};
    }
    const Head head = port.head(checked_stream(stream), port.call()).value_or(Head{});
    std::int64_t count = head.seq - (head.floor - 1);
    for (const SeqRange& hole : holes_of(Space::stream, head)) count -= hole.last - hole.first + 1;
    return {head.seq, count, head.floor, head.bytes};
}

/// One page of the names of one kind.
template <class Backend>
ListHeads::Result list_names(const Port<Backend>& port, Space space, std::string_view kind,
                             const ListOptions& options) {
    validate_name(options.prefix, "prefix");
    ListHeads list{.ns = port.ns,
                   .space = space,
                   .kind = std::string{kind},
                   .prefix = options.prefix,
                   .page = port.page(options.limit),
                   .with_last = space != Space::stream};
    if (options.after) {
        validate_name(*options.after, "name to list after");
        list.after = Address{space, std::string{kind}, *options.after};
    }
    return port.perform(list);
}

template <class Backend>
StreamList list_streams(const Port<Backend>& port, const ListOptions& options) {
    ListHeads::Result found = list_names(port, Space::stream, "", options);
    StreamList list;
    if (found.more) list.next_after = found.heads.back().address.name;
    for (ListedHead& stream : found.heads)
        list.streams.push_back({std::move(stream.address.name), stream.head.seq, stream.head.floor});
    return list;
}

}  // namespace weir::detail
