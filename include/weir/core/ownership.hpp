#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>

namespace weir {

/// The three names that together identify a change stream.
struct StreamIdentity {
    std::string_view account{};
    std::string_view table{};
    std::string_view label{};
};

/// A shard is the named stream's only when all three names are equal to the byte.
struct ExactOwnership {
    static constexpr bool owns(StreamIdentity named, StreamIdentity of_shard) {
        return named.account == of_shard.account && named.table == of_shard.table && named.label == of_shard.label;
    }
};

namespace detail {

template <class Predicate>
constexpr bool obeys_ownership_laws() {
    constexpr StreamIdentity owner{"shop", "shop", "shop"};
    for (const auto part : {&StreamIdentity::account, &StreamIdentity::table, &StreamIdentity::label}) {
        for (const std::string_view near_miss : {"", "sho", "shop2", "shoq", "Shop", "hop"}) {
            StreamIdentity other = owner;
            other.*part = near_miss;
            if (Predicate::owns(other, owner) || Predicate::owns(owner, other)) return false;
            if (!Predicate::owns(other, other)) return false;
        }
    }
    return Predicate::owns(owner, owner) && !Predicate::owns({"ab", "c", "d"}, {"a", "bc", "d"});
}

}  // namespace detail

/// Decides whether a shard is the named stream's, by account, table and label. The laws are run at compile time.
template <class Predicate>
concept OwnershipPredicate = requires(StreamIdentity identity) {
    { Predicate::owns(identity, identity) } -> std::same_as<bool>;
    requires std::bool_constant<detail::obeys_ownership_laws<Predicate>()>::value;
};

}  // namespace weir
