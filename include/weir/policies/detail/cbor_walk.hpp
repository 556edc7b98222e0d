#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>
#include <vector>

#include <weir/core/detail/bytes.hpp>
#include <weir/policies/detail/decoding.hpp>

namespace weir::detail {

inline constexpr std::string_view cbor_encoding = "cbor";

/// The first bytes of a CBOR item (RFC 8949, section 3).
struct CborHead {
    enum class Major : std::uint8_t { positive, negative, bytes, text, array, map, tag, simple };

    Major major = Major::positive;
    bool indefinite = false;  ///< With `simple`, the break that ends an item of indefinite length.
    std::uint64_t argument = 0;

    static CborHead read(ByteReader& in) {
        const unsigned first = static_cast<unsigned char>(in.raw(1).front());
        const unsigned info = first % 32U;
        CborHead head{static_cast<Major>(first / 32U), info == 31, info};
        if (info >= 24 && info <= 27) {
            head.argument = 0;
            for (const char byte : in.raw(std::size_t{1} << (info - 24))) {
                head.argument = (head.argument << 8U) | static_cast<unsigned char>(byte);
            }
        } else if (info > 27 && (!head.indefinite || head.major < Major::bytes || head.major == Major::tag)) {
            in.fail();
        }
        return head;
    }
};

/// Walks one CBOR item without recursion, and gives each text or byte string to `on_string`. Throws `codec_mismatch`
/// if it is malformed, or nested past `depth_max`. Tags and chunked strings count as levels: parsers recurse on them.
inline void walk_cbor(std::string_view cbor, std::size_t depth_max,
                      const std::function<void(std::string_view)>& on_string) {
    using enum CborHead::Major;
    constexpr auto until_break = std::numeric_limits<std::uint64_t>::max();
    ByteReader in{cbor, "the CBOR", Errc::codec_mismatch};
    std::vector<std::uint64_t> items_left{1};
    while (!items_left.empty()) {
        if (items_left.back() == 0) {
            items_left.pop_back();
            continue;
        }
        const CborHead head = CborHead::read(in);
        if (head.major == simple && head.indefinite) {
            if (items_left.back() != until_break) in.fail();
            items_left.pop_back();
            continue;
        }
        if (items_left.back() != until_break) --items_left.back();
        const bool has_length = head.major >= bytes && head.major <= map;
        if (head.indefinite) {
            items_left.push_back(until_break);
        } else if (has_length && head.argument > in.rest().size()) {
            in.fail();
        } else if (head.major == array || head.major == map) {
            items_left.push_back(head.major == map ? 2 * head.argument : head.argument);
        } else if (has_length) {
            on_string(in.raw(static_cast<std::size_t>(head.argument)));
        } else if (head.major == tag) {
            items_left.push_back(1);
        } else if (head.major == negative && head.argument > static_cast<std::uint64_t>(seq_max)) {
            throw Error{Errc::codec_mismatch, "the CBOR holds an integer below -2^63"};
        }
        if (items_left.size() - 1 > depth_max) {
            throw Error{Errc::codec_mismatch, fmt::format("the CBOR is nested more than {} deep", depth_max)};
        }
    }
    if (!in.done()) in.fail();
}

}  // namespace weir::detail
