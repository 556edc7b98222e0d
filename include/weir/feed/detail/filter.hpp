#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include <weir/core/printing.hpp>
#include <weir/feed/change.hpp>
#include <weir/feed/detail/scan.hpp>
#include <weir/ledger/detail/document_member.hpp>

namespace weir::detail {

constexpr ChangeType change_type(Space space) {
    switch (space) {
        case Space::document:
            return ChangeType::document;
        case Space::annotation:
            return ChangeType::annotation;
        case Space::table:
            return ChangeType::table;
        case Space::item:
            return ChangeType::item;
        case Space::notice:
            return ChangeType::notice;
        default:
            return ChangeType::entry;
    }
}

/// The space that a run's entries are in or, for a forgotten run, were in.
inline Space space_of(const FeedRun& run) {
    if (run.address.space != Space::forgotten) return run.address.space;
    return run.address.kind.size() == 2 ? static_cast<Space>(two_digits(run.address.kind, 0)) : Space::stream;
}

inline bool passes_kinds(const FeedFilter& filter, const std::string& kind) {
    return filter.kinds.empty() || std::find(filter.kinds.begin(), filter.kinds.end(), kind) != filter.kinds.end();
}

inline bool passes_types(const FeedFilter& filter, ChangeType type) {
    using enum ChangeType;
    if (filter.types.empty()) return type == entry || type == document || type == notice;
    return std::find(filter.types.begin(), filter.types.end(), type) != filter.types.end();
}

/// Whether the filter may want something of this run. An entry's own kind is known only once it is fetched.
inline bool passes(const FeedFilter& filter, const FeedRun& run) {
    const Space space = space_of(run);
    if (!passes_types(filter, change_type(space))) return false;
    const Address& at = run.address;
    if (at.space == Space::forgotten) return at.name.starts_with(filter.prefix) || filter.prefix.starts_with(at.name);
    if (space == Space::notice) return filter.prefix.empty() && passes_kinds(filter, at.kind);
    if (space == Space::annotation) return at.kind.starts_with(filter.prefix);
    return at.name.starts_with(filter.prefix) && (space == Space::stream || passes_kinds(filter, at.kind));
}

/// Whether the filter wants an entry of a run that it passed.
inline bool passes(const FeedFilter& filter, const FeedRun& run, const StoredEntry& entry) {
    return run.address.space != Space::stream || passes_kinds(filter, entry.content.kind);
}

inline Change to_change(const FeedRun& run, StoredEntry entry, const Position& after) {
    const Address& at = run.address;
    Change change{.version = run.version,
                  .ends_version = after.complete,
                  .type = change_type(at.space),
                  .id = entry.header.id,
                  .created_at = entry.header.created_at,
                  .deleted = entry.header.state == EntryState::deleted,
                  .erased = entry.header.state == EntryState::erased,
                  .encoding = std::move(entry.content.encoding),
                  .bytes = std::move(entry.content.payload),
                  .cursor = CursorGate::cursor(after)};
    unpack_attributes(entry.content.attributes, change.tags, change.headers);
    if (at.space == Space::stream) {
        change.stream = at.name;
        change.seq = entry.header.seq;
        change.kind = std::move(entry.content.kind);
        return change;
    }
    change.headers.clear();
    change.document_version = entry.header.version;
    if (at.space == Space::annotation) {
        change.stream = at.kind;
        change.seq = annotated_seq(at);
    } else {
        change.kind = at.kind;
        change.key = at.name;
    }
    return change;
}

}  // namespace weir::detail
