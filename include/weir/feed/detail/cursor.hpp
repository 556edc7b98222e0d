#pragma once

#include <string>
#include <string_view>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/core/printing.hpp>
#include <weir/feed/cursor.hpp>

namespace weir {
namespace detail {

struct CursorGate {
    static const Position& position(const FeedCursor& cursor) { return cursor.position_; }
    static FeedCursor cursor(const Position& position) { return FeedCursor{position}; }
};

}  // namespace detail

WEIR_INLINE std::string FeedCursor::to_string() const {
    detail::ByteWriter out;
    position_.write(out);
    return detail::seal_cursor(prefix, out.bytes());
}

WEIR_INLINE FeedCursor FeedCursor::parse(std::string_view text) {
    const std::string bytes = detail::open_cursor(prefix, text);
    detail::ByteReader in{bytes, "the cursor", Errc::invalid_argument};
    const FeedCursor cursor{detail::Position::read(in)};
    if (!in.done()) in.fail();
    return cursor;
}

}  // namespace weir
