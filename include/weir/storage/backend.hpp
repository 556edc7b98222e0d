#pragma once

#include <concepts>
#include <cstddef>

#include <weir/core/detail/deadline.hpp>
#include <weir/core/rules.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// What the engine needs to know about a store in order to schedule writes.
struct BackendTraits {
    bool single_writer = false;       ///< One write transaction at a time, whatever it touches.
    bool plain_appends = false;       ///< Honours `allow_plain` in a commit.
    bool read_only = false;           ///< Opened for reading, so every scope is read-only.
    std::size_t connections = 1;      ///< How many calls can be at the store at once.
    bool spreads_namespaces = false;  ///< They may lie on different servers, so a group keeps to one.
};

/// A backend runs each operation through `perform(operation, call)`, from any thread. An operation is a struct
/// with a `name` and a `Result`. Failures are thrown as Error, `not_committed` only with proof.
template <class Backend, class... Operations>
concept Performs = (detail::PerformsOne<Backend, Operations> && ...);

/// What every backend has, whichever operations it performs.
template <class Backend>
concept OpensAsBackend =
    std::constructible_from<Backend, const typename Backend::Options&> && requires(const Backend& backend) {
        { backend.traits() } -> std::same_as<BackendTraits>;
    };

/// A store that can keep the ledger.
template <class Backend>
concept LedgerBackend = OpensAsBackend<Backend> && detail::LedgerOperations::performed_by<Backend>;

/// A store that can also serve the feed.
template <class Backend>
concept FeedBackend = LedgerBackend<Backend> && detail::FeedOperations::performed_by<Backend>;

}  // namespace weir
