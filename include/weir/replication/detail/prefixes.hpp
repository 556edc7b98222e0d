#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include <weir/feed/detail/erasure_notice.hpp>
#include <weir/feed/detail/handover_notice.hpp>
#include <weir/storage/entry.hpp>

// What an export under a prefix takes. No I/O.

namespace weir::detail {

constexpr bool overlap(std::string_view prefix, std::string_view other) {
    return prefix.starts_with(other) || other.starts_with(prefix);
}

constexpr bool is_of_table(Space space) { return space == Space::table || space == Space::item; }

/// Whether the runs of a head belong under the prefix. Each notice is then judged by `concerns`.
inline bool lies_under(const Address& at, std::string_view prefix) {
    if (prefix.empty() || at.space == Space::notice) return true;
    if (at.space != Space::forgotten) return !is_of_table(at.space) && owner_name(at).starts_with(prefix);
    const auto stands_for = [&](Space space) { return at.kind == forgotten_address(space, {}).kind; };
    return !stands_for(Space::table) && !stands_for(Space::item) && overlap(at.name, prefix);
}

/// Whether a notice may be about a name under the prefix. One that does concern it spells out no other name.
inline bool concerns(const Address& notices, const StoredEntry& entry, std::string_view prefix) {
    if (prefix.empty()) return true;
    if (entry.header.state != EntryState::live) return false;
    if (is_handover_notice(notices)) return HandoverNotice::parse(entry.content.payload).name.starts_with(prefix);
    if (!is_erasure_notice(notices)) return false;
    const ErasureNotice notice = ErasureNotice::parse(entry.content.payload);
    if (notice.target == ErasureTarget::item || !overlap(notice.within, prefix)) return false;
    // Only a site that still has a forgotten name can tell where it lies, and that site must erase it.
    const bool is_nameless = notice.target == ErasureTarget::everything || !notice.name_digest.empty();
    return (is_nameless && notice.name.empty()) || notice.name.starts_with(prefix);
}

/// Refuses to go on under `prefix` from a place that was reached under `earlier`, unless that left nothing of it out.
inline void require_no_wider(std::string_view prefix, std::string_view earlier) {
    if (prefix.starts_with(earlier)) return;
    throw Error{Errc::invalid_argument,
                fmt::format("the checkpoint was made under the prefix '{}', so it says nothing of the rest of '{}': "
                            "keep to that prefix, or start a new replica, or start over (weirctl sync --start-over)",
                            earlier, prefix),
                {{"prefix", std::string{prefix}}, {"checkpoint_prefix", std::string{earlier}}}};
}

}  // namespace weir::detail
