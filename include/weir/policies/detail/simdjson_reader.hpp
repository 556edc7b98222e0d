#pragma once

#include <simdjson.h>

#include <cstddef>
#include <string_view>

#include <weir/policies/detail/typed_slots.hpp>

namespace weir::detail::typed {

/// Whether the text may hold the whole number -0, which simdjson reads as 0 and nlohmann_json as a signed zero.
inline bool may_hold_negative_zero(std::string_view text) {
    constexpr std::string_view ends = ",]} \t\r\n";
    for (std::size_t at = text.find("-0"); at != std::string_view::npos; at = text.find("-0", at + 2)) {
        if (at + 2 == text.size() || ends.find(text[at + 2]) != std::string_view::npos) return true;
    }
    return false;
}

/// Fills a slot from simdjson's tape. The parser checks the whole text first, unknown members included.
class SimdReader {
public:
    /// A parser's buffers are about 15 times its largest text, so a thread keeps one only for texts up to this size.
    static constexpr std::size_t kept_text_bytes_max = std::size_t{64} * 1024;

    static bool read(std::string_view text, Slot root) {
        if (text.size() > kept_text_bytes_max || is_kept_parser_taken) {
            simdjson::dom::parser own;
            return read_with(own, text, root);
        }
        // The constructor of an event may itself decode.
        struct Turn {
            Turn() { is_kept_parser_taken = true; }
            ~Turn() { is_kept_parser_taken = false; }
        } const turn;
        return read_with(kept_parser(), text, root);
    }

    static simdjson::dom::parser& kept_parser() {
        // A destructor that runs after this one may still decode.
        thread_local struct Kept {
            simdjson::dom::parser parser;
            ~Kept() { is_kept_parser_taken = true; }
        } kept;
        return kept.parser;
    }

private:
    static inline thread_local bool is_kept_parser_taken = false;

    static bool read_with(simdjson::dom::parser& parser, std::string_view text, Slot root) {
        simdjson::dom::element element;
        if (parser.parse(text.data(), text.size()).get(element) != simdjson::SUCCESS) return false;
        SimdReader reader;
        reader.walk(element, root, 0);
        return !reader.saw_zero_ || !may_hold_negative_zero(text);
    }

    void walk(simdjson::dom::element element, Slot slot, std::size_t depth) {
        if (element.is_string()) {
            slot.form->string(slot.value, element.get_string().value_unsafe());
        } else {
            walk_other(element, slot, depth);
        }
    }

    /// Apart from `walk`, so that the commonest case is inlined in these loops.
    void walk_other(simdjson::dom::element element, Slot slot, std::size_t depth) {
        if (simdjson::dom::object object; element.get(object) == simdjson::SUCCESS) {
            Frame frame = open_frame(slot, true, depth);
            for (const auto member : object) walk(member.value, frame.slot.form->next(frame, member.key), depth + 1);
            frame.slot.form->close(frame);
        } else if (simdjson::dom::array array; element.get(array) == simdjson::SUCCESS) {
            Frame frame = open_frame(slot, false, depth);
            for (const auto inner : array) walk(inner, frame.slot.form->next(frame, {}), depth + 1);
        } else {
            slot.form->scalar(slot.value, scalar(element));
        }
    }

    Json scalar(simdjson::dom::element element) {
        if (element.is_null()) return nullptr;
        if (element.is_bool()) return element.get_bool().value_unsafe();
        double number = 0;
        go_on_if(element.get(number) == simdjson::SUCCESS);
        saw_zero_ = saw_zero_ || number == 0;
        // As in nlohmann_json, a whole number is signed only if it is negative.
        if (element.is_uint64()) return element.get_uint64().value_unsafe();
        if (element.is_int64()) return element.get_int64().value_unsafe();
        return number;
    }

    bool saw_zero_ = false;
};

}  // namespace weir::detail::typed
