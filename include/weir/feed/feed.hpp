#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weir/feed/change.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// How to read the feed.
struct FeedOptions {
    std::int64_t limit = 1'000;
    std::optional<std::size_t> max_bytes{};  ///< Lowers the engine's byte limit for a page.
    FeedFilter filter{};
    bool accept_loss = false;  ///< List removed entries in the page and go on, instead of failing with `trimmed`.
};

/// Changes in commit order. A filtered page may be empty and still move the cursor.
struct FeedPage {
    std::vector<Change> changes{};
    FeedCursor cursor{};     ///< Goes on after this page.
    bool caught_up = false;  ///< All that was committed before the call has been read.
    std::vector<Loss> losses{};
};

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
FeedPage read_feed(const Port<Backend>& port, const FeedCursor& from, const FeedOptions& options,
                   const Call& call) {
    const ScanOptions wanted{.page = port.page(options.limit, options.max_bytes),
                             .runs_max = port.limits().page_entries,
                             .wants = [&](const FeedRun& run) { return passes(options.filter, run); }};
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

/// All commits of a namespace in order, as versions 1, 2, 3. None ever lands at or below one that was served, and each
/// stream and document appears in its own order. A cheap handle, safe to share between threads.
template <class Backend>
class Feed {
    static_assert(FeedBackend<Backend>, "weir: the feed needs a backend that performs its three operations");

public:
    /// Touches no database.
    template <class Codec>
    explicit Feed(const Scope<Backend, Codec>& scope) : port_{detail::Gate::access(scope)} {}

    /// One page after `cursor`. Throws `trimmed` at unread entries that were removed, and `history_changed`.
    [[nodiscard]] FeedPage read(const FeedCursor& cursor = {}, const FeedOptions& options = {}) const {
        return detail::read_feed(port_, cursor, options, port_.call());
    }

    /// The changes after `cursor`, until the reader has caught up.
    [[nodiscard]] PagedView<Change> changes(FeedCursor cursor = {}, FeedOptions options = {}) const {
        return PagedView<Change>{[feed = *this, cursor, options = std::move(options)](auto& out) mutable {
            FeedPage page = feed.read(cursor, options);
            out = std::move(page.changes);
            cursor = page.cursor;
            return !page.caught_up;
        }};
    }

    /// Before the oldest change that is kept now. Removals that came earlier never stop its reader.
    [[nodiscard]] FeedCursor oldest() const {
        return detail::CursorGate::cursor(detail::oldest_position(detail::number_some(port_, port_.call())));
    }

    /// After everything that was committed before the call.
    [[nodiscard]] FeedCursor now() const {
        return detail::CursorGate::cursor(detail::newest_position(detail::number_all(port_, port_.call())));
    }

    /// After a version of this database's present history. Throws `invalid_argument` beyond the newest.
    [[nodiscard]] FeedCursor after(std::int64_t version) const {
        const Call call = port_.call();
        return detail::CursorGate::cursor(
            detail::position_after(port_, detail::number_all(port_, call), version, call));
    }

private:
    friend struct detail::Gate;

    detail::Port<Backend> port_;
};

}  // namespace weir
