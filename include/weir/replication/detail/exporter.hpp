#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <weir/core/detail/memory.hpp>
#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/replication/detail/chunk_builder.hpp>
#include <weir/replication/exporter.hpp>

namespace weir {
namespace detail {

/// The state of a window that has not sent anything yet, and does not know its place.
inline ExportState checked_export(const ExportOptions& options) {
    if (options.chunk_bytes < chunk_bytes_min) {
        require(false,
                fmt::format("bytes in a chunk: {} is under the least, {}", options.chunk_bytes, chunk_bytes_min));
    }
    require_within(options.chunk_bytes, chunk_bytes_max, "bytes in a chunk");
    require(options.max_window_bytes.value_or(1) >= 1, "max_window_bytes must be at least 1");
    require(options.until.value_or(seq_max) >= options.since.version(), "until lies before since");
    require(options.sites.mode == SiteFilter::Mode::all || options.sites.site != Uuid{},
            "the site filter names no site");
    require(zstd != nullptr || options.compression == Compression::none, "this build of weir has no zstd");
    validate_name(options.prefix, "prefix");
    require_no_wider(options.prefix, options.since.export_prefix());
    return {
        .sites = options.sites,
        .chunk_bytes = static_cast<std::int64_t>(options.chunk_bytes),
        .budget = static_cast<std::int64_t>(std::min<std::size_t>(options.max_window_bytes.value_or(0), counter_max)),
        .compression = options.compression,
        .accept_loss = options.accept_loss,
        .prefix = options.prefix};
}

/// Fixes where a window starts and how far it may reach. Its first page proves that `since` is of this history.
template <class Backend>
ExportState open_window(const Port<Backend>& port, const ExportOptions& options, const Call& call) {
    ExportState state = checked_export(options);
    const FeedState feed = number_all(port, call);
    Mark since = WatermarkGate::mark(options.since);
    if (since == Mark{}) {
        since = {.site = site_of(feed), .bootstrap = {feed.trims, feed.version, feed.version, feed.trims}};
    } else if (since.site == Uuid{}) {
        const Position after = position_after(port, feed, since.version, call);
        since = {after.site, after.version, after.stamp};
    }
    state.site = since.site;
    state.ns = port.ns;
    state.at = since.spot();
    state.bootstrap = since.bootstrap;
    state.until = std::min(options.until.value_or(seq_max), feed.version);
    return state;
}

/// What this site has noted of those whose versions the page relays. A page of its own writes costs no statement.
template <class Backend>
OriginMarks read_origins(const Port<Backend>& port, const Scan& scan, const Call& call) {
    OriginMarks marks;
    SurveyHeads survey;
    for (const ScanItem& item : scan.items) {
        const std::string& site = item.run->origin.site;
        if (!site.empty() && marks.try_emplace(site).second) survey.shelves.push_back({port.ns, Space::source, site});
    }
    if (marks.empty()) return marks;
    for (const std::vector<ListedHead>& shelf : port.perform(survey, call).shelves) {
        for (const auto& [address, head, last] : shelf) {
            if (address == OriginMark::address(address.kind)) marks[address.kind] = OriginMark::unpack(head.state);
        }
    }
    return marks;
}

template <class Backend>
Chunk export_chunk(const Port<Backend>& port, const ExportState& state, LargeValue& large, const Call& call) try {
    require(state.ns == port.ns, "the export cursor belongs to another namespace");
    ChunkBuilder builder{state, port.limits(), large};
    while (!builder.closed()) {
        const Scan scan = scan_feed(port, builder.position(), builder.wanted(port.core->rules.admits), call);
        builder.take(scan, read_origins(port, scan, call));
    }
    return builder.finish();
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

}  // namespace detail

template <class Backend>
Chunk Exporter<Backend>::first(const ExportOptions& options) const {
    detail::LargeValue large;
    const Call call = port_.call();
    return detail::export_chunk(port_, detail::open_window(port_, options, call), large, call);
}

template <class Backend>
Chunk Exporter<Backend>::next(const ExportCursor& cursor) const {
    detail::LargeValue large;
    return detail::export_chunk(port_, detail::ExportCursorGate::state(cursor), large, port_.call());
}

template <class Backend>
PagedView<Chunk> Exporter<Backend>::window(const ExportOptions& options) const {
    return PagedView<Chunk>{[port = port_, options, state = std::optional<detail::ExportState>{},
                             large = detail::LargeValue{}](auto& out) mutable {
        const Call call = port.call();
        if (!state) state = detail::open_window(port, options, call);
        const Chunk& chunk = out.emplace_back(detail::export_chunk(port, *state, large, call));
        if (chunk.next) state = detail::ExportCursorGate::state(*chunk.next);
        return chunk.next.has_value();
    }};
}

}  // namespace weir
