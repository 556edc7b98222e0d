#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include <weir/consumers/detail/walks.hpp>
#include <weir/consumers/detail/work.hpp>

namespace weir::detail {

/// The partitions of the cohort that a run may belong to. A forgotten run has lost the name that would say.
inline std::pair<Cohort::const_iterator, Cohort::const_iterator> readers_of(const FeedRun& run, const Cohort& cohort,
                                                                            const StoredGroup& group) {
    if (run.address.space == Space::forgotten) return {cohort.begin(), cohort.end()};
    return cohort.equal_range(partition_of(owner_name(run.address), group.partitions));
}

inline void add_feed_item(WorkPage& page, ScanItem& found, const FeedFilter& filter, std::size_t partition,
                          const Position& at) {
    const FeedRun& run = *found.run;
    const std::int64_t passed = passed_in(run, at);
    WorkItem item{.partition = partition,
                  .key = {run.head.id, found.entry ? found.entry->header.seq : found.gone.last},
                  .after = found.after};
    if (item.key.seq <= passed) return;
    if (found.entry && passes(filter, run, *found.entry)) {
        item.address = run.address;
        page.add(std::move(item), Delivery{to_change(run, std::move(*found.entry), found.after)});
    } else if (found.announced) {
        Loss loss = found.loss();
        if (!loss.forgotten) loss.first_seq = std::max(loss.first_seq, passed + 1);
        page.add(std::move(item), std::move(loss));
    } else {
        page.items.push_back(std::move(item));
    }
}

/// One scan from `from` for the whole cohort, none of which is behind it. Only their payloads are fetched.
inline WorkPage read_feed_work(const AnyPort& port, const StoredGroup& group, const Cohort& cohort,
                               const Position& from, std::int64_t limit, std::int64_t until = seq_max) {
    const auto wants = [&](const FeedRun& run) {
        const auto [first, last] = readers_of(run, cohort, group);
        const auto has_unread = [&](const auto& at) { return passed_in(run, at.second->feed) < run.range.last; };
        return passes(group.filter_at(run.version), run) && std::any_of(first, last, has_unread);
    };
    const AnyPort& heads = port;
    std::span<const std::string> kinds;
    if (group.past.is_behind(from)) kinds = group.filter.kinds;
    Scan scan = scan_feed(port, from,
                          {.page = heads.page(limit),
                           .runs_max = heads.limits().page_entries,
                           .until = until,
                           .wants = wants,
                           .kinds = kinds},
                          heads.call());
    WorkPage page{.caught_up = scan.caught_up};
    page.items.reserve(scan.items.size() + cohort.size());
    page.deliveries.reserve(std::min(scan.items.size(), static_cast<std::size_t>(limit)));
    for (ScanItem& found : scan.items) {
        for (auto [at, last] = readers_of(*found.run, cohort, group); at != last; ++at) {
            add_feed_item(page, found, group.filter_at(found.run->version), at->first, at->second->feed);
        }
    }
    for (const auto& [partition, unused] : cohort) {
        page.items.push_back({.kind = WorkItem::Kind::end, .partition = partition, .after = scan.end});
    }
    return page;
}

}  // namespace weir::detail
