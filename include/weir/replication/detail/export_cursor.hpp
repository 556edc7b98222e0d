#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/linkage.hpp>
#include <weir/core/printing.hpp>
#include <weir/replication/detail/frame.hpp>
#include <weir/replication/detail/watermark.hpp>
#include <weir/replication/export_cursor.hpp>

namespace weir {
namespace detail {

struct ExportCursorGate {
    static const ExportState& state(const ExportCursor& cursor) { return cursor.state_; }
    static ExportCursor cursor(ExportState state) { return ExportCursor{std::move(state)}; }
};

}  // namespace detail

WEIR_INLINE std::string ExportCursor::to_string() const { return detail::seal_cursor(prefix, state_.pack()); }

WEIR_INLINE ExportCursor ExportCursor::parse(std::string_view text) {
    return ExportCursor{detail::ExportState::unpack(detail::open_cursor(prefix, text))};
}

}  // namespace weir
