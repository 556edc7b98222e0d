#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/shard_reads.hpp>
#include <weir/changes/streams.hpp>
#include <weir/core/detail/durations.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/ledger/detail/basic_scope.hpp>

namespace weir {
namespace detail {

/// Reads the shards that a stream had at the first fetch, each over the range that it held then. Going further would
/// be unsafe: a child opened meanwhile could overtake the rest of its parent.
class WholeStreamReader {
public:
    WholeStreamReader(AnyPort port, StreamId stream, RecordOptions options)
        : port_{std::move(port)}, stream_{std::move(stream)}, options_{options} {}

    bool operator()(std::vector<ChangeRecord>& out) {
        if (!planned_) plan();
        if (unread_.empty()) return false;
        auto& [shard, range] = unread_.front();
        RecordOptions page = options_;
        page.limit = std::min(page.limit, range.last - range.first + 1);
        auto found =
            find_owned_shard(port_, stream_, shard, range.first, port_.page(page.limit, page.max_bytes), port_.call());
        if (found) {
            ShardPage read = to_shard_page(std::move(*found), shard, range.first - 1, options_.accept_loss);
            out = std::move(read.records);
            range.first = read.after + 1;
        } else if (!options_.accept_loss) {
            throw trimmed_error({shard, range.first, range.last});
        }
        if (!found || range.first > range.last) unread_.pop_front();
        return !unread_.empty();
    }

private:
    void plan() {
        const Call call = port_.call();
        const std::optional<StreamDescription> stream = find_change_stream(port_, stream_, call);
        if (!stream) throw no_change_stream();
        unread_.clear();
        for (const ShardInfo& shard : stream->shards) {
            const auto found = find_owned_shard(port_, stream_, shard.id, 1, {}, call);
            if (!found || found->head.floor > found->head.seq) continue;
            unread_.emplace_back(shard.id, SeqRange{found->head.floor, found->head.seq});
        }
        planned_ = true;
    }

    AnyPort port_;
    StreamId stream_;
    RecordOptions options_;
    bool planned_ = false;
    std::deque<std::pair<std::string, SeqRange>> unread_;
};

inline ChangeStreamList list_change_streams(const AnyPort& port, const ListChangeStreamsOptions& options) {
    ListHeads list{.space = Space::catalog, .page = port.page(options.limit)};
    if (options.table) list.kind = in_falling_order(table_address(*options.table).name);
    if (options.after) {
        require(options.after->table == options.table.value_or(options.after->table),
                "the stream to list after is another table's");
        list.after = catalog_address(*options.after);
    }
    const ListHeads::Result found = port.list(std::move(list), port.call());
    ChangeStreamList page;
    for (const ListedHead& listed : found.heads) page.streams.push_back(decode_stream(listed.head.state).id);
    if (found.more) page.next_after = page.streams.back();
    return page;
}

}  // namespace detail

WEIR_INLINE ChangeStreamList ChangeStreams::list(const ListChangeStreamsOptions& options) const {
    return detail::list_change_streams(port_, options);
}

WEIR_INLINE StreamDescription ChangeStreams::describe(const StreamId& stream) const {
    auto found = detail::find_change_stream(port_, stream, port_.call());
    if (!found) throw detail::no_change_stream();
    return std::move(*found);
}

WEIR_INLINE ShardIterator ChangeStreams::iterator(const StreamId& stream, std::string_view shard,
                                                  const ShardStart& start) const {
    return detail::make_shard_iterator(port_, stream, shard, start);
}

WEIR_INLINE RecordPage ChangeStreams::read(const ShardIterator& at, const RecordOptions& options) const try {
    auto [found, now] = detail::read_with_iterator(port_, at, options, options_.iterator_lifetime);
    RecordPage page{std::move(found.records), std::nullopt, found.head_seq, std::move(found.loss)};
    if (!found.finished()) page.next = ShardIterator{at.stream, at.shard, found.after, now};
    return page;
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

WEIR_INLINE PagedView<ChangeRecord> ChangeStreams::records(const StreamId& stream, const RecordOptions& options) const {
    return PagedView<ChangeRecord>{detail::WholeStreamReader{port_, stream, options}};
}

}  // namespace weir
