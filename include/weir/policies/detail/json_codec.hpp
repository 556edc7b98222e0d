#pragma once

#include <string>
#include <utility>

#include <weir/core/detail/linkage.hpp>
#include <weir/policies/detail/json_text.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

WEIR_INLINE Encoded JsonCodec::encode(const Record& record, const Limits& limits) {
    return {detail::write_json(record, limits), std::string{detail::json_encoding}};
}

WEIR_INLINE JsonCodec::Record JsonCodec::decode(const Encoded& stored) {
    detail::require_encoding(stored, detail::json_encoding);
    return detail::parse_json(stored.bytes, Errc::codec_mismatch);
}

WEIR_INLINE Encoded JsonTextCodec::encode(const Record& record, const Limits& limits) {
    detail::validate_json_text(record, limits);
    return {record, std::string{detail::json_encoding}};
}

WEIR_INLINE JsonTextCodec::Record JsonTextCodec::decode(Encoded stored) {
    detail::require_encoding(stored, detail::json_encoding);
    return std::move(stored.bytes);
}

}  // namespace weir
