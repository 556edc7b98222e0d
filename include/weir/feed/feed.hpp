#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <weir/feed/change.hpp>
#include <weir/feed/cursor.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/ledger/values.hpp>
#include <weir/storage/operations.hpp>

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

/// All commits of a namespace in order, as versions 1, 2, 3. None ever lands at or below one that was served, and each
/// stream and document appears in its own order. A cheap handle, safe to share between threads.
template <class Backend>
class Feed {
    static_assert(detail::demand<Backend>(detail::FeedOperations{}));

public:
    /// Touches no database.
    template <class Codec>
    explicit Feed(const Scope<Backend, Codec>& scope) : port_{port_of(scope)} {}

    /// One page after `cursor`. Throws `trimmed` at unread entries that were removed, and `history_changed`.
    [[nodiscard]] FeedPage read(const FeedCursor& cursor = {}, const FeedOptions& options = {}) const;

    /// The changes after `cursor`, until the reader has caught up.
    [[nodiscard]] PagedView<Change> changes(FeedCursor cursor = {}, FeedOptions options = {}) const;

    /// Before the oldest change that is kept now. Removals that came earlier never stop its reader.
    [[nodiscard]] FeedCursor oldest() const;

    /// After everything that was committed before the call.
    [[nodiscard]] FeedCursor now() const;

    /// After a version of this database's present history. Throws `invalid_argument` beyond the newest.
    [[nodiscard]] FeedCursor after(std::int64_t version) const;

    /// Before the first version that wrote anything at `time` or later. It is a binary search, which takes times to
    /// rise with versions: a replica's may not.
    [[nodiscard]] FeedCursor at(Timestamp time) const
        requires detail::PerformsOne<Backend, detail::ReadAgedRuns>;

private:
    friend const detail::Port<Backend>& port_of(const Feed& feed) { return feed.port_; }

    detail::Port<Backend> port_;
};

}  // namespace weir
