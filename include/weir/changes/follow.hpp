#pragma once

#include <weir/changes/options.hpp>
#include <weir/changes/streams.hpp>
#include <weir/changes/values.hpp>
#include <weir/feed/detail/look.hpp>
#include <weir/feed/wait_options.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// Like `ChangeStreams::read`, but waits while the shard is open and has nothing after the iterator. The page has no
/// records only when the wait is over, a loss was accepted, or the shard is closed and `next` is empty.
template <class Backend, class Codec>
[[nodiscard]] RecordPage follow(const Scope<Backend, Codec>& scope, const ShardIterator& at,
                                const RecordOptions& options = {}, const WaitOptions& wait = {}) {
    const ChangeStreams streams{scope};
    RecordPage page{.next = at};
    static_assert(detail::demand<Backend>(detail::FollowOperations{}));
    detail::look_until_found(port_of(scope), wait, {.filter = detail::table_changes(), .polls = true}, [&] {
        page = streams.read(*page.next, options);
        return page.records.empty() && page.next && !page.loss ? detail::Look::nothing : detail::Look::found;
    });
    return page;
}

}  // namespace weir
