#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/aggregates/detail/snapshot.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/ledger/detail/batch.hpp>
#include <weir/ledger/detail/bound_backend.hpp>

namespace weir::detail::aggregates {

inline Error start_is_gone(std::string_view stream, SeqRange gone) {
    return Error{Errc::trimmed,
                 fmt::format("entries {} to {} of '{}' were removed, and no usable snapshot stands for them",
                             gone.first, gone.last, stream),
                 trimmed_error({std::string{stream}, gone.first, gone.last}).details()};
}

/// Folds the entries after `base` up to the stream's head. None if `base` is not, or no longer, true of the stream.
inline std::optional<Replay> fold_after(const AnyPort& port, const Address& address, const StreamMoment& base,
                                        const Fold& fold, const Call& call) {
    const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(port.limits().page_entries, 1'000));
    // Vectors count in a head's bytes.
    ReadEntries read{.address = address, .page = port.page(limit), .with_vectors = !fold.snapshot_version.empty()};
    Replay replay;
    std::optional<StreamMoment> first;
    std::int64_t bytes_to_first = base.bytes;
    std::int64_t bytes_since_first = 0;
    for (std::int64_t done = base.seq; !first || done < replay.stream.seq;) {
        read.from_seq = std::min(done, seq_max - 1) + 1;
        ReadEntries::Result page = port.read(read, call);
        const Head head = page.head.value_or(Head{});
        replay.stream = moment_of(head);
        if (!first) first = replay.stream;
        if (head.id != (base.seq > 0 ? base : *first).head_id || head.seq < done) return std::nullopt;
        if (head.seq == done) break;
        const std::int64_t kept = first_kept(head, holes_of(Space::stream, head), done + 1);
        if (kept > done + 1) throw start_is_gone(address.name, {done + 1, kept - 1});
        keep_dense(page.entries, kept, 1, address.name);
        for (StoredEntry& entry : page.entries) {
            (++done <= first->seq ? bytes_to_first : bytes_since_first) +=
                static_cast<std::int64_t>(entry.content.size());
            fold.evolve(entry);
        }
        replay.entries += std::ssize(page.entries);
    }
    // A snapshot outlives an erasure for as long as that is pending, and the sizes give it away.
    if (base.seq > 0 && base.floor == first->floor && bytes_to_first != first->bytes) return std::nullopt;
    replay.is_exact = replay.stream.floor == first->floor && replay.stream.bytes == first->bytes + bytes_since_first;
    return replay;
}

/// A failure to reach the snapshot is thrown. Only one that was read and is unfit is passed over.
inline std::optional<Replay> fold_from_snapshot(const AnyPort& port, const Address& address, const Fold& fold,
                                                const Call& call) {
    const std::optional<Head> head = port.head(snapshot_address(address.name, fold.snapshot_name), call);
    if (!head) return std::nullopt;
    StoredSnapshot snapshot;
    try {
        snapshot = StoredSnapshot::unpack(head->state);
    } catch (const Error&) {
        return std::nullopt;
    }
    if (snapshot.version != fold.snapshot_version || !fold.restore(snapshot.text)) return std::nullopt;
    std::optional<Replay> replay = fold_after(port, address, snapshot.stream, fold, call);
    if (replay) replay->snapshot_id = head->id;
    return replay;
}

/// Commands cannot be compared, so a key stands for any command to its stream.
inline std::string purpose_of_command(std::string_view stream) {
    return ByteWriter{}.text("command").text(stream).take();
}

WEIR_INLINE Replay Store::replay(std::string_view stream, const Fold& fold) const {
    const Address address = checked_stream(stream);
    const Call call = port.call();
    std::optional<Replay> done =
        fold.snapshot_version.empty() ? std::nullopt : fold_from_snapshot(port, address, fold, call);
    // Without a snapshot it starts again only if the stream was forgotten between two pages.
    while (!done) {
        fold.reset();
        done = fold_after(port, address, {}, fold, call);
    }
    return *done;
}

WEIR_INLINE BatchReceipt Store::commit(std::string_view stream, const Replay& from, std::vector<DecidedEvent> events,
                                       const CommandOptions& options, const Fold& fold,
                                       std::optional<std::string> snapshot) const {
    BatchParts parts{.name = "command",
                     .is_batch = !options.with.empty(),
                     .idempotency_key = options.idempotency_key,
                     .purpose = purpose_of_command(stream)};
    AppendOptions each{.expected_seq = std::min(from.stream.seq, seq_max - 1) + 1, .headers = options.headers};
    for (DecidedEvent& event : events) {
        each.tags = std::move(event.tags);
        each.tags.insert(each.tags.end(), options.tags.begin(), options.tags.end());
        parts.append(stream, [&] { return std::move(event.record); }, each, port.limits());
        each.expected_seq.reset();
    }
    for (const BatchMember& member : options.with) parts.add(write_of(member), port.limits());
    if (snapshot && from.is_exact) {
        parts.riders.push_back(std::make_shared<SnapshotRider>(
            snapshot_address(stream, fold.snapshot_name),
            StoredSnapshot{fold.snapshot_version, from.stream, std::move(*snapshot)}, from.snapshot_id));
    }
    return commit_whole(port, parts);
}

WEIR_INLINE std::optional<BatchReceipt> Store::recall(std::string_view stream, const std::string& key) const {
    validate_name(key, "idempotency key");
    const ReceiptKeeper keeper{{Space::receipt, {}, key}, digest(purpose_of_command(stream))};
    auto first = recall_receipts(port, keeper, port.call());
    return first ? std::optional{BatchReceipt{std::move(*first), true}} : std::nullopt;
}

WEIR_INLINE void Store::report(const Error& error) const { tell(port.options().on_effect_error, error); }

}  // namespace weir::detail::aggregates
