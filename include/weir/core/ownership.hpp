#pragma once

#include <string_view>

namespace weir {

/// The three names that together identify a change stream.
struct StreamIdentity {
    std::string_view account{};
    std::string_view table{};
    std::string_view label{};
};

/// A shard is the named stream's only when all three names are equal to the byte.
struct ExactOwnership {
    static constexpr bool owns(StreamIdentity named, StreamIdentity of_shard) {
        return named.account == of_shard.account && named.table == of_shard.table && named.label == of_shard.label;
    }
};

}  // namespace weir
