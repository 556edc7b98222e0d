#pragma once

#include <string_view>

#include <weir/changes/options.hpp>
#include <weir/changes/values.hpp>
#include <weir/core/detail/durations.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// Reads the change streams of one namespace. A cheap handle that is safe to share between threads.
/// Reading consumes nothing. A stream or shard of another namespace, table or label is `not_found`.
class ChangeStreams {
public:
    /// Touches no database.
    template <class Backend, class Codec>
    explicit ChangeStreams(const Scope<Backend, Codec>& scope, ChangeStreamsOptions options = {})
        : port_{port_of(scope).erased()}, options_{options} {
        detail::require_positive(options.iterator_lifetime, "iterator_lifetime");
    }

    /// One page of streams, with those that are disabled and those of deleted tables.
    [[nodiscard]] ChangeStreamList list(const ListChangeStreamsOptions& options = {}) const;

    /// The stream and all its shards, from one snapshot.
    [[nodiscard]] StreamDescription describe(const StreamId& stream) const;

    /// An iterator on one shard. Throws `trimmed` for a number whose records are gone.
    [[nodiscard]] ShardIterator iterator(const StreamId& stream, std::string_view shard,
                                         const ShardStart& start = {}) const;

    /// The records that follow the iterator, in one statement. Throws `iterator_expired`, or `trimmed` when unread
    /// records were removed. The page's `next` has a fresh lifetime.
    [[nodiscard]] RecordPage read(const ShardIterator& at, const RecordOptions& options = {}) const;

    /// All that the stream holds when the iteration begins, parents before children, so each item's records come in
    /// order. It never expires. `options` sizes its pages.
    [[nodiscard]] PagedView<ChangeRecord> records(const StreamId& stream, const RecordOptions& options = {}) const;

private:
    detail::AnyPort port_;
    ChangeStreamsOptions options_;
};

}  // namespace weir
