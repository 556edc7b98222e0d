#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/replication/chunks.hpp>
#include <weir/replication/detail/chunk_reader.hpp>

namespace weir {

WEIR_INLINE std::size_t chunk_size(std::string_view start) {
    using namespace detail;
    require(start.starts_with(chunk_magic) || chunk_magic.starts_with(start), "the bytes are not a chunk of weir's");
    require(start.size() >= chunk_header_bytes, "the chunk is cut short inside its header");
    if (start[chunk_format_at] != chunk_format) {
        throw Error{Errc::unsupported_format,
                    fmt::format("the chunk has format {}, and this release reads format {}",
                                little_endian_at(start, chunk_format_at, 1), int{chunk_format})};
    }
    const std::size_t size = chunk_header_bytes + little_endian_at(start, chunk_stored_size_at, 4);
    require_within(size, chunk_bytes_max, "bytes in the chunk");
    return size;
}

WEIR_INLINE ChunkInfo inspect_chunk(std::string_view bytes) {
    const detail::ParsedChunk chunk{bytes};
    const detail::WindowSection& window = chunk.window();
    ChunkInfo info{window.site, window.ns, window.is_final, 0, window.prefix};
    for (const detail::ChunkRow& row : chunk.rows()) info.rows += row.gap() == nullptr && row.end().offset == 0 ? 1 : 0;
    return info;
}

}  // namespace weir
