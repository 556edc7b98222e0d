#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/replication/chunks.hpp>
#include <weir/replication/watermark.hpp>

namespace weir::detail {

inline void write_filter(ByteWriter& out, const SiteFilter& filter) {
    out.number(static_cast<std::int64_t>(filter.mode));
    if (filter.mode != SiteFilter::Mode::all) out.raw(filter.site.view());
}

inline SiteFilter read_filter(ByteReader& in) {
    const auto mode = static_cast<SiteFilter::Mode>(read_up_to(in, 2));
    return {mode, mode == SiteFilter::Mode::all ? Uuid{} : read_uuid(in)};
}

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
    std::string prefix{};

    bool operator==(const ExportState&) const = default;

    [[nodiscard]] std::string pack() const {
        ByteWriter out;
        at.write(out.raw(site.view()).text(ns));
        bootstrap.write(out);
        write_filter(out.number(until), sites);
        out.number(chunk_bytes).number(budget).number(static_cast<int>(compression)).number(accept_loss ? 1 : 0);
        write_last_prefix(out.number(spent).number(row_bytes).raw(value_id.view()), prefix);
        return out.take();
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
                          read_uuid(in),
                          read_last_prefix(in)};
        const bool too_small = state.chunk_bytes < static_cast<std::int64_t>(chunk_bytes_min);
        if (too_small || state.at.version > state.until || state.site == Uuid{}) in.fail();
        return state;
    }
};

struct ExportCursorGate;

}  // namespace weir::detail
