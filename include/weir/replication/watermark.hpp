#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include <weir/core/limits.hpp>
#include <weir/core/printing.hpp>
#include <weir/feed/cursor.hpp>

namespace weir {
namespace detail {

/// Reads a number that must lie between 0 and `most`.
inline std::int64_t read_up_to(ByteReader& in, std::int64_t most = seq_max) {
    const std::int64_t value = in.number();
    if (value < 0 || value > most) in.fail();
    return value;
}

inline Uuid read_uuid(ByteReader& in) { return uuid_from_bytes(in.raw(sizeof(Uuid))); }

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

    bool operator==(const Mark&) const = default;

    [[nodiscard]] Spot spot() const { return {version, stamp}; }

    void write(ByteWriter& out) const { bootstrap.write(out.raw(site.view()).number(version).number(stamp)); }
    static Mark read(ByteReader& in) {
        return {read_uuid(in), read_up_to(in, counter_max), in.number(), Bootstrap::read(in)};
    }
};

struct WatermarkGate;

}  // namespace detail

/// Where one window ends and the next begins. A default one is the start of a bootstrap. One that came from an export
/// or a replica is bound to its source's history: against any other it fails with `history_changed`.
class Watermark {
public:
    Watermark() = default;
    bool operator==(const Watermark&) const = default;

    /// After a bare version of whatever history the source has now. Prefer the watermark that a window gave.
    explicit Watermark(std::int64_t version) : mark_{.version = version} {
        detail::require(version >= 0, "a version must not be negative");
    }

    /// The last version that the window covers.
    [[nodiscard]] std::int64_t version() const { return mark_.version; }

    /// Whether a replica that has come this far shows a state that its source once had, less what was trimmed.
    /// It is false during a bootstrap, and while revisions are missing because later ones replaced them.
    [[nodiscard]] bool consistent() const {
        return mark_.site != Uuid{} && mark_.version >= mark_.bootstrap.consistent_at;
    }

    /// Short ASCII text to store. Every later release reads it.
    [[nodiscard]] std::string to_string() const {
        detail::ByteWriter out;
        mark_.write(out);
        return detail::seal_cursor(prefix, out.bytes());
    }

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static Watermark parse(std::string_view text) {
        const std::string bytes = detail::open_cursor(prefix, text);
        detail::ByteReader in{bytes, "the watermark", Errc::invalid_argument};
        Watermark watermark;
        watermark.mark_ = detail::Mark::read(in);
        if (!in.done()) in.fail();
        return watermark;
    }

private:
    friend struct detail::WatermarkGate;
    static constexpr std::string_view prefix = "w1-";

    detail::Mark mark_;
};

/// The same as `watermark.to_string()`.
inline std::string to_string(const Watermark& watermark) { return watermark.to_string(); }

/// Writes `to_string(watermark)`.
inline std::ostream& operator<<(std::ostream& out, const Watermark& watermark) { return out << to_string(watermark); }

/// Chooses versions by the site where they were first committed. The default takes all.
struct SiteFilter {
    /// The values are stored.
    enum class Mode : std::uint8_t { all, only, all_but };

    Mode mode = Mode::all;
    Uuid site{};

    bool operator==(const SiteFilter&) const = default;

    /// What one site wrote.
    static SiteFilter only(const Uuid& site) { return {Mode::only, site}; }

    /// Everything else, so that a site gets no echo of its own writes.
    static SiteFilter all_but(const Uuid& site) { return {Mode::all_but, site}; }
};

namespace detail {

struct WatermarkGate {
    static const Mark& mark(const Watermark& watermark) { return watermark.mark_; }
    static Watermark watermark(const Mark& mark) {
        Watermark watermark;
        watermark.mark_ = mark;
        return watermark;
    }
};

inline void write_filter(ByteWriter& out, const SiteFilter& filter) {
    out.number(static_cast<std::int64_t>(filter.mode));
    if (filter.mode != SiteFilter::Mode::all) out.raw(filter.site.view());
}

inline SiteFilter read_filter(ByteReader& in) {
    const auto mode = static_cast<SiteFilter::Mode>(read_up_to(in, 2));
    return {mode, mode == SiteFilter::Mode::all ? Uuid{} : read_uuid(in)};
}

}  // namespace detail
}  // namespace weir

template <>
struct fmt::formatter<weir::Watermark> : weir::detail::TextFormatter {};
