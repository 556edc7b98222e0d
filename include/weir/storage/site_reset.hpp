#pragma once

#include <string_view>

namespace weir::detail {

/// Gives the database another site id, in one transaction. False, with nothing changed, if it no longer has `old_site`.
struct ResetSite {
    using Result = bool;
    static constexpr std::string_view name = "reset_site";

    std::string_view old_site{};
    std::string_view new_site{};
    bool disown = false;  ///< All that was written here becomes the old site's, in every namespace.
};

}  // namespace weir::detail
