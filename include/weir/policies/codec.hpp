#pragma once

#include <concepts>
#include <string>
#include <utility>

#include <weir/core/detail/checks.hpp>
#include <weir/core/limits.hpp>

namespace weir {

/// A record as it is stored.
struct Encoded {
    std::string bytes{};
    std::string encoding{};  ///< Names the format, such as "json", so that an unfit codec can say so.
    std::string kind{};      ///< When encoding: set only by a codec that decides the entry's kind.
};

/// Turns records into bytes and back. `encode` throws `invalid_argument` and `decode` throws `codec_mismatch`.
/// An erased entry reads as a default-constructed record.
template <class Codec>
concept RecordCodec = std::default_initializable<typename Codec::Record> &&
                      requires(const typename Codec::Record& record, const Limits& limits, Encoded stored) {
                          { Codec::encode(record, limits) } -> std::same_as<Encoded>;
                          { Codec::decode(std::move(stored)) } -> std::same_as<typename Codec::Record>;
                      };

/// Stores bytes as they are, and reads any entry unchanged.
struct BytesCodec {
    using Record = std::string;

    static Encoded encode(const Record& record, const Limits& limits) {
        detail::require_within(record.size(), limits.record_bytes, "bytes in the record");
        return {record, "bytes"};
    }
    static Record decode(Encoded stored) { return std::move(stored.bytes); }
};

}  // namespace weir
