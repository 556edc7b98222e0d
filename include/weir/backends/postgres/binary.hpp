#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <weir/backends/postgres/native.hpp>
#include <weir/backends/sql/connection.hpp>

namespace weir::detail::postgres {

inline constexpr Oid bytea_oid = 17;
inline constexpr Oid int8_oid = 20;
inline constexpr Oid text_oid = 25;

template <std::size_t Size>
constexpr std::array<char, Size> big_endian(std::uint64_t value) {
    std::array<char, Size> bytes{};
    for (std::size_t i = 0; i < Size; ++i) bytes[i] = static_cast<char>(value >> (8 * (Size - 1 - i)));
    return bytes;
}

/// A one-dimensional array in PostgreSQL's binary form.
template <Oid Element, Oid Whole>
class Array {
public:
    explicit Array(std::size_t expected_bytes = 0) {
        bytes_.reserve(header_bytes + expected_bytes);
        for (const std::uint64_t word : {1U, 1U, Element, 0U, 1U})
            put<4>(word);  // dimensions, may hold NULL, type, size, base
    }

    void add(std::int64_t value)
        requires(Element == int8_oid)
    {
        put<4>(8);
        put<8>(static_cast<std::uint64_t>(value));
        ++count_;
    }
    void add(std::optional<std::int64_t> value)
        requires(Element == int8_oid)
    {
        if (value) return add(*value);
        add_null();
    }
    void add_null() {
        put<4>(0xFFFF'FFFF);
        ++count_;
    }
    void add(std::string_view value)
        requires(Element != int8_oid)
    {
        put<4>(value.size());
        bytes_.append(value);
        ++count_;
    }

    [[nodiscard]] std::int64_t size() const { return count_; }

    /// Valid while the array lives and does not grow.
    [[nodiscard]] sql::Param param() {
        std::memcpy(&bytes_[12], big_endian<4>(static_cast<std::uint64_t>(count_)).data(), 4);
        return {std::int64_t{Whole}, bytes_};
    }

private:
    static constexpr std::size_t header_bytes = 20;

    template <std::size_t Size>
    void put(std::uint64_t value) {
        bytes_.append(big_endian<Size>(value).data(), Size);
    }

    std::string bytes_;
    std::int64_t count_ = 0;
};

using Integers = Array<int8_oid, 1016>;
using Texts = Array<text_oid, 1009>;
using Blobs = Array<bytea_oid, 1001>;

/// A row of a binary result.
class BinaryRow {
public:
    BinaryRow(const PGresult* result, int row) : result_{result}, row_{row} {}

    [[nodiscard]] bool is_null(int column) const { return PQgetisnull(result_, row_, column) != 0; }

    /// Reads an integer of any width, or a boolean.
    [[nodiscard]] std::int64_t integer(int column) const {
        const std::string_view value = bytes(column);
        std::uint64_t bits = !value.empty() && static_cast<signed char>(value.front()) < 0 ? ~std::uint64_t{0} : 0;
        for (const char byte : value) bits = (bits << 8U) | static_cast<unsigned char>(byte);
        return static_cast<std::int64_t>(bits);
    }

    [[nodiscard]] std::string_view bytes(int column) const {
        return {PQgetvalue(result_, row_, column), static_cast<std::size_t>(PQgetlength(result_, row_, column))};
    }
    [[nodiscard]] std::string text(int column) const { return std::string{bytes(column)}; }

private:
    const PGresult* result_;
    int row_;
};

using Row = BinaryRow;
using OnRow = std::function<bool(const Row&)>;

}  // namespace weir::detail::postgres
