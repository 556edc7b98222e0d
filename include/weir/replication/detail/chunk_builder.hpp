#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/feed/detail/scan.hpp>
#include <weir/replication/detail/export_cursor.hpp>
#include <weir/replication/detail/prefixes.hpp>
#include <weir/replication/detail/sections.hpp>

namespace weir::detail {

/// An entry that is being sent in fragments. Whoever drains a window keeps it between chunks, to read it only once.
struct LargeValue {
    std::string run{};    ///< Its run section.
    std::string bytes{};  ///< Its entry section.
    Spot start{};         ///< Just before it.
    Uuid id{};
};

/// By site.
using OriginMarks = std::map<std::string, OriginMark>;

inline void note_left_out(std::vector<std::string>& names, const std::string& name) {
    if (names.size() < left_out_max && std::find(names.begin(), names.end(), name) == names.end())
        names.push_back(name);
}

/// Fills one chunk from pages of the feed, and decides where the chunk and the window end. It does no I/O.
class ChunkBuilder {
public:
    ChunkBuilder(const ExportState& state, const Limits& limits, LargeValue& large)
        : state_{state}, limits_{limits}, large_{large}, window_{state.site, state.ns, state.sites, state.at} {
        Spot start = state_.at;
        start.offset = 0;
        const bool is_at_hand = large_.start == start && large_.id == state_.value_id && !large_.bytes.empty();
        if (state_.at.offset > 0 && is_at_hand) add_fragment();
    }

    [[nodiscard]] bool closed() const { return closed_; }

    [[nodiscard]] Position position() const {
        const Spot& at = state_.at;
        return {state_.site, at.version, at.stamp, at.complete, at.run, at.seq, state_.bootstrap.horizon};
    }

    /// A page that will probably just fill the chunk, or just spend the budget.
    [[nodiscard]] ScanOptions wanted(decltype(PageGauge::admits) admits) const {
        constexpr std::int64_t first_guess = 16;
        auto bytes = static_cast<std::int64_t>(std::min(room(), limits_.page_bytes));
        if (state_.budget > 0) bytes = std::min(bytes, std::max(state_.budget - spent(), spent()));
        const std::int64_t guess = state_.row_bytes == 0 ? first_guess : (bytes / state_.row_bytes) + 2;
        const std::size_t entries = std::min(static_cast<std::size_t>(guess), limits_.page_entries);
        ScanOptions options{.page = {{state_.at.offset > 0 ? 1 : entries, static_cast<std::size_t>(bytes)}, admits},
                            .runs_max = limits_.page_entries,
                            .until = state_.until,
                            .with_vectors = true};
        if (state_.sites.mode == SiteFilter::Mode::all && state_.prefix.empty()) return options;
        options.wants = [this](const FeedRun& run) {
            return passes_sites(run) && lies_under(run.address, state_.prefix);
        };
        return options;
    }

    /// Takes as much as fits of the page that starts at `position()`. `origins` were read after it.
    void take(const Scan& scan, OriginMarks origins) {
        origins_ = std::move(origins);
        Bootstrap& bootstrap = state_.bootstrap;
        // Housekeeping may have swept revisions away unseen, because of ones that lie beyond this copy's goal.
        const bool has_swept = std::exchange(bootstrap.trims_seen, scan.state.trims) != scan.state.trims;
        if (has_swept && state_.at.version < bootstrap.consistent_at) bootstrap.consistent_at = scan.state.version;
        prepare_for(scan);
        if (!state_.prefix.empty()) list_left_out(scan);
        for (const ScanItem& item : scan.items) {
            if (state_.prefix.empty() || !item.entry || item.run->address.space != Space::notice) {
                add(item, scan.state);
            } else if (auto payload = notice_under(item.run->address, *item.entry, state_.prefix)) {
                ScanItem shown = item;
                shown.entry->content.payload = std::move(*payload);
                add(shown, scan.state);
            }
            if (closed_) return;
        }
        if (state_.at.offset > 0) abandon_value();
        if (!scan.items.empty() || scan.end != scan.start) move_to(scan.end);
        runs_scanned_ += std::max<std::size_t>(scan.runs.size(), 1);
        if (state_.at.complete && state_.at.version >= std::min(state_.until, scan.state.version)) {
            closed_ = window_.is_final = true;
        } else if (!cap()) {
            closed_ = runs_scanned_ >= limits_.page_entries;
        }
    }

