#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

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

namespace detail {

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
    } catch (const Error& error) {
        throw mismatch(error.what(), error.details());
    } catch (...) {
        std::throw_with_nested(mismatch("the codec threw; the cause is nested", {}));
    }
}

}  // namespace detail
}  // namespace weir
