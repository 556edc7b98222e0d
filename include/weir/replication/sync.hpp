#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/feed/detail/holds.hpp>
#include <weir/replication/exporter.hpp>
#include <weir/replication/replica.hpp>

namespace weir {

/// What a `sync` has done so far.
struct SyncReport {
    Watermark checkpoint{};     ///< How far the replica has come, and whether it is consistent.
    std::int64_t goal = 0;      ///< The source's newest version when the call began.
    std::int64_t versions = 0;  ///< The source versions that landed.
    std::int64_t rows = 0;      ///< Their entries and revisions.
    std::int64_t chunks = 0;
    std::int64_t bytes = 0;
    std::vector<Loss> losses{};  ///< What `accept_loss` accepted.
    std::string hold{};          ///< The name under which the source knows this replica.
    bool acknowledged = false;   ///< The source has a hold of that name, and has been told of the checkpoint.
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
    bool register_hold = false;                            ///< Create the hold first, unless it exists.
    std::function<void(const SyncReport&)> on_progress{};  ///< Called after each chunk.
};

namespace detail {

/// Applies one window from the checkpoint on.
template <class SourceBackend, class TargetBackend>
void sync_window(const Exporter<SourceBackend>& exporter, const Replica<TargetBackend>& replica, ExportOptions window,
                 const SyncOptions& options, SyncReport& report) {
    window.since = report.checkpoint = replica.checkpoint();
    for (const Chunk& chunk : exporter.window(window)) {
        Applied applied = replica.apply(chunk.bytes);
        report.checkpoint = applied.checkpoint;
        report.versions += applied.versions;
        report.rows += applied.rows;
        report.chunks += 1;
        report.bytes += std::ssize(chunk.bytes);
        for (Loss& loss : applied.losses) report.losses.push_back(std::move(loss));
        if (options.on_progress) call_user("on_progress", [&] { options.on_progress(report); });
    }
}

inline Error missing_hold(const std::string& hold) {
    return Error{Errc::not_found,
                 fmt::format("the source has no hold '{}', so its retention does not wait for this replica: check the "
                             "name, or create it with register_hold (weirctl sync --register)",
                             hold),
                 {{"replica", hold}}};
}

/// Refuses a hold that `sync` could not acknowledge.
template <class Backend>
void require_hold(const Port<Backend>& source, const std::string& hold) {
    if (!source.head(hold_address(Holder::replica, hold), source.call())) throw missing_hold(hold);
    if (!source.read_only && !source.core->traits.read_only) return;
    throw Error{Errc::read_only,
                fmt::format("the source is read-only, so its hold '{}' cannot be acknowledged: open it for writing, or "
                            "name no hold and acknowledge it where the source is written",
                            hold),
                {{"replica", hold}}};
}

/// Tells the replica's hold, if there is one and the source can be written, how far the replica has come.
template <class Backend>
bool acknowledge_sync(const Port<Backend>& source, const SyncReport& report) {
    if (source.read_only || source.core->traits.read_only) return false;
    const Call call = source.call();
    const std::optional<Head> hold = source.head(hold_address(Holder::replica, report.hold), call);
    if (!hold) return false;
    const std::int64_t version = report.checkpoint.version();
    return StoredHold::unpack(hold->state).version == version ||
           acknowledge_replica(source, report.hold, version, call);
}

}  // namespace detail

/// Copies `source` to `target` until that is consistent and has all that was committed before the call. It goes on from
/// the target's checkpoint, so after any failure call it again. Each step has its scope's timeout and stop token.
/// Throws what `Exporter` and `Replica` throw. For a hold that was named or registered it throws `not_found` or
/// `read_only` before it copies anything, and `not_found` after the window in which the hold was dropped.
template <class SourceBackend, class SourceCodec, class TargetBackend, class TargetCodec>
SyncReport sync(const Scope<SourceBackend, SourceCodec>& source, const Scope<TargetBackend, TargetCodec>& target,
                const SyncOptions& options = {}) {
    constexpr int restarts_max = 3;
    const auto& from = detail::Gate::access(source);
    const auto& to = detail::Gate::access(target);
    const detail::FeedState feed = detail::number_all(from, from.call());
    const Uuid target_site = detail::site_of(detail::number_some(to, to.call()));
    detail::require_other_site(detail::site_of(feed), target_site);
    const Exporter<SourceBackend> exporter{source};
    const Replica<TargetBackend> replica{target, detail::site_of(feed), {options.allowed_prefix, options.accept_loss}};
    // Only the replica can tell a loss from the removal of what it already has.
    const ExportOptions window{.sites = options.sites.value_or(SiteFilter::all_but(target_site)),
                               .chunk_bytes = options.chunk_bytes,
                               .max_window_bytes = options.max_window_bytes,
                               .accept_loss = true};
    SyncReport report{.goal = feed.version,
                      .hold = options.hold.empty() ? to_string(target_site) + "/" + to.ns : options.hold};
    if (options.register_hold) detail::register_replica(from, report.hold, std::nullopt, from.call());
    const bool needs_hold = options.register_hold || !options.hold.empty();
    if (needs_hold) detail::require_hold(from, report.hold);
    for (int restarts = 0;;) {
        try {
            detail::sync_window(exporter, replica, window, options, report);
        } catch (const Error& error) {
            // An erasure at the target drops staged parts, which the next window sends again.
            if (error.code() != Errc::gap || ++restarts > restarts_max) throw;
            continue;
        }
        restarts = 0;
        report.acknowledged = detail::acknowledge_sync(from, report);
        if (needs_hold && !report.acknowledged) throw detail::missing_hold(report.hold);
        if (report.checkpoint.version() >= report.goal && report.checkpoint.consistent()) return report;
    }
}

}  // namespace weir
