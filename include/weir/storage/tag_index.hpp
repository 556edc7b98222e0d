#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/digest.hpp>
#include <weir/core/printing.hpp>
#include <weir/storage/entry.hpp>
#include <weir/storage/head.hpp>

// An indexed tag is a head whose entries point at the entries that carry it. Its lock keeps them in the feed's order.
// The commit that writes such pointers also puts a mark in the feed, by which a reader learns their versions.

namespace weir::detail {

/// Holds IndexedPrefixes. Every writer of tags has it locked as `steady`.
inline Address tag_index_address() { return {Space::tag_index}; }

/// Exists while the prefix is indexed, so that plain SQL can tell. Its state says how far the index is filled.
inline Address indexed_prefix_address(std::string_view prefix) {
    return {Space::tag_index, "prefix", std::string{prefix}};
}

/// Its `trim` is the count of removals at the last erasure of the whole namespace. No tag remembers a loss before that.
inline Address forgiven_losses_address() { return {Space::tag_index, "forgiven", ""}; }

/// The pointers that writers add. A tag is content, so only its digest is stored.
inline Address tag_address(std::int64_t generation, std::string_view tag) {
    return {Space::tag, std::to_string(generation), to_hex(digest(tag))};
}

/// The pointers to what was there before the tag's prefix was indexed.
inline Address earlier_tag_address(Address tag) {
    tag.kind += '-';
    return tag;
}

inline std::int64_t generation_of(const Address& tag) { return std::strtoll(tag.kind.c_str(), nullptr, 10); }

/// Says that an erasure, and not retention, removed the stream with this id.
inline Address erased_stream_address(std::int64_t head_id) { return {Space::tag, "erased", std::to_string(head_id)}; }

struct IndexedPrefixes {
    struct Prefix {
        std::string text{};
        std::int64_t generation = 0;
    };

    std::int64_t generation = 0;  ///< The highest so far.
    std::vector<Prefix> prefixes{};

    /// A tag belongs to the oldest prefix that it starts with. Null if it is not indexed.
    [[nodiscard]] const Prefix* prefix_of(std::string_view tag) const {
        const auto found = std::find_if(prefixes.begin(), prefixes.end(),
                                        [&](const Prefix& one) { return tag.starts_with(one.text); });
        return found == prefixes.end() ? nullptr : &*found;
    }

    /// The heads of the indexed tags among packed attributes, each once. With `only`, those of that generation.
    [[nodiscard]] std::vector<Address> heads_for(std::string_view attributes, std::int64_t only = 0) const {
        std::vector<Address> heads;
        if (attributes.empty()) return heads;
        ByteReader in{attributes, "the list of an entry's tags and headers"};
        for (std::size_t left = in.count(); left > 0; --left) {
            const std::string_view tag = in.text();
            const Prefix* prefix = prefix_of(tag);
            if (prefix != nullptr && (only == 0 || prefix->generation == only))
                heads.push_back(tag_address(prefix->generation, tag));
        }
        std::sort(heads.begin(), heads.end());
        heads.erase(std::unique(heads.begin(), heads.end()), heads.end());
        return heads;
    }

    static constexpr auto layout =
        stored::layout(tags_format, "the list of indexed tags", &IndexedPrefixes::generation,
                       stored::member(&IndexedPrefixes::prefixes,
                                      stored::counted(stored::fields(&Prefix::text, &Prefix::generation))));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static IndexedPrefixes unpack(std::string_view state) {
        return state.empty() ? IndexedPrefixes{} : layout.unpack<IndexedPrefixes>(state);
    }
};

/// The payload of a tag's entry, whose header has the id of the stream's head as its `version`.
struct TagPointer {
    std::int64_t seq = 0;
    Timestamp created_at{};
    std::int64_t mark = 0;  ///< 0 if `version` and `stamp` are known.
    std::int64_t run = 0;   ///< In the feed. With a mark, counted from that.
    std::int64_t version = 0;
    std::int64_t stamp = 0;
    std::int64_t turn = 0;  ///< By the database's clock. It orders the pointers whose marks have no version yet.

    static constexpr auto layout =
        stored::layout(std::nullopt, "a tag's pointer", &TagPointer::seq, &TagPointer::created_at, &TagPointer::mark,
                       &TagPointer::run, &TagPointer::version, &TagPointer::stamp, &TagPointer::turn);

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static TagPointer unpack(std::string_view payload) { return layout.unpack<TagPointer>(payload); }
};

}  // namespace weir::detail
