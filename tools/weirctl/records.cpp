#include "records.hpp"

#include <fmt/format.h>

#include <utility>

#include <weir/ledger.hpp>

namespace weirctl {
namespace {

constexpr std::string_view blanks = " \t\r\n";

bool is_one_of(std::string_view set, char c) { return set.find(c) != std::string_view::npos; }

std::string_view trimmed(std::string_view line) {
    line.remove_prefix(line.find_first_not_of(blanks));
    return line.substr(0, line.find_last_not_of(blanks) + 1);
}

/// Whether the line opens an array or an object, and does not close it.
bool leaves_value_open(std::string_view line) {
    ValueCutter trial{false, 1, line.size()};
    trial.take(line);
    trial.take("\n");
    return is_one_of("[{", trimmed(line).front()) && !trial.has_next();
}

}  // namespace

void ValueCutter::take(std::string_view bytes) {
    for (const char c : bytes) {
        if (!fault_.empty()) return;
        // A number or a word ends at whatever follows it.
        if (!open_.text.empty() && depth_ == 0 && !in_string_ && is_one_of(" \t\r\n,]", c)) end_value();
        open_.text.empty() ? take_between_values(c) : take_in_value(c);
        line_ += c == '\n' ? 1 : 0;
    }
}

void ValueCutter::take_between_values(char c) {
    if (is_one_of(blanks, c)) return;
    if (place_ == Place::outside && splits_arrays_ && c == '[') {
        place_ = Place::after_bracket;
    } else if (c == ']' && (place_ == Place::after_bracket || place_ == Place::after_element)) {
        place_ = Place::outside;
    } else if (c == ',' && place_ == Place::after_element) {
        place_ = Place::after_comma;
    } else if (place_ == Place::after_element) {
        fault_ = fmt::format("line {}: malformed JSON: a comma is missing between the array's elements", line_);
    } else if (c == ']' && place_ == Place::after_comma) {
        fault_ = fmt::format("line {}: malformed JSON: JSON allows no trailing comma", line_);
    } else {
        open_.line = line_;
        take_in_value(c);
    }
}

void ValueCutter::take_in_value(char c) {
    constexpr std::string_view signs = "[]{},:\"";
    if (!in_string_ && is_one_of(blanks, c)) {
        after_space_ = true;
        if (c == '\n') open_.breaks.push_back(open_.text.size());
        return;
    }
    // Two words must not become one.
    if (std::exchange(after_space_, false) && !is_one_of(signs, c) && !is_one_of(signs, open_.text.back()))
        open_.text += ' ';
    open_.text += c;
    if (open_.text.size() > bytes_max_)
        fault_ = fmt::format("the value at line {} is over the limit of {} bytes", open_.line, bytes_max_);
    if (in_string_) {
        // No string holds a line end, so a quote is missing, and the value is not followed any further.
        if (c == '\n') return end_value();
        in_string_ = escaped_ || c != '"';
        escaped_ = !escaped_ && c == '\\';
    } else if (c == '"') {
        in_string_ = true;
    } else if (is_one_of("[{", c)) {
        ++depth_;
    } else if (is_one_of("]}", c) && (depth_ == 0 || --depth_ == 0)) {
        end_value();
    }
}

void ValueCutter::end_value() {
    if (fault_.empty()) whole_.push_back(std::exchange(open_, {}));
    depth_ = 0;
    in_string_ = escaped_ = after_space_ = false;
    if (place_ != Place::outside) place_ = Place::after_element;
}

void ValueCutter::finish() {
    if (!fault_.empty()) return;
    // A number that the end cuts off would pass for a smaller one.
    if (place_ != Place::outside || depth_ > 0) {
        fault_ = fmt::format("line {}: malformed JSON: the input ends inside an array or an object",
                             open_.text.empty() ? line_ : open_.line);
    } else if (!open_.text.empty()) {
        end_value();
    }
}

std::optional<Record> ValueCutter::next() {
    if (whole_.empty() && !fault_.empty()) throw weir::Error{weir::Errc::invalid_argument, fault_};
    if (whole_.empty()) return std::nullopt;
    Record record = std::move(whole_.front());
    whole_.pop_front();
    return record;
}

RecordReader::RecordReader(const std::string& path, Arrays arrays, std::size_t bytes_max)
    : lines_{path, bytes_max}, arrays_{arrays}, bytes_max_{bytes_max} {
    if (arrays == Arrays::each) cutter_.emplace(true, 1, bytes_max);
}

std::optional<Record> RecordReader::next() {
    if (!cutter_) {
        std::optional<std::string> line = lines_.next();
        if (!line) return std::nullopt;
        // Further on, a line that was cut off must be refused, and not wait for its end.
        const bool is_first = std::exchange(is_first_, false);
        const bool splits = arrays_ == Arrays::by_form && is_first && trimmed(*line).front() == '[';
        // A line that was cut off in a number or a text is no start either: its pieces must not be stored.
        const bool may_go_on = (is_first || trimmed(*line).size() == 1) && is_one_of("[{,:}", trimmed(*line).back());
        if (!may_go_on || !leaves_value_open(*line)) return Record{std::move(*line), lines_.number()};
        cutter_.emplace(splits, lines_.number(), bytes_max_).take(*line + '\n');
    }
    while (!cutter_->has_next() && !at_end_) feed_cutter();
    return cutter_->next();
}

bool RecordReader::ready() {
    if (!cutter_) return lines_.ready();
    while (!cutter_->has_next() && !at_end_ && lines_.has_block()) feed_cutter();
    return cutter_->has_next() || at_end_;
}

void RecordReader::feed_cutter() {
    const std::optional<std::string> block = lines_.next_block();
    at_end_ = !block;
    block ? cutter_->take(*block) : cutter_->finish();
}

}  // namespace weirctl
