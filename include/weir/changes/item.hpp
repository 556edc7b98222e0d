#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weir/policies/json_codec.hpp>

// An item is a JSON object. What JSON cannot hold is an object with one member, named for its DynamoDB type:
// "$N" a long number, "$B" bytes, "$SS", "$NS" and "$BS" sets, and "$M" a map that would look like one of these.
// Each value has one canonical form, so two items are equal exactly when their stored texts are.

namespace weir {

/// An attribute that keeps up to 38 digits. It is a plain JSON number when that loses nothing.
Json exact_number(std::string_view text);

/// An attribute that holds any bytes.
Json binary_value(std::string_view bytes);

/// An attribute that holds one or more distinct strings, in no order.
Json string_set(const std::vector<std::string>& members);

}  // namespace weir
