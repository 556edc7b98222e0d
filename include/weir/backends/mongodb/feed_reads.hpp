#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/entries.hpp>
#include <weir/storage/housekeeping.hpp>

namespace weir::detail::mongodb {

/// Rows of the feed by their keys. A row whose head is gone keeps its id.
inline std::vector<FeedRun> find_runs(Link& link, std::string_view ns, Bson keys, std::size_t limit,
                                      bool backwards = false) {
    std::vector<FeedRun> runs;
    std::vector<std::int64_t> ids;
    if (limit == 0) return runs;
    link.find({ns, std::move(keys), "_id_", by_key(backwards), limit}, [&](View row) {
        ids.push_back(runs.emplace_back(run_in(row)).head.id);
        return true;
    });
    const std::map<std::int64_t, ListedHead> heads = heads_with(link, ns, std::move(ids));
    for (FeedRun& run : runs) {
        const auto found = heads.find(run.head.id);
        // Housekeeping gives such a row to what stands for its head, which may have happened since it was read.
        expect_whole(link, found != heads.end() || run.head.id == mark_head_id);
        if (found == heads.end()) continue;
        run.has_head = true;
        run.address = found->second.address;
        run.head = found->second.head;
    }
    return runs;
}

inline Bson keys_of_runs(std::string_view ns, std::int64_t version, std::int64_t run, std::int64_t until) {
    return keys_between(key_of(Sort::feed, ns, version, run), key_of(Sort::feed, ns, until, highest));
}

inline ReadRuns::Result execute(Link& link, const ReadRuns& read) {
    if (read.version > read.until) return {};
    return untorn(link, [&] {
        return find_runs(link, read.ns, keys_of_runs(read.ns, read.version, read.run, read.until), read.limit);
    });
}

/// Fills a page of ranges, as many places at a time as it could still take.
class RangeReader {
public:
    RangeReader(Link& link, const ReadRanges& read) : link_{link}, read_{read}, page_{read.page} {}

    ReadRanges::Result read() && {
        for (std::size_t at = 0; at < read_.ranges.size(); ++at) {
            const EntryRange& wanted = read_.ranges[at];
            for (std::int64_t done = wanted.range.first - 1; done < wanted.range.last; ++done) {
                if (places_.size() == page_.limit.entries - page_.fill.entries) fetch();
                result_.full = result_.full || page_.is_full();
                if (result_.full) return std::move(result_);
                places_.emplace_back(wanted.head_id, done + 1);
                ranges_.push_back(at);
            }
        }
        fetch();
        return std::move(result_);
    }

private:
    using Entries = std::vector<std::optional<FoundEntry>>;

    void fetch() {
        const bool fits = read_.kinds.empty() && read_.bytes_at_most.value_or(SIZE_MAX) / 2 <= page_.limit.bytes;
        Entries entries =
            fits ? entries_at(link_, read_.ns, places_, fetch_record(read_.with_vectors)) : fetch_by_size();
        for (std::size_t at = 0; at < entries.size(); ++at) {
            std::optional<FoundEntry>& found = entries[at];
            if (!found) continue;
            if (!page_.take(found->entry.content.size())) {
                result_.full = true;
                break;
            }
            result_.entries.push_back({ranges_[at], std::move(found->entry)});
        }
        places_.clear();
        ranges_.clear();
    }

    /// First without their bytes, to learn which are wanted and fit.
    Entries fetch_by_size() {
        Entries entries = entries_at(link_, read_.ns, places_, Fetch::none);
        PageGauge trial = page_;
        std::vector<Place> wanted;
        std::vector<std::size_t> wanted_at;
        for (std::size_t at = 0; at < entries.size(); ++at) {
            const std::optional<FoundEntry>& found = entries[at];
            if (!found) continue;
            const bool is_wanted =
                !read_.ranges[ranges_[at]].by_kind ||
                std::find(read_.kinds.begin(), read_.kinds.end(), found->entry.content.kind) != read_.kinds.end();
            if (!trial.take(is_wanted ? found->bytes(read_.with_vectors) : 0)) {
                result_.full = true;
                entries.resize(at);
            } else if (is_wanted) {
                wanted.push_back(places_[at]);
                wanted_at.push_back(at);
            }
        }
        Entries whole = entries_at(link_, read_.ns, wanted, fetch_record(read_.with_vectors));
        for (std::size_t at = 0; at < whole.size(); ++at) entries[wanted_at[at]] = std::move(whole[at]);
        return entries;
    }

    Link& link_;
    const ReadRanges& read_;
    PageGauge page_;
    std::vector<Place> places_;
    std::vector<std::size_t> ranges_;  // of each place
    ReadRanges::Result result_;
};

inline ReadRanges::Result execute(Link& link, const ReadRanges& read) {
    return untorn(link, [&] { return RangeReader{link, read}.read(); });
}

/// Calls `visit(range, number, entry)` for each entry of each range, in the order of their keys, with only these
/// fields.
template <class Visit>
void visit_ranges(Link& link, std::string_view ns, std::span<const EntryRange> ranges, Bson fields, Visit visit) {
    if (ranges.empty()) return;
    std::multimap<std::int64_t, std::size_t> of_head;
    for (std::size_t at = 0; at < ranges.size(); ++at) of_head.emplace(ranges[at].head_id, at);
    link.find({ns, keys_of_ranges(ns, ranges), "_id_", by_key(), 0, std::move(fields)}, [&](View entry) {
        const std::int64_t seq = number_in(entry["_id"].text(), 1);
        for (auto [at, end] = of_head.equal_range(number_in(entry["_id"].text(), 0)); at != end; ++at) {
            const SeqRange range = ranges[at->second].range;
            if (seq >= range.first && seq <= range.last) visit(at->second, seq, entry);
        }
        return true;
    });
}

inline ReadPlaces::Result execute(Link& link, const ReadPlaces& read) {
    ReadPlaces::Result result;
    Array marks;
    for (const std::int64_t mark : read.marks) marks.add(mark);
    if (!read.marks.empty()) {
        link.find({read.ns, {{"ns", read.ns}, {"mark", Bson{{"$in", marks}}}}, marks_index}, [&](View row) {
            const FeedRun mark = run_in(row);
            result.marks[mark.range.last] = {mark.version, mark.run, mark.stamp};
            return true;
        });
    }
    result.heads = heads_with(link, read.ns, read.head_ids);
    return result;
}

inline ReadReceipts::Result execute(Link& link, const ReadReceipts& read) {
    std::map<std::pair<std::size_t, std::int64_t>, Uuid> last_entries;  // by range and receipt
    std::vector<std::int64_t> ids;
    visit_ranges(link, read.ns, read.ranges, {{"receipt", 1}, {"uuid", 1}},
                 [&](std::size_t range, std::int64_t, View entry) {
                     if (entry["receipt"])
                         last_entries[{range, ids.emplace_back(entry["receipt"].integer())}] =
                             uuid_from_bytes(entry["uuid"].text());
                 });
    const std::map<std::int64_t, ListedHead> receipts = heads_with(link, read.ns, std::move(ids));
    ReadReceipts::Result result;
    for (const auto& [link_to, entry_id] : last_entries) {
        const auto found = receipts.find(link_to.second);
        if (found == receipts.end() || found->second.address.space != Space::receipt) continue;
        result.push_back({entry_id, found->second});
        if (!read.with_states) result.back().receipt.head.state.clear();
    }
    return result;
}

}  // namespace weir::detail::mongodb
