#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <weir/capture/detail/capture_state.hpp>
#include <weir/feed/detail/cursor_form.hpp>

namespace weir::detail::user {

/// How far one table here has come in the feed.
struct MirrorState {
    std::string name{};
    std::string source_column{};
    std::string prefix{};
    std::string hold{};
    Position position{};
    bool has_table = false;
    bool has_copy = false;  ///< Some source has sent all its rows.
    /// The streams whose last transaction has come only in part, each with the version where that began.
    std::map<std::string, std::int64_t> half_told{};
    std::map<std::string, bool> differing{};  ///< The streams whose rows may differ from those here.

    static constexpr auto layout =
        stored::layout(capture_format, "a mirror's checkpoint", &MirrorState::name, &MirrorState::source_column,
                       &MirrorState::prefix, &MirrorState::hold, &MirrorState::position, &MirrorState::has_table,
                       &MirrorState::has_copy, stored::member(&MirrorState::half_told, stored::counted(stored::plain)),
                       stored::member(&MirrorState::differing, stored::counted(stored::plain)));

    static Address address(const std::string& id) { return {Space::mirror, id, ""}; }
};

/// What one table here has of one stream.
struct SourceState {
    std::int64_t seq = 0;        ///< All up to this entry is applied.
    std::int64_t copies = 0;     ///< How often the source has begun a copy, or emptied its table.
    bool lacks_changes = false;  ///< Since the last of those.
    bool is_own = false;         ///< It is this very table's capture.
    std::string database{};
    std::vector<Column> columns{};  ///< Empty before the first shape.

    static constexpr auto layout =
        stored::layout(capture_format, "a mirror's checkpoint for a stream", &SourceState::seq, &SourceState::copies,
                       &SourceState::lacks_changes, &SourceState::is_own, &SourceState::database,
                       stored::member(&SourceState::columns, stored::counted(column_form)));

    /// A stream's name may be empty, so each gets a slash.
    static Address address(const std::string& id, const std::string& stream) {
        return {Space::mirror, id, '/' + stream};
    }
};

}  // namespace weir::detail::user
