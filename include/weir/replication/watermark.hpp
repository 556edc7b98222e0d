#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/printing.hpp>
#include <weir/core/uuid.hpp>
#include <weir/replication/detail/marks.hpp>

namespace weir {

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
    [[nodiscard]] bool consistent() const;

    /// The prefix of the export that it came from. It serves as `since` under that prefix, or a narrower one.
    [[nodiscard]] const std::string& export_prefix() const { return mark_.prefix; }

    /// Short ASCII text to store. Every later release reads it.
    [[nodiscard]] std::string to_string() const;

    /// Reads what `to_string` gave. Throws `invalid_argument` for anything else.
    static Watermark parse(std::string_view text);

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

}  // namespace weir

template <>
struct fmt::formatter<weir::Watermark> : weir::detail::TextFormatter {};
