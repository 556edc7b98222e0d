#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/core/detail/uuids.hpp>

namespace weir::detail {

/// Reads a number that must lie between 0 and `most`.
inline std::int64_t read_up_to(ByteReader& in, std::int64_t most = seq_max) {
    const std::int64_t value = in.number();
    if (value < 0 || value > most) in.fail();
    return value;
}

inline Uuid read_uuid(ByteReader& in) { return uuid_from_bytes(in.raw(sizeof(Uuid))); }

/// Ends a form. Without a prefix the form is that of format 1, whose readers refuse one that has more.
inline void write_last_prefix(ByteWriter& out, const std::string& prefix) {
    if (!prefix.empty()) out.text(prefix);
}

inline std::string read_last_prefix(ByteReader& in) {
    if (in.done()) return {};
    std::string prefix{in.text()};
    if (prefix.empty() || prefix.size() > name_bytes_max || !is_utf8(prefix) || !in.done()) in.fail();
    return prefix;
}

/// Leaves room to count on from any version, size or sum that comes from outside.
inline constexpr std::int64_t counter_max = seq_max / 2;

/// How far a copy of a feed has come: through `version` or, inside it, through the entry `seq` of `run` and `offset`
/// bytes of the next.
struct Spot {
    std::int64_t version = 0;
    std::int64_t stamp = 0;  ///< 0 when housekeeping had removed all rows of the version.
    bool complete = true;
    std::int64_t run = 0;
    std::int64_t seq = 0;
    std::int64_t offset = 0;

    bool operator==(const Spot&) const = default;

    /// Spots of one history are ordered by this.
    [[nodiscard]] auto order() const { return std::tuple{version, complete, run, seq, offset}; }

    [[nodiscard]] Spot end_of_version() const { return {version, stamp}; }

    void write(ByteWriter& out) const {
        out.number(version).number(stamp).number(complete ? 1 : 0);
        if (!complete) out.number(run).number(seq).number(offset);
    }

    static Spot read(ByteReader& in) {
        const Spot start{read_up_to(in, counter_max), in.number(), read_up_to(in, 1) == 1};
        if (start.complete) return start;
        if (start.version == 0) in.fail();
        return {start.version, start.stamp, false, read_up_to(in), read_up_to(in), read_up_to(in, counter_max)};
    }
};

/// What a copy remembers about the state of its source when it began.
struct Bootstrap {
    std::int64_t horizon = 0;        ///< The source's count of removals at the start. Those are no loss.
    std::int64_t last_version = 0;   ///< The source's newest version at the start.
    std::int64_t consistent_at = 0;  ///< Before this version the copy may lack what later ones made obsolete.
    std::int64_t trims_seen = 0;     ///< The source's count of removals at the latest read.

    bool operator==(const Bootstrap&) const = default;

    void write(ByteWriter& out) const {
        out.number(horizon).number(last_version).number(consistent_at).number(trims_seen);
    }
    static Bootstrap read(ByteReader& in) { return {read_up_to(in), read_up_to(in), read_up_to(in), read_up_to(in)}; }
};

/// The end of a version in one history of one site.
struct Mark {
    Uuid site{};  ///< All zero for a bare version.
    std::int64_t version = 0;
    std::int64_t stamp = 0;
    Bootstrap bootstrap{};
    std::string prefix{};  ///< Only what lies under it was copied. `write` leaves it to the form that holds the mark.

    bool operator==(const Mark&) const = default;

    [[nodiscard]] Spot spot() const { return {version, stamp}; }

    void write(ByteWriter& out) const { bootstrap.write(out.raw(site.view()).number(version).number(stamp)); }
    static Mark read(ByteReader& in) {
        return {read_uuid(in), read_up_to(in, counter_max), in.number(), Bootstrap::read(in)};
    }
};

struct WatermarkGate;

}  // namespace weir::detail
