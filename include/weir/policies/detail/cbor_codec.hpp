#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/policies/cbor_codec.hpp>
#include <weir/policies/detail/cbor_walk.hpp>
#include <weir/policies/detail/json_codec.hpp>

namespace weir {

WEIR_INLINE Encoded CborCodec::encode(const Record& record, const Limits& limits) {
    detail::validate_json(record, std::min(limits.json_depth, depth_max), true);
    Encoded encoded{.encoding = std::string{detail::cbor_encoding}};
    Json::to_cbor(record, encoded.bytes);
    detail::require_within(encoded.bytes.size(), limits.record_bytes, "bytes in the record");
    return encoded;
}

WEIR_INLINE CborCodec::Record CborCodec::decode(const Encoded& stored) {
    detail::require_encoding(stored, detail::cbor_encoding);
    // A binary value's subtype is a tag, which is one more level.
    detail::walk_cbor(stored.bytes, depth_max + 1, [](std::string_view) {});
    try {
        Json record = Json::from_cbor(stored.bytes, true, true, Json::cbor_tag_handler_t::store);
        detail::validate_json(record, depth_max, true);
        return record;
    } catch (const Json::exception&) {
        throw Error{Errc::codec_mismatch, "the CBOR holds something that JSON has no form for"};
    } catch (const Error& error) {
        throw Error{Errc::codec_mismatch, error.what(), error.details()};
    }
}

}  // namespace weir
