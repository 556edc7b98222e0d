#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include <weir/feed/detail/holds.hpp>
#include <weir/replication/detail/exporter.hpp>
#include <weir/replication/detail/replica.hpp>
#include <weir/replication/sync.hpp>

namespace weir::detail {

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

template <class Backend>
bool is_read_only(const Port<Backend>& port) {
    return port.read_only || port.core->traits.read_only;
}

/// Tells the replica's hold, if there is one and the source can be written, how far the replica has come.
template <class Backend>
bool acknowledge_sync(const Port<Backend>& source, const SyncReport& report) {
    if (is_read_only(source)) return false;
    const Call call = source.call();
    const std::optional<Head> hold = source.head(hold_address(Holder::replica, report.hold), call);
    if (!hold) return false;
    const auto has_recent_contact = [&] {
        const ReadEntries::Result found = source.read({.address = replica_contact_address(report.hold)}, call);
        return found.head && !LastTime::is_stale(found.head->state, source.now(call, found.now));
    };
    const std::int64_t version = report.checkpoint.version();
    return (StoredHold::unpack(hold->state).version == version && has_recent_contact()) ||
           acknowledge_replica(source, report.hold, version, call);
}

template <class SourceBackend, class TargetBackend>
SyncReport sync_ports(const Port<SourceBackend>& from, const Port<TargetBackend>& to, const SyncOptions& options) {
    constexpr int restarts_max = 3;
    const FeedState feed = number_all(from, from.call());
    const Uuid target_site = site_of(number_some(to, to.call()));
    require_other_site(site_of(feed), target_site);
    const Exporter<SourceBackend> exporter{Scope<SourceBackend>{from}};
    const Replica<TargetBackend> replica{
        Scope<TargetBackend>{to}, site_of(feed), {options.allowed_prefix, options.accept_loss}};
    // Only the replica can tell a loss from the removal of what it already has.
    const ExportOptions window{.sites = options.sites.value_or(SiteFilter::all_but(target_site)),
                               .chunk_bytes = options.chunk_bytes,
                               .max_window_bytes = options.max_window_bytes,
                               .accept_loss = true};
    SyncReport report{.goal = feed.version,
                      .hold = options.hold.empty() ? to_string(target_site) + "/" + to.ns : options.hold};
    if (options.register_hold) register_replica(from, report.hold, std::nullopt, from.call());
    const bool needs_hold = options.register_hold || !options.hold.empty();
    if (needs_hold && !from.head(hold_address(Holder::replica, report.hold), from.call()))
        throw missing_hold(report.hold);
    for (int restarts = 0;;) {
        try {
            sync_window(exporter, replica, window, options, report);
        } catch (const Error& error) {
            // An erasure at the target drops staged parts, which the next window sends again.
            if (error.code() != Errc::gap || ++restarts > restarts_max) throw;
            continue;
        }
        restarts = 0;
        report.acknowledged = acknowledge_sync(from, report);
        if (needs_hold && !report.acknowledged && !is_read_only(from)) throw missing_hold(report.hold);
        if (report.checkpoint.version() >= report.goal && report.checkpoint.consistent()) return report;
    }
}

}  // namespace weir::detail
