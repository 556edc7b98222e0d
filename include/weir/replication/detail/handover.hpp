#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <weir/feed/detail/handover_notice.hpp>
#include <weir/storage/draft.hpp>

namespace weir::detail {

inline Address handover_target(const HandoverNotice& notice) {
    return {notice.kind.empty() ? Space::stream : Space::document, notice.kind, notice.name};
}

/// A site as `Head::site` holds it.
inline std::string writer_text(const Uuid& site, const Uuid& this_site) {
    return site == this_site ? std::string{} : to_string(site);
}

inline Uuid writer_id(const Head& head, const Uuid& this_site) {
    const std::optional<Uuid> site = head.site.empty() ? this_site : parse_uuid(head.site);
    if (!site) throw Error{Errc::corrupt, "the id of a writing site is malformed"};
    return *site;
}

/// What `HandoverNotice::last` would be now. A document's newest revision must be loaded.
inline std::int64_t last_written(const Address& target, const Slot& slot) {
    if (target.space == Space::stream) return slot.head.seq;
    return slot.has_holder() ? slot.last.version : 0;
}

}  // namespace weir::detail
