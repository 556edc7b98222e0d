#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input.hpp"

namespace weirctl {

/// JSON text that is not checked yet.
struct Record {
    std::string text{};
    std::int64_t line = 0;              ///< Where it starts, from 1.
    std::vector<std::size_t> breaks{};  ///< Where in the text a line end was dropped.

    /// The line of the byte at that place, from 1.
    [[nodiscard]] std::int64_t line_of(std::size_t byte) const {
        return line + (std::lower_bound(breaks.begin(), breaks.end(), byte) - breaks.begin());
    }
};

/// Which arrays at the top of the input stand for their elements.
enum class Arrays : std::uint8_t {
    by_form,  ///< Those of an input that starts with an array over several lines.
    each,
    whole,
};

/// Cuts JSON into values, whatever its lines, and drops the white space between tokens. A parser would respell numbers.
class ValueCutter {
public:
    ValueCutter(bool splits_arrays, std::int64_t line, std::size_t bytes_max)
        : splits_arrays_{splits_arrays}, line_{line}, bytes_max_{bytes_max} {}

    void take(std::string_view bytes);
    void finish();

    /// None if no value is whole yet. Throws once it reaches a value that is too long, or a broken array.
    std::optional<Record> next();
    [[nodiscard]] bool has_next() const { return !whole_.empty() || !fault_.empty(); }

private:
    void take_between_values(char c);
    void take_in_value(char c);
    void end_value();

    enum class Place : std::uint8_t { outside, after_bracket, after_comma, after_element };

    bool splits_arrays_;
    std::int64_t line_;
    std::size_t bytes_max_;
    Place place_ = Place::outside;
    Record open_;
    std::size_t depth_ = 0;
    bool in_string_ = false;
    bool escaped_ = false;
    bool after_space_ = false;
    std::deque<Record> whole_;
    std::string fault_;
};

/// The records of JSON Lines, as they were typed, or of JSON that is spread over lines.
class RecordReader {
public:
    RecordReader(const std::string& path, Arrays arrays, std::size_t bytes_max);

    /// None at the end.
    std::optional<Record> next();

    /// Whether `next` would return without waiting for the program that writes the input.
    bool ready();

private:
    void feed_cutter();

    LineReader lines_;
    Arrays arrays_;
    std::size_t bytes_max_;
    std::optional<ValueCutter> cutter_;
    bool is_first_ = true;
    bool at_end_ = false;
};

}  // namespace weirctl
