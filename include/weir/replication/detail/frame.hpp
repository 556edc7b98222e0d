#pragma once

#include <xxhash.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/checks.hpp>
#include <weir/replication/chunks.hpp>
#include <weir/replication/detail/zstd.hpp>

namespace weir::detail {

inline constexpr std::string_view chunk_magic = "weir";
inline constexpr char chunk_format = 1;

/// Where each field of the header starts.
inline constexpr std::size_t chunk_format_at = 4;
inline constexpr std::size_t chunk_compression_at = 5;
inline constexpr std::size_t chunk_stored_size_at = 8;
inline constexpr std::size_t chunk_expanded_size_at = 12;
inline constexpr std::size_t chunk_checksum_at = 16;

/// A body expands this many times at most, so a small chunk cannot ask for much memory.
inline constexpr std::size_t chunk_expansion_max = 256;

inline std::uint64_t little_endian_at(std::string_view bytes, std::size_t at, std::size_t size) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < size; ++i) value |= std::uint64_t{static_cast<unsigned char>(bytes[at + i])} << (8 * i);
    return value;
}

inline void put_little_endian(std::string& bytes, std::size_t at, std::size_t size, std::uint64_t value) {
    for (std::size_t i = 0; i < size; ++i) bytes[at + i] = static_cast<char>(value >> (8 * i));
}

/// Covers every byte of the chunk but its own eight.
inline std::uint64_t chunk_checksum(std::string_view chunk) {
    const std::string_view body = chunk.substr(chunk_header_bytes);
    return XXH3_64bits_withSeed(body.data(), body.size(), XXH3_64bits(chunk.data(), chunk_checksum_at));
}

/// Fills in the header that `chunk` has left room for.
inline void write_chunk_header(std::string& chunk, Compression compression, std::size_t expanded_bytes) {
    chunk.replace(0, chunk_magic.size(), chunk_magic);
    chunk[chunk_format_at] = chunk_format;
    put_little_endian(chunk, chunk_compression_at, 3, static_cast<std::uint64_t>(compression));
    put_little_endian(chunk, chunk_stored_size_at, 4, chunk.size() - chunk_header_bytes);
    put_little_endian(chunk, chunk_expanded_size_at, 4, expanded_bytes);
    put_little_endian(chunk, chunk_checksum_at, 8, chunk_checksum(chunk));
}

/// Makes a chunk of room for a header followed by sections. A body that would not shrink is left as it is.
inline std::string seal_chunk(std::string chunk, Compression compression) {
    const std::size_t body_bytes = chunk.size() - chunk_header_bytes;
    if (compression == Compression::zstd && zstd != nullptr) {
        std::string packed(chunk.size(), '\0');
        if (const std::size_t size =
                zstd->compress(std::string_view{chunk}.substr(chunk_header_bytes), &packed[chunk_header_bytes]);
            size > 0) {
            // Zeros after the frame keep a body that packs very well within the ratio that readers accept.
            packed.resize(chunk_header_bytes + size);
            packed.resize(chunk_header_bytes + std::max(size, (body_bytes / chunk_expansion_max) + 1));
            packed.shrink_to_fit();
            write_chunk_header(packed, compression, body_bytes);
            return packed;
        }
    }
    write_chunk_header(chunk, Compression::none, body_bytes);
    return chunk;
}

/// Checks a chunk's frame and gives its sections: part of `chunk`, or else of `buffer`.
inline std::string_view open_chunk(std::string_view chunk, std::string& buffer) {
    const std::size_t size = chunk_size(chunk);
    if (size != chunk.size()) {
        require(false, fmt::format("the chunk {}: it states {} bytes, and has {}",
                                   size > chunk.size() ? "is cut short" : "is too long", size, chunk.size()));
    }
    require(little_endian_at(chunk, chunk_checksum_at, 8) == chunk_checksum(chunk),
            "the chunk was altered: its checksum does not match");
    const std::string_view stored = chunk.substr(chunk_header_bytes);
    const std::size_t expanded_bytes = little_endian_at(chunk, chunk_expanded_size_at, 4);
    const std::uint64_t compression = little_endian_at(chunk, chunk_compression_at, 3);
    if (compression == static_cast<std::uint64_t>(Compression::none)) {
        require(expanded_bytes == stored.size(), "the chunk is not compressed, yet states two sizes");
        return stored;
    }
    if (compression != static_cast<std::uint64_t>(Compression::zstd)) {
        throw Error{Errc::unsupported_format, "the chunk is packed in a way that this release does not know"};
    }
    require_within(expanded_bytes, std::min(chunk_bytes_max, stored.size() * chunk_expansion_max),
                   "bytes in the expanded chunk");
    if (zstd == nullptr)
        throw Error{Errc::unsupported_format, "the chunk is compressed with zstd, and this build of weir has none"};
    return buffer = zstd->expand(stored, expanded_bytes);
}

}  // namespace weir::detail
