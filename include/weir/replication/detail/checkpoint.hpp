#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/stored_format.hpp>
#include <weir/replication/detail/export_state.hpp>
#include <weir/replication/detail/watermark.hpp>
#include <weir/storage/head.hpp>

// What a replica stores about its sources, each in the state of a head of its own.

namespace weir::detail {

/// How far a replica has applied one source's feed, and which feed that is.
struct SourceCheckpoint {
    Mark mark{};
    std::string ns{};
    SiteFilter sites{};

    static Address address(const std::string& source) { return {Space::source, source, "checkpoint"}; }

    [[nodiscard]] std::string pack() const {
        ByteWriter out = replica_format.writer();
        mark.write(out);
        write_filter(out.text(ns), sites);
        return out.take();
    }

    static SourceCheckpoint unpack(std::string_view state) {
        ByteReader in = replica_format.reader(state, "a replica's checkpoint");
        return {Mark::read(in), std::string{in.text()}, read_filter(in)};
    }
};

/// The newest that has arrived, by any route, of what one site wrote.
struct OriginMark {
    std::int64_t version = 0;
    Timestamp written_by = Timestamp::min();  ///< No entry up to that version is later.
    std::string route{};  ///< The one bootstrap that has brought all of it. Empty if there were several.

    static Address address(const std::string& origin) { return {Space::source, origin, "origin"}; }

    [[nodiscard]] std::string pack() const {
        return replica_format.writer().number(version).number(to_micros(written_by)).text(route).take();
    }

    static OriginMark unpack(std::string_view state) {
        if (state.empty()) return {};
        ByteReader in = replica_format.reader(state, "a replica's note of an origin");
        return {in.number(), from_micros(in.number()), in.done() ? std::string{} : std::string{in.text()}};
    }
};

/// The source's count of removals when this replica first copied it. It is stored once that checkpoint is forgotten,
/// since the data stays, and so still needs every notice from then on.
struct FirstHorizon {
    static Address address(const std::string& source) { return {Space::source, source, "horizon"}; }

    static std::string pack(std::int64_t horizon) { return replica_format.writer().number(horizon).take(); }

    static std::int64_t unpack(std::string_view state) {
        return state.empty() ? seq_max : replica_format.reader(state, "a replica's first horizon").number();
    }
};

/// The source version of which only a part has arrived. The head's entries hold that part, as sections.
struct StagedPart {
    Spot to{};
    std::int64_t content_bytes = 0;   ///< As the source's limit on a version counts them.
    std::int64_t overhead_bytes = 0;  ///< All else.

    static Address address(const std::string& source) { return {Space::staging, source, ""}; }

    [[nodiscard]] std::string pack() const {
        ByteWriter out = replica_format.writer();
        to.write(out);
        return out.number(content_bytes).number(overhead_bytes).take();
    }

    static StagedPart unpack(std::string_view state) {
        ByteReader in = replica_format.reader(state, "a staged version");
        return {Spot::read(in), in.number(), in.number()};
    }
};

}  // namespace weir::detail
