#pragma once

#include <weir/policies/codec.hpp>
#include <weir/policies/detail/simdjson_reader.hpp>
#include <weir/policies/json_codec.hpp>
#include <weir/policies/typed_codec.hpp>

namespace weir {

/// JsonCodec with a faster parser: the same stored bytes, records and errors. A thread that has decoded keeps up to
/// 1 MiB of buffers until it ends.
struct SimdJsonCodec {
    using Record = Json;

    static Encoded encode(const Record& record, const Limits& limits) { return JsonCodec::encode(record, limits); }

    static Record decode(const Encoded& stored) {
        detail::require_encoding(stored, detail::json_encoding);
        Json record;
        if (!detail::typed::fill<detail::typed::SimdReader>(stored.bytes, record)) record = JsonCodec::decode(stored);
        return record;
    }
};

/// TypedCodec with a faster parser: the same stored bytes, records and errors. It shares SimdJsonCodec's buffers.
template <class... Events>
struct SimdTypedCodec : private TypedCodec<Events...> {
    using Record = typename TypedCodec<Events...>::Record;
    using TypedCodec<Events...>::encode;

    static Record decode(const Encoded& stored) {
        return TypedCodec<Events...>::template decode_with<detail::typed::SimdReader>(stored);
    }
};

}  // namespace weir
