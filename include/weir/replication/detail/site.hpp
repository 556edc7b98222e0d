#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/feed/detail/last_times.hpp>
#include <weir/feed/detail/position.hpp>
#include <weir/feed/detail/steps.hpp>
#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/replication/detail/checkpoint.hpp>
#include <weir/replication/detail/handover.hpp>
#include <weir/replication/site.hpp>
#include <weir/storage/site_reset.hpp>

namespace weir {
namespace detail {

/// Moves a stream or a document to the site `to`. Without one, this site takes it from whichever has it.
template <class Backend>
void hand_over(const Port<Backend>& port, const Address& target, const std::optional<Uuid>& to) {
    port.require_writable();
    require(to != Uuid{}, "the handover names no site");
    const Call call = port.call();
    const Uuid here = site_of(number_some(port, call));
    const Uuid receiver = to.value_or(here);
    const Uuid id = new_uuid();
    const Address notices{Space::notice, std::string{handover_kind}, to_string(here)};
    const bool is_stream = target.space == Space::stream;
    Plan plan{.name = "hand_over", .locks = {{target, LockMode::exclusive, !is_stream}, {notices}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        const Slot& slot = draft.at(target);
        if (is_stream ? !slot.exists : !slot.has_holder()) {
            throw Error{Errc::not_found, "there is nothing of that name to hand over", {{"name", target.name}}};
        }
        const HandoverNotice notice{target.kind, target.name, writer_id(slot.head, here), receiver,
                                    last_written(target, slot)};
        if (notice.from == receiver) return;
        if (to && notice.from != here) {
            throw Error{Errc::foreign_writer,
                        "another site writes this stream or document",
                        {{"name", target.name}, {"site", slot.head.site}}};
        }
        draft.edit(target).site = writer_text(receiver, here);
        draft.append(notices, {.id = id, .created_at = draft.now()},
                     draft.keep({.encoding = std::string{json_encoding}, .payload = notice.to_string()}));
    };
    port.commit(plan, call);
}

/// Notes that this namespace has all that its own site has written so far, as a replica of that site would.
template <class Backend>
void checkpoint_own_feed(const Port<Backend>& port) {
    const Call call = port.call();
    const FeedState feed = number_all(port, call);
    const SourceCheckpoint checkpoint{{site_of(feed), feed.version, feed.stamp, {feed.trims, 0, 0, feed.trims}},
                                      port.ns};
    const Address source = SourceCheckpoint::address(feed.site);
    const Address origin = OriginMark::address(feed.site);
    Plan plan{.name = "reset_site", .locks = {{source}, {origin}}};
    plan.decide = [&](Draft& draft) {
        draft.set_state(source, checkpoint.pack());
        draft.set_state(origin, OriginMark{feed.version, draft.now()}.pack());
    };
    port.commit(plan, call);
}

template <class Backend>
Uuid reset_site(Port<Backend> port, const SiteResetOptions& options) {
    port.require_writable();
    require(!port.lent, "the site id is reset in a transaction of its own, not in a lent one");
    const std::string old_site = number_some(port, port.call()).site;
    for (std::string after; options.follow_original;) {
        const std::vector<std::string> names = port.perform(ListNamespaces{after, 100});
        if (names.empty()) break;
        for (const std::string& name : names) {
            after = port.ns = name;
            checkpoint_own_feed(port);
        }
    }
    const Uuid site = new_uuid();
    if (!port.perform(ResetSite{old_site, to_string(site), options.follow_original})) {
        throw Error{Errc::conflict, "the site id was reset by another call at the same time"};
    }
    return site;
}

}  // namespace detail

template <class Backend>
Uuid Site<Backend>::id() const {
    return detail::site_of(detail::number_some(port_, port_.call()));
}

template <class Backend>
Uuid Site<Backend>::reset(const SiteResetOptions& options) const {
    return detail::reset_site(port_, options);
}

template <class Backend>
std::vector<SourceStatus> Site<Backend>::sources() const {
    std::vector<SourceStatus> found;
    for (const auto& [address, head, last] : detail::list_space(port_, detail::Space::source, port_.call())) {
        if (address == detail::SourceCheckpoint::address(address.kind)) {
            const auto checkpoint = detail::SourceCheckpoint::unpack(head.state);
            found.push_back({checkpoint.mark.site, checkpoint.ns, detail::WatermarkGate::watermark(checkpoint.mark)});
        } else if (!found.empty() && address == detail::source_contact_address(to_string(found.back().site))) {
            found.back().contacted_at = detail::LastTime::of(head.state);
        }
    }
    return found;
}

template <class Backend>
std::optional<Uuid> Site<Backend>::writer(std::string_view stream) const {
    return writer_at(detail::checked_stream(stream));
}

template <class Backend>
std::optional<Uuid> Site<Backend>::writer(std::string_view kind, std::string_view key) const {
    return writer_at(detail::document_address(kind, key));
}

template <class Backend>
void Site<Backend>::hand_over(std::string_view stream, const Uuid& to) const {
    detail::hand_over(port_, detail::checked_stream(stream), to);
}

template <class Backend>
void Site<Backend>::hand_over(std::string_view kind, std::string_view key, const Uuid& to) const {
    detail::hand_over(port_, detail::document_address(kind, key), to);
}

template <class Backend>
void Site<Backend>::take_over(std::string_view stream) const {
    detail::hand_over(port_, detail::checked_stream(stream), std::nullopt);
}

template <class Backend>
void Site<Backend>::take_over(std::string_view kind, std::string_view key) const {
    detail::hand_over(port_, detail::document_address(kind, key), std::nullopt);
}

template <class Backend>
std::optional<Uuid> Site<Backend>::writer_at(const detail::Address& address) const {
    const std::optional<detail::Head> head = port_.head(address, port_.call());
    if (!head) return std::nullopt;
    return detail::writer_id(*head, id());
}

}  // namespace weir
