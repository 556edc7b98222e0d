#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/uuid.hpp>

namespace weir {

/// The least `chunk_bytes` of an export.
inline constexpr std::size_t chunk_bytes_min = std::size_t{4} << 10U;

/// The most that a chunk may have before compression, header included.
inline constexpr std::size_t chunk_bytes_max = std::size_t{32} << 20U;

/// The first bytes of a chunk, which tell `chunk_size` its length.
inline constexpr std::size_t chunk_header_bytes = 24;

/// How a chunk's body is packed. The values are stored.
enum class Compression : std::uint8_t { none, zstd };

/// Whether this unit is built for `Compression::zstd`. A program has it if any of its units is.
#ifdef WEIR_WITH_ZSTD
constexpr bool has_zstd = true;
#else
constexpr bool has_zstd = false;
#endif

/// The whole length of the chunk that `start` begins with, from its first `chunk_header_bytes`. This cuts a file or a
/// connection into chunks. Throws `invalid_argument`, or `unsupported_format` for a chunk from a later release.
std::size_t chunk_size(std::string_view start);

/// What a chunk says about itself. Nothing in it proves who made the chunk.
struct ChunkInfo {
    Uuid site{};            ///< The exporting site.
    std::string ns{};       ///< The namespace there.
    bool is_final = false;  ///< It ends its window.
    std::int64_t rows = 0;  ///< The entries and revisions that end in it.
    std::string prefix{};   ///< The export's.
};

/// Checks a chunk without a database. Throws `invalid_argument` or `unsupported_format`.
[[nodiscard]] ChunkInfo inspect_chunk(std::string_view bytes);

}  // namespace weir
