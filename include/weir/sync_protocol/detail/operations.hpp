#pragma once

#include <fmt/format.h>

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include <weir/replication/detail/sync.hpp>
#include <weir/sync_protocol/detail/binding.hpp>
#include <weir/sync_protocol/detail/forms.hpp>

namespace weir::detail::wire {

inline void permit(bool is_allowed, std::string_view otherwise) {
    if (!is_allowed) throw Error{Errc::permission_denied, std::string{otherwise}, {{"refused", "request"}}};
}

/// One request of a client whose token is known to be its site's. Each operation gives the body of the response.
template <class Backend>
struct Served {
    const Port<Backend>& port;  ///< On the grant's namespace.
    std::span<const SyncGrant> grants;
    const SyncGrant& grant;
    Uuid site;
    const Fields& in;
    std::string_view chunk;

    [[nodiscard]] std::string begin_push() const {
        const FeedState here = numbered_so_far(port, port.call());
        if (in.flag("start_over")) replica().forget_checkpoint();
        return body_of(
            {{"site", here.site}, {"namespace", port.ns}, {"checkpoint", replica().checkpoint().to_string()}});
    }

    [[nodiscard]] std::string take_chunk() const {
        require_own_writes();
        return body_of(write_applied(replica().apply(chunk)));
    }

    [[nodiscard]] std::string begin_pull() const {
        const FeedState feed = number_all(port, port.call());
        open_hold(port, hold(), in.flag("register"));
        return body_of({{"site", feed.site}, {"version", feed.version}, {"hold", hold().name}});
    }

    [[nodiscard]] std::string give_chunk() const {
        const Exporter<Backend> exporter{Scope<Backend>{port}};
        Chunk next;
        if (in.has("cursor")) {
            const ExportCursor cursor = ExportCursor::parse(in.text("cursor"));
            require_opened(ExportCursorGate::state(cursor).prefix);
            next = exporter.next(cursor);
        } else {
            ExportOptions window = read_window(in);
            if (window.prefix.empty()) window.prefix = grant.prefix;
            require_opened(window.prefix);
            next = exporter.first(window);
        }
        return body_of(next.next ? Json{{"cursor", next.next->to_string()}} : Json::object(), next.bytes);
    }

    [[nodiscard]] std::string acknowledge() const {
        const std::int64_t version = in.number("version");
        require(version <= numbered_so_far(port, port.call()).version, "the acknowledged version is beyond the newest");
        return body_of({{"acknowledged", acknowledge_sync(port, hold(), version)}});
    }

private:
    [[nodiscard]] Replica<Backend> replica() const {
        return {Scope<Backend>{port}, site, {grant.prefix, in.flag("accept_loss")}};
    }

    [[nodiscard]] SyncHold hold() const {
        const std::string name = SyncHold::usual_name(site, port.ns);
        permit(!in.has("hold") || in.text("hold") == name,
               fmt::format("this token's hold is '{}', and it reaches no other", name));
        return {name, in.has("hold") || in.flag("register")};
    }

    void require_opened(const std::string& prefix) const {
        permit(prefix.starts_with(grant.prefix), fmt::format("the token opens only the prefix '{}'", grant.prefix));
    }

    /// A replica believes what its source says of other sites, which a client must not speak for.
    void require_own_writes() const {
        const ParsedChunk parsed{chunk};
        permit(parsed.window().site == site, "the chunk comes from another site than the token's");
        std::set<std::string> signers;
        for (const ChunkRow& row : parsed.rows()) {
            const Address& at = row.run->address;
            permit(row.run->origin.site.empty(),
                   "the chunk holds what another site wrote, and a token pushes only its own site's writes");
            if (at.space != Space::notice) continue;
            permit(is_erasure_notice(at) || is_handover_notice(at), "the chunk holds an unknown sort of notice");
            signers.insert(at.name);
            if (is_handover_notice(at)) require_party(row);
        }
        // A site that was reset has notices under its earlier ids, which it alone can have told the server of.
        signers.erase(to_string(site));
        require_within(signers.size(), 16, "earlier site ids in the chunk");
        for (const std::string& name : signers) {
            const std::optional<Uuid> signer = parse_uuid(name);
            permit(signer && to_string(*signer) == name && !is_known_site(port, grants, *signer, port.call()),
                   "the chunk holds a notice in another site's name");
        }
    }

    void require_party(const ChunkRow& row) const {
        require(row.fragment() == nullptr, "a handover notice must fit into one chunk: send larger chunks");
        if (row.entry() == nullptr || row.entry()->header.state != EntryState::live) return;
        const HandoverNotice notice = HandoverNotice::parse(row.entry()->payload);
        const std::string& signer = row.run->address.name;
        permit(to_string(notice.from) == signer || to_string(notice.to) == signer,
               "the chunk holds a handover between two other sites");
    }
};

}  // namespace weir::detail::wire
