#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/printing.hpp>
#include <weir/core/uuid.hpp>

namespace weir {
namespace detail {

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

}  // namespace detail

/// Where a reader of the feed goes on. A default one means the oldest that is kept. It is bound to the history that it
/// came from: against another database, or an older backup that was written to since, it fails with `history_changed`.
class FeedCursor {
public:
    FeedCursor() = default;
    bool operator==(const FeedCursor&) const = default;

    /// The last version that was read, wholly or in part. 0 at the start.
    [[nodiscard]] std::int64_t version() const { return position_.version; }

    /// Whether all of that version has been read.
    [[nodiscard]] bool version_complete() const { return position_.complete; }

    /// Short ASCII text to store. Every later release reads it.
    [[nodiscard]] std::string to_string() const {
        detail::ByteWriter out;
        position_.write(out);
        return detail::seal_cursor(prefix, out.bytes());
    }

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static FeedCursor parse(std::string_view text) {
        const std::string bytes = detail::open_cursor(prefix, text);
        detail::ByteReader in{bytes, "the cursor", Errc::invalid_argument};
        const FeedCursor cursor{detail::Position::read(in)};
        if (!in.done()) in.fail();
        return cursor;
    }

private:
    friend struct detail::CursorGate;
    static constexpr std::string_view prefix = "f1-";
    explicit FeedCursor(const detail::Position& position) : position_{position} {}

    detail::Position position_;
};

/// The same as `cursor.to_string()`.
inline std::string to_string(const FeedCursor& cursor) { return cursor.to_string(); }

/// Writes `to_string(cursor)`.
inline std::ostream& operator<<(std::ostream& out, const FeedCursor& cursor) { return out << to_string(cursor); }

namespace detail {

struct CursorGate {
    static const Position& position(const FeedCursor& cursor) { return cursor.position_; }
    static FeedCursor cursor(const Position& position) { return FeedCursor{position}; }
};

}  // namespace detail
}  // namespace weir

template <>
struct fmt::formatter<weir::FeedCursor> : weir::detail::TextFormatter {};
