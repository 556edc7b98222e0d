#pragma once

#include <concepts>

#include <weir/core/call.hpp>
#include <weir/storage/feed_reads.hpp>
#include <weir/core/ownership.hpp>
#include <weir/storage/plan.hpp>
#include <weir/storage/reads.hpp>

namespace weir {
namespace detail {

template <class Backend, class Operation>
concept PerformsOne = requires(Backend& backend, const Operation& operation, const Call& call) {
    { backend.perform(operation, call) } -> std::same_as<typename Operation::Result>;
};

}  // namespace detail

/// What the engine needs to know about a store in order to schedule writes.
struct BackendTraits {
    bool single_writer = false;   ///< One write transaction at a time, whatever it touches.
    bool plain_appends = false;   ///< Honours `allow_plain` in a commit.
    bool read_only = false;       ///< Opened for reading, so every scope is read-only.
    std::size_t connections = 1;  ///< How many calls can be at the store at once.
};

/// A backend runs each operation through `perform(operation, call)`, from any thread. An operation is a struct
/// with a `name` and a `Result`. Failures are thrown as Error, `not_committed` only with proof.
template <class Backend, class... Operations>
concept Performs = (detail::PerformsOne<Backend, Operations> && ...);

/// A store that can keep the ledger.
template <class Backend>
concept LedgerBackend = std::constructible_from<Backend, const typename Backend::Options&> &&
                        requires(const Backend& backend) {
                            { backend.traits() } -> std::same_as<BackendTraits>;
                        } &&
                        Performs<Backend, detail::Commit, detail::ReadEntries, detail::ReadNewest, detail::ListHeads,
                                 detail::CountEntries, detail::ReadClock>;

/// A store that can also serve the feed.
template <class Backend>
concept FeedBackend =
    LedgerBackend<Backend> && Performs<Backend, detail::NumberFeed, detail::ReadRuns, detail::ReadRanges>;

}  // namespace weir