    Chunk finish() {
        window_.to = state_.at;
        window_.bootstrap = state_.bootstrap;
        put_section(out_, Section::window, window_.pack());
        if (!state_.prefix.empty()) put_section(out_, Section::prefix, ByteWriter{}.text(state_.prefix).bytes());
        state_.spent = spent();
        Chunk chunk{seal_chunk(std::move(out_), state_.compression), entries_, state_.spent};
        chunk.left_out = std::move(left_out_);
        if (window_.is_final) {
            const Mark mark{state_.site, state_.at.version, state_.at.stamp, state_.bootstrap, state_.prefix};
            chunk.end = {WatermarkGate::watermark(mark), window_.capped};
        } else {
            chunk.next = ExportCursorGate::cursor(std::move(state_));
        }
        return chunk;
    }

private:
    /// About what a row takes beside its content.
    static constexpr std::size_t row_overhead = 48;

    [[nodiscard]] std::int64_t spent() const { return state_.spent + std::ssize(out_); }

    [[nodiscard]] std::size_t room() const {
        const std::size_t for_prefix = state_.prefix.empty() ? 0 : state_.prefix.size() + section_overhead_max;
        const std::size_t used = out_.size() + WindowSection::bytes_max + state_.ns.size() + for_prefix;
        return static_cast<std::size_t>(state_.chunk_bytes) - used;
    }

    [[nodiscard]] bool passes_sites(const FeedRun& run) const {
        if (state_.sites.mode == SiteFilter::Mode::all) return true;
        const bool is_named =
            run.origin.site.empty() ? state_.sites.site == state_.site : run.origin.site == named_site_;
        return is_named == (state_.sites.mode == SiteFilter::Mode::only);
    }

    void list_left_out(const Scan& scan) {
        for (const auto& run : scan.runs) {
            const Address& at = run->address;
            // An item's key is data, so a table stands for its items.
            const bool has_name = run->has_head && at.space != Space::forgotten;
            if (!has_name || !passes_sites(*run) || lies_under(at, state_.prefix)) continue;
            note_left_out(left_out_, at.space == Space::item ? "items of the table " + at.kind : owner_name(at));
        }
    }

    void prepare_for(const Scan& scan) {
        std::size_t bytes = 0;
        for (const ScanItem& item : scan.items) bytes += row_overhead + (item.entry ? item.entry->content.size() : 0);
        if (bytes > 0) state_.row_bytes = static_cast<std::int64_t>(bytes / scan.items.size());
        bytes += (scan.runs.size() * row_overhead) + out_.size() + WindowSection::bytes_max + state_.ns.size();
        out_.reserve(std::min(bytes, static_cast<std::size_t>(state_.chunk_bytes)));
        current_run_ = nullptr;
    }

    void move_to(const Position& position) {
        state_.at = {position.version, position.stamp, position.complete, position.run, position.seq};
    }

    /// Ends the window if the budget is spent, between two versions, and not before it has advanced.
    bool cap() {
        const bool has_advanced = state_.spent > 0 || rows_ > 0;
        if (state_.budget == 0 || spent() < state_.budget || !state_.at.complete || !has_advanced) return false;
        return closed_ = window_.is_final = window_.capped = true;
    }

    /// The entry was erased or trimmed between two of its fragments. What stands in its place is sent instead.
    void abandon_value() {
        window_.abandons_value = true;
        state_.at.offset = 0;
    }

    void add(const ScanItem& item, const FeedState& feed) {
        Spot& at = state_.at;
        if (at.offset > 0) {
            const bool is_there = item.entry && item.run->version == at.version && item.run->run == at.run &&
                                  item.entry->header.seq - 1 == at.seq;
            if (is_there && item.entry->header.state != EntryState::erased) return resume_value(item);
            abandon_value();
        }
        if (item.run->version > at.version) at = at.end_of_version();
        if (cap()) return;
        if (item.entry) {
            add_entry(item);
        } else {
            add_gap(item, feed);
        }
    }

    [[nodiscard]] std::string run_section(const FeedRun& run) const {
        RunSection section{run.version, run.stamp, run.run, run.origin, run.address};
        if (const auto mark = origins_.find(run.origin.site); mark != origins_.end())
            section.cut_to = mark->second.cut_under(state_.prefix, run.origin.version);
        return section.pack();
    }

