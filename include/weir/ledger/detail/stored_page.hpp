#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/memory.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/detail/decoding.hpp>
#include <weir/storage/entry.hpp>

namespace weir::detail {

/// A Page before its codec has read it.
struct StoredPage {
    std::vector<StoredEntry> entries{};
    std::int64_t head_seq = 0;
    std::int64_t floor_seq = 1;
    std::optional<std::int64_t> next_after{};
    std::optional<std::int64_t> next_before{};
    std::optional<Loss> loss{};
};

template <class Codec>
std::vector<Entry<typename Codec::Record>> decode_entries(std::vector<StoredEntry>& stored, std::string_view stream) {
    if constexpr (requires { Codec::skips(std::string_view{}); }) {
        std::erase_if(stored, [](const StoredEntry& entry) {
            return entry.header.state == EntryState::live && Codec::skips(entry.content.kind);
        });
    }
    std::vector<Entry<typename Codec::Record>> entries(stored.size());
    for (std::size_t i = 0; i < stored.size(); ++i) {
        auto& [header, content] = stored[i];
        auto& entry = entries[i];
        entry.seq = header.seq;
        entry.id = header.id;
        entry.created_at = header.created_at;
        entry.erased = header.state == EntryState::erased;
        if (entry.erased) continue;
        unpack_attributes(content.attributes, entry.tags, entry.headers);
        entry.record =
            decode_entry<Codec>({std::move(content.payload), content.encoding, content.kind}, stream, header.seq);
        entry.kind = std::move(content.kind);
        entry.encoding = std::move(content.encoding);
    }
    return entries;
}

template <class Codec>
Page<typename Codec::Record> decode_page(StoredPage page, std::string_view stream) try {
    return {decode_entries<Codec>(page.entries, stream),
            page.head_seq,
            page.floor_seq,
            page.next_after,
            page.next_before,
            std::move(page.loss)};
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

}  // namespace weir::detail
