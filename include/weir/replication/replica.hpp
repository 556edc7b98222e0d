#pragma once

#include <chrono>
#include <string_view>
#include <utility>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/replication/replica_options.hpp>
#include <weir/replication/watermark.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// A namespace as the receiver of one source's chunks. It may follow many sources, have writers of its own and be a
/// source in turn. A cheap handle, safe to share between threads.
template <class Backend>
class Replica {
    static_assert(detail::demand<Backend>(detail::FeedOperations{}));

public:
    /// Chunks land in `target`, and only those that the site `source` exported.
    template <class Codec>
    Replica(const Scope<Backend, Codec>& target, const Uuid& source, ReplicaOptions options = {})
        : port_{port_of(target)}, source_{source}, options_{std::move(options)} {
        detail::validate_name(options_.allowed_prefix, "allowed prefix");
        detail::require(options_.staging_lifetime > Duration{0} && options_.staging_lifetime <= std::chrono::years{100},
                        "staging_lifetime must be positive, and at most 100 years");
    }

    /// Lands each source version that the chunk completes, atomically and together with the checkpoint, and stages
    /// the rest. A repeat changes nothing, so after any failure apply it again, or export anew from `checkpoint()`.
    /// Throws `gap`, `diverged`, `history_changed`, `trimmed` or `permission_denied`, and overwrites nothing.
    Applied apply(std::string_view chunk) const;

    /// The `since` of the next export from this source. A default one before the first chunk.
    [[nodiscard]] Watermark checkpoint() const;

    /// Drops the checkpoint and any staged parts, so that the next export is a bootstrap and may have another site
    /// filter. The data stays, and versions that have already arrived are passed over.
    void forget_checkpoint() const;

private:
    detail::Port<Backend> port_;
    Uuid source_;
    ReplicaOptions options_;
};

}  // namespace weir
