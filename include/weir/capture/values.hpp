#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir {

/// How to capture one table.
struct CaptureOptions {
    /// All tables of a namespace share one. Empty keeps it as it is, which at first is `capture/` and the site's id.
    std::string stream{};
    std::vector<std::string> exclude{};  ///< Columns that are never staged.
    bool old_image = true;               ///< Updates and deletes carry the row as it was.
    bool new_image = true;               ///< Inserts and updates carry the row as it is. A mirror needs that.
};

/// One captured table.
struct CaptureStatus {
    std::string table{};
    CaptureOptions options{};
    bool copying = false;  ///< Some of the rows that it had at the start are not staged yet.
    std::string gap{};     ///< Why its changes may be missed now. Empty if none are.
    std::vector<std::string> other_triggers{};
};

/// Changes of a table may have been missed.
struct CaptureGap {
    std::string table{};
    std::string reason{};
    bool open = false;  ///< They still are. Otherwise the table is being copied again.
};

/// What one drain did.
struct DrainReport {
    std::int64_t entries = 0;
    std::int64_t omitted = 0;  ///< Entries that lack their row, because it is too large or has NULL in its key.
    std::vector<CaptureGap> gaps{};
};

}  // namespace weir
