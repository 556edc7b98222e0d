#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/record.hpp>
#include <weir/changes/options.hpp>
#include <weir/changes/values.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/request.hpp>
#include <weir/ledger/detail/stream_reads.hpp>

namespace weir::detail {

inline Error no_change_stream() { return Error{Errc::not_found, "the stream does not exist", {{"missing", "stream"}}}; }

/// The same for a shard that is gone, never was, or is another stream's.
inline Error no_shard() { return Error{Errc::not_found, "the stream has no such shard", {{"missing", "shard"}}}; }

inline std::optional<StreamDescription> find_change_stream(const AnyPort& port, const StreamId& id, const Call& call) {
    if (!is_table_name(id.table) || id.label.size() > name_bytes_max) return std::nullopt;
    const std::optional<Head> head = port.head(catalog_address(id), call);
    if (!head) return std::nullopt;
    StreamDescription stream = decode_stream(head->state);
    if (!port.core->rules.owns(identity_of(id), identity_of(stream.id))) return std::nullopt;
    return stream;
}

/// A shard's head and a page of its entries, from one statement.
struct OwnedShard {
    Head head{};
    ShardState state{};
    std::vector<StoredEntry> entries{};
    Timestamp database_now{};  ///< Set when entries were asked for.
};

/// The only way to a shard's records. Nothing comes back unless the backend's Ownership says it is the stream's.
inline std::optional<OwnedShard> find_owned_shard(const AnyPort& port, const StreamId& stream, std::string_view shard,
                                                  std::int64_t from_seq, PageGauge page, const Call& call) {
    if (shard.size() > name_bytes_max || !is_utf8(shard) || shard.find('\0') != std::string_view::npos) return {};
    auto found = port.read({.address = shard_address(shard), .from_seq = from_seq, .page = page}, call);
    if (!found.head) return std::nullopt;
    ShardState state = ShardState::decode(found.head->state);
    if (!port.core->rules.owns(identity_of(stream), identity_of(state.owner))) return std::nullopt;
    return OwnedShard{std::move(*found.head), std::move(state), std::move(found.entries), found.now};
}

/// A page of a shard read by plain position, with all that a consumer needs to know about the shard.
struct ShardPage {
    std::vector<ChangeRecord> records{};
    std::int64_t after = 0;  ///< Where to go on.
    std::int64_t head_seq = 0;
    std::int64_t floor_seq = 1;
    std::string parent{};
    bool closed = false;
    std::optional<Loss> loss{};

    /// Whether the shard's children may be read now.
    [[nodiscard]] bool finished() const { return closed && after >= head_seq; }
};

/// One statement. Throws `not_found` for a shard that is not the stream's or has aged out.
inline OwnedShard fetch_shard_page(const AnyPort& port, const StreamId& stream, std::string_view shard,
                                   std::optional<std::int64_t> after, const RecordOptions& options, const Call& call) {
    require(after.value_or(0) >= 0, "after must not be negative");
    auto found = find_owned_shard(port, stream, shard, std::min(after.value_or(0), seq_max - 1) + 1,
                                  port.page(options.limit, options.max_bytes), call);
    if (!found) throw no_shard();
    return std::move(*found);
}

/// Without `after` it starts at the oldest record that is kept. Throws `trimmed`.
inline ShardPage to_shard_page(OwnedShard found, std::string_view shard, std::optional<std::int64_t> after,
                               bool accept_loss) {
    const Head& head = found.head;
    ShardPage page{.after = after.value_or(head.floor - 1),
                   .head_seq = head.seq,
                   .floor_seq = head.floor,
                   .parent = std::move(found.state.parent),
                   .closed = found.state.closed};
    if (page.after > head.seq) {
        throw Error{Errc::history_changed, "the position lies past the shard's end", {{"shard", std::string{shard}}}};
    }
    if (page.after < head.floor - 1) {
        page.loss = Loss{std::string{shard}, page.after + 1, head.floor - 1};
        if (!accept_loss) throw trimmed_error(*page.loss);
        page.after = head.floor - 1;
    }
    if (page.after == head.seq) return page;
    keep_dense(found.entries, page.after + 1, 1, shard);
    page.records.reserve(found.entries.size());
    for (const StoredEntry& entry : found.entries)
        page.records.push_back(decode_record(entry, shard, found.state.view));
    page.after = page.records.back().seq;
    return page;
}

/// The number after which a reader starts.
inline std::int64_t start_position(const AnyPort& port, std::string_view shard, const Head& head,
                                   const ShardStart& start, const Call& call) {
    using Type = ShardStart::Type;
    if (start.type == Type::trim_horizon) return head.floor - 1;
    if (start.type == Type::latest) return head.seq;
    if (start.type == Type::at_time)
        return first_seq_since(port, shard_address(shard), {head.floor, head.seq}, start.time, call) - 1;
    if (start.seq < 0 || start.seq > head.seq) {
        throw Error{Errc::invalid_argument, "the shard has no record with that number", {{"argument", "seq"}}};
    }
    const std::int64_t after = start.type == Type::at_seq ? std::max<std::int64_t>(start.seq - 1, 0) : start.seq;
    if (after < head.floor - 1) throw trimmed_error({std::string{shard}, after + 1, head.floor - 1});
    return after;
}

inline ShardIterator make_shard_iterator(const AnyPort& port, const StreamId& stream, std::string_view shard,
                                         const ShardStart& start) {
    const Call call = port.call();
    const Timestamp now = port.now(call);
    // The extra millisecond is for a time that was rounded up, or a clock that was rounded down.
    if (start.type == ShardStart::Type::at_time && start.time > now + std::chrono::milliseconds{1'001}) {
        throw Error{Errc::invalid_argument, "the time to start at lies in the future", {{"argument", "time"}}};
    }
    const std::optional<OwnedShard> found = find_owned_shard(port, stream, shard, 1, {}, call);
    if (!found) throw find_change_stream(port, stream, call) ? no_shard() : no_change_stream();
    return {stream, std::string{shard}, start_position(port, shard, found->head, start, call), now};
}

/// A page, and the time at which it was read.
inline std::pair<ShardPage, Timestamp> read_with_iterator(const AnyPort& port, const ShardIterator& at,
                                                          const RecordOptions& options, Duration lifetime) {
    const Call call = port.call();
    OwnedShard found = fetch_shard_page(port, at.stream, at.shard, at.after, options, call);
    const Timestamp now = port.now(call, found.database_now);
    if (at.issued_at < now - std::min<Duration>(lifetime, std::chrono::years{1'000})) {
        throw Error{Errc::iterator_expired, "the shard iterator has expired"};
    }
    return {to_shard_page(std::move(found), at.shard, at.after, options.accept_loss), now};
}

}  // namespace weir::detail