    /// Adds the row, with its run if that is new. False if the chunk has no room for them.
    bool put_row(const ScanItem& item, Section tag, std::string_view start, std::string_view rest = {}) {
        // Two pages may share a run. It is then stated once, so that the bytes do not depend on the pages.
        std::string run = item.run == current_run_ ? std::string{} : run_section(*item.run);
        if (run == last_run_) run.clear();
        const std::size_t bytes = run.size() + start.size() + rest.size() + (2 * section_overhead_max);
        if (bytes > room() || rows_ == chunk_rows_max) return false;
        if (!run.empty()) put_section(out_, Section::run, last_run_ = std::move(run));
        put_section(out_, tag, start, rest);
        current_run_ = item.run;
        ++rows_;
        move_to(item.after);
        return true;
    }

    void add_entry(const ScanItem& item) {
        if (put_row(item, Section::entry, EntrySection::pack_start(*item.entry), item.entry->content.payload)) {
            ++entries_;
        } else if (rows_ > 0) {
            closed_ = true;
        } else {
            load_value(item);
            state_.at = large_.start;
            state_.value_id = large_.id;
            add_fragment();
        }
    }

    void add_gap(const ScanItem& item, const FeedState& feed) {
        const FeedRun& run = *item.run;
        const Space space = run.address.space;
        // During a bootstrap a stream's gap is its floor, unless the replica holds part of it: only that can tell.
        const bool is_floor = space == Space::stream && run.version <= state_.bootstrap.last_version;
        if (item.announced && !is_floor && !state_.accept_loss) {
            if (rows_ == 0) throw trimmed_error(item.loss());
            closed_ = true;
            return;
        }
        if (space != Space::stream && space != Space::notice && space != Space::forgotten) {
            state_.bootstrap.consistent_at = std::max(state_.bootstrap.consistent_at, feed.version);
            if (run.head.trim == 0) return move_to(item.after);
        }
        // The first gap of a stream gives its whole floor, unless part of that was another site's to write.
        const bool widens = space == Space::stream && run.head.site == run.origin.site;
        const GapSection gap{item.gone, widens ? item.loss().last_seq : item.gone.last, run.head.trim};
        closed_ = !put_row(item, Section::gap, gap.pack());
    }

    void load_value(const ScanItem& item) {
        const auto& [header, content] = *item.entry;
        large_ = {run_section(*item.run),
                  EntrySection::pack_start(*item.entry) + content.payload,
                  {item.run->version, item.run->stamp, false, item.run->run, header.seq - 1},
                  header.id};
    }

    void resume_value(const ScanItem& item) {
        require(item.entry->header.id == state_.value_id && item.entry->header.state == EntryState::live,
                "the export cursor points into another entry than the one that is stored there");
        load_value(item);
        add_fragment();
    }

    /// Sends the next bytes of the large value. The chunk is empty, so there is room for its run and for some.
    void add_fragment() {
        Spot& at = state_.at;
        require(at.offset < std::ssize(large_.bytes), "the export cursor points past the end of its entry");
        put_section(out_, Section::run, last_run_ = large_.run);
        const std::size_t bytes = room() - FragmentSection::overhead_max - section_overhead_max;
        const FragmentSection part{at.seq + 1, std::ssize(large_.bytes), at.offset,
                                   std::string_view{large_.bytes}.substr(static_cast<std::size_t>(at.offset), bytes)};
        put_section(out_, Section::fragment, part.pack_start(), part.bytes);
        ++rows_;
        closed_ = part.end() < part.total;
        at.offset = closed_ ? part.end() : 0;
        if (closed_) return;
        at.seq = part.seq;
        ++entries_;
        large_ = {};
    }

    ExportState state_;
    const Limits& limits_;
    LargeValue& large_;
    WindowSection window_;
    std::string named_site_ = to_string(state_.sites.site);
    OriginMarks origins_;
    std::vector<std::string> left_out_;
    std::string out_ = std::string(chunk_header_bytes, '\0');
    const FeedRun* current_run_ = nullptr;
    std::string last_run_;
    std::size_t rows_ = 0;
    std::int64_t entries_ = 0;
    std::size_t runs_scanned_ = 0;
    bool closed_ = false;
};

}  // namespace weir::detail
