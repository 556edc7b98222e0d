#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/policies/detail/typed_slots.hpp>

namespace weir::detail::typed {

/// Fills a slot from the events of nlohmann_json's parser.
class SaxReader {
public:
    /// A template, so that only a unit that reads typed events compiles the parser for it.
    template <class Self = SaxReader>
    static bool read(std::string_view text, Slot root) {
        Self reader{root};
        return Json::sax_parse(text.data(), text.data() + text.size(), &reader);
    }

    bool null() { return scalar(nullptr); }
    bool boolean(bool value) { return scalar(value); }
    bool number_integer(Json::number_integer_t value) { return scalar(value); }
    bool number_unsigned(Json::number_unsigned_t value) { return scalar(value); }
    bool number_float(double value, const std::string& /*text*/) { return scalar(value); }

    bool string(const std::string& text) {
        const Slot slot = take();
        slot.form->string(slot.value, text);
        return true;
    }

    bool key(const std::string& name) {
        named_ = open_.back().slot.form->next(open_.back(), name);
        return true;
    }

    bool start_object(std::size_t /*size*/) { return open(true); }
    bool start_array(std::size_t /*size*/) { return open(false); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }

    static bool binary(const Json::binary_t& /*bytes*/) { return false; }
    static bool parse_error(std::size_t /*byte*/, const std::string& /*token*/, const Json::exception& /*error*/) {
        return false;
    }

private:
    explicit SaxReader(Slot root) : named_{root} {}

    Slot take() {
        return named_.form != nullptr ? std::exchange(named_, {}) : open_.back().slot.form->next(open_.back(), {});
    }

    bool scalar(Json value) {
        const Slot slot = take();
        slot.form->scalar(slot.value, std::move(value));
        return true;
    }

    bool open(bool is_object) {
        open_.push_back(open_frame(take(), is_object, open_.size()));
        return true;
    }

    bool close() {
        open_.back().slot.form->close(open_.back());
        open_.pop_back();
        return true;
    }

    Slot named_;  ///< For the next value, unless that is an element of an array.
    std::vector<Frame> open_;
};

}  // namespace weir::detail::typed
