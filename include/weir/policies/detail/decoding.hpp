#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/policies/codec.hpp>

namespace weir::detail {

inline void require_encoding(const Encoded& stored, std::string_view wanted) {
    if (stored.encoding == wanted) return;
    throw Error{Errc::codec_mismatch,
                fmt::format("it is encoded as '{}', and this codec reads '{}'", stored.encoding, wanted),
                {{"encoding", stored.encoding}}};
}

/// Decodes an entry. Any failure becomes a `codec_mismatch` that names it.
template <class Codec>
typename Codec::Record decode_entry(Encoded stored, std::string_view stream, std::int64_t seq) {
    const auto mismatch = [&](std::string_view reason, Details details) {
        details["stream"] = stream;
        details["seq"] = std::to_string(seq);
        return Error{Errc::codec_mismatch, fmt::format("cannot decode entry {} of '{}': {}", seq, stream, reason),
                     std::move(details)};
    };
    try {
        return Codec::decode(std::move(stored));
    } catch (const std::bad_alloc&) {
        throw out_of_memory();
    } catch (const Error& error) {
        throw mismatch(error.what(), error.details());
    } catch (...) {
        std::throw_with_nested(mismatch("the codec threw; the cause is nested", {}));
    }
}

}  // namespace weir::detail
