#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/detail/formats.hpp>
#include <weir/consumers/detail/checkpoint.hpp>
#include <weir/consumers/values.hpp>

// What is stored about consumer groups. Each form is the `state` of a head, and starts with its format number.

namespace weir::detail {

inline constexpr std::size_t partitions_max = 256;

inline Address group_address(std::string_view name) {
    require(!name.empty(), "the group's name is empty");
    validate_name(name, "group's name", kind_bytes_max);
    return {Space::group, {}, std::string{name}};
}

/// A group's definition. Its other heads have its name as their kind, and names that start with its generation.
struct StoredGroup {
    std::string name{};
    std::string generation{};  ///< Random, and new with each rewind, which so fences off all that came before.
    std::size_t partitions = 1;
    FeedFilter filter{};
    std::optional<StreamId> change_stream{};

    [[nodiscard]] Address member(std::string_view id) const { return own(Space::member, id); }
    [[nodiscard]] Address partition(std::size_t at) const { return own(Space::partition, fmt::format("{:03}", at)); }
    [[nodiscard]] Address failure(std::string_view id) const {
        return own(Space::failure, fmt::format("{}{}", failure_mark, id));
    }
    /// Stands while a replay of that failure is asked for, so that a member finds those without a search.
    [[nodiscard]] Address replay(std::string_view id) const { return own(Space::failure, fmt::format("r/{}", id)); }

    [[nodiscard]] Address own(Space space, std::string_view rest) const {
        return {space, name, fmt::format("{}/{}", generation, rest)};
    }

    [[nodiscard]] std::size_t partition_of_shard(std::int64_t ordinal) const {
        return static_cast<std::size_t>(ordinal) % partitions;
    }

    [[nodiscard]] std::string encode() const {
        ByteWriter out = consumers_format.writer();
        out.text(generation).number(static_cast<std::int64_t>(partitions)).text(filter.prefix);
        out.count(filter.kinds.size());
        for (const std::string& kind : filter.kinds) out.text(kind);
        out.count(filter.types.size());
        for (const ChangeType type : filter.types) out.number(static_cast<int>(type));
        out.number(change_stream ? 1 : 0);
        if (change_stream) write_identity(out, identity_of(*change_stream));
        return out.take();
    }

    static StoredGroup decode(std::string_view name, std::string_view bytes) {
        ByteReader in = consumers_format.reader(bytes, "a consumer group");
        StoredGroup group{std::string{name}, std::string{in.text()}, static_cast<std::size_t>(in.number())};
        if (group.partitions < 1 || group.partitions > partitions_max) in.fail();
        group.filter = {std::string{in.text()}, {}, {}};
        for (std::size_t left = in.count(); left > 0; --left) group.filter.kinds.emplace_back(in.text());
        for (std::size_t left = in.count(); left > 0; --left) {
            group.filter.types.push_back(read_enum(in, ChangeType::notice));
        }
        if (in.number() != 0) group.change_stream = stream_id_of(read_identity(in));
        return group;
    }
};

/// A member. Its one deadline is the term of all its leases.
struct StoredMember {
    std::string name{};
    Timestamp expires_at{};

    [[nodiscard]] std::string encode() const {
        return consumers_format.writer().text(name).number(to_micros(expires_at)).take();
    }

    static StoredMember decode(std::string_view bytes) {
        ByteReader in = consumers_format.reader(bytes, "a member of a consumer group");
        return {std::string{in.text()}, from_micros(in.number())};
    }
};

/// Names an entry. A lane is what keeps its order: a head, by its id, or a shard, by its ordinal.
struct EntryKey {
    std::int64_t lane = 0;
    std::int64_t seq = 0;

