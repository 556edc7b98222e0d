#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/printing.hpp>
#include <weir/replication/chunks.hpp>
#include <weir/replication/detail/export_state.hpp>
#include <weir/replication/watermark.hpp>

namespace weir {

/// One window of a namespace's feed, and how to cut it into chunks.
struct ExportOptions {
    Watermark since{};                    ///< The window starts after this. The default makes it a bootstrap.
    std::optional<std::int64_t> until{};  ///< The last version wanted. It is clipped to the newest that exists.
    SiteFilter sites{};
    std::size_t chunk_bytes = std::size_t{1} << 20U;  ///< From `chunk_bytes_min` to `chunk_bytes_max`.
    /// Once the chunks add up to this, before compression, the window ends with the version that it is in.
    std::optional<std::size_t> max_window_bytes{};
    Compression compression = Compression::none;
    bool accept_loss = false;  ///< Describe removed entries in the chunks and go on, instead of failing with `trimmed`.
    /// Only the streams and documents whose names start with it, and no table. `since` must not come from a window
    /// that left out part of it.
    std::string prefix{};
};

/// Where an export goes on inside its window. It carries the window's options and the budget that is spent, so the
/// exporting side keeps nothing between calls.
class ExportCursor {
public:
    bool operator==(const ExportCursor&) const = default;

    /// Short ASCII text to store or to hand to a client.
    [[nodiscard]] std::string to_string() const;

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static ExportCursor parse(std::string_view text);

private:
    friend struct detail::ExportCursorGate;
    static constexpr std::string_view prefix = "x1-";
    explicit ExportCursor(detail::ExportState state) : state_{std::move(state)} {}

    detail::ExportState state_;
};

/// The same as `cursor.to_string()`.
inline std::string to_string(const ExportCursor& cursor) { return cursor.to_string(); }

/// Writes `to_string(cursor)`.
inline std::ostream& operator<<(std::ostream& out, const ExportCursor& cursor) { return out << to_string(cursor); }

/// What only the final chunk of a window knows.
struct WindowEnd {
    Watermark watermark{};       ///< The `since` of the next window.
    bool window_capped = false;  ///< The budget ended the window before its `until`.
};

/// How many of the names that a prefix kept out are listed.
inline constexpr std::size_t left_out_max = 20;

/// One step of an export. It has either `next` or `end`.
struct Chunk {
    std::string bytes{};            ///< What a replica applies.
    std::int64_t rows = 0;          ///< The entries and revisions that end in this chunk.
    std::int64_t window_bytes = 0;  ///< The window's chunks up to and including this one, before compression.
    std::optional<ExportCursor> next{};
    std::optional<WindowEnd> end{};
    /// Names that `prefix` kept out, up to `left_out_max`. They are not in `bytes`, and not for the replica to see.
    std::vector<std::string> left_out{};
};

}  // namespace weir

template <>
struct fmt::formatter<weir::ExportCursor> : weir::detail::TextFormatter {};
