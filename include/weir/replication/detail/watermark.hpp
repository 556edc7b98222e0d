#pragma once

#include <string>
#include <string_view>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/core/printing.hpp>
#include <weir/feed/detail/cursor.hpp>
#include <weir/replication/watermark.hpp>

namespace weir {
namespace detail {

struct WatermarkGate {
    static const Mark& mark(const Watermark& watermark) { return watermark.mark_; }
    static Watermark watermark(const Mark& mark) {
        Watermark watermark;
        watermark.mark_ = mark;
        return watermark;
    }
};

}  // namespace detail

WEIR_INLINE bool Watermark::consistent() const {
    return mark_.site != Uuid{} && mark_.version >= mark_.bootstrap.consistent_at;
}

WEIR_INLINE std::string Watermark::to_string() const {
    detail::ByteWriter out;
    mark_.write(out);
    detail::write_last_prefix(out, mark_.prefix);
    return detail::seal_cursor(prefix, out.bytes());
}

WEIR_INLINE Watermark Watermark::parse(std::string_view text) {
    const std::string bytes = detail::open_cursor(prefix, text);
    detail::ByteReader in{bytes, "the watermark", Errc::invalid_argument};
    Watermark watermark;
    watermark.mark_ = detail::Mark::read(in);
    watermark.mark_.prefix = detail::read_last_prefix(in);
    return watermark;
}

}  // namespace weir
