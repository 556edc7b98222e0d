#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/micros.hpp>
#include <weir/core/detail/uuids.hpp>

namespace weir::detail {

/// The values are stored.
enum class EntryState : std::uint8_t {
    live = 0,
    deleted = 1,  ///< The revision that marks a document or item as deleted.
    erased = 2,   ///< The place remains, the content is gone.
};

/// The part of an entry that is prepared before any lock.
struct Content {
    std::string kind{};        ///< UTF-8 without U+0000.
    std::string encoding{};    ///< UTF-8 without U+0000.
    std::string attributes{};  ///< Tags and headers, packed.
    std::string payload{};
    std::string vectors{};  ///< Embeddings, packed. Read only on request.

    bool operator==(const Content&) const = default;

    /// What counts against the limits of a page, a batch, a version and a namespace.
    [[nodiscard]] std::size_t size() const { return attributes.size() + payload.size() + vectors.size(); }
};

/// The part of an entry that its transaction decides.
struct EntryHeader {
    std::int64_t seq = 0;
    Uuid id{};  ///< For a revision, the document's id.
    Timestamp created_at{};
    std::int64_t version = 0;  ///< For a revision, the document's version.
    EntryState state = EntryState::live;

    bool operator==(const EntryHeader&) const = default;
};

struct StoredEntry {
    EntryHeader header{};
    Content content{};

    bool operator==(const StoredEntry&) const = default;
};

/// Empty when there is nothing to pack.
inline std::string pack_attributes(const Tags& tags, const Headers& headers) {
    if (tags.empty() && headers.empty()) return {};
    ByteWriter out;
    out.count(tags.size());
    for (const auto& tag : tags) out.text(tag);
    out.count(headers.size());
    for (const auto& [name, value] : headers) out.text(name).text(value);
    return out.take();
}

inline bool has_tags(std::string_view packed) { return !packed.empty() && packed.front() != 0; }

inline void unpack_attributes(std::string_view packed, Tags& tags, Headers& headers) {
    if (packed.empty()) return;
    ByteReader in{packed, "the list of an entry's tags and headers"};
    for (std::size_t left = in.count(); left > 0; --left) tags.emplace_back(in.text());
    for (std::size_t left = in.count(); left > 0; --left) {
        const std::string_view name = in.text();
        headers.emplace(name, in.text());
    }
}

}  // namespace weir::detail
