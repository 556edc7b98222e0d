#pragma once

#include <fmt/format.h>

namespace weir::detail {

struct TextFormatter : fmt::formatter<fmt::string_view> {
    template <class Value, class Context>
    auto format(const Value& value, Context& context) const {
        const auto text = to_string(value);
        return fmt::formatter<fmt::string_view>::format({text.data(), text.size()}, context);
    }
};

}  // namespace weir::detail
