#pragma once

#include <string_view>

#include <weir/feed/cursor.hpp>
#include <weir/feed/detail/look.hpp>
#include <weir/feed/feed.hpp>
#include <weir/feed/wait_options.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/ledger/values.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// Like `scope.read`, but waits while the stream has nothing after `options.after`. The page is empty only when the
/// wait is over. A lost connection is tried again for as long as the scope's timeout.
template <class Backend, class Codec>
[[nodiscard]] Page<typename Codec::Record> follow(const Scope<Backend, Codec>& scope, std::string_view stream,
                                                  const ReadOptions& options = {}, const WaitOptions& wait = {}) {
    Page<typename Codec::Record> page;
    static_assert(detail::demand<Backend>(detail::FollowOperations{}));
    const detail::Interest interest{{.prefix = std::string{stream}, .types = {ChangeType::entry}},
                                    [stream](std::string_view name) { return name == stream; }};
    detail::look_until_found(port_of(scope), wait, interest, [&] {
        page = scope.read(stream, options);
        return page.entries.empty() && !page.loss ? detail::Look::nothing : detail::Look::found;
    });
    return page;
}

/// Like `feed.read`, but waits while no change after `cursor` passes the filter. The page has neither changes nor
/// losses only when the wait is over; its cursor is always the one to go on from.
template <class Backend>
[[nodiscard]] FeedPage follow(const Feed<Backend>& feed, const FeedCursor& cursor, const FeedOptions& options = {},
                              const WaitOptions& wait = {}) {
    FeedPage page{.cursor = cursor};
    static_assert(detail::demand<Backend>(detail::FollowOperations{}));
    detail::look_until_found(port_of(feed), wait, {options.filter}, [&] {
        page = feed.read(page.cursor, options);
        if (!page.changes.empty() || !page.losses.empty()) return detail::Look::found;
        return page.caught_up ? detail::Look::nothing : detail::Look::look_again;
    });
    return page;
}

}  // namespace weir
