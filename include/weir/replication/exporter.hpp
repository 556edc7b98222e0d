#pragma once

#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/replication/export_cursor.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// Cuts a namespace's feed into windows of whole versions, and each window into chunks. It stores nothing and holds no
/// snapshot between calls. A cheap handle, safe to share between threads.
template <class Backend>
class Exporter {
    static_assert(detail::demand<Backend>(detail::ExportOperations{}));

public:
    /// Touches no database.
    template <class Codec>
    explicit Exporter(const Scope<Backend, Codec>& scope) : port_{port_of(scope)} {}

    /// The first chunk of a window. Even an empty window has a final chunk. Throws `trimmed`, `history_changed`, and
    /// `invalid_argument` for a bare `since` beyond the newest version.
    [[nodiscard]] Chunk first(const ExportOptions& options = {}) const;

    /// The chunk after the one that gave `cursor`. While the data is unchanged, a cursor always gives the same bytes.
    [[nodiscard]] Chunk next(const ExportCursor& cursor) const;

    /// The chunks of one window, fetched one at a time. The last has `end`.
    [[nodiscard]] PagedView<Chunk> window(const ExportOptions& options = {}) const;

private:
    detail::Port<Backend> port_;
};

}  // namespace weir
