#pragma once

#include <cstddef>

#include <weir/core/limits.hpp>
#include <weir/policies/codec.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// Stores any JSON value as CBOR. Unlike JSON text, it also holds `Json::binary` values.
struct CborCodec {
    using Record = Json;

    /// The parser recurses, so no deeper value is read, or written whatever `Limits::json_depth` allows.
    static constexpr std::size_t depth_max = 512;

    static Encoded encode(const Record& record, const Limits& limits);

    static Record decode(const Encoded& stored);
};

}  // namespace weir
