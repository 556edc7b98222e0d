#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/core/printing.hpp>

namespace weir::detail {

/// A place in one namespace's feed, in one history of one database.
struct Position {
    Uuid site{};               ///< All zero until a read binds it to the oldest that is kept.
    std::int64_t version = 0;  ///< The last version that was read, wholly or in part.
    std::int64_t stamp = 0;
    bool complete = true;
    std::int64_t run = 0;      ///< Inside a version: the run that the last entry came from,
    std::int64_t seq = 0;      ///< and that entry's number.
    std::int64_t horizon = 0;  ///< Removals up to this count happened before the reader started.

    bool operator==(const Position&) const = default;

    void write(ByteWriter& out) const {
        out.raw(site.view())
            .number(version)
            .number(stamp)
            .number(complete ? 1 : 0)
            .number(run)
            .number(seq)
            .number(horizon);
    }

    static Position read(ByteReader& in) {
        const Position position{uuid_from_bytes(in.raw(16)),
                                in.number(),
                                in.number(),
                                in.number() != 0,
                                in.number(),
                                in.number(),
                                in.number()};
        if (position.version < 0 || position.run < 0 || position.seq < 0 || position.horizon < 0) in.fail();
        return position;
    }
};

/// Four bytes of FNV-1a, which catch a cursor that was cut or mistyped. They are no defence against its holder.
inline std::string cursor_check(std::string_view bytes) {
    std::uint32_t hash = 2'166'136'261U;
    for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 16'777'619U;
    return {static_cast<char>(hash), static_cast<char>(hash >> 8U), static_cast<char>(hash >> 16U),
            static_cast<char>(hash >> 24U)};
}

/// The text form of every cursor: a prefix that names its sort and format, then its bytes and their check in hex.
inline std::string seal_cursor(std::string_view prefix, const std::string& bytes) {
    return std::string{prefix} + to_hex(bytes + cursor_check(bytes));
}

inline std::string open_cursor(std::string_view prefix, std::string_view text) {
    constexpr std::size_t text_bytes_max = 8'192;
    const auto bytes =
        text.starts_with(prefix) && text.size() <= text_bytes_max ? from_hex(text.substr(prefix.size())) : std::nullopt;
    if (bytes && bytes->size() >= 4) {
        std::string body = bytes->substr(0, bytes->size() - 4);
        if (bytes->ends_with(cursor_check(body))) return body;
    }
    throw Error{Errc::invalid_argument, "the cursor is cut short, altered or of another sort"};
}

struct CursorGate;

}  // namespace weir::detail
