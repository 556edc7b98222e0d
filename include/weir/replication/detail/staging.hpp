#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <weir/replication/detail/intake.hpp>

namespace weir::detail {

/// A version's rows may take this much beside their content: enough for sixteen million of them.
inline constexpr std::size_t staged_overhead_max = std::size_t{1} << 30U;

/// An entry section is at most this much larger than its content.
inline constexpr std::int64_t entry_overhead_max = 2'048;

/// Writes rows as sections again, to be staged, and counts them into `part`. Throws once that is past its bounds.
inline std::string pack_staged(RowSpan rows, StagedPart& part, const Limits& limits) {
    constexpr std::int64_t row_overhead = 64;
    std::string out;
    const RunSection* run = nullptr;
    for (const ChunkRow& row : rows) {
        if (std::exchange(run, row.run) != row.run) {
            const std::string section = run->pack();
            part.overhead_bytes += std::ssize(section);
            put_section(out, Section::run, section);
        }
        put_section(out, row.tag, row.bytes);
        std::int64_t content = 0;
        if (const EntrySection* entry = row.entry()) {
            content = static_cast<std::int64_t>(entry->size());
            part.content_bytes += content;
        } else if (const FragmentSection* fragment = row.fragment()) {
            // A value counts from its first fragment on, so that one which can never fit is refused at once.
            const std::int64_t most = std::max<std::int64_t>(fragment->total - entry_overhead_max, 0);
            const bool is_first = fragment->offset == 0 && part.to.order() <= row.spot(fragment->seq - 1, 0).order();
            if (is_first) part.content_bytes += most;
            if (!is_first && most > part.content_bytes) chunk_reader({}).fail();
            content = std::max<std::int64_t>(fragment->end() - std::max(fragment->offset, entry_overhead_max), 0);
        }
        part.overhead_bytes += std::max(std::ssize(row.bytes) - content, row_overhead);
        require_within(static_cast<std::size_t>(part.content_bytes), limits.version_bytes,
                       "bytes in one source version");
    }
    require_within(static_cast<std::size_t>(part.overhead_bytes), staged_overhead_max,
                   "bytes that describe the entries of one source version");
    return out;
}

/// An entry or a gap of a complete version.
struct Arrival {
    const RunSection* run = nullptr;
    const GapSection* gap = nullptr;
    StoredEntry entry{};  ///< Unless it is a gap.
};

/// Turns rows into arrivals, and joins fragments. A value that stays open was abandoned by its source.
class Assembler {
public:
    void add(RowSpan rows) {
        arrivals_.reserve(arrivals_.size() + rows.size());
        for (const ChunkRow& row : rows) {
            if (const FragmentSection* part = row.fragment()) {
                join(row, *part);
            } else if (const EntrySection* entry = row.entry()) {
                arrivals_.push_back({row.run, nullptr, {entry->header, entry->content()}});
            } else {
                arrivals_.push_back({row.run, row.gap()});
            }
        }
    }

    [[nodiscard]] std::vector<Arrival> take() { return std::move(arrivals_); }

private:
    void join(const ChunkRow& row, const FragmentSection& part) {
        const Spot start = row.spot(part.seq - 1, 0);
        if (start != start_ || part.offset == 0) value_.clear();
        start_ = start;
        // Fragments overlap when the export was begun again with another chunk size.
        require(part.offset <= std::ssize(value_), "the fragments of a value leave part of it out");
        value_.resize(static_cast<std::size_t>(part.offset));
        value_ += part.bytes;
        if (part.end() < part.total) return;
        const EntrySection entry = EntrySection::read(chunk_reader(value_), row.run->address.space);
        require(entry.header.seq == part.seq, "the fragments of a value make up another entry");
        arrivals_.push_back({row.run, nullptr, {entry.header, entry.content()}});
    }

    std::vector<Arrival> arrivals_;
    Spot start_;
    std::string value_;
};

}  // namespace weir::detail
