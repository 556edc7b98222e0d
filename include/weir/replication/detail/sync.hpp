#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/feed/detail/holds.hpp>
#include <weir/replication/detail/exporter.hpp>
#include <weir/replication/detail/replica.hpp>
#include <weir/replication/sync.hpp>

namespace weir::detail {

/// What the loop of `sync` asks of its source and its replica. Either may be in another process.
struct SyncEnds {
    std::function<PagedView<Chunk>(const ExportOptions&)> window{};
    std::function<bool(std::int64_t version)> acknowledge{};
    std::function<Watermark()> checkpoint{};
    std::function<Applied(std::string_view chunk)> apply{};
};

/// Applies one window from the checkpoint on.
inline void sync_window(const SyncEnds& ends, ExportOptions window, const SyncOptions& options, SyncReport& report) {
    window.since = report.checkpoint = ends.checkpoint();
    const auto tell = [&] {
        if (options.on_progress) call_user("on_progress", [&] { options.on_progress(report); });
    };
    for (const Chunk& chunk : ends.window(window)) {
        // Told first: once the replica has passed these names no call meets them again, even if this one fails.
        const std::size_t names_told = report.left_out.size();
        for (const std::string& name : chunk.left_out) note_left_out(report.left_out, name);
        if (report.left_out.size() > names_told) tell();
        Applied applied = ends.apply(chunk.bytes);
        report.checkpoint = applied.checkpoint;
        report.versions += applied.versions;
        report.rows += applied.rows;
        report.chunks += 1;
        report.bytes += std::ssize(chunk.bytes);
        for (Loss& loss : applied.losses) report.losses.push_back(std::move(loss));
        tell();
    }
}

/// Copies windows until the replica is consistent and at the report's goal.
inline SyncReport sync_until_goal(const SyncEnds& ends, const SiteFilter& sites, const SyncOptions& options,
                                  SyncReport report) {
    constexpr int restarts_max = 3;
    // Only the replica can tell a loss from the removal of what it already has.
    const ExportOptions window{.sites = sites,
                               .chunk_bytes = options.chunk_bytes,
                               .max_window_bytes = options.max_window_bytes,
                               .compression = options.compression,
                               .accept_loss = true,
                               .prefix = options.prefix};
    for (int restarts = 0;;) {
        try {
            sync_window(ends, window, options, report);
        } catch (const Error& error) {
            // An erasure at the target drops staged parts, which the next window sends again.
            if (error.code() != Errc::gap || ++restarts > restarts_max) throw;
            continue;
        }
        restarts = 0;
        report.acknowledged = ends.acknowledge(report.checkpoint.version());
        if (report.checkpoint.version() >= report.goal && report.checkpoint.consistent()) return report;
    }
}

/// A replica's hold at its source.
struct SyncHold {
    std::string name{};
    bool is_needed = false;  ///< It was named or registered, so it must exist.

    static std::string usual_name(const Uuid& replica, const std::string& ns) { return to_string(replica) + "/" + ns; }

    static SyncHold of(const SyncOptions& options, const Uuid& replica, const std::string& ns) {
        return {options.hold.empty() ? usual_name(replica, ns) : options.hold,
                options.register_hold || !options.hold.empty()};
    }

    [[nodiscard]] Error missing() const {
        return Error{Errc::not_found,
                     fmt::format("the source has no hold '{}', so its retention does not wait for this replica: check "
                                 "the name, or create it with register_hold (weirctl sync --register)",
                                 name),
                     {{"replica", name}}};
    }
};

template <class Backend>
bool is_read_only(const Port<Backend>& port) {
    return port.read_only || port.core->traits.read_only;
}

template <class Backend>
void open_hold(const Port<Backend>& source, const SyncHold& hold, bool registers) {
    if (registers) register_replica(source, hold.name, std::nullopt, source.call());
    if (hold.is_needed && !source.head(hold_address(Holder::replica, hold.name), source.call())) throw hold.missing();
}

/// Tells the replica's hold, if there is one and the source can be written, how far the replica has come.
template <class Backend>
bool acknowledge_sync(const Port<Backend>& source, const SyncHold& hold, std::int64_t version) {
    if (is_read_only(source)) return false;
    const Call call = source.call();
    const std::optional<Head> head = source.head(hold_address(Holder::replica, hold.name), call);
    const auto has_recent_contact = [&] {
        const ReadEntries::Result found = source.read({.address = replica_contact_address(hold.name)}, call);
        return found.head && !LastTime::is_stale(found.head->state, source.now(call, found.now));
    };
    const bool is_told = head && ((StoredHold::unpack(head->state).version == version && has_recent_contact()) ||
                                  acknowledge_replica(source, hold.name, version, call));
    if (hold.is_needed && !is_told) throw hold.missing();
    return is_told;
}

template <class Backend>
void connect_source(SyncEnds& ends, const Port<Backend>& from, const SyncHold& hold, const SyncOptions& options) {
    open_hold(from, hold, options.register_hold);
    ends.window = [from](const ExportOptions& window) {
        return Exporter<Backend>{Scope<Backend>{from}}.window(window);
    };
    ends.acknowledge = [from, hold](std::int64_t version) { return acknowledge_sync(from, hold, version); };
}

template <class Backend>
Replica<Backend> connect_replica(SyncEnds& ends, const Port<Backend>& to, const Uuid& source,
                                 const SyncOptions& options) {
    Replica<Backend> replica{Scope<Backend>{to}, source, {options.allowed_prefix, options.accept_loss}};
    ends.checkpoint = [replica] { return replica.checkpoint(); };
    ends.apply = [replica](std::string_view chunk) { return replica.apply(chunk); };
    return replica;
}

template <class SourceBackend, class TargetBackend>
SyncReport sync_ports(const Port<SourceBackend>& from, const Port<TargetBackend>& to, const SyncOptions& options) {
    const FeedState feed = number_all(from, from.call());
    const Uuid target_site = site_of(number_some(to, to.call()));
    require_other_site(site_of(feed), target_site);
    const SyncHold hold = SyncHold::of(options, target_site, to.ns);
    SyncEnds ends;
    const Replica<TargetBackend> replica = connect_replica(ends, to, site_of(feed), options);
    connect_source(ends, from, hold, options);
    if (options.start_over) replica.forget_checkpoint();
    return sync_until_goal(ends, options.sites.value_or(SiteFilter::all_but(target_site)), options,
                           {.goal = feed.version, .hold = hold.name});
}

}  // namespace weir::detail
