#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <weir/core/detail/laws.hpp>
#include <weir/core/ownership.hpp>
#include <weir/core/pager.hpp>
#include <weir/core/sequence.hpp>

// The three rules that a backend names and the engine runs.

namespace weir {

/// Numbers entries densely, moves no head on refusal and does not wrap. The laws are run at compile time.
template <class Allocator>
concept SequenceAllocator = requires(std::int64_t number, std::optional<std::int64_t> expected) {
    { Allocator::allocate(number, number, expected) } -> std::same_as<Allocation>;
    requires std::bool_constant<detail::obeys_allocator_laws<Allocator>()>::value;
};

/// Cuts a stream into bounded pages that neither skip nor repeat at an edge. The laws are run at compile time.
template <class Rule>
concept Pager = requires(PageSize size, std::size_t bytes, std::int64_t seq) {
    { Rule::admits(size, size, bytes) } -> std::same_as<bool>;
    { Rule::next_after(seq, seq) } -> std::same_as<std::optional<std::int64_t>>;
    requires std::bool_constant<detail::obeys_pager_laws<Rule>()>::value;
};

/// Decides whether a shard is the named stream's, by account, table and label. The laws are run at compile time.
template <class Predicate>
concept OwnershipPredicate = requires(StreamIdentity identity) {
    { Predicate::owns(identity, identity) } -> std::same_as<bool>;
    requires std::bool_constant<detail::obeys_ownership_laws<Predicate>()>::value;
};

}  // namespace weir
