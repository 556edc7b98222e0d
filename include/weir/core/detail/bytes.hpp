#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/call_user.hpp>

namespace weir::detail {

/// Builds the binary forms that are stored or handed out: numbers as LEB128, text behind its length.
class ByteWriter {
public:
    ByteWriter& number(std::int64_t value) {
        auto rest = static_cast<std::uint64_t>(value);
        for (; rest >= 0x80; rest >>= 7U) out_.push_back(static_cast<char>(rest | 0x80U));
        out_.push_back(static_cast<char>(rest));
        return *this;
    }
    ByteWriter& count(std::size_t value) { return number(static_cast<std::int64_t>(value)); }
    ByteWriter& text(std::string_view value) { return count(value.size()).raw(value); }
    ByteWriter& raw(std::string_view value) {
        out_.append(value);
        return *this;
    }

    [[nodiscard]] const std::string& bytes() const { return out_; }
    [[nodiscard]] std::string take() { return std::move(out_); }

private:
    std::string out_;
};

/// Reads what ByteWriter wrote. Input that ends early or lies about a size throws `code`, naming `subject`.
class ByteReader {
public:
    ByteReader(std::string_view bytes, const char* subject, Errc code = Errc::corrupt)
        : rest_{bytes}, subject_{subject}, code_{code} {}

    std::int64_t number() {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = static_cast<unsigned char>(raw(1).front());
            value |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
            if (byte < 0x80) return static_cast<std::int64_t>(value);
        }
        fail();
    }

    /// A number of things that follow, each of at least one byte.
    std::size_t count() {
        const auto value = static_cast<std::uint64_t>(number());
        if (value > rest_.size()) fail();
        return static_cast<std::size_t>(value);
    }

    std::string_view text() { return raw(count()); }

    std::string_view raw(std::size_t size) {
        if (size > rest_.size()) fail();
        const std::string_view value = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return value;
    }

    [[nodiscard]] bool done() const { return rest_.empty(); }
    [[nodiscard]] std::string_view rest() const { return rest_; }
    [[noreturn]] void fail() const { throw Error{code_, std::string{subject_} + " is malformed"}; }

private:
    std::string_view rest_;
    const char* subject_;
    Errc code_;
};

inline std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    text.reserve(bytes.size() * 2);
    for (const char c : bytes) {
        text.push_back(digits[static_cast<unsigned char>(c) / 16U]);
        text.push_back(digits[static_cast<unsigned char>(c) % 16U]);
    }
    return text;
}

inline std::optional<std::string> from_hex(std::string_view text) {
    const auto value = [](char c) {
        if (c >= '0' && c <= '9') return c - '0';
        if (c >= 'a' && c <= 'f') return c - 'a' + 10;
        return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
    };
    if (text.size() % 2 != 0) return std::nullopt;
    std::string bytes;
    for (std::size_t at = 0; at < text.size(); at += 2) {
        if (value(text[at]) < 0 || value(text[at + 1]) < 0) return std::nullopt;
        bytes.push_back(static_cast<char>((value(text[at]) * 16) + value(text[at + 1])));
    }
    return bytes;
}

}  // namespace weir::detail
