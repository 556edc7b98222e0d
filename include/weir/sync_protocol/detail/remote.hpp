#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/replication/detail/sync.hpp>
#include <weir/sync_protocol/detail/caller.hpp>
#include <weir/sync_protocol/remote.hpp>

namespace weir::detail {

template <class Backend>
SyncReport push_port(const Port<Backend>& from, const SyncRemote& to, const SyncOptions& options) {
    require(options.allowed_prefix.empty(), "a push takes no allowed prefix: the server's token has it");
    require(!options.sites, "a push takes no site filter: it sends what this site wrote");
    const FeedState feed = number_all(from, from.call());
    const wire::Caller ask{to, site_of(feed), from.stop};
    const wire::Fields server = ask(wire::push_begin, {{"start_over", options.start_over}}).fields;
    const Uuid target_site = server.site("site");
    const SyncHold hold = SyncHold::of(options, target_site, server.text("namespace"));
    SyncEnds ends;
    connect_source(ends, from, hold, options);
    ends.checkpoint = [&, first = std::optional{server}]() mutable {
        const wire::Fields now =
            first ? *std::exchange(first, std::nullopt) : ask(wire::push_begin, Json::object()).fields;
        if (now.site("site") != target_site) throw Error{Errc::history_changed, "the server has become another site"};
        return Watermark::parse(now.text("checkpoint"));
    };
    ends.apply = [&](std::string_view chunk) {
        return wire::read_applied(ask(wire::push_chunk, {{"accept_loss", options.accept_loss}}, chunk).fields);
    };
    return sync_until_goal(ends, SiteFilter::only(site_of(feed)), options, {.goal = feed.version, .hold = hold.name});
}

/// The chunks hold only their bytes.
inline PagedView<Chunk> remote_window(const wire::Caller& ask, const ExportOptions& window) {
    return PagedView<Chunk>{[&ask, request = Json(wire::write_window(window))](std::vector<Chunk>& out) mutable {
        const wire::Reply reply = ask(wire::pull_chunk, request);
        out.push_back({std::string{wire::chunk_of(reply.body)}});
        if (!reply.fields.has("cursor")) return false;
        request = {{"cursor", reply.fields.text("cursor")}};
        return true;
    }};
}

template <class Backend>
SyncReport pull_port(const SyncRemote& from, const Port<Backend>& to, const SyncOptions& options) {
    to.require_writable();
    validate_name(options.prefix, "prefix");
    const Uuid site = site_of(number_some(to, to.call()));
    const wire::Caller ask{from, site, to.stop};
    Json hold{{"register", options.register_hold}};
    if (!options.hold.empty()) hold["hold"] = options.hold;
    const wire::Fields server = ask(wire::pull_begin, hold).fields;
    SyncEnds ends;
    const Replica<Backend> replica = connect_replica(ends, to, server.site("site"), options);
    if (options.start_over) replica.forget_checkpoint();
    ends.window = [&](const ExportOptions& window) { return remote_window(ask, window); };
    ends.acknowledge = [&](std::int64_t version) {
        hold["version"] = version;
        return ask(wire::pull_acknowledge, hold).fields.flag("acknowledged");
    };
    return sync_until_goal(ends, options.sites.value_or(SiteFilter::all_but(site)), options,
                           {.goal = server.number("version"), .hold = server.text("hold")});
}

}  // namespace weir::detail
