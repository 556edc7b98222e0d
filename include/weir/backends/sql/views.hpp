#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/sql/format.hpp>

// The views are a released interface: a later format may add columns at their ends, and changes none.

namespace weir::detail::sql {

/// SQL that shows the columns of the entry `e` as people read them.
struct ShownColumns {
    std::string id{};
    std::string time{};
    std::string tags{};
    std::string headers{};
    std::string text{};  ///< Its payload.
};

/// `records`, `documents` and `streams`, in that order.
inline std::vector<Extra> shared_views(const ShownColumns& shown) {
    // A column that named only `e` would let a user's filter on it run, and fail, on the entries of all other heads.
    const auto joined = [](std::string_view column, std::string_view condition = "") {
        return fmt::format("CASE WHEN h.seq > 0{} THEN {} END", condition, column);
    };
    const std::string records = fmt::format(
        "CREATE VIEW @records AS SELECT h.ns AS namespace, h.name AS stream, e.seq AS seq, {} AS id, {} AS created_at, "
        "e.kind AS kind, {} AS tags, {} AS headers, e.encoding AS encoding, {} AS record, {} AS bytes, "
        "e.state = @#erased AS erased FROM @heads h JOIN @entries e ON e.head = h.id "
        "WHERE h.space = @#stream AND h.kind = ''",
        shown.id, shown.time, joined(shown.tags), joined(shown.headers), joined(shown.text, " AND e.encoding = 'json'"),
        joined("e.payload", " AND e.encoding <> 'json' AND e.state <> @#erased"));
    const std::string documents = fmt::format(
        "CREATE VIEW @documents AS SELECT h.ns AS namespace, h.kind AS kind, h.name AS key, e.version AS version, "
        "{} AS id, {} AS updated_at, {} AS tags, {} AS doc FROM @heads h JOIN @entries e ON e.head = h.id AND "
        "e.seq = h.seq WHERE h.space = @#document AND e.state = 0",
        shown.id, shown.time, joined(shown.tags), joined(shown.text, " AND e.seq = h.seq AND e.state = 0"));
    const std::string streams =
        "CREATE VIEW @streams AS SELECT ns AS namespace, name AS stream, seq AS head_seq, floor AS floor_seq, "
        "bytes AS size, nullif(site, '') AS writing_site FROM @heads WHERE space = @#stream AND kind = ''";
    return {{"records", {records}}, {"documents", {documents}}, {"streams", {streams}}};
}

}  // namespace weir::detail::sql
