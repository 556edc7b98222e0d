#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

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

inline std::vector<std::string> view_statements(const ShownColumns& shown) {
    return {
        fmt::format("CREATE VIEW @records AS SELECT h.ns AS namespace, h.name AS stream, e.seq AS seq, {} AS id, "
                    "{} AS created_at, e.kind AS kind, {} AS tags, {} AS headers, e.encoding AS encoding, "
                    "CASE WHEN e.encoding = 'json' THEN {} END AS record, "
                    "CASE WHEN e.encoding <> 'json' AND e.state <> @#erased THEN e.payload END AS bytes, "
                    "e.state = @#erased AS erased "
                    "FROM @heads h JOIN @entries e ON e.head = h.id WHERE h.space = @#stream AND h.kind = ''",
                    shown.id, shown.time, shown.tags, shown.headers, shown.text),
        fmt::format("CREATE VIEW @documents AS SELECT h.ns AS namespace, h.kind AS kind, h.name AS key, "
                    "e.version AS version, {} AS id, {} AS updated_at, {} AS tags, {} AS doc "
                    "FROM @heads h JOIN @entries e ON e.head = h.id AND e.seq = h.seq "
                    "WHERE h.space = @#document AND e.state = 0",
                    shown.id, shown.time, shown.tags, shown.text),
        "CREATE VIEW @streams AS SELECT ns AS namespace, name AS stream, seq AS head_seq, floor AS floor_seq, "
        "bytes AS size, nullif(site, '') AS writing_site FROM @heads WHERE space = @#stream AND kind = ''",
    };
}

}  // namespace weir::detail::sql
