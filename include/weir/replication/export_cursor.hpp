#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/printing.hpp>
#include <weir/replication/detail/frame.hpp>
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
};

namespace detail {

/// All that an export remembers from one chunk to the next.
struct ExportState {
    Uuid site{};
    std::string ns{};
    Spot at{};
    Bootstrap bootstrap{};
    std::int64_t until = 0;
    SiteFilter sites{};
    std::int64_t chunk_bytes = 0;
    std::int64_t budget = 0;  ///< 0 for none.
    Compression compression = Compression::none;
    bool accept_loss = false;
    std::int64_t spent = 0;
    std::int64_t row_bytes = 0;  ///< The mean of recent rows, which sizes the next read. 0 at first.
    Uuid value_id{};             ///< The entry that `at.offset` points into.

    bool operator==(const ExportState&) const = default;

    [[nodiscard]] std::string pack() const {
        ByteWriter out;
        at.write(out.raw(site.view()).text(ns));
        bootstrap.write(out);
        write_filter(out.number(until), sites);
        out.number(chunk_bytes).number(budget).number(static_cast<int>(compression)).number(accept_loss ? 1 : 0);
        return out.number(spent).number(row_bytes).raw(value_id.view()).take();
    }

    static ExportState unpack(std::string_view bytes) {
        ByteReader in{bytes, "the export cursor", Errc::invalid_argument};
        ExportState state{read_uuid(in),
                          std::string{in.text()},
                          Spot::read(in),
                          Bootstrap::read(in),
                          read_up_to(in, counter_max),
                          read_filter(in),
                          read_up_to(in, chunk_bytes_max),
                          read_up_to(in, counter_max),
                          static_cast<Compression>(read_up_to(in, 1)),
                          read_up_to(in, 1) == 1,
                          read_up_to(in, counter_max),
                          read_up_to(in, counter_max),
                          read_uuid(in)};
        const bool too_small = state.chunk_bytes < static_cast<std::int64_t>(chunk_bytes_min);
        if (!in.done() || too_small || state.at.version > state.until || state.site == Uuid{}) in.fail();
        return state;
    }
};

struct ExportCursorGate;

}  // namespace detail

/// Where an export goes on inside its window. It carries the window's options and the budget that is spent, so the
/// exporting side keeps nothing between calls.
class ExportCursor {
public:
    bool operator==(const ExportCursor&) const = default;

    /// Short ASCII text to store or to hand to a client.
    [[nodiscard]] std::string to_string() const { return detail::seal_cursor(prefix, state_.pack()); }

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static ExportCursor parse(std::string_view text) {
        return ExportCursor{detail::ExportState::unpack(detail::open_cursor(prefix, text))};
    }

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

/// One step of an export. It has either `next` or `end`.
struct Chunk {
    std::string bytes{};            ///< What a replica applies.
    std::int64_t rows = 0;          ///< The entries and revisions that end in this chunk.
    std::int64_t window_bytes = 0;  ///< The window's chunks up to and including this one, before compression.
    std::optional<ExportCursor> next{};
    std::optional<WindowEnd> end{};
};

namespace detail {

struct ExportCursorGate {
    static const ExportState& state(const ExportCursor& cursor) { return cursor.state_; }
    static ExportCursor cursor(ExportState state) { return ExportCursor{std::move(state)}; }
};

}  // namespace detail
}  // namespace weir

template <>
struct fmt::formatter<weir::ExportCursor> : weir::detail::TextFormatter {};
