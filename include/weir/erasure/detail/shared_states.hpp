#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/stored_format.hpp>
#include <weir/core/ownership.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/stored_state.hpp>

// The starts of two states that belong to later layers. An erasure must find names in them in any program, also one
// that includes neither change streams nor consumers. Their owners write and read the rest.

namespace weir::detail {

/// For a `StreamId` or a `StreamIdentity`.
template <class Names>
inline constexpr auto identity_form = stored::fields(&Names::account, &Names::table, &Names::label);

/// The layout of a shard's state: its owner, and then `rest`.
template <class Shard, class Names>
constexpr auto shard_layout(Names Shard::* owner, auto... rest) {
    return stored::layout(changes_format, "a shard's state", stored::member(owner, identity_form<Names>), rest...);
}

/// The start of a shard's state. It refers to the bytes that it was read from.
struct ShardStateStart {
    StreamIdentity owner{};
};

inline constexpr auto shard_start_layout = shard_layout(&ShardStateStart::owner);

/// In `Space::failure`, a group's generation and a slash are followed by this for a failure itself.
inline constexpr std::string_view failure_mark = "f/";

inline bool holds_failure(const Address& address) {
    return std::string_view{address.name}.substr(address.name.find('/') + 1).starts_with(failure_mark);
}

/// The layout of a consumer group's failure: its outcome, partition and address, and then `rest`.
template <class Failure>
constexpr auto failure_layout(auto outcome_form, auto... rest) {
    const auto address =
        stored::fields(stored::member(&Address::space, stored::up_to(Space::shard)), &Address::kind, &Address::name);
    return stored::layout(consumers_format, "a failure of a consumer group",
                          stored::member(&Failure::outcome, outcome_form), &Failure::partition,
                          stored::member(&Failure::address, address), rest...);
}

/// The start of a failure's state.
struct FailureStateStart {
    std::int64_t outcome = 0;
    std::int64_t partition = 0;
    Address address{};        ///< Of the entry that failed.
    std::string_view rest{};  ///< Refers to the bytes that it was read from.
};

inline constexpr stored::Custom<std::string_view> unread_form{
    [](ByteWriter& out, const std::string_view& rest) { out.raw(rest); },
    [](ByteReader& in) { return in.raw(in.rest().size()); }};

inline constexpr auto failure_start_layout =
    failure_layout<FailureStateStart>(stored::plain, stored::member(&FailureStateStart::rest, unread_form));

}  // namespace weir::detail
