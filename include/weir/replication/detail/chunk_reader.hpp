#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <weir/replication/detail/frame.hpp>
#include <weir/replication/detail/sections.hpp>

namespace weir::detail {

/// An entry, a gap or a fragment. It refers to the bytes that it was read from.
struct ChunkRow {
    const RunSection* run = nullptr;
    Section tag = Section::entry;
    std::string_view bytes{};
    std::variant<EntrySection, GapSection, FragmentSection> value{};

    [[nodiscard]] const EntrySection* entry() const { return std::get_if<EntrySection>(&value); }
    [[nodiscard]] const GapSection* gap() const { return std::get_if<GapSection>(&value); }
    [[nodiscard]] const FragmentSection* fragment() const { return std::get_if<FragmentSection>(&value); }

    /// How far a copy has come once it has this row.
    [[nodiscard]] Spot end() const {
        if (const EntrySection* whole = entry()) return spot(whole->header.seq, 0);
        if (const GapSection* missing = gap()) return spot(missing->gone.last, 0);
        const auto& part = std::get<FragmentSection>(value);
        return part.end() == part.total ? spot(part.seq, 0) : spot(part.seq - 1, part.end());
    }

    [[nodiscard]] Spot spot(std::int64_t seq, std::int64_t offset) const {
        return {run->version, run->stamp, false, run->run, seq, offset};
    }
};

/// The rows of some sections, in feed order. It stays in place, because they point into it.
class ChunkRows {
public:
    ChunkRows() = default;
    ChunkRows(const ChunkRows&) = delete;
    ChunkRows& operator=(const ChunkRows&) = delete;

    [[nodiscard]] const std::vector<ChunkRow>& rows() const { return rows_; }

    /// Gives bytes the lifetime of the rows.
    std::string& keep(std::string bytes) { return kept_.emplace_back(std::move(bytes)); }

    /// Adds the rows of `body`, and returns its window section if it has one.
    std::optional<WindowSection> read(std::string_view body) {
        std::optional<WindowSection> window;
        std::size_t count = 0;
        const RunSection* run = nullptr;
        for (ByteReader in = chunk_reader(body); !in.done();) {
            const std::int64_t number = read_up_to(in);
            const std::string_view bytes = in.text();
            if (number >= first_optional_section) continue;
            // Each row may have a run of its own, and two sections are the window and its prefix.
            require_within(++count, (2 * chunk_rows_max) + 2, "sections in the chunk");
            const auto tag = static_cast<Section>(number);
            if (tag == Section::window) {
                if (window) in.fail();
                window = WindowSection::read(chunk_reader(bytes));
            } else if (tag == Section::prefix) {
                if (!window || !window->prefix.empty()) in.fail();
                ByteReader section = chunk_reader(bytes);
                window->prefix = read_name(section, "chunk's prefix", name_bytes_max);
            } else if (tag == Section::run) {
                run = &runs_.emplace_back(RunSection::read(chunk_reader(bytes)));
            } else {
                add(row_of(run, tag, bytes));
            }
        }
        return window;
    }

private:
    static ChunkRow row_of(const RunSection* run, Section tag, std::string_view bytes) {
        if (tag != Section::entry && tag != Section::gap && tag != Section::fragment) {
            throw Error{Errc::unsupported_format, "the chunk has a section that this release must not skip"};
        }
        const ByteReader in = chunk_reader(bytes);
        if (run == nullptr) in.fail();
        if (tag == Section::entry) return {run, tag, bytes, EntrySection::read(in, run->address.space)};
        if (tag == Section::gap) return {run, tag, bytes, GapSection::read(in)};
        return {run, tag, bytes, FragmentSection::read(in)};
    }

    void add(const ChunkRow& row) {
        if (!rows_.empty()) {
            const RunSection& before = *rows_.back().run;
            require(rows_.back().end().order() < row.end().order(), "the rows of the chunk are out of order");
            require(&before == row.run || before.version != row.run->version ||
                        (before.stamp == row.run->stamp && before.origin == row.run->origin),
                    "the chunk gives one version two identities");
        }
        rows_.push_back(row);
    }

    std::deque<std::string> kept_;
    std::deque<RunSection> runs_;
    std::vector<ChunkRow> rows_;
};

/// A chunk, checked as far as that can be done without a database. `bytes` must outlive it.
class ParsedChunk {
public:
    explicit ParsedChunk(std::string_view bytes) {
        std::optional<WindowSection> window = content_.read(open_chunk(bytes, content_.keep({})));
        require(window.has_value(), "the chunk does not say which part of the feed it covers");
        window_ = std::move(*window);
        require(rows().empty() || (window_.from.order() < rows().front().end().order() &&
                                   rows().back().end().order() <= window_.to.order()),
                "the chunk has rows outside the part of the feed that it covers");
        const auto agrees = [](const Spot& spot, const ChunkRow& row) {
            return spot.version != row.run->version || spot.stamp == 0 || spot.stamp == row.run->stamp;
        };
        require(rows().empty() || (agrees(window_.from, rows().front()) && agrees(window_.to, rows().back())),
                "the chunk gives one version two identities");
        check_fragments();
    }

    [[nodiscard]] const WindowSection& window() const { return window_; }
    [[nodiscard]] const std::vector<ChunkRow>& rows() const { return content_.rows(); }

private:
    /// Only the first row may go on with a value, and only the last may leave one open.
    void check_fragments() const {
        constexpr std::string_view broken = "the chunk leaves out part of a value";
        Spot open = window_.abandons_value ? Spot{} : window_.from;
        for (const ChunkRow& row : rows()) {
            const FragmentSection* part = row.fragment();
            const bool goes_on = part != nullptr && part->offset > 0;
            require(
                goes_on ? &row == &rows().front() && row.spot(part->seq - 1, part->offset) == open : open.offset == 0,
                broken);
            open = row.end();
        }
        require((open.offset == 0 && window_.to.offset == 0) || open == window_.to, broken);
    }

    ChunkRows content_;
    WindowSection window_;
};

}  // namespace weir::detail
