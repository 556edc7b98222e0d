#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include <weir/feed/detail/filter.hpp>
#include <weir/feed/detail/look.hpp>
#include <weir/feed/detail/scan.hpp>

namespace weir::detail {

/// The versions after `after`, up to a position, in which nothing concerned a reader.
struct QuietStretch {
    std::int64_t after = 0;
    Position through{};
};

/// What a namespace's feed has gained, without any record's bytes.
struct News {
    Scan scan{};
    std::optional<Position> end{};  ///< Where to read on next time. None after a failure.
    bool is_whole = false;          ///< The scan has all that was committed. Otherwise anybody may be concerned.
    bool has_kinds = false;         ///< The scan has an item for each entry of a stream.

    [[nodiscard]] bool concerns(const Interest& interest) const {
        const auto takes = [&](const FeedRun& run) {
            return passes(interest.filter, run) && (!interest.takes || run.address.space == Space::forgotten ||
                                                    interest.takes(owner_name(run.address)));
        };
        const bool by_kind = has_kinds && !interest.filter.kinds.empty();
        const auto takes_run = [&](const auto& run) {
            return run->has_head && takes(*run) && !(by_kind && run->address.space == Space::stream);
        };
        const auto takes_item = [&](const ScanItem& item) {
            return takes(*item.run) && (!item.entry || passes(interest.filter, *item.run, *item.entry));
        };
        return std::any_of(scan.runs.begin(), scan.runs.end(), takes_run) ||
               (by_kind && std::any_of(scan.items.begin(), scan.items.end(), takes_item));
    }
};

/// One page from `from`, if there is one. It throws nothing: whoever is woken meets the failure in a read of their own.
template <class Backend>
News read_news(const Port<Backend>& port, const std::optional<Position>& from, bool with_kinds, const Call& call) {
    const std::string no_kind;
    News news{.has_kinds = with_kinds};
    // Commits that such an engine cannot number are in their streams, but not in the feed.
    if (port.core->traits.read_only && !port.core->traits.single_writer) return news;
    try {
        if (from) {
            const std::size_t rows = port.limits().page_entries;
            news.scan = scan_feed(
                port, *from,
                {.page = port.page(static_cast<std::int64_t>(rows)),
                 .runs_max = rows,
                 .wants = [&](const FeedRun& run) { return with_kinds && run.address.space == Space::stream; },
                 .kinds = {&no_kind, 1},
                 .briefly = true},
                call);
            news.is_whole = news.scan.caught_up && news.scan.state.backlog == 0;
        }
        news.end =
            news.is_whole ? news.scan.end : newest_position(from ? news.scan.state : number_some(port, call, true));
    } catch (const Error&) {
        news.is_whole = false;
    }
    return news;
}

}  // namespace weir::detail
