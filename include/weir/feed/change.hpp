#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/core/printing.hpp>
#include <weir/feed/detail/scan.hpp>
#include <weir/ledger/detail/document_member.hpp>

namespace weir {

/// What a change in the feed is about. The values are stored. Later releases add values, which a reader gets only by
/// asking for them.
enum class ChangeType : std::uint8_t {
    entry,       ///< An append: `stream` and `seq`.
    document,    ///< A document was written or deleted: `kind`, `key` and `document_version`.
    annotation,  ///< The annotation of the entry `stream` and `seq` changed.
    table,       ///< A table's definition changed.
    item,        ///< A table's item was written or deleted.
    notice,      ///< An erasure or a handover; `kind` says which.
};

/// The enumerator's name.
constexpr std::string_view to_string(ChangeType type) {
    constexpr auto names =
        std::to_array<std::string_view>({"entry", "document", "annotation", "table", "item", "notice"});
    return names.at(static_cast<std::size_t>(type));
}

/// Writes the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, ChangeType type) { return out << to_string(type); }

/// One element of the feed. Its bytes are decoded only on request.
struct Change {
    std::int64_t version = 0;   ///< The commit that made it.
    bool ends_version = false;  ///< No later change of this version passes the reader's filter.
    ChangeType type = ChangeType::entry;
    std::string stream{};
    std::int64_t seq = 0;
    std::string kind{};
    std::string key{};
    std::int64_t document_version = 0;
    Uuid id{};
    Timestamp created_at{};
    Tags tags{};
    Headers headers{};
    bool deleted = false;  ///< The document or item was deleted, and there are no bytes.
    bool erased = false;   ///< The content was erased since, and there are no bytes.
    std::string encoding{};
    std::string bytes{};
    FeedCursor cursor{};  ///< Goes on right after this change.

    /// The record, or the document as it was written. A default value when it is `deleted` or `erased`.
    template <class Codec = JsonCodec>
    [[nodiscard]] typename Codec::Record record() const {
        if (deleted || erased) return typename Codec::Record();
        return detail::decode_entry<Codec>({bytes, encoding, kind}, key.empty() ? stream : key, seq);
    }
};

/// Which changes a reader wants.
struct FeedFilter {
    std::string prefix{};              ///< Of a stream's name or a document's key.
    std::vector<std::string> kinds{};  ///< Empty means all. Removed entries have no kind, so their loss is always told.
    /// Empty means entries, documents and notices to a read of the feed, and entries alone to a consumer group.
    std::vector<ChangeType> types{};
};

namespace detail {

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

}  // namespace detail
}  // namespace weir

template <>
struct fmt::formatter<weir::ChangeType> : weir::detail::TextFormatter {};
