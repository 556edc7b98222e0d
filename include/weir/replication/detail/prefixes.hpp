#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/feed/detail/erasure_notice.hpp>
#include <weir/feed/detail/handover_notice.hpp>
#include <weir/storage/entry.hpp>

// What an export under a prefix takes. No I/O.

namespace weir::detail {

constexpr bool is_of_table(Space space) { return space == Space::table || space == Space::item; }

/// Whether the runs of a head belong under the prefix. Each notice is then judged by `notice_under`.
inline bool lies_under(const Address& at, std::string_view prefix) {
    if (prefix.empty() || at.space == Space::notice) return true;
    if (at.space != Space::forgotten) return !is_of_table(at.space) && owner_name(at).starts_with(prefix);
    const auto stands_for = [&](Space space) { return at.kind == forgotten_address(space, {}).kind; };
    return !stands_for(Space::table) && !stands_for(Space::item) && overlap(at.name, prefix);
}

/// The notice of a forgotten name, made to tell nothing of a name outside the prefix.
inline std::optional<std::string> forgetting_under(ErasureNotice notice, std::string_view prefix) {
    // An earlier release wrote no marks. To erase the name matters more than to hide its digest.
    if (notice.within.starts_with(prefix) || notice.prefix_marks.empty()) return notice.to_string();
    std::optional<std::string> narrowed = digest_under(prefix, std::exchange(notice.prefix_marks, {}));
    if (!narrowed) return std::nullopt;
    notice.name_digest = std::move(*narrowed);
    notice.within = prefix;
    return notice.to_string();
}

/// What an export under a prefix sends of a notice. None if it is about no name there.
inline std::optional<std::string> notice_under(const Address& notices, const StoredEntry& entry,
                                               std::string_view prefix) {
    const std::string& payload = entry.content.payload;
    const auto sent_if = [&](bool is_sent) { return is_sent ? std::optional{payload} : std::nullopt; };
    if (entry.header.state != EntryState::live) return std::nullopt;
    if (is_handover_notice(notices)) return sent_if(HandoverNotice::parse(payload).name.starts_with(prefix));
    if (!is_erasure_notice(notices)) return std::nullopt;
    ErasureNotice notice = ErasureNotice::parse(payload);
    if (notice.target == ErasureTarget::item || !overlap(notice.within, prefix)) return std::nullopt;
    if (notice.name.empty() && !notice.name_digest.empty()) return forgetting_under(std::move(notice), prefix);
    if (notice.target != ErasureTarget::everything) return sent_if(notice.name.starts_with(prefix));
    // The replica may hold the only copy of what lies outside the prefix.
    if (notice.within.starts_with(prefix)) return payload;
    notice.within = prefix;
    return notice.to_string();
}

/// Whether an export under the prefix leaves out this entry, or part of what it says.
inline bool is_cut_by(std::string_view prefix, const Address& at, const StoredEntry& entry) {
    if (at.space != Space::notice) return !lies_under(at, prefix);
    return entry.header.state == EntryState::live && notice_under(at, entry, prefix) != entry.content.payload;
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
