#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/changes/detail/formats.hpp>
#include <weir/consumers/detail/past.hpp>
#include <weir/consumers/values.hpp>
#include <weir/storage/stored_state.hpp>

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
    GroupPast past{};

    /// The filter that judges the entries of that version.
    [[nodiscard]] const FeedFilter& filter_at(std::int64_t version) const { return past.filter_at(version, filter); }

    /// Whether `other` is the same group, with no rewind or other change between them.
    [[nodiscard]] bool is_same(const StoredGroup& other) const {
        return generation == other.generation && past.revision == other.past.revision;
    }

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

    static constexpr auto layout = stored::layout(
        consumers_format, "a consumer group", &StoredGroup::generation, &StoredGroup::partitions,
        stored::check([](const auto& group) { return group.partitions >= 1 && group.partitions <= partitions_max; }),
        stored::member(&StoredGroup::filter, feed_filter_form),
        stored::member(&StoredGroup::change_stream, stored::maybe(identity_form<StreamId>)),
        stored::member(&StoredGroup::past, GroupPast::Form{}));

    [[nodiscard]] std::string encode() const { return layout.pack(*this); }
    static StoredGroup decode(std::string_view name, std::string_view bytes) {
        return layout.unpack(bytes, StoredGroup{std::string{name}});
    }
};

/// A member. Its one deadline is the term of all its leases.
struct StoredMember {
    std::string name{};
    Timestamp expires_at{};

    static constexpr auto layout = stored::layout(consumers_format, "a member of a consumer group", &StoredMember::name,
                                                  &StoredMember::expires_at);

    [[nodiscard]] std::string encode() const { return layout.pack(*this); }
    static StoredMember decode(std::string_view bytes) { return layout.unpack<StoredMember>(bytes); }
};

/// Names an entry. A lane is what keeps its order: a head, by its id, or a shard, by its ordinal.
struct EntryKey {
    std::int64_t lane = 0;
    std::int64_t seq = 0;

    bool operator==(const EntryKey&) const = default;

    static constexpr auto form = stored::fields(&EntryKey::lane, &EntryKey::seq);
};

/// A parked lane has one failure however far its replay has come, so its id has no number.
inline std::string failure_id(std::size_t partition, const EntryKey& entry, OnFailure outcome) {
    return fmt::format("{:03}-{:012}-{:012}", partition, entry.lane, outcome == OnFailure::park ? 0 : entry.seq);
}

/// A later release may have stored a code that this one has no name for.
inline constexpr stored::Custom<Errc> error_code_form{
    [](ByteWriter& out, const Errc& code) { out.number(static_cast<int>(code)); },
    [](ByteReader& in) {
        const auto code = static_cast<std::uint64_t>(in.number());
        return code <= static_cast<std::uint64_t>(Errc::out_of_memory) ? static_cast<Errc>(code) : Errc::storage;
    }};

inline constexpr auto group_error_form =
    stored::fields(stored::member(&GroupError::code, error_code_form), &GroupError::message, &GroupError::at);

/// The entry that a partition is trying on its own.
struct Trouble {
    EntryKey entry{};
    std::int64_t attempts = 0;  ///< 0 when there is none.
    Timestamp retry_at{};
    bool in_flight = false;  ///< The last attempt was counted before it began, and never reported back.
    bool discarded = false;  ///< An operator said to pass over it.

    static constexpr auto form = stored::fields(stored::member(&Trouble::entry, EntryKey::form), &Trouble::attempts,
                                                &Trouble::retry_at, &Trouble::in_flight, &Trouble::discarded);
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

    static constexpr auto layout =
        stored::layout(consumers_format, "a partition of a consumer group", &StoredPartition::owner,
                       &StoredPartition::token, &StoredPartition::reach, &StoredPartition::careful,
                       stored::member(&StoredPartition::checkpoint, Checkpoint::form),
                       stored::member(&StoredPartition::trouble, Trouble::form), &StoredPartition::stopped,
                       &StoredPartition::dead_letters, &StoredPartition::replays,
                       stored::member(&StoredPartition::parked, stored::counted(range_form)),
                       stored::member(&StoredPartition::last_error, stored::maybe(group_error_form)));

    [[nodiscard]] std::string encode() const { return layout.pack(*this); }
    static StoredPartition decode(std::string_view bytes) { return layout.unpack<StoredPartition>(bytes); }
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

    static constexpr auto layout = failure_layout<StoredFailure>(
        stored::up_to(OnFailure::dead_letter), stored::member(&StoredFailure::entry, EntryKey::form),
        &StoredFailure::version, &StoredFailure::attempts, stored::member(&StoredFailure::error, group_error_form),
        &StoredFailure::retrying, &StoredFailure::unanswered, &StoredFailure::singly);

    [[nodiscard]] std::string encode() const { return layout.pack(*this); }
    static StoredFailure decode(std::string_view bytes) { return layout.unpack<StoredFailure>(bytes); }
};

}  // namespace weir::detail
