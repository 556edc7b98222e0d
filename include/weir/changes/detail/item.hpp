#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/item_values.hpp>
#include <weir/changes/item.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {

WEIR_INLINE Json exact_number(std::string_view text) {
    return detail::number_value(detail::Decimal::parse(text).checked());
}

WEIR_INLINE Json binary_value(std::string_view bytes) { return detail::tagged_value("$B", detail::to_base64(bytes)); }

WEIR_INLINE Json string_set(const std::vector<std::string>& members) { return detail::tagged_value("$SS", members); }

}  // namespace weir
