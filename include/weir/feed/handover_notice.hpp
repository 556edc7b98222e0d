#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/uuid.hpp>

namespace weir {

/// What the feed says about a handover: the bytes of a change of type `notice` and kind "handover".
struct HandoverNotice {
    std::string kind{};  ///< The document's kind. Empty for a stream.
    std::string name{};  ///< The stream, or the document's key.
    Uuid from{};
    Uuid to{};
    std::int64_t last = 0;  ///< The stream's head, or the document's version, when it changed hands.

    bool operator==(const HandoverNotice&) const = default;

    /// The JSON text that is stored.
    [[nodiscard]] std::string to_string() const;

    /// Reads a notice's bytes. Throws `invalid_argument`, or `unsupported_format` for one from a later release.
    static HandoverNotice parse(std::string_view bytes);

private:
    static constexpr int format = 1;
};

}  // namespace weir
