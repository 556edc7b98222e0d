#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <weir/core/uuid.hpp>

namespace weir {

/// What one token opens.
struct SyncGrant {
    std::string token{};   ///< 1 to 512 printable ASCII characters, without spaces. Make it long and random.
    std::string ns{};      ///< The namespace at the server.
    std::string prefix{};  ///< Of the streams and keys that it reads and writes. With one, it reaches no table.
    bool push = false;
    bool pull = false;
    /// The site that may use it. Without one, that is the first to do so, unless the namespace knows that site already.
    std::optional<Uuid> site{};

    /// Reads a line of a tokens file: `{"token", "namespace", "prefix", "push", "pull", "site"}`, where `prefix` and
    /// `site` are optional. Throws `invalid_argument`, whose message holds nothing of the line.
    static SyncGrant parse(std::string_view line);
};

}  // namespace weir
