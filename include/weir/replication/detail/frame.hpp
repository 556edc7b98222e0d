#pragma once

#include <xxhash.h>
#ifdef WEIR_WITH_ZSTD
#include <zstd.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/limits.hpp>

namespace weir {

/// The least `chunk_bytes` of an export.
inline constexpr std::size_t chunk_bytes_min = std::size_t{4} << 10U;

/// The most that a chunk may have before compression, header included.
inline constexpr std::size_t chunk_bytes_max = std::size_t{32} << 20U;

/// The first bytes of a chunk, which tell `chunk_size` its length.
inline constexpr std::size_t chunk_header_bytes = 24;

/// How a chunk's body is packed. The values are stored.
enum class Compression : std::uint8_t { none, zstd };

/// Whether this build writes and reads `Compression::zstd`.
#ifdef WEIR_WITH_ZSTD
inline constexpr bool has_zstd = true;
#else
inline constexpr bool has_zstd = false;
#endif

namespace detail {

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
inline std::string seal_chunk(std::string chunk, [[maybe_unused]] Compression compression) {
    const std::size_t body_bytes = chunk.size() - chunk_header_bytes;
#ifdef WEIR_WITH_ZSTD
    if (compression == Compression::zstd) {
        std::string packed(chunk.size(), '\0');
        const std::size_t size = ZSTD_compress(packed.data() + chunk_header_bytes, body_bytes,
                                               chunk.data() + chunk_header_bytes, body_bytes, 1);
        if (ZSTD_isError(size) == 0) {
            // Zeros after the frame keep a body that packs very well within the ratio that readers accept.
            packed.resize(chunk_header_bytes + size);
            packed.resize(chunk_header_bytes + std::max(size, (body_bytes / chunk_expansion_max) + 1));
            packed.shrink_to_fit();
            write_chunk_header(packed, compression, body_bytes);
            return packed;
        }
    }
#endif
    write_chunk_header(chunk, Compression::none, body_bytes);
    return chunk;
}

inline std::string expand_zstd([[maybe_unused]] std::string_view stored, [[maybe_unused]] std::size_t expanded_bytes) {
#ifdef WEIR_WITH_ZSTD
    constexpr std::string_view damaged = "the chunk's compressed body is malformed, or not of the size that it states";
    const std::size_t frame_bytes = ZSTD_findFrameCompressedSize(stored.data(), stored.size());
    require(ZSTD_isError(frame_bytes) == 0 && ZSTD_getFrameContentSize(stored.data(), frame_bytes) == expanded_bytes,
            damaged);
    std::string body(expanded_bytes, '\0');
    require(ZSTD_decompress(body.data(), body.size(), stored.data(), frame_bytes) == expanded_bytes, damaged);
    return body;
#else
    throw Error{Errc::unsupported_format, "the chunk is compressed with zstd, and this build of weir has none"};
#endif
}

}  // namespace detail

/// The whole length of the chunk that `start` begins with, from its first `chunk_header_bytes`. This cuts a file or a
/// connection into chunks. Throws `invalid_argument`, or `unsupported_format` for a chunk from a later release.
inline std::size_t chunk_size(std::string_view start) {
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

namespace detail {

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
    return buffer = expand_zstd(stored, expanded_bytes);
}

}  // namespace detail
}  // namespace weir