    bool operator==(const EntryKey&) const = default;
};

/// A parked lane has one failure however far its replay has come, so its id has no number.
inline std::string failure_id(std::size_t partition, const EntryKey& entry, OnFailure outcome) {
    return fmt::format("{:03}-{:012}-{:012}", partition, entry.lane, outcome == OnFailure::park ? 0 : entry.seq);
}

inline void write_error(ByteWriter& out, const GroupError& error) {
    out.number(static_cast<int>(error.code)).text(error.message).number(to_micros(error.at));
}

inline GroupError read_error(ByteReader& in) {
    // A later release may have stored a code that this one has no name for.
    const auto code = std::min(static_cast<std::uint64_t>(in.number()), static_cast<std::uint64_t>(Errc::storage));
    return {static_cast<Errc>(code), std::string{in.text()}, from_micros(in.number())};
}

/// The entry that a partition is trying on its own.
struct Trouble {
    EntryKey entry{};
    std::int64_t attempts = 0;  ///< 0 when there is none.
    Timestamp retry_at{};
    bool in_flight = false;  ///< The last attempt was counted before it began, and never reported back.
    bool discarded = false;  ///< An operator said to pass over it.
};

/// A partition's lease, checkpoint and troubles.
struct StoredPartition {
    std::string owner{};       ///< A member's id; empty when it is free.
    std::int64_t token = 0;    ///< Rises with each write by a member, who must name the one before.
    std::int64_t reach = 0;    ///< How many entries past the checkpoint the owner may have in hand.
    std::int64_t careful = 0;  ///< So many entries come singly, each counted beforehand, to find one that fails.
    Checkpoint checkpoint{};
    Trouble trouble{};
    bool stopped = false;
    std::int64_t dead_letters = 0;
    std::int64_t replays = 0;
    std::map<std::int64_t, SeqRange> parked{};  ///< By lane: what the checkpoint has passed without handling it.
    std::optional<GroupError> last_error{};

    [[nodiscard]] std::string encode() const {
        ByteWriter out = consumers_format.writer();
        out.text(owner).number(token).number(reach).number(careful);
        checkpoint.write(out);
        out.number(trouble.entry.lane).number(trouble.entry.seq).number(trouble.attempts);
        out.number(to_micros(trouble.retry_at)).number(trouble.in_flight ? 1 : 0).number(trouble.discarded ? 1 : 0);
        out.number(stopped ? 1 : 0).number(dead_letters).number(replays).count(parked.size());
        for (const auto& [lane, range] : parked) out.number(lane).number(range.first).number(range.last);
        out.number(last_error ? 1 : 0);
        if (last_error) write_error(out, *last_error);
        return out.take();
    }

    static StoredPartition decode(std::string_view bytes) {
        ByteReader in = consumers_format.reader(bytes, "a partition of a consumer group");
        StoredPartition stored{std::string{in.text()}, in.number(), in.number(), in.number(), Checkpoint::read(in)};
        stored.trouble = {
            {in.number(), in.number()}, in.number(), from_micros(in.number()), in.number() != 0, in.number() != 0};
        stored.stopped = in.number() != 0;
        stored.dead_letters = in.number();
        stored.replays = in.number();
        for (std::size_t left = in.count(); left > 0; --left) {
            const std::int64_t lane = in.number();
            stored.parked[lane] = {in.number(), in.number()};
        }
        if (in.number() != 0) stored.last_error = read_error(in);
        return stored;
    }
};

/// An entry that used up its attempts.
struct StoredFailure {
    OnFailure outcome = OnFailure::stop;
    std::size_t partition = 0;
    Address address{};
    EntryKey entry{};  ///< For a parked lane, the next entry to handle.
    std::int64_t version = 0;
    std::int64_t attempts = 0;
    GroupError error{};
    bool retrying = false;
    std::int64_t unanswered = 0;  ///< Replays that were begun and never reported back.
    std::int64_t singly = 0;      ///< So many entries are replayed one at a time.

    [[nodiscard]] std::string id() const { return failure_id(partition, entry, outcome); }

    [[nodiscard]] std::string encode() const {
        ByteWriter out =
            FailureStateStart{static_cast<int>(outcome), static_cast<std::int64_t>(partition), address}.writer();
        out.number(entry.lane).number(entry.seq).number(version).number(attempts);
        write_error(out, error);
        return out.number(retrying ? 1 : 0).number(unanswered).number(singly).take();
    }

    static StoredFailure decode(std::string_view bytes) {
        auto [start, in] = FailureStateStart::read(bytes);
        if (start.outcome < 0 || start.outcome > static_cast<int>(OnFailure::dead_letter)) in.fail();
        return {static_cast<OnFailure>(start.outcome),
                static_cast<std::size_t>(start.partition),
                std::move(start.address),
                {in.number(), in.number()},
                in.number(),
                in.number(),
                read_error(in),
                in.number() != 0,
                in.number(),
                in.number()};
    }
};

}  // namespace weir::detail
