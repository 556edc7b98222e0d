#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/printing.hpp>
#include <weir/feed/detail/cursor_form.hpp>

namespace weir {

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
    [[nodiscard]] std::string to_string() const;

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static FeedCursor parse(std::string_view text);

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

}  // namespace weir

template <>
struct fmt::formatter<weir::FeedCursor> : weir::detail::TextFormatter {};
