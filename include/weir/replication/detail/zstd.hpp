#pragma once

#ifdef WEIR_WITH_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

#include <cstddef>
#include <string>
#include <string_view>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/memory.hpp>

// Units may disagree about WEIR_WITH_ZSTD, so no definition depends on it. A unit that has it only adds some, and
// offers them to the whole program.

namespace weir::detail {

struct Zstd {
    /// Writes at most as many bytes as it is given, and says how many. 0 if they do not shrink.
    std::size_t (*compress)(std::string_view bytes, char* out);
    std::string (*expand)(std::string_view stored, std::size_t expanded_bytes);
};

/// Null in a program without zstd.
inline const Zstd* zstd = nullptr;

#ifdef WEIR_WITH_ZSTD
inline std::size_t zstd_compress(std::string_view bytes, char* out) {
    const std::size_t size = ZSTD_compress(out, bytes.size(), bytes.data(), bytes.size(), 1);
    return ZSTD_isError(size) == 0 ? size : 0;
}

inline std::string zstd_expand(std::string_view stored, std::size_t expanded_bytes) {
    constexpr std::string_view damaged = "the chunk's compressed body is malformed, or not of the size that it states";
    const std::size_t frame_bytes = ZSTD_findFrameCompressedSize(stored.data(), stored.size());
    require(ZSTD_isError(frame_bytes) == 0 && ZSTD_getFrameContentSize(stored.data(), frame_bytes) == expanded_bytes,
            damaged);
    std::string body(expanded_bytes, '\0');
    const std::size_t expanded = ZSTD_decompress(body.data(), body.size(), stored.data(), frame_bytes);
    if (ZSTD_getErrorCode(expanded) == ZSTD_error_memory_allocation) throw out_of_memory();
    require(expanded == expanded_bytes, damaged);
    return body;
}

inline constexpr Zstd linked_zstd{&zstd_compress, &zstd_expand};
inline const Zstd* const offered_zstd = zstd = &linked_zstd;
#endif

}  // namespace weir::detail
