#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <weir/core/detail/memory.hpp>
#include <weir/feed/detail/filter.hpp>
#include <weir/feed/detail/times.hpp>
#include <weir/feed/feed.hpp>
#include <weir/ledger/detail/basic_scope.hpp>

namespace weir {
namespace detail {

/// Adds a loss, unless one that is listed covers it.
inline void note_loss(std::vector<Loss>& losses, Loss loss) {
    const auto covers = [&](const Loss& noted) {
        return noted.stream == loss.stream && noted.forgotten == loss.forgotten && noted.first_seq <= loss.first_seq &&
               noted.last_seq >= loss.last_seq;
    };
    if (std::none_of(losses.begin(), losses.end(), covers)) losses.push_back(std::move(loss));
}

template <class Backend>
FeedPage read_feed(const Port<Backend>& port, const FeedCursor& from, const FeedOptions& options, const Call& call) {
    const ScanOptions wanted{.page = port.page(options.limit, options.max_bytes),
                             .runs_max = port.limits().page_entries,
                             .wants = [&](const FeedRun& run) { return passes(options.filter, run); },
                             .kinds = options.filter.kinds};
    Scan scan = scan_feed(port, CursorGate::position(from), wanted, call);
    FeedPage page{.cursor = CursorGate::cursor(scan.end), .caught_up = scan.caught_up};
    page.changes.reserve(scan.items.size());
    for (ScanItem& item : scan.items) {
        if (item.entry && passes(options.filter, *item.run, *item.entry)) {
            page.changes.push_back(to_change(*item.run, std::move(*item.entry), item.after));
        } else if (item.announced && options.accept_loss) {
            note_loss(page.losses, item.loss());
        } else if (item.announced) {
            // What came before the loss is served first; the next call starts at the loss and throws.
            if (page.changes.empty()) throw trimmed_error(item.loss());
            page.cursor = page.changes.back().cursor;
            page.caught_up = false;
            break;
        }
    }
    for (std::size_t i = 0; i < page.changes.size(); ++i) {
        const bool is_last = i + 1 == page.changes.size();
        const std::int64_t next = is_last ? page.cursor.version() : page.changes[i + 1].version;
        page.changes[i].ends_version = next > page.changes[i].version || (is_last && page.cursor.version_complete());
    }
    return page;
}

}  // namespace detail

template <class Backend>
FeedPage Feed<Backend>::read(const FeedCursor& cursor, const FeedOptions& options) const try {
    return detail::read_feed(port_, cursor, options, port_.call());
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
PagedView<Change> Feed<Backend>::changes(FeedCursor cursor, FeedOptions options) const {
    return PagedView<Change>{[feed = *this, cursor, options = std::move(options)](auto& out) mutable {
        FeedPage page = feed.read(cursor, options);
        out = std::move(page.changes);
        cursor = page.cursor;
        return !page.caught_up;
    }};
}

template <class Backend>
FeedCursor Feed<Backend>::oldest() const {
    return detail::CursorGate::cursor(detail::oldest_position(detail::numbered_so_far(port_, port_.call())));
}

template <class Backend>
FeedCursor Feed<Backend>::now() const {
    return detail::CursorGate::cursor(detail::newest_position(detail::number_all(port_, port_.call())));
}

template <class Backend>
FeedCursor Feed<Backend>::after(std::int64_t version) const {
    const Call call = port_.call();
    return detail::CursorGate::cursor(
        detail::position_after(port_, detail::number_all(port_, call, version), version, call));
}

template <class Backend>
FeedCursor Feed<Backend>::at(Timestamp time) const
    requires detail::PerformsOne<Backend, detail::ReadAgedRuns>
{
    const Call call = port_.call();
    const detail::FeedState state = detail::number_all(port_, call);
    detail::Position position =
        detail::position_after(port_, state, detail::version_before(port_, state, time, call), call);
    position.horizon = state.trims;
    return detail::CursorGate::cursor(position);
}

}  // namespace weir
