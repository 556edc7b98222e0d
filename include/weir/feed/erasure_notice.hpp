#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <weir/core/time.hpp>

namespace weir {

/// What an erasure takes.
enum class ErasureTarget : std::uint8_t { entry, stream, document, item, everything };

/// What the feed says about an erasure: the bytes of a change of type `notice` and kind "erasure".
/// It holds nothing of what was erased.
struct ErasureNotice {
    ErasureTarget target = ErasureTarget::entry;
    std::string kind{};         ///< A document's kind, or the id of an item's table.
    std::string name{};         ///< The stream or key. Empty when it was forgotten: ask `is_about`.
    std::string name_digest{};  ///< Stands for a forgotten name.
    std::int64_t seq = 0;       ///< The entry, or a stream's last erased entry. 0 when the stream was already gone.
    Timestamp through{};        ///< Nothing that was erased is newer.
    bool forget_names = false;
    /// For `everything`: each site whose data the erasing database held, and the newest version that it had from there.
    std::map<std::string, std::int64_t> sites{};
    std::string table{};         ///< The name of an item's table.
    std::string within{};        ///< The prefix that a relay allowed its source. Nothing outside it is erased.
    std::string prefix_marks{};  ///< Lets an export under a prefix withhold `name_digest`. Opaque.

    bool operator==(const ErasureNotice&) const = default;

    /// Whether this stream or key is the one that the notice names.
    [[nodiscard]] bool is_about(std::string_view candidate) const;

    /// The JSON text that is stored.
    [[nodiscard]] std::string to_string() const;

    /// Reads a notice's bytes. Throws `invalid_argument`, or `unsupported_format` for one from a later release.
    static ErasureNotice parse(std::string_view bytes);

private:
    static constexpr int format = 1;
    static constexpr int format_under_prefix = 2;  // a release that cannot match its digest must refuse it
    static constexpr std::array<std::string_view, 5> targets{"entry", "stream", "document", "item", "namespace"};
};

}  // namespace weir
