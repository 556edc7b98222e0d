#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <weir/ledger/scope.hpp>
#include <weir/ledger/values.hpp>
#include <weir/replication/export_cursor.hpp>
#include <weir/replication/watermark.hpp>

namespace weir {

/// What a `sync` has done so far.
struct SyncReport {
    Watermark checkpoint{};     ///< How far the replica has come, and whether it is consistent.
    std::int64_t goal = 0;      ///< The source's newest version when the call began.
    std::int64_t versions = 0;  ///< The source versions that landed.
    std::int64_t rows = 0;      ///< Their entries and revisions.
    std::int64_t chunks = 0;
    std::int64_t bytes = 0;
    std::vector<Loss> losses{};           ///< What `accept_loss` accepted.
    std::string hold{};                   ///< The name under which the source knows this replica.
    bool acknowledged = false;            ///< The source has a hold of that name, and has been told of the checkpoint.
    std::vector<std::string> left_out{};  ///< The first `left_out_max` names that `prefix` kept out of this call.
};

/// How to `sync`.
struct SyncOptions {
    std::string allowed_prefix{};       ///< As in ReplicaOptions.
    bool accept_loss = false;           ///< As in ReplicaOptions.
    std::optional<SiteFilter> sites{};  ///< By default, all that the replica did not write itself.
    std::size_t chunk_bytes = ExportOptions{}.chunk_bytes;
    std::size_t max_window_bytes = std::size_t{64} << 20U;  ///< The hold is acknowledged after each window.
    /// The name of the replica's hold at the source, which must then exist and be writable. By default the replica's
    /// site id, a slash and its namespace, which need not.
    std::string hold{};
    bool register_hold = false;  ///< Create the hold first, unless it exists.
    /// Called after each chunk, and also before one that adds to `left_out`.
    std::function<void(const SyncReport&)> on_progress{};
    std::string prefix{};     ///< As in ExportOptions. Later calls may narrow it, and not widen it.
    bool start_over = false;  ///< Call the replica's `forget_checkpoint` first.
    Compression compression = Compression::none;
};

namespace detail {

template <class SourceBackend, class TargetBackend>
SyncReport sync_ports(const Port<SourceBackend>& from, const Port<TargetBackend>& to, const SyncOptions& options);

}  // namespace detail

/// Copies `source` to `target` until that is consistent and has all that was committed before the call. It goes on from
/// the target's checkpoint, so after any failure call it again. Each step has its scope's timeout and stop token.
/// Throws what `Exporter` and `Replica` throw. For a hold that was named or registered it throws `not_found`: before it
/// copies anything, or after the window in which the hold was dropped.
template <class SourceBackend, class SourceCodec, class TargetBackend, class TargetCodec>
SyncReport sync(const Scope<SourceBackend, SourceCodec>& source, const Scope<TargetBackend, TargetCodec>& target,
                const SyncOptions& options = {}) {
    return detail::sync_ports(port_of(source), port_of(target), options);
}

}  // namespace weir
