#pragma once

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/printing.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>
#include <weir/feed/cursor.hpp>
#include <weir/policies/detail/decoding.hpp>
#include <weir/policies/json_codec.hpp>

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

}  // namespace weir

template <>
struct fmt::formatter<weir::ChangeType> : weir::detail::TextFormatter {};
