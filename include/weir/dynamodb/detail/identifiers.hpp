#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/formats.hpp>

// Stream ARNs, sequence numbers and iterator tokens. Nothing here needs a database.

namespace weir::detail::dynamo {

/// Cuts at each separator, into at most `parts_max` parts; the last keeps the rest.
inline std::vector<std::string_view> split_text(std::string_view text, char separator, std::size_t parts_max) {
    std::vector<std::string_view> parts;
    for (std::size_t at = 0; parts.size() + 1 < parts_max && (at = text.find(separator)) != std::string_view::npos;) {
        parts.push_back(text.substr(0, at));
        text.remove_prefix(at + 1);
    }
    parts.push_back(text);
    return parts;
}

inline bool is_digits(std::string_view text) {
    return !text.empty() && std::all_of(text.begin(), text.end(), is_digit);
}

inline std::optional<std::int64_t> parse_digits(std::string_view text) {
    std::int64_t value = 0;
    if (!is_digits(text) || std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return {};
    return value;
}

struct StreamArn {
    std::string partition{};
    std::string service{};
    std::string region{};
    StreamId stream{};

    bool operator==(const StreamArn&) const = default;

    [[nodiscard]] std::string text() const {
        return fmt::format("arn:{}:{}:{}:{}:table/{}/stream/{}", partition, service, region, stream.account,
                           stream.table, stream.label);
    }
};

/// Any well-formed stream ARN, wherever it points. Its region and its account may be empty.
inline std::optional<StreamArn> parse_stream_arn(std::string_view text) {
    if (text.size() < 37 || text.size() > 1'024 || !is_utf8(text)) return std::nullopt;
    const auto field = split_text(text, ':', 6);
    if (field.size() != 6 || field[0] != "arn" || field[1].empty() || field[2].empty()) return {};
    const auto path = split_text(field[5], '/', 5);
    if (path.size() != 4 || path[0] != "table" || path[1].empty() || path[2] != "stream" || path[3].empty()) return {};
    return StreamArn{std::string{field[1]},
                     std::string{field[2]},
                     std::string{field[3]},
                     {std::string{field[4]}, std::string{path[1]}, std::string{path[3]}}};
}

/// The digits of a sequence number that hold the record's own number.
inline constexpr std::size_t seq_digits = 19;

/// 27 digits: a 1, the shard's ordinal and the record's number, which is 0 for the shard's start. So the numbers of a
/// child lie above its parent's, they compare alike as text and as integers, and none starts with a zero.
inline std::string sequence_number(std::string_view shard, std::int64_t seq) {
    return fmt::format("1{:07}{:019}", shard_ordinal(shard), seq);
}

/// The record's number, whatever shard the text names.
inline std::optional<std::int64_t> seq_in(std::string_view number) {
    if (!is_digits(number) || number.size() > 40) return std::nullopt;
    return parse_digits(number.substr(number.size() - std::min(number.size(), seq_digits)));
}

/// None unless the number is one of this shard's.
inline std::optional<std::int64_t> parse_sequence_number(std::string_view shard, std::string_view number) {
    const std::optional<std::int64_t> seq = seq_in(number);
    return seq && sequence_number(shard, *seq) == number ? seq : std::nullopt;
}

/// A shard iterator on the wire. It is not signed: its holder can change any part.
struct IteratorToken {
    StreamArn arn{};
    std::string shard{};
    std::optional<std::int64_t> after{};
    Timestamp issued_at{};

    bool operator==(const IteratorToken&) const = default;

    [[nodiscard]] std::string text() const {
        const std::int64_t issued = std::chrono::floor<std::chrono::seconds>(issued_at).time_since_epoch().count();
        return to_base64(fmt::format("{}|AFTER_SEQUENCE_NUMBER|{}|{}|{}", shard,
                                     after ? sequence_number(shard, *after) : "", issued, arn.text()));
    }
};

inline std::optional<IteratorToken> parse_iterator_token(std::string_view text) {
    constexpr std::int64_t seconds_max = seq_max / 1'000'000;
    const std::optional<std::string> plain = from_base64(text);
    if (!plain) return std::nullopt;
    const auto field = split_text(*plain, '|', 5);
    if (field.size() != 5 || field[0].empty() || field[1] != "AFTER_SEQUENCE_NUMBER") return std::nullopt;
    const auto after = seq_in(field[2]);
    const auto issued = parse_digits(field[3]);
    auto arn = parse_stream_arn(field[4]);
    if ((!after && !field[2].empty()) || !issued || *issued > seconds_max) return std::nullopt;
    if (!arn || arn->stream.account.empty()) return std::nullopt;
    return IteratorToken{std::move(*arn), std::string{field[0]}, after, from_micros(*issued * 1'000'000)};
}

/// Epoch seconds, rounded half up to a millisecond. Anything not positive gives the epoch itself.
inline Timestamp time_of_seconds(const Json& seconds) {
    if (seconds.get<double>() <= 0) return {};
    if (seconds.get<double>() > 1e12) return Timestamp::max();
    // In decimal, because no double holds a half millisecond exactly.
    Decimal millis = decimal_of(seconds);
    millis.exponent += 3;
    const std::string rounded = millis.plus(Decimal::parse("0.5")).text();
    return from_micros(parse_digits(split_text(rounded, '.', 2).front()).value_or(0) * 1'000);
}

inline double seconds_of(Timestamp time) {
    const std::int64_t millis = to_micros(time) / 1'000;
    return static_cast<double>(millis) / 1e3;
}

}  // namespace weir::detail::dynamo
